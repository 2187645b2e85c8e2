//! Runs a compiled module during one pass.

mod reporting;

use super::*;
use reporting::Declared;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The timeline refuses a longer name, so there is no use in building one.
const MOST_NAME_BYTES: usize = 1 << 16;

pub struct Interpreter {
    /// For FxT, then for LiTL.
    rules: [FxHashMap<u64, Arc<Rule>>; 2],
    is_litl: PerLocation<bool>,
    actor: Actor,
}

struct Actor {
    program: Arc<Program>,
    /// `None` where the name is built from parameters.
    states: Vec<Option<State>>,
    names: Vec<Option<Name>>,
    counters: Vec<Counter>,
    text: String,
    /// The numbers of the current event. Text stays in the event, and is known by where it starts.
    values: Vec<Datum<usize>>,
    declared: Declared,
}

fn declare(rule: &StateRule, name: &str, timeline: &mut dyn Timeline) -> State {
    let mut spec = StateSpec::new(name, rule.class);
    spec.color = rule.color;
    timeline.state(&spec)
}

impl Interpreter {
    pub fn start(program: Arc<Program>, timeline: &mut dyn Timeline) -> Self {
        let rules =
            [&program.fxt, &program.litl].map(|rules| rules.iter().map(|(&code, rule)| (code, rule.clone())).collect());
        let actor = Actor {
            states: program.states.iter().map(|rule| Some(declare(rule, rule.name.as_plain()?, timeline))).collect(),
            counters: program.counters.iter().map(|rule| timeline.counter(&rule.name, &rule.unit)).collect(),
            names: program.names.iter().map(|name| Some(timeline.name(name.as_plain()?))).collect(),
            program,
            text: String::new(),
            values: Vec::new(),
            declared: Declared::default(),
        };
        Self { rules, is_litl: PerLocation::default(), actor }
    }
}

impl crate::factory::Handler for Interpreter {
    fn on_process_start(&mut self, process: &Process, _: &mut dyn Timeline) {
        *self.is_litl.of(process.at.location) = process.container == Container::Litl;
    }

    fn on_thread_start(&mut self, event: &Event, _: &mut dyn Timeline) {
        self.actor.declared.add_thread(event);
    }

    fn on_event(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let Some(rule) = self.rules[usize::from(*self.is_litl.of(event.process))].get(&event.code) else { return };
        decode(rule, event, &mut self.actor.values);
        if self.actor.values.len() < rule.required {
            timeline.anomaly(
                "short_event",
                "An event has fewer parameters than its module declares, so the actions that need them were skipped. Check that the module fits the recorder.",
            );
        }
        self.actor.perform_all(&rule.actions, event, timeline);
    }
}

#[inline]
fn decode(rule: &Rule, event: &Event, values: &mut Vec<Datum<usize>>) {
    let mut params = event.params();
    let word = usize::from(event.payload.word_size);
    let or_word = |size| if size == 0 { word } else { size };
    values.clear();
    values.extend(rule.params.iter().map_while(|&kind| match kind {
        Type::Signed(size) => Some(Datum::Whole(params.signed(or_word(size))?.into())),
        Type::Unsigned(size) => Some(Datum::Whole(params.unsigned(or_word(size))?.into())),
        Type::Pointer => Some(Datum::Whole(params.word()?.into())),
        Type::Float(size) => Some(Datum::Real(params.float(size)?)),
        Type::Text => {
            let start = event.payload.bytes.len() - params.rest().len();
            params.text();
            Some(Datum::Text(start))
        }
    }));
}

/// The rank that an event gives its process.
pub fn rank(rule: &Rule, event: &Event) -> Option<u32> {
    let rank = match *rule.rank.as_ref()? {
        Operand::Constant(ref constant) => real(constant)?,
        Operand::Param(index) => {
            let mut values = Vec::new();
            decode(rule, event, &mut values);
            real(values.get(index)?)?
        }
    };
    u32::try_from(rank as i64).ok()
}

