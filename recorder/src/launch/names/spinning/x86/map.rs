//! Maps the instructions that can be reached from one place without a store that rules a turn out.
//!
//! This is where most of the time goes, because every frame needs a map. In a program with many branches, such as a
//! compiler, a map would take in thousands of instructions, so it is limited to the size that spin loops have.

use std::collections::VecDeque;

use iced_x86::{Mnemonic, Register};
use rustc_hash::FxHashMap;

use super::code::Code;
use super::step_set::StepSet;
use super::steps::{Flow, Place, Step, Steps, Store};

/// GROMACS's unrolled turn has 32 instructions.
pub const LONGEST_TURN: usize = StepSet::CAPACITY;
/// A map has room for the longest turn, and for the beginnings of the ways that leave it.
const LARGEST_MAP: usize = 192;
/// A function that a spin loop calls only fetches a flag or the time, so its whole map is no larger than this.
const LARGEST_CALLEE: usize = 96;
/// A turn may be this much longer than the shortest one, as when it goes round a scan of several flags.
const SLACK: usize = 24;

pub struct Node {
    pub step: Step,
    pub successors: [Option<usize>; 2],
    /// The fewest steps from the start to here.
    way_here: usize,
    /// The fewest steps from here back to the start, or `usize::MAX` if there is no way.
    pub way_back: usize,
}

pub struct Mapper<C> {
    pub steps: Steps<C>,
    /// Whether each function is small, and has a way through it that a turn may take.
    passable_callees: FxHashMap<u64, bool>,
}

/// The first node is the start.
#[derive(Default)]
struct Map {
    nodes: Vec<Node>,
    numbers: FxHashMap<Place, usize>,
}

impl Map {
    fn number_of(&mut self, place: Place, way_here: usize, steps: &mut Steps<impl Code>) -> usize {
        *self.numbers.entry(place).or_insert_with(|| {
            self.nodes.push(Node { step: steps.at(place), successors: [None; 2], way_here, way_back: usize::MAX });
            self.nodes.len() - 1
        })
    }

    /// Adds the successors of a node.
    fn grow_from(&mut self, number: usize, steps: &mut Steps<impl Code>) {
        let Node { step, way_here, .. } = self.nodes[number];
        let successors = step.successors().map(|place| Some(self.number_of(place?, way_here + 1, steps)));
        self.nodes[number].successors = successors;
    }

    fn measure_ways_back(&mut self) {
        let mut predecessors = vec![Vec::new(); self.nodes.len()];
        for (number, node) in self.nodes.iter().enumerate() {
            for successor in node.successors.into_iter().flatten() {
                predecessors[successor].push(number);
            }
        }
        self.nodes[0].way_back = 0;
        let mut queue = VecDeque::from([0]);
        while let Some(number) = queue.pop_front() {
            for &predecessor in &predecessors[number] {
                if self.nodes[predecessor].way_back == usize::MAX {
                    self.nodes[predecessor].way_back = self.nodes[number].way_back + 1;
                    queue.push_back(predecessor);
                }
            }
        }
    }
}

impl<C: Code> Mapper<C> {
    pub fn new(code: C) -> Self {
        Self { steps: Steps::new(code), passable_callees: FxHashMap::default() }
    }

    /// The map that starts at an address, nearest first, or `None` if no way leads back to it.
    pub fn loops_through(&mut self, address: u64) -> Option<Vec<Node>> {
        let mut map = Map::default();
        map.number_of(Place::in_loops_function(address), 0, &mut self.steps);
        let mut longest = LONGEST_TURN;
        let mut has_loop = false;
        for number in 0..LARGEST_MAP {
            let Some(node) = map.nodes.get(number).filter(|node| node.way_here < longest) else { break };
            if !may_stay_on_stack(&node.step) || !self.may_return_from(&node.step) {
                continue;
            }
            map.grow_from(number, &mut self.steps);
            if map.nodes[number].successors.contains(&Some(0)) {
                longest = longest.min(map.nodes[number].way_here + 1 + SLACK);
                has_loop = true;
            }
        }
        has_loop.then(|| {
            map.measure_ways_back();
            map.nodes
        })
    }

    /// Says yes of any step but a call from the loop's own function.
    fn may_return_from(&mut self, step: &Step) -> bool {
        let (Flow::Call(callee), 0) = (step.flow, step.place.depth()) else { return true };
        *self.passable_callees.entry(callee).or_insert_with(|| {
            let mut map = Map::default();
            map.number_of(step.place, 0, &mut self.steps);
            let mut returns = false;
            for number in 0..LARGEST_CALLEE {
                let Some(node) = map.nodes.get(number) else { return returns };
                if number > 0 && node.step.place.depth() == 0 {
                    returns = true;
                } else if may_stay_on_stack(&node.step) {
                    map.grow_from(number, &mut self.steps);
                }
            }
            false
        })
    }
}

/// Where a pointer leads is only known once a turn is executed. A callee may have been given one into the stack.
fn may_stay_on_stack(step: &Step) -> bool {
    match step.store {
        Store::Elsewhere => false,
        _ if step.place.depth() > 0 => true,
        Store::Through(base) if base != Register::RSP && base != Register::RBP => false,
        // These belong to the start and the end of a function, so the way has left the one with the loop.
        _ => !matches!(step.instruction.mnemonic(), Mnemonic::Push | Mnemonic::Pop),
    }
}
