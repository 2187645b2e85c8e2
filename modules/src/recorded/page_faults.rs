//! Gives page faults to the functions that took them.
//!
//! A sample knows how many faults there were since the one before, but several short functions may have run meanwhile.
//! A fault takes time, though, so some samples fall into one. The faults go to the nearest of those.
//!
//! ```text
//! functions   [fill][solve   ][fill][solve   ][fill][solve   ]      Only `fill` takes faults. Most are counted at a
//! samples        ▲        ●        ●       ●      ▲        ●        sample in `solve`, but no sample there is in one (▲).
//! ```

use std::collections::VecDeque;
use tracemill_sdk::{At, Fact, Nanos, Stack, Timeline};

/// Faults that have no such sample this near are few, and stay with the sample that counted them.
const REACH: Nanos = 250_000_000;
const MOST_PENDING: usize = 1024;

#[derive(Clone, Copy)]
pub struct Sample {
    pub time: Nanos,
    pub stack: Stack,
}

/// Those of one thread.
#[derive(Default)]
pub struct PageFaults {
    latest_in_fault: Option<Sample>,
    /// The later samples that counted some, oldest first.
    pending: VecDeque<(Sample, u64)>,
}

impl PageFaults {
    pub fn add(&mut self, timeline: &mut dyn Timeline, at: At, sample: Sample, faults: u64, is_in_fault: bool) {
        if faults == 0 {
            return;
        }
        self.pending.push_back((sample, faults));
        let later = is_in_fault.then_some(sample);
        while let Some(&(oldest, _)) = self.pending.front()
            && (is_in_fault || sample.time.saturating_sub(oldest.time) > REACH || self.pending.len() > MOST_PENDING)
        {
            self.report_oldest(timeline, at, later);
        }
        self.latest_in_fault = later.or(self.latest_in_fault);
    }

    /// For the end of the thread.
    pub fn finish(&mut self, timeline: &mut dyn Timeline, at: At) {
        while !self.pending.is_empty() {
            self.report_oldest(timeline, at, None);
        }
    }

    fn report_oldest(&mut self, timeline: &mut dyn Timeline, at: At, later_in_fault: Option<Sample>) {
        let Some((counter, page_faults)) = self.pending.pop_front() else { return };
        let distance = |sample: &Sample| sample.time.abs_diff(counter.time);
        let near = self.latest_in_fault.into_iter().chain(later_in_fault).filter(|sample| distance(sample) <= REACH);
        let Sample { stack, .. } = near.min_by_key(distance).unwrap_or(counter);
        timeline.fact(at, Fact::InKernel { stack, time: 0, page_faults });
    }
}
