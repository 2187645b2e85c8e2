//! Offsets as shortest paths. Each pair says `offset[from] ≤ offset[to] + room`, and offsets exist
//! exactly when no cycle of pairs has negative room.

use super::ends::Estimate;
use super::evidence::Pair;
use std::collections::VecDeque;
use tracemill_model::Clock;

const UNBOUNDED: i128 = i128::MAX / 4;
/// Contradictions that are weighed one at a time before all that are left give way at once.
const SINGLE_LOOSENINGS: usize = 256;

#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    to: usize,
    room: i128,
}

pub struct Graph {
    /// In the order of the pairs.
    edges: Vec<Edge>,
    leaving: Vec<Vec<usize>>,
    arriving: Vec<Vec<usize>>,
    /// A good start for a search, since it nearly fits.
    guesses: Vec<i128>,
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Upper,
    /// With its sign turned, so that it too can only fall.
    NegatedLower,
}

impl Graph {
    pub fn new(pairs: &[Pair], clocks: &[Clock]) -> Self {
        let mut leaving = vec![Vec::new(); clocks.len()];
        let mut arriving = vec![Vec::new(); clocks.len()];
        let edges = pairs.iter().enumerate().map(|(index, pair)| {
            leaving[pair.from].push(index);
            arriving[pair.to].push(index);
            Edge { from: pair.from, to: pair.to, room: pair.tightest(&clocks[pair.from], &clocks[pair.to]).0 }
        });
        Self { edges: edges.collect(), leaving, arriving, guesses: clocks.iter().map(|clock| clock.offset).collect() }
    }

    /// Lowers the values until every edge holds, or finds the edges of a cycle that cannot.
    fn tighten(&self, bound: Bound, values: &mut [i128]) -> Option<Vec<usize>> {
        let outward = if bound == Bound::Upper { &self.arriving } else { &self.leaving };
        let count = values.len();
        let ends = |edge: Edge| if bound == Bound::Upper { (edge.to, edge.from) } else { (edge.from, edge.to) };
        let mut pending: VecDeque<usize> = (0..count).filter(|&node| values[node] < UNBOUNDED).collect();
        let mut is_pending: Vec<bool> = values.iter().map(|&value| value < UNBOUNDED).collect();
        let mut lowered_by = vec![None; count];
        let mut lowerings = 0;
        while let Some(node) = pending.pop_front() {
            is_pending[node] = false;
            for &index in &outward[node] {
                let next = ends(self.edges[index]).1;
                let value = values[node] + self.edges[index].room;
                if value < values[next] {
                    values[next] = value;
                    lowered_by[next] = Some((node, index));
                    lowerings += 1;
                    if !std::mem::replace(&mut is_pending[next], true) {
                        pending.push_back(next);
                    }
                }
            }
            if lowerings >= count {
                lowerings = 0;
                if let Some(cycle) = cycle_among(&lowered_by) {
                    return Some(cycle);
                }
            }
        }
        None
    }

    /// The pairs of a cycle that no offsets satisfy.
    pub fn contradiction(&self) -> Option<Vec<usize>> {
        self.tighten(Bound::Upper, &mut self.guesses.clone())
    }

    /// Gives up on as little as it takes: in each contradiction, on the pair that is furthest from
    /// what the first guess allows. One wrong match then does not drag a whole clock with it.
    pub fn loosen(&mut self, guess: &[Clock]) {
        let slack = |edge: &Edge| edge.room + guess[edge.to].offset - guess[edge.from].offset;
        for _ in 0..SINGLE_LOOSENINGS {
            let Some(cycle) = self.contradiction() else { return };
            let Some(&worst) = cycle.iter().min_by_key(|&&index| slack(&self.edges[index])) else { return };
            self.edges[worst].room -= slack(&self.edges[worst]).min(0);
        }
        self.edges.iter_mut().for_each(|edge| edge.room -= slack(edge).min(0));
    }

    /// Whether an offset breaks no edge while the other processes are where they are thought to be.
    fn fits_among_guesses(&self, process: usize, offset: i128) -> bool {
        let at = |node: usize| if node == process { offset } else { self.guesses[node] };
        let mut edges = self.leaving[process].iter().chain(&self.arriving[process]).map(|&index| self.edges[index]);
        edges.all(|edge| at(edge.from) <= at(edge.to) + edge.room)
    }

    /// Offsets that satisfy every edge, with 0 for the first process. Each is that of its
    /// machine's first process if it can be, else the middle of its range, else near its prior. Where there is an
    /// estimate, that takes the place of the middle, and comes first if it overrules the recorded clock.
    pub fn place(&self, priors: &[i128], hosts: &[usize], estimates: &[Option<Estimate>]) -> Vec<i128> {
        let [upper, negated_lower] = [Bound::Upper, Bound::NegatedLower].map(|bound| {
            let mut values = vec![UNBOUNDED; priors.len()];
            values[0] = 0;
            self.tighten(bound, &mut values);
            values
        });
        let mut targets = vec![0; priors.len()];
        for process in 1..priors.len() {
            let lower = -negated_lower[process];
            let upper = upper[process];
            let shared = (hosts[process] != process).then(|| targets[hosts[process]]);
            if let Some(estimate) = estimates[process] {
                let unmoved = shared.unwrap_or(priors[process]);
                let stays = !estimate.overrules_recorded && self.fits_among_guesses(process, unmoved);
                targets[process] = if stays { unmoved } else { estimate.clock.offset }.min(upper).max(lower);
                continue;
            }
            targets[process] = match shared.filter(|offset| (lower..=upper).contains(offset)) {
                Some(offset) => offset,
                None if lower > -UNBOUNDED && upper < UNBOUNDED => (lower + upper).div_euclid(2),
                None => if shared.is_some() { self.guesses[process] } else { priors[process] }.min(upper).max(lower),
            };
        }
        // The nearest solutions below and above the targets both fit, and so does their mean.
        let mut below = targets.clone();
        let mut negated_above = targets.iter().map(|target| -target).collect::<Vec<_>>();
        self.tighten(Bound::Upper, &mut below);
        self.tighten(Bound::NegatedLower, &mut negated_above);
        below.iter().zip(negated_above).map(|(below, negated_above)| (below - negated_above).div_euclid(2)).collect()
    }
}

/// A cycle in the links from each node to the one that last lowered it.
fn cycle_among(links: &[Option<(usize, usize)>]) -> Option<Vec<usize>> {
    let mut visited_from = vec![usize::MAX; links.len()];
    for start in 0..links.len() {
        let mut node = Some(start);
        while let Some(current) = node.filter(|&current| visited_from[current] == usize::MAX) {
            visited_from[current] = start;
            node = links[current].map(|link| link.0);
        }
        if let Some(first) = node.filter(|&current| visited_from[current] == start) {
            let walk = std::iter::successors(links[first], |&(node, _)| links[node].filter(|_| node != first));
            return Some(walk.map(|link| link.1).collect());
        }
    }
    None
}
