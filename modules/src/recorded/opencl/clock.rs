//! Places a device's times on the host's clock.
//!
//! A command is stamped *queued* during its enqueue call, and ends before the host hears of that.
//! So each one gives a window for the offset between the clocks, and the windows narrow each other
//! until drift empties their intersection and a fresh one starts.
//!
//! Moving the offset between two commands changes how they overlap. It is therefore moved only
//! across a gap in which the device is idle, unless a command would otherwise start before it was
//! enqueued or the clocks have drifted far.

use tracemill_sdk::Nanos;

/// How late a device that is never idle may be drawn.
const TOLERANCE: i128 = 100_000;

/// One command on both clocks.
pub struct CommandTimes {
    pub call_began: Nanos,
    pub call_returned: Nanos,
    pub seen_complete: Nanos,
    pub queued: Nanos,
    pub start: Nanos,
    pub end: Nanos,
}

#[derive(Default)]
pub struct DeviceClock {
    window: Option<(i128, i128)>,
    /// Host time minus device time.
    offset: Option<i128>,
    latest_end: Nanos,
}

impl DeviceClock {
    /// The offset for this command. `alone` says that no command still to come can have started before it.
    pub fn offset(&mut self, seen: &CommandTimes, alone: bool) -> i128 {
        let between = |host: Nanos, device: Nanos| i128::from(host) - i128::from(device);
        let not_before_call = between(seen.call_began, seen.start);
        let not_after_seen = between(seen.seen_complete, seen.end.max(seen.start));
        // Some drivers leave the time of queueing at 0.
        let own = match seen.queued {
            queued if queued == 0 || queued > seen.start => (not_before_call, not_after_seen),
            queued => (between(seen.call_began, queued), between(seen.call_returned, queued).min(not_after_seen)),
        };
        let narrowed = self.window.map(|(low, high)| (low.max(own.0), high.min(own.1)));
        let (low, high) = narrowed.filter(|(low, high)| low <= high).unwrap_or(own);
        self.window = Some((low, high));

        let gap = between(seen.start, self.latest_end);
        let offset = match self.offset {
            Some(offset) if (low..=high).contains(&offset) => offset,
            Some(offset) if alone && gap >= 0 && offset <= high + TOLERANCE => low.midpoint(high).max(offset - gap),
            Some(offset) if offset <= high + TOLERANCE && offset >= low - TOLERANCE => offset,
            Some(_) => low.midpoint(high),
            // The first window is wide, and an offset that is too low could not wait to be put right.
            None => high,
        };
        self.latest_end = self.latest_end.max(seen.end);
        *self.offset.insert(offset.max(not_before_call))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drifting_clock_is_followed_and_commands_keep_their_order() {
        let mut random = fastrand::Rng::with_seed(4);
        for parts_per_million in [-100, 0, 100] {
            let device = |host: u64| (host as i64 + host as i64 * parts_per_million / 1_000_000) as u64 + (1 << 62);
            let mut clock = DeviceClock::default();
            let mut host = 1_000_000_000;
            let mut last_end = 0;
            for _ in 0..20_000 {
                let queued = host + random.u64(..2_000);
                let start = queued + random.u64(..20_000);
                let end = start + random.u64(..1_000_000);
                let seen = CommandTimes {
                    call_began: host,
                    call_returned: queued + random.u64(..2_000),
                    seen_complete: end + random.u64(..5_000),
                    queued: device(queued),
                    start: device(start),
                    end: device(end),
                };
                let offset = clock.offset(&seen, true);
                let placed = i128::from(seen.start) + offset;
                assert!(placed >= host.into() && placed >= last_end);
                assert!((placed - i128::from(start)).abs() <= 4_200, "{placed} for {start}");
                host = seen.seen_complete;
                last_end = i128::from(seen.end) + offset;
            }
        }
    }
}
