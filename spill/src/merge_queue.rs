//! Finds whose turn it is among sorted streams: the earliest time, and the lower stream on a tie.
//!
//! Unlike a heap it has no branch that depends on the times, which no processor could predict.

use tracemill_sdk::Nanos;

/// A stream's number in the low bits, and above those its time since the queue's `origin`.
type Turn = u64;
/// The turn of a stream that has ended, which comes after all others.
const ENDED: Turn = Turn::MAX;

pub struct MergeQueue {
    /// By stream. Their number is a power of two.
    times: Vec<Nanos>,
    /// A tournament tree, whose second half has a leaf for each stream. Every other node holds the earlier of its children.
    /// With one stream, the root is its leaf.
    nodes: Vec<Turn>,
    /// A copy of the root, which is read far more often than it changes.
    first: Turn,
    stream_bits: u32,
    /// A turn has room for so many nanoseconds from the origin on, which is more than a day for 65,536 streams. It is 0
    /// before the first time. It is 0 again once a time has not fitted, and from then on the times are looked up.
    span: Nanos,
    origin: Nanos,
    has_begun: bool,
}

impl Default for MergeQueue {
    fn default() -> Self {
        Self::new(0)
    }
}

impl MergeQueue {
    /// Every stream counts as ended until it is [set](Self::set).
    pub fn new(streams: usize) -> Self {
        let leaves = streams.next_power_of_two();
        let (times, nodes) = (vec![0; leaves], vec![ENDED; 2 * leaves]);
        Self { times, nodes, first: ENDED, stream_bits: leaves.ilog2(), span: 0, origin: 0, has_begun: false }
    }

    /// The time and the stream that come first.
    #[inline(always)]
    pub fn first(&self) -> Option<(Nanos, usize)> {
        let stream = self.first as usize & self.times.len().checked_sub(1)?;
        (self.first != ENDED).then(|| (self.times[stream], stream))
    }

    /// Sets the time of a stream's next item; `None` once it has ended.
    #[inline(always)]
    pub fn set(&mut self, stream: usize, time: Option<Nanos>) {
        match time.map(|time| (time, time.wrapping_sub(self.origin))) {
            Some((time, since_origin)) if since_origin < self.span => {
                self.times[stream] = time;
                self.first =
                    climb(&mut self.nodes, stream, since_origin << self.stream_bits | stream as u64, Turn::min);
            }
            None if self.span > 0 => self.first = climb(&mut self.nodes, stream, ENDED, Turn::min),
            _ => self.set_in_general(stream, time),
        }
    }

    #[inline(never)]
    fn set_in_general(&mut self, stream: usize, time: Option<Nanos>) {
        if let Some(time) = time {
            if !std::mem::replace(&mut self.has_begun, true) {
                let span = Turn::MAX >> self.stream_bits;
                self.origin = time.saturating_sub(span / 4);
                self.span = span.min(Nanos::MAX - self.origin);
                return self.set(stream, Some(time));
            }
            (self.times[stream], self.span) = (time, 0);
        }
        let place = |&turn: &Turn| {
            let stream = turn as usize % self.times.len();
            (turn == ENDED, self.times[stream], stream)
        };
        let turn = time.map_or(ENDED, |_| stream as Turn);
        self.first = climb(&mut self.nodes, stream, turn, |one, other| std::cmp::min_by_key(one, other, place));
    }
}

/// Puts a turn into a stream's leaf, and returns the new root.
#[inline(always)]
fn climb(nodes: &mut [Turn], stream: usize, mut turn: Turn, earlier: impl Fn(Turn, Turn) -> Turn) -> Turn {
    let mut node = nodes.len() / 2 + stream;
    // The mask changes nothing, and spares the loop its checks.
    let Some(mask) = nodes.len().checked_sub(1) else { return turn };
    while node > 1 {
        nodes[node & mask] = turn;
        turn = earlier(nodes[(node ^ 1) & mask], turn);
        node /= 2;
    }
    turn
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_the_least_however_far_apart_the_times_are() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut times = vec![None; random.usize(1..20)];
            let mut queue = MergeQueue::new(times.len());
            let usual = [0, 1 << 61, Nanos::MAX - 4][random.usize(..3)];
            for _ in 0..200 {
                let stream = random.usize(..times.len());
                times[stream] = match random.u8(..) {
                    0 => Some(Nanos::MAX),
                    1 => Some(random.u64(..) >> random.u32(..64)),
                    2..64 => None,
                    _ => Some(usual + random.u64(..5)),
                };
                queue.set(stream, times[stream]);
                let least = times.iter().enumerate().filter_map(|(stream, &time)| Some((time?, stream))).min();
                assert_eq!(queue.first(), least, "seed {seed}");
            }
        }
    }
}
