//! The events of one thread at one instant belong together, though they may be on several lines.

use super::step::{Action, Collective, Pair};
use tracemill_formats::paraver::codes::*;

/// Whether a value of this type enters something, and 0 leaves it.
fn is_frame(of_type: u32) -> bool {
    MPI.contains(&of_type)
        || matches!(of_type, TRACER_STARTS | TRACER_FLUSHES | BARRIER | END_OF_WORKSHARING | TASK_WAIT)
        || matches!(of_type, PARALLEL_FUNCTION | USER_FUNCTION | THREAD_FUNCTION | TASK_FUNCTION)
}

/// Source lines are not read, and only the bytes sent are counted.
fn is_unused(of_type: u32) -> bool {
    SAMPLED_LINES.contains(&of_type)
        || CALLERS_LINES.contains(&of_type)
        || FUNCTION_LINES.contains(&of_type)
        || of_type == BYTES_RECEIVED
}

/// Gives each action with the position of its pair.
pub fn actions(pairs: &[Pair], out: &mut Vec<(usize, Action)>) {
    let mut sample = Vec::new();
    let mut values = Vec::new();
    let mut details = Vec::new();
    for (position, &(of_type, value)) in pairs.iter().enumerate() {
        let action = match (of_type, value) {
            (_, 0) if is_frame(of_type) => Action::Leave { of_type },
            _ if is_frame(of_type) => {
                Action::Enter { frame: (of_type, value), callers: Vec::new(), collective: Collective::default() }
            }
            (PARALLEL, 0) => Action::Join,
            (PARALLEL, _) => Action::Fork { function: None },
            (NAMED_LOCK | UNNAMED_LOCK, ASKS) => Action::Asks { lock: 0 },
            (NAMED_LOCK | UNNAMED_LOCK, HOLDS) => Action::Holds { lock: 0 },
            (NAMED_LOCK | UNNAMED_LOCK, RELEASES) => Action::Releases,
            (NAMED_LOCK | UNNAMED_LOCK, _) => Action::HasReleased,
            _ => {
                match of_type {
                    _ if is_unused(of_type) => {}
                    _ if SAMPLED_FUNCTIONS.contains(&of_type) => {
                        sample.extend((value != 0).then_some((of_type, value)))
                    }
                    _ if CALLERS.contains(&of_type) => details.push((out.len(), of_type, value)),
                    BYTES_SENT | IS_ROOT | COMMUNICATOR | LOCK_ADDRESS => details.push((out.len(), of_type, value)),
                    _ => values.push((of_type, value)),
                }
                continue;
            }
        };
        out.push((position, action));
    }
    for (before, of_type, value) in details.into_iter().filter(|&(.., value)| value != 0) {
        add_detail(out, before, (of_type, value));
    }
    sample.sort_unstable();
    out.extend((!sample.is_empty()).then_some((0, Action::Sample(sample))));
    out.extend((!values.is_empty()).then_some((0, Action::Values(values))));
}

/// A detail is of the last action before it that takes one, or else of the first after it.
fn add_detail(actions: &mut [(usize, Action)], before: usize, (of_type, value): Pair) {
    const SEARCHED: usize = 16;
    let takes = |&index: &usize| match actions[index].1 {
        Action::Holds { .. } => of_type == LOCK_ADDRESS,
        Action::Enter { frame: (own, _), .. } => of_type != LOCK_ADDRESS && MPI.contains(&own),
        _ => false,
    };
    let Some(index) = (0..before).rev().take(SEARCHED).chain((before..actions.len()).take(SEARCHED)).find(takes) else {
        return;
    };
    match (&mut actions[index].1, of_type) {
        (Action::Holds { lock }, _) => *lock = value,
        (Action::Enter { collective, .. }, BYTES_SENT) => collective.bytes = value,
        (Action::Enter { collective, .. }, IS_ROOT) => collective.is_root = true,
        (Action::Enter { collective, .. }, COMMUNICATOR) => collective.communicator = Some(value),
        (Action::Enter { callers, .. }, _) => {
            callers.insert(callers.partition_point(|own| own.0 < of_type), (of_type, value))
        }
        _ => {}
    }
}
