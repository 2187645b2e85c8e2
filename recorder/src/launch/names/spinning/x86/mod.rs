//! On x86-64, a sample is spinning if it lies on a *turn* of a loop that does nothing but watch memory.
//!
//! A turn is one way from an instruction, along either side of each branch and through calls, back to itself.
//!
//! ```text
//! code ─► steps ─► map ─► turns ─► rule ─┬─► execution ─► storage, comparisons, values    what a turn computes
//!                                        └─► detours                                      what lies beside it
//! ```

mod code;
mod comparisons;
mod detours;
mod execution;
mod map;
mod rule;
mod step_set;
mod steps;
mod storage;
#[cfg(test)]
mod tests;
mod turns;
mod values;

use rustc_hash::FxHashMap;

use super::Spin;
use code::Code;
pub use code::ObjectCode;
use map::Mapper;
use step_set::StepSet;
use steps::{Flow, Step};

/// The verdicts are forgotten when there are this many. Addresses come in order, so old ones are of little use.
const MOST_VERDICTS: usize = 4096;

pub struct Finder<C> {
    mapper: Mapper<C>,
    /// The spinning steps of each turn, by its addresses. All the frames in a loop ask about the same turns.
    verdicts: FxHashMap<Vec<u64>, StepSet>,
}

impl<C: Code> Finder<C> {
    pub fn new(code: C) -> Self {
        Self { mapper: Mapper::new(code), verdicts: FxHashMap::default() }
    }

    /// A frame is either a sampled instruction or the last byte of a call, and only the code says which. The last
    /// byte of an indirect call is read as an instruction, which does no harm because no turn comes back to it.
    pub fn at_frame(&mut self, address: u64) -> Spin {
        match self.mapper.steps.call_that_ends_at(address) {
            Some(call) => self.beneath_call(call),
            None => self.at_sample(address),
        }
    }

    fn at_sample(&mut self, address: u64) -> Spin {
        let turns = self.turns_through(address);
        let spins = turns.iter().any(|turn| self.spinning_steps(turn).contains(0));
        Spin { samples: Vec::from_iter(spins.then_some(address)), clock_calls: Vec::new() }
    }

    fn beneath_call(&mut self, call: u64) -> Spin {
        let mut spin = Spin::default();
        for turn in self.turns_through(call) {
            let spinning = self.spinning_steps(&turn);
            for (index, step) in turn.iter().enumerate() {
                if index > 0 && step.place.depth() == 0 {
                    break;
                }
                if !spinning.contains(index) {
                    continue;
                }
                if index > 0 {
                    spin.samples.push(step.place.address);
                }
                if let Flow::Clock { is_tail_call, .. } = step.flow {
                    let returns_to = if is_tail_call { step.place.return_address() } else { Some(step.end()) };
                    spin.clock_calls.extend(returns_to.map(|address| address.wrapping_sub(1)));
                }
            }
        }
        for addresses in [&mut spin.samples, &mut spin.clock_calls] {
            addresses.sort_unstable();
            addresses.dedup();
        }
        spin
    }

    fn turns_through(&mut self, address: u64) -> Vec<Vec<Step>> {
        self.mapper.loops_through(address).map(|nodes| turns::among(&nodes)).unwrap_or_default()
    }

    /// A turn is judged from its lowest address in the loop's own function, wherever the frame lies on it.
    fn spinning_steps(&mut self, turn: &[Step]) -> StepSet {
        let order = |&index: &usize| (turn[index].place.depth(), turn[index].place.address);
        let top = (0..turn.len()).min_by_key(order).unwrap_or(0);
        let addresses = Vec::from_iter(turn[top..].iter().chain(&turn[..top]).map(|step| step.place.address));
        if self.verdicts.len() >= MOST_VERDICTS {
            self.verdicts.clear();
        }
        let judge = || rule::spinning_steps(&mut self.mapper.steps, &turns::begun_at(turn, top));
        let from_top = *self.verdicts.entry(addresses).or_insert_with(judge);
        let mut spinning = StepSet::EMPTY;
        for index in (0..turn.len()).filter(|&index| from_top.contains(index)) {
            spinning |= StepSet::only((index + top) % turn.len());
        }
        spinning
    }
}
