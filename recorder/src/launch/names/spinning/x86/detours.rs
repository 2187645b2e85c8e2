//! The short ways that leave a turn at one of its branches and come back to it.

use std::collections::VecDeque;

use iced_x86::Register;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::steps::{Flow, Place, Step, Steps, Store};

const LONGEST_DETOUR: usize = 32;
/// Code with a branch in every other instruction has far more ways than are worth trying.
const ALLOWANCE: usize = 2000;

pub struct Detour {
    /// The positions in the turn of the branch, and of the step at which the detour comes back.
    pub leaves: usize,
    pub rejoins: usize,
    /// It stores outside the stack.
    pub stores: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Progress {
    place: Place,
    stores: bool,
}

/// `None` if there are too many to find them all.
pub fn of(steps: &mut Steps<impl Code>, turn: &[Step], has_frame_pointer: bool) -> Option<Vec<Detour>> {
    let positions = FxHashMap::from_iter(turn.iter().enumerate().map(|(index, step)| (step.place, index)));
    let mut detours = Vec::new();
    for (leaves, branch) in turn.iter().enumerate().filter(|(_, step)| matches!(step.flow, Flow::Branch(_))) {
        let on_turn = turn[(leaves + 1) % turn.len()].place;
        let Some(place) = branch.successors().into_iter().flatten().find(|&place| place != on_turn) else { continue };
        let mut seen = FxHashSet::default();
        let mut queue = VecDeque::from([(Progress { place, stores: false }, 0)]);
        while let Some((progress, length)) = queue.pop_front() {
            if !seen.insert(progress) {
                continue;
            }
            if seen.len() > ALLOWANCE {
                return None;
            }
            if let Some(&rejoins) = positions.get(&progress.place) {
                detours.push(Detour { leaves, rejoins, stores: progress.stores });
            } else if length < LONGEST_DETOUR {
                let step = steps.at(progress.place);
                let stores = progress.stores || stores_outside_stack(&step, has_frame_pointer);
                for place in step.successors().into_iter().flatten() {
                    queue.push_back((Progress { place, stores }, length + 1));
                }
            }
        }
    }
    Some(detours)
}

/// Whether a branch only checks that the number in a `switch` lies within its table.
pub fn guards_dispatch(steps: &mut Steps<impl Code>, branch: &Step) -> bool {
    /// It takes about this many instructions to look an address up in the table.
    const LOOK_UP: usize = 6;
    let mut place = branch.place.moved_to(branch.end());
    for _ in 0..LOOK_UP {
        let step = steps.at(place);
        if step.flow != Flow::Next {
            return step.flow == Flow::Dispatch;
        }
        place = place.moved_to(step.end());
    }
    false
}

fn stores_outside_stack(step: &Step, has_frame_pointer: bool) -> bool {
    match step.store {
        Store::None | Store::Fence | Store::Through(Register::RSP) => false,
        Store::Through(Register::RBP) => !has_frame_pointer,
        Store::Exchange | Store::Through(_) | Store::Elsewhere => true,
    }
}
