//! Finds whose turn it is among sorted streams: the earliest time, and the lower stream on a tie.
//!
//! Unlike a heap it has no branch that depends on the times, which no processor could predict.

use std::hint::select_unpredictable;
use tracemill_sdk::Nanos;

const ENDED: u128 = u128::MAX;

/// A tournament tree, with a leaf for each stream, in which each node holds the lesser of its children.
#[derive(Default)]
pub struct MergeQueue(Vec<u128>);

impl MergeQueue {
    pub fn new(streams: usize) -> Self {
        Self(vec![ENDED; 2 * streams.next_power_of_two()])
    }

    /// The time and the stream that come first.
    #[inline(always)]
    pub fn first(&self) -> Option<(Nanos, usize)> {
        self.0.get(1).filter(|&&key| key != ENDED).map(|&key| ((key >> 64) as Nanos, key as u64 as usize))
    }

    /// Sets the time of a stream's next item; `None` once it has ended.
    #[inline(always)]
    pub fn set(&mut self, stream: usize, time: Option<Nanos>) {
        let mut key = time.map_or(ENDED, |time| u128::from(time) << 64 | stream as u128);
        let mut node = self.0.len() / 2 + stream;
        while node > 1 {
            self.0[node] = key;
            let sibling = self.0[node ^ 1];
            // By halves, since the compiler turns a choice between 128-bit numbers into a branch.
            let half =
                |shift: u32| select_unpredictable(sibling < key, (sibling >> shift) as u64, (key >> shift) as u64);
            key = u128::from(half(64)) << 64 | u128::from(half(0));
            node /= 2;
        }
        self.0[1] = key;
    }
}
