//! The names in the timeline, each as one number, and how often each occurs.

use serde::{Deserialize, Serialize};
use tracemill_model::PathId;
use tracemill_sdk::{Name, Nanos, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u32);

pub enum Meaning {
    /// All that a crowded slice has no room to name.
    Others,
    Message,
    State(State),
    Instant(Name),
    Arrow(Name),
    /// The last of a sampled path.
    Function(PathId),
}

impl Label {
    pub const OTHERS: Self = Self(0);
    pub const MESSAGE: Self = Self(1);
    const FIXED: u32 = 2;
    const SORTS: u32 = 4;

    pub fn of(meaning: Meaning) -> Self {
        let (sort, id) = match meaning {
            Meaning::Others => return Self::OTHERS,
            Meaning::Message => return Self::MESSAGE,
            Meaning::State(state) => (0, state.0),
            Meaning::Instant(name) => (1, name.0),
            Meaning::Arrow(name) => (2, name.0),
            Meaning::Function(path) => (3, path.0),
        };
        Self(Self::FIXED + id * Self::SORTS + sort)
    }

    pub fn meaning(self) -> Meaning {
        match self.0.checked_sub(Self::FIXED).map(|number| (number % Self::SORTS, number / Self::SORTS)) {
            None if self == Self::OTHERS => Meaning::Others,
            None => Meaning::Message,
            Some((0, id)) => Meaning::State(State(id)),
            Some((1, id)) => Meaning::Instant(Name(id)),
            Some((2, id)) => Meaning::Arrow(Name(id)),
            Some((_, id)) => Meaning::Function(PathId(id)),
        }
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// By label, over the whole run.
pub struct Totals {
    pub counts: Vec<u64>,
    pub busy: Vec<Nanos>,
}

impl Totals {
    pub fn new() -> Self {
        Self { counts: vec![0], busy: vec![0] }
    }

    pub fn add(&mut self, label: Label, time: Nanos) {
        let index = label.index();
        if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
            self.busy.resize(index + 1, 0);
        }
        self.counts[index] += 1;
        self.busy[index] = self.busy[index].saturating_add(time);
    }

    /// Those that occur.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        (0..).map(Label).zip(&self.counts).filter(|(_, count)| **count > 0).map(|(label, _)| label)
    }
}
