//! The flags as the outcome of a comparison, and whether the branches of a turn contradict each other.

use iced_x86::ConditionCode;

use super::values::{Sources, Term, Value};

/// A set of the ways in which two numbers can compare, as signed numbers and as unsigned ones.
type Outcomes = u8;
const EQUAL: Outcomes = 1;
const LESS_AND_BELOW: Outcomes = 1 << 1;
const LESS_AND_ABOVE: Outcomes = 1 << 2;
const GREATER_AND_BELOW: Outcomes = 1 << 3;
const GREATER_AND_ABOVE: Outcomes = 1 << 4;
const LESS: Outcomes = LESS_AND_BELOW | LESS_AND_ABOVE;
const BELOW: Outcomes = LESS_AND_BELOW | GREATER_AND_BELOW;
const ANY: Outcomes = EQUAL | LESS | GREATER_AND_BELOW | GREATER_AND_ABOVE;

#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Comparison {
    left: Term,
    right: Term,
    size: usize,
    /// After an addition, the zero flag is that of comparing the sum with 0, but the other flags are not.
    tells_order: bool,
}

#[derive(Clone, Copy)]
pub struct Flags {
    pub comparison: Comparison,
    pub sources: Sources,
}

impl Flags {
    pub fn of_comparing(left: Value, right: Value, size: usize) -> Self {
        let [left, right] = [left, right].map(|value| value.sign_extended_from(size));
        let comparison = Comparison { left: left.term, right: right.term, size, tells_order: true };
        Self { comparison, sources: left.sources.and(right.sources) }
    }

    pub fn of_result(result: Value, size: usize) -> Self {
        let mut flags = Self::of_comparing(result, Value::constant(0), size);
        flags.comparison.tells_order = false;
        flags
    }

    pub fn as_value(self) -> Value {
        Value::unknown(self.comparison, self.sources)
    }
}

impl Comparison {
    fn possible(self) -> Outcomes {
        let (left, right) = (self.left.offset, self.right.offset);
        if self.left == self.right {
            return EQUAL;
        }
        match (self.left.unknown, self.right.unknown) {
            (0, 0) => match ((left as i64) < right as i64, left < right) {
                (true, true) => LESS_AND_BELOW,
                (true, false) => LESS_AND_ABOVE,
                (false, true) => GREATER_AND_BELOW,
                (false, false) => GREATER_AND_ABOVE,
            },
            (one, other) if one == other => ANY & !EQUAL,
            _ => ANY,
        }
    }

    /// The outcomes for which a condition holds, or `None` if they do not decide it.
    fn meeting(self, condition: ConditionCode) -> Option<Outcomes> {
        let is_with_zero = self.right == Value::constant(0).term;
        Some(match condition {
            ConditionCode::e => EQUAL,
            ConditionCode::ne => ANY & !EQUAL,
            ConditionCode::s if is_with_zero => LESS,
            ConditionCode::ns if is_with_zero => ANY & !LESS,
            _ if !self.tells_order => return None,
            ConditionCode::l => LESS,
            ConditionCode::ge => ANY & !LESS,
            ConditionCode::le => LESS | EQUAL,
            ConditionCode::g => ANY & !(LESS | EQUAL),
            ConditionCode::b => BELOW,
            ConditionCode::ae => ANY & !BELOW,
            ConditionCode::be => BELOW | EQUAL,
            ConditionCode::a => ANY & !(BELOW | EQUAL),
            _ => return None,
        })
    }
}

/// What must be so for a turn to have come this far.
#[derive(Default)]
pub struct Assumptions {
    narrowed: Vec<(Comparison, Outcomes)>,
}

impl Assumptions {
    /// Whether a condition holds, if the constants and the earlier branches decide that.
    pub fn decide(&self, comparison: Comparison, condition: ConditionCode) -> Option<bool> {
        let meeting = comparison.meeting(condition)?;
        let mut possible = comparison.possible();
        for &(earlier, outcomes) in &self.narrowed {
            if earlier == comparison {
                possible &= outcomes;
            }
        }
        match possible & meeting {
            0 => Some(false),
            all if all == possible => Some(true),
            _ => None,
        }
    }

    /// Says whether the condition can come out so.
    pub fn assume(&mut self, comparison: Comparison, condition: ConditionCode, holds: bool) -> bool {
        if let Some(decided) = self.decide(comparison, condition) {
            return decided == holds;
        }
        if let Some(meeting) = comparison.meeting(condition) {
            self.narrowed.push((comparison, if holds { meeting } else { !meeting }));
        }
        true
    }
}
