//! Finds whose turn it is among sorted streams: the least key, and the lower stream on a tie.
//!
//! Unlike a heap it has no branch that depends on the times, which no processor could predict.

use std::hint::select_unpredictable;
use tracemill_sdk::Nanos;

/// What streams are sorted by.
pub trait MergeKey: Copy {
    /// A key and a stream's number in one value, which is ordered by the key first.
    type Turn: Copy + Eq;
    /// The turn of a stream that has ended, which comes after all others. Its stream is `usize::MAX`.
    const ENDED: Self::Turn;

    fn turn(self, stream: usize) -> Self::Turn;
    fn key_and_stream(turn: Self::Turn) -> (Self, usize);
    fn earlier(one: Self::Turn, other: Self::Turn) -> Self::Turn;
}

impl MergeKey for Nanos {
    /// A pair, since the compiler reads a number of 128 bits in one piece, and must wait if it was just written in two.
    type Turn = (Nanos, u64);
    const ENDED: Self::Turn = (Nanos::MAX, u64::MAX);

    #[inline(always)]
    fn turn(self, stream: usize) -> Self::Turn {
        (self, stream as u64)
    }

    #[inline(always)]
    fn key_and_stream((key, stream): Self::Turn) -> (Self, usize) {
        (key, stream.try_into().unwrap_or(usize::MAX))
    }

    #[inline(always)]
    fn earlier(one: Self::Turn, other: Self::Turn) -> Self::Turn {
        let whole = |(key, stream): Self::Turn| u128::from(key) << 64 | u128::from(stream);
        let is_first = whole(one) < whole(other);
        (select_unpredictable(is_first, one.0, other.0), select_unpredictable(is_first, one.1, other.1))
    }
}

pub struct MergeQueue<K: MergeKey = Nanos> {
    /// A tournament tree, whose second half has a leaf for each stream. Every other node holds the earlier of its children.
    /// With one stream, the root is its leaf.
    nodes: Vec<K::Turn>,
    /// A copy of the root, which is read far more often than it changes.
    first: K::Turn,
}

impl<K: MergeKey> Default for MergeQueue<K> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<K: MergeKey> MergeQueue<K> {
    /// Every stream counts as ended until it is [set](Self::set).
    pub fn new(streams: usize) -> Self {
        Self { nodes: vec![K::ENDED; 2 * streams.next_power_of_two()], first: K::ENDED }
    }

    /// The key and the stream that come first.
    #[inline(always)]
    pub fn first(&self) -> Option<(K, usize)> {
        Some(K::key_and_stream(self.first)).filter(|&(_, stream)| stream != usize::MAX)
    }

    /// Sets the key of a stream's next item; `None` once it has ended.
    #[inline(always)]
    pub fn set(&mut self, stream: usize, key: Option<K>) {
        let mut turn = key.map_or(K::ENDED, |key| key.turn(stream));
        let nodes = &mut self.nodes[..];
        let mut node = nodes.len() / 2 + stream;
        // The mask changes nothing, and spares the loop its checks.
        let Some(mask) = nodes.len().checked_sub(1) else { return };
        while node > 1 {
            nodes[node & mask] = turn;
            turn = K::earlier(nodes[(node ^ 1) & mask], turn);
            node /= 2;
        }
        nodes[node & mask] = turn;
        self.first = turn;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_the_least_while_the_queue_grows_from_nothing() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut queue = MergeQueue::<Nanos>::default();
            let mut keys = Vec::new();
            for _ in 0..200 {
                if keys.is_empty() || random.u8(..10) == 0 {
                    keys.push(None);
                    queue.grow_to(keys.len());
                }
                let stream = random.usize(..keys.len());
                keys[stream] = [None, Some(Nanos::MAX), Some(random.u64(..5))][random.usize(..3)];
                queue.set(stream, keys[stream]);
                let least = keys.iter().enumerate().filter_map(|(stream, &key)| Some((key?, stream))).min();
                assert_eq!(queue.first(), least, "seed {seed}");
                assert!((0..keys.len()).all(|stream| queue.has_ended(stream) == keys[stream].is_none()), "seed {seed}");
            }
        }
    }
}
