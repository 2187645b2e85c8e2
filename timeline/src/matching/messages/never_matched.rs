//! The sends and receives that an earlier pass saw no counterpart for, so that they hold nothing back.

use tracemill_sdk::Location;

/// A process, and a position among its sends and receives.
pub type Ordinal = (Location, u64);

/// By process, a bit for each position.
#[derive(Clone, Default)]
pub struct NeverMatched(Vec<Vec<u64>>);

impl NeverMatched {
    #[inline]
    pub(super) fn contains(&self, (process, position): Ordinal) -> bool {
        let word = self.0.get(process.index()).and_then(|words| words.get(position as usize / 64));
        word.is_some_and(|word| word >> (position % 64) & 1 == 1)
    }

    pub(super) fn insert(&mut self, (process, position): Ordinal) {
        self.0.resize(self.0.len().max(process.index() + 1), Vec::new());
        let words = &mut self.0[process.index()];
        words.resize(words.len().max(position as usize / 64 + 1), 0);
        words[position as usize / 64] |= 1 << (position % 64);
    }
}