impl Actor {
    fn param<'a>(&self, index: usize, event: &Event<'a>) -> Option<Datum<Cow<'a, str>>> {
        Some(match *self.values.get(index)? {
            Datum::Whole(number) => Datum::Whole(number),
            Datum::Real(number) => Datum::Real(number),
            Datum::Text(start) => {
                let mut payload = event.payload;
                payload.bytes = &payload.bytes[start..];
                Datum::Text(payload.params().text())
            }
        })
    }

    fn operand<'a>(&self, operand: &'a Operand, event: &Event<'a>) -> Option<Datum<Cow<'a, str>>> {
        match operand {
            Operand::Param(index) => self.param(*index, event),
            Operand::Constant(Datum::Whole(number)) => Some(Datum::Whole(*number)),
            Operand::Constant(Datum::Real(number)) => Some(Datum::Real(*number)),
            Operand::Constant(Datum::Text(text)) => Some(Datum::Text(text.into())),
        }
    }

    /// Leaves the result in `self.text`.
    fn render(&mut self, template: &Template, event: &Event) -> Option<()> {
        self.text.clear();
        for piece in &template.0 {
            let value = match *piece {
                Piece::Text(ref text) => Datum::Text(text.into()),
                Piece::Param(index) | Piece::Hex(index) => self.param(index, event)?,
            };
            let written = match value {
                Datum::Whole(number) if matches!(piece, Piece::Hex(_)) => write!(self.text, "{:x}", number as u64),
                Datum::Whole(number) => write!(self.text, "{number}"),
                Datum::Real(number) => write!(self.text, "{number}"),
                Datum::Text(text) => self.text.write_str(&text),
            };
            // The timeline refuses such a name, so more of it is of no use.
            if written.is_err() || self.text.len() > MOST_NAME_BYTES {
                break;
            }
        }
        Some(())
    }

    #[inline]
    fn state(&mut self, index: usize, event: &Event, timeline: &mut dyn Timeline) -> Option<State> {
        self.states[index].or_else(|| {
            let program = self.program.clone();
            self.render(&program.states[index].name, event)?;
            Some(declare(&program.states[index], &self.text, timeline))
        })
    }

    fn name(&mut self, index: usize, event: &Event, timeline: &mut dyn Timeline) -> Option<Name> {
        self.names[index].or_else(|| {
            self.render(&self.program.clone().names[index], event)?;
            Some(timeline.name(&self.text))
        })
    }

    fn args(&self, args: &[Argument], event: &Event) -> Vec<Arg> {
        let args = args.iter().filter_map(|&(name, param)| {
            let value = match self.param(param, event)? {
                Datum::Whole(number) => i64::try_from(number).map_or(Value::Uint(number as u64), Value::Int),
                Datum::Real(number) => number.into(),
                Datum::Text(text) => text.into_owned().into(),
            };
            Some((self.names[name]?, value))
        });
        args.collect()
    }

    /// Where a counter lives, and the value for it.
    fn sample(&self, counter: usize, value: &Operand, event: &Event) -> Option<(At, f64)> {
        let at = if self.program.counters[counter].per_process { event.at.on(event.process) } else { event.at };
        Some((at, real(&self.operand(value, event)?)?))
    }

    fn perform_all(&mut self, actions: &[Action], event: &Event, timeline: &mut dyn Timeline) {
        for action in actions {
            self.perform(action, event, timeline);
        }
    }

    /// Gives up if the event lacks a parameter that the action needs.
    #[inline]
    fn perform(&mut self, action: &Action, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        match *action {
            Action::Push { state, ref args } => {
                let state = self.state(state, event, timeline)?;
                if args.is_empty() {
                    timeline.push(at, state)
                } else {
                    timeline.push_with(at, state, &self.args(args, event))
                }
            }
            Action::Replace { state } => {
                let state = self.state(state, event, timeline)?;
                timeline.replace(at, state);
            }
            Action::Pop { state: None } => timeline.pop(at),
            Action::Pop { state: Some(state) } => {
                let state = self.state(state, event, timeline)?;
                timeline.leave(at, state);
            }
            Action::Instant { name, ref args } => {
                let name = self.name(name, event, timeline)?;
                timeline.instant(at, name, &self.args(args, event));
            }
            Action::Set { counter, ref value } => {
                let (at, value) = self.sample(counter, value, event)?;
                timeline.set(at, self.counters[counter], value);
            }
            Action::Add { counter, ref value, sign } => {
                let (at, value) = self.sample(counter, value, event)?;
                timeline.add(at, self.counters[counter], sign * value);
            }
            Action::Arrow { begins, name, ref key, per_process } => {
                let mut hasher = DefaultHasher::new();
                per_process.then_some(event.process).hash(&mut hasher);
                for part in key {
                    match self.operand(part, event)? {
                        Datum::Whole(number) => number.hash(&mut hasher),
                        Datum::Real(number) => number.to_bits().hash(&mut hasher),
                        Datum::Text(text) => text.hash(&mut hasher),
                    }
                }
                let name = self.name(name, event, timeline)?;
                let key = hasher.finish();
                if begins { timeline.arrow_begin(at, name, key) } else { timeline.arrow_end(at, name, key) }
            }
            Action::Label(ref label) => {
                self.render(label, event)?;
                timeline.label(at.location, &self.text);
            }
            Action::Fact { form, ref fields } => self.report(form, fields, event, timeline)?,
            Action::Communicator { ref name, ref members } => {
                self.declare_communicator(name, members, event, timeline)?
            }
            Action::If { param, ref tests, ref then, ref otherwise } => {
                let value = self.param(param, event)?;
                let mut holds = true;
                for (accepted, operand) in tests {
                    let order = match (&value, &self.operand(operand, event)?) {
                        (a @ Datum::Real(_), b) | (a, b @ Datum::Real(_)) => real(a).partial_cmp(&real(b)),
                        (a, b) => a.partial_cmp(b),
                    };
                    // NaN is in no order, and so only "not equal".
                    holds &= order.map_or(accepted[0] && accepted[2], |order| accepted[(order as isize + 1) as usize]);
                }
                self.perform_all(if holds { then } else { otherwise }, event, timeline);
            }
        }
        Some(())
    }
}

fn real<T>(value: &Datum<T>) -> Option<f64> {
    match *value {
        Datum::Whole(number) => Some(i64::try_from(number).map_or(number as u64 as f64, |number| number as f64)),
        Datum::Real(number) => Some(number),
        Datum::Text(_) => None,
    }
}
