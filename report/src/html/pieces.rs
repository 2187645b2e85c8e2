//! What the timeline is drawn from, and how each kind is summarised.

use super::slices::Piece;
use std::cmp::Reverse;
use tracemill_sdk::{Location, Name, Nanos, State};

const LARGEST_IN_SLICE: usize = 5;
const RAREST_IN_SLICE: usize = 2;

/// A state or the name of an instant, as one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

pub enum Meaning {
    State(State),
    Instant(Name),
    /// All that a crowded slice has no room to name.
    Others,
}

impl Label {
    pub const OTHERS: Self = Self(0);

    pub fn state(state: State) -> Self {
        Self(state.0 * 2 + 1)
    }

    pub fn instant(name: Name) -> Self {
        Self(name.0 * 2 + 2)
    }

    pub fn meaning(self) -> Meaning {
        match self.0 {
            0 => Meaning::Others,
            odd if odd % 2 == 1 => Meaning::State(State(odd / 2)),
            even => Meaning::Instant(Name(even / 2 - 1)),
        }
    }
}

/// One state, span or instant; or `count` of them, which took `busy` between `start` and `end`.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub start: Nanos,
    pub end: Nanos,
    pub busy: Nanos,
    pub count: u64,
    pub label: Label,
    /// The number of its arguments' text, from 1.
    pub detail: u32,
}

impl Piece for Mark {
    fn start(&self) -> Nanos {
        self.start
    }

    fn kind(&self, slice: Nanos) -> Option<u32> {
        (self.count > 1 || self.busy < slice).then_some(self.label.0)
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
        slice[LARGEST_IN_SLICE..].sort_by_key(|mark| (mark.label == Label::OTHERS, counts[mark.label.0 as usize]));
        let mut others = Self { label: Label::OTHERS, ..slice[NAMED] };
        slice.drain(NAMED..).skip(1).for_each(|mark| others.absorb(&mark));
        slice.push(others);
    }
}

/// A counter's values from `start` until the next level.
#[derive(Clone, Copy)]
pub struct Level {
    pub start: Nanos,
    pub least: f64,
    pub most: f64,
    pub last: f64,
}

impl Piece for Level {
    fn start(&self) -> Nanos {
        self.start
    }

    fn absorb(&mut self, later: &Self) {
        self.least = self.least.min(later.least);
        self.most = self.most.max(later.most);
        self.last = later.last;
    }
}

/// Of those that leave a location in one slice, the slowest is kept.
#[derive(Clone, Copy)]
pub struct Arrow {
    pub start: Nanos,
    pub end: Nanos,
    pub to: Location,
    pub label: ArrowLabel,
}

#[derive(Clone, Copy)]
pub enum ArrowLabel {
    Named(Name),
    Message { tag: i32, bytes: u64 },
}

impl Piece for Arrow {
    fn start(&self) -> Nanos {
        self.start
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
            let mark =
                Mark { start: time, end: time + duration, busy: duration, count: 1, label: Label(label), detail: 0 };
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
