//! Finds the turns in a map. Only ways that can still come back are tried, the shorter side of each branch first.

use super::map::{LONGEST_TURN, Node};
use super::steps::Step;

/// A spin loop has one turn or two, and they are among the shortest.
const MOST_TURNS: usize = 4;
/// For one address, this many steps are tried.
const ALLOWANCE: usize = 2000;

/// Each turn begins with the first node, and has no place twice.
pub fn among(nodes: &[Node]) -> Vec<Vec<Step>> {
    let mut search = Search { nodes, way: Vec::new(), allowance: ALLOWANCE, turns: Vec::new() };
    search.go_on_from(0);
    search.turns
}

/// The same turn, from another of its steps.
pub fn begun_at(turn: &[Step], first: usize) -> Vec<Step> {
    [&turn[first..], &turn[..first]].concat()
}

struct Search<'a> {
    nodes: &'a [Node],
    way: Vec<usize>,
    allowance: usize,
    turns: Vec<Vec<Step>>,
}

impl Search<'_> {
    /// The recursion is no deeper than a turn is long.
    fn go_on_from(&mut self, number: usize) {
        self.way.push(number);
        let mut successors = self.nodes[number].successors;
        successors.sort_by_key(|successor| successor.map(|successor| self.nodes[successor].way_back));
        for successor in successors.into_iter().flatten() {
            let is_done = self.allowance == 0 || self.turns.len() == MOST_TURNS;
            if is_done || self.nodes[successor].way_back > LONGEST_TURN - self.way.len() {
                break;
            }
            if successor == 0 {
                self.turns.push(Vec::from_iter(self.way.iter().map(|&number| self.nodes[number].step)));
            } else if !self.way.contains(&successor) {
                self.allowance -= 1;
                self.go_on_from(successor);
            }
        }
        self.way.pop();
    }
}
