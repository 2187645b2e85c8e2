//! Finds whose turn it is among sorted streams: the least key, and the lower stream on a tie.
//!
//! Unlike a heap it has no branch that depends on the times, which no processor could predict.

use std::hint::select_unpredictable;
use tracemill_sdk::Nanos;

/// What streams are sorted by.
pub trait MergeKey: Copy {
    /// A key and a stream's number in one value, which is ordered by the key first.
    type Turn: Copy + Eq;
    /// The turn of a stream that has ended, which comes after all others.
    const ENDED: Self::Turn;

    fn turn(self, stream: usize) -> Self::Turn;
    fn key_and_stream(turn: Self::Turn) -> (Self, usize);
    fn earlier(one: Self::Turn, other: Self::Turn) -> Self::Turn;
}

impl MergeKey for Nanos {
    type Turn = u128;
    const ENDED: u128 = u128::MAX;

    #[inline(always)]
    fn turn(self, stream: usize) -> u128 {
        u128::from(self) << 64 | stream as u128
    }

    #[inline(always)]
    fn key_and_stream(turn: u128) -> (Self, usize) {
        ((turn >> 64) as Nanos, turn as u64 as usize)
    }

    #[inline(always)]
    fn earlier(one: u128, other: u128) -> u128 {
        // Each half is chosen on its own, since the compiler turns a choice between 128-bit numbers into a branch.
        let half = |shift: u32| select_unpredictable(one < other, (one >> shift) as u64, (other >> shift) as u64);
        u128::from(half(64)) << 64 | u128::from(half(0))
    }
}

pub struct MergeQueue<K: MergeKey = Nanos> {
    /// A tournament tree with its root at 1. The second half has a leaf for each stream, and every other node holds
    /// the earlier of its children.
    nodes: Vec<K::Turn>,
}

impl<K: MergeKey> Default for MergeQueue<K> {
    fn default() -> Self {
        Self { nodes: Vec::new() }
    }
}

impl<K: MergeKey> MergeQueue<K> {
    /// Every stream counts as ended until it is [set](Self::set).
    pub fn new(streams: usize) -> Self {
        Self { nodes: vec![K::ENDED; 2 * streams.next_power_of_two()] }
    }

    /// The key and the stream that come first.
    #[inline(always)]
    pub fn first(&self) -> Option<(K, usize)> {
        self.nodes.get(1).filter(|&&turn| turn != K::ENDED).map(|&turn| K::key_and_stream(turn))
    }

    /// Sets the key of a stream's next item; `None` once it has ended.
    #[inline(always)]
    pub fn set(&mut self, stream: usize, key: Option<K>) {
        let mut turn = key.map_or(K::ENDED, |key| key.turn(stream));
        let mut node = self.nodes.len() / 2 + stream;
        while node > 1 {
            self.nodes[node] = turn;
            turn = K::earlier(self.nodes[node ^ 1], turn);
            node /= 2;
        }
        self.nodes[1] = turn;
    }

    pub(crate) fn has_ended(&self, stream: usize) -> bool {
        self.leaves()[stream] == K::ENDED
    }

    /// Makes room for this many streams in all.
    pub(crate) fn grow_to(&mut self, streams: usize) {
        if streams <= self.leaves().len() {
            return;
        }
        let mut larger = Self::new(streams);
        for &turn in self.leaves().iter().filter(|&&turn| turn != K::ENDED) {
            let (key, stream) = K::key_and_stream(turn);
            larger.set(stream, Some(key));
        }
        *self = larger;
    }

    fn leaves(&self) -> &[K::Turn] {
        &self.nodes[self.nodes.len() / 2..]
    }
}
