//! The sends and receives that an earlier pass saw no counterpart for, so that they hold nothing back.

use serde::{Deserialize, Serialize};
use tracemill_sdk::Location;

/// A position among the sends and receives of a process. Their order is roughly that of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ordinal {
    pub position: u64,
    pub process: Location,
}

impl Ordinal {
    pub const FIRST: Self = Self::of(Location(0), 0);

    pub const fn of(process: Location, position: u64) -> Self {
        Self { position, process }
    }
}

/// By process, a bit for each position.
#[derive(Clone, Default)]
pub struct NeverMatched(Vec<Vec<u64>>);

impl NeverMatched {
    #[inline]
    pub(super) fn contains(&self, Ordinal { process, position }: Ordinal) -> bool {
        let word = self.0.get(process.index()).and_then(|words| words.get(position as usize / 64));
        word.is_some_and(|word| word >> (position % 64) & 1 == 1)
    }

    pub(super) fn insert(&mut self, Ordinal { process, position }: Ordinal) {
        self.0.resize(self.0.len().max(process.index() + 1), Vec::new());
        let words = &mut self.0[process.index()];
        words.resize(words.len().max(position as usize / 64 + 1), 0);
        words[position as usize / 64] |= 1 << (position % 64);
    }
}
