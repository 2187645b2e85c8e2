//! What the timeline is drawn from, and how each kind is summarised.

use super::labels::Label;
use super::slices::Piece;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use tracemill_analysis::explain::Jump;
use tracemill_sdk::{Location, Nanos};

const LARGEST_IN_SLICE: usize = 5;
const RAREST_IN_SLICE: usize = 2;

/// One state, span, sampled function or instant; or `count` of them, which took `busy` between `start` and `end`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub start: Nanos,
    pub end: Nanos,
    pub busy: Nanos,
    pub count: u64,
    pub label: Label,
    /// The number of its arguments' text, or 0.
    pub detail: u64,
    /// It is so rare that it is kept apart however short it is.
    #[serde(skip)]
    pub is_spared: bool,
}

impl Mark {
    pub fn new(start: Nanos, end: Nanos, label: Label, detail: u64) -> Self {
        Self { start, end, busy: end - start, count: 1, label, detail, is_spared: false }
    }
}

impl Piece for Mark {
    fn start(&self) -> Nanos {
        self.start
    }

    fn end(&self) -> Nanos {
        self.end
    }

    fn label(&self) -> Label {
        self.label
    }

    fn move_by(&mut self, time: Nanos) {
        self.start = self.start.wrapping_add(time);
        self.end = self.end.wrapping_add(time);
    }

    fn kind(&self, slice: Nanos) -> Option<u32> {
        (self.count > 1 || (self.busy < slice && !self.is_spared)).then_some(self.label.0)
    }

    fn absorb(&mut self, later: &Self) {
        self.start = self.start.min(later.start);
        self.end = self.end.max(later.end);
        self.busy = self.busy.saturating_add(later.busy);
        self.count += later.count;
    }

    fn trim(slice: &mut Vec<Self>, counts: &[u64]) {
        const NAMED: usize = LARGEST_IN_SLICE + RAREST_IN_SLICE;
        if slice.len() <= NAMED + 1 {
            return;
        }
        slice.sort_by_key(|mark| (mark.label == Label::OTHERS, Reverse(mark.busy)));
        slice[LARGEST_IN_SLICE..].sort_by_key(|mark| (mark.label == Label::OTHERS, counts[mark.label.index()]));
        let mut others = Self { label: Label::OTHERS, ..slice[NAMED] };
        slice.drain(NAMED..).skip(1).for_each(|mark| others.absorb(&mark));
        slice.push(others);
    }
}

/// A counter's values from `start` until the next level.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Level {
    pub start: Nanos,
    pub least: f64,
    pub most: f64,
    pub last: f64,
}

impl Piece for Level {
    const LASTS_UNTIL_NEXT: bool = true;

    fn start(&self) -> Nanos {
        self.start
    }

    fn move_by(&mut self, time: Nanos) {
        self.start = self.start.wrapping_add(time);
    }

    fn absorb(&mut self, later: &Self) {
        self.least = self.least.min(later.least);
        self.most = self.most.max(later.most);
        self.last = later.last;
    }
}

/// Of those that leave a location in one slice, the slowest is kept.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Arrow {
    pub start: Nanos,
    pub end: Nanos,
    pub from: Location,
    pub to: Location,
    pub label: Label,
    /// These two are of a message.
    pub bytes: Option<u64>,
    pub tag: Option<i32>,
}

impl Piece for Arrow {
    fn start(&self) -> Nanos {
        self.start
    }

    fn end(&self) -> Nanos {
        self.end
    }

    fn label(&self) -> Label {
        self.label
    }

    fn move_by(&mut self, time: Nanos) {
        self.start = self.start.wrapping_add(time);
        self.end = self.end.wrapping_add(time);
    }

    fn absorb(&mut self, later: &Self) {
        if later.end - later.start > self.end - self.start {
            *self = *later;
        }
    }
}

/// Of the short ones of each kind in a slice, the longest is kept.
impl Piece for Jump {
    fn start(&self) -> Nanos {
        self.start
    }

    fn end(&self) -> Nanos {
        self.end
    }

    fn move_by(&mut self, time: Nanos) {
        self.start = self.start.wrapping_add(time);
        self.end = self.end.wrapping_add(time);
    }

    fn kind(&self, slice: Nanos) -> Option<u32> {
        (self.end - self.start < slice).then_some(self.kind as u32)
    }

    fn absorb(&mut self, later: &Self) {
        if later.end - later.start > self.end - self.start {
            *self = *later;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::slices::Slices;
    use super::*;

    #[test]
    fn summarising_keeps_the_sums_the_long_and_the_rare() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut marks = Slices::new(2000);
        let mut counts = [0; 42];
        let mut time = 0;
        let mut busy = 0;
        for index in 0..100_000 {
            let (label, duration) = match index {
                31_337 => (40, 1),
                60_000 => (41, 1_000_000),
                _ => (random.u32(1..40), random.u64(0..200)),
            };
            counts[label as usize] += 1;
            let mark = Mark::new(time, time + duration, Label(label), 0);
            marks.push((Location(0), 0), mark, &counts);
            time += duration + 3;
            busy += duration;
        }
        let kept = &marks.lists[&(Location(0), 0)];
        assert!(kept.len() <= 2000 && kept.len() > 500, "{}", kept.len());
        assert_eq!(kept.iter().fold((0, 0), |sum, mark| (sum.0 + mark.count, sum.1 + mark.busy)), (100_000, busy));
        let lone = |label| kept.iter().find(|mark| mark.label == Label(label)).map(|mark| mark.end - mark.start);
        assert_eq!((lone(40), lone(41)), (Some(1), Some(1_000_000)));
    }
}
