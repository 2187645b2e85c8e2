//! From the times of a process on one timeline to those on another.

use tracemill_model::Clock;
use tracemill_sdk::Nanos;

#[derive(Clone, Copy)]
pub struct Retiming {
    /// So many times from `first` on are only shifted, to those from `first_shifted` on.
    count: u64,
    first: Nanos,
    first_shifted: Nanos,
    clocks: [Clock; 2],
}

impl Retiming {
    pub fn between(old: Clock, new: Clock) -> Self {
        let shift = new.offset - old.offset;
        let [first, first_shifted] = [-shift, shift].map(|time| time.clamp(0, Nanos::MAX.into()) as Nanos);
        let count = if old.has_rate_of(&new) { Nanos::MAX - first.max(first_shifted) } else { 0 };
        Self { count, first, first_shifted, clocks: [old, new] }
    }

    /// Whether it changes no duration between these two times.
    pub fn keeps_durations(&self, span: [Nanos; 2]) -> bool {
        span.iter().all(|time| time.wrapping_sub(self.first) < self.count)
    }

    #[inline(always)]
    pub fn apply(&self, time: Nanos) -> Nanos {
        let since_first = time.wrapping_sub(self.first);
        if since_first < self.count { self.first_shifted + since_first } else { self.apply_in_general(time) }
    }

    #[cold]
    fn apply_in_general(&self, time: Nanos) -> Nanos {
        let [old, new] = self.clocks;
        if old == new { time } else { new.apply(old.invert(time)) }
    }
}
