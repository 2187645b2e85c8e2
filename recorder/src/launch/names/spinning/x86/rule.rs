//! Whether a turn is that of a spin loop. It is if it meets all of these conditions.
//!
//! | Condition | What would be taken for spinning without it |
//! |---|---|
//! | It stores only to its own stack and calls only clocks. It may exchange a value that it has not loaded | Any loop |
//! | It can be taken again and again while memory stands still | `do { changed = 0; … } while (changed)` |
//! | It carries nothing from turn to turn, or it has a `pause` and carries only counters | Searches and sums |
//! | With no `pause`, a branch depends on a plain load and on no clock | A free lock, and burning time on the clock |
//! | With no `pause`, no short detour leads through a store and back into its middle | A comb sort |
//!
//! A value is *carried* if it depends on its own earlier value, so that it changes in every turn.
//!
//! Some loops of real work meet all five on a turn that they never take twice, so a branch must also really watch: it
//! loads from the same address from the first turn on, is not part of a scan, and does not belong to a `switch`.

use iced_x86::Mnemonic;

use super::code::Code;
use super::detours::{self, Detour};
use super::execution::{Decision, Execution, Passage};
use super::step_set::StepSet;
use super::steps::{Flow, Step, Steps, Store};
use super::turns;

/// The steps at which a sample is spinning. The turn begins at its lowest address in the loop's own function.
pub fn spinning_steps(steps: &mut Steps<impl Code>, turn: &[Step]) -> StepSet {
    let has_frame_pointer = turn.first().is_some_and(|top| steps.code.has_frame_pointer(top.place.address));
    Trial { steps, turn, has_frame_pointer }.spinning_steps().unwrap_or(StepSet::EMPTY)
}

struct Trial<'a, C> {
    steps: &'a mut Steps<C>,
    turn: &'a [Step],
    has_frame_pointer: bool,
}

/// A branch by which another thread can end the loop, and the loads that it depends on.
struct Watch {
    branch: usize,
    loads: StepSet,
}

impl<C: Code> Trial<'_, C> {
    fn spinning_steps(&mut self) -> Option<StepSet> {
        let mut pauses = StepSet::EMPTY;
        for (index, step) in self.turn.iter().enumerate() {
            if step.instruction.mnemonic() == Mnemonic::Pause {
                pauses |= StepSet::only(index);
            }
        }
        let has_pause = !pauses.is_empty();
        let watches = self.execute(has_pause)?;
        if !has_pause && watches.is_empty() {
            return None;
        }
        let detours = detours::of(self.steps, self.turn, self.has_frame_pointer)?;
        let waiting = if has_pause { pauses } else { self.watched_loads(&watches, &detours)? };

        let mut spinning = StepSet::ALL.without(after_exchanges(self.turn));
        for detour in &detours {
            // In `while (!stop) burn(n)` the time goes to an inner loop, which waits for nothing.
            let inner_loop = StepSet::stretch(detour.rejoins, detour.leaves);
            if !inner_loop.overlaps(waiting) {
                spinning = spinning.without(inner_loop);
            }
        }
        Some(spinning)
    }

    /// `None` if the turn cannot be repeated, or stores or carries what it must not.
    fn execute(&mut self, has_pause: bool) -> Option<Vec<Watch>> {
        let mut execution = Execution::new(self.has_frame_pointer, &mut self.steps.information);
        let first = execution.take(self.turn)?;
        // In `old = new; new = *flag`, it takes two turns until `old` stops changing.
        execution.take(self.turn)?;
        let settled = execution.storage.clone();
        let last = execution.take(self.turn)?;
        let carried = execution.storage.changes_since(&settled);
        if !carried.iter().all(|value| has_pause && !value.sources.has_shared_memory()) {
            return None;
        }
        // If no branch seems to depend on the time, then one of the loads may well be that of the time.
        if execution.storage.has_lost_the_time && !last.decisions.iter().any(|decision| decision.flags.sources.clock) {
            return Some(Vec::new());
        }
        // A walk along pointers that goes on from a fixed root would end up loading from one address for ever.
        if !has_pause && first.loads != last.loads {
            return None;
        }
        let reads_clock = execution.reads_clock;
        Some(Vec::from_iter(last.decisions.iter().filter_map(|decision| self.watch(decision, &last, reads_clock))))
    }

    fn watch(&mut self, decision: &Decision, passage: &Passage, reads_clock: bool) -> Option<Watch> {
        let (branch, sources) = (&self.turn[decision.step], decision.flags.sources);
        // A function that tells the time may check a setting, such as which clock to read.
        let may_be_part_of_clock = reads_clock && branch.place.depth() > 0;
        if sources.clock || sources.exchange || may_be_part_of_clock || detours::guards_dispatch(self.steps, branch) {
            return None;
        }
        // The stack mostly holds the thread's own variables, but a loop with no other way out has its flag there.
        let has_flag_on_stack = sources.loads.is_empty() && sources.stack && passage.decisions.len() == 1;
        let loads = if has_flag_on_stack { StepSet::only(decision.step) } else { sources.loads };
        (!loads.is_empty()).then_some(Watch { branch: decision.step, loads })
    }

    /// `None` if the detours show that the loop is at work.
    fn watched_loads(&mut self, watches: &[Watch], detours: &[Detour]) -> Option<StepSet> {
        let mut is_fresh_at = vec![None; self.turn.len()];
        let mut scans = StepSet::EMPTY;
        for detour in detours {
            let goes_back = 0 < detour.rejoins && detour.rejoins <= detour.leaves;
            if !detour.stores && !goes_back {
                continue;
            }
            if !*is_fresh_at[detour.rejoins].get_or_insert_with(|| self.begins_afresh(detour.rejoins) == Some(true)) {
                if detour.stores {
                    return None;
                }
                scans |= StepSet::stretch(detour.rejoins, detour.leaves);
            }
        }
        let mut watched = StepSet::EMPTY;
        for watch in watches.iter().filter(|watch| !scans.contains(watch.branch)) {
            watched |= watch.loads;
        }
        // A worker that waits, does a job and waits again comes back through stores too, but before it looks again.
        let stores_in_middle = detours.iter().any(|detour| detour.stores && detour.rejoins > watched.first());
        (!watched.is_empty() && !stores_in_middle).then_some(watched)
    }

    /// Whether the branches from a step on need nothing that the steps before it compute, such as the index of a scan.
    fn begins_afresh(&mut self, first: usize) -> Option<bool> {
        if self.turn[first].place.depth() > 0 {
            return Some(false);
        }
        let turn = turns::begun_at(self.turn, first);
        let mut execution = Execution::new(self.has_frame_pointer, &mut self.steps.information);
        let (once, again) = (execution.take(&turn)?.decisions, execution.take(&turn)?.decisions);
        Some(once.iter().zip(&again).all(|(once, again)| once.flags.comparison == again.flags.comparison))
    }
}

/// The steps from each exchange to the branch after it. The samples of a slow instruction land just behind it, and an
/// exchange is as slow on a free lock as on a held one.
fn after_exchanges(turn: &[Step]) -> StepSet {
    let mut after = StepSet::EMPTY;
    for (exchange, _) in turn.iter().enumerate().filter(|(_, step)| step.store == Store::Exchange) {
        for index in (exchange + 1..turn.len()).chain(0..exchange) {
            after |= StepSet::only(index);
            if matches!(turn[index].flow, Flow::Branch(_)) {
                break;
            }
        }
    }
    after
}
