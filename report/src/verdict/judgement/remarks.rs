//! Which of the lesser findings are worth a sentence.

use super::thresholds::*;
use super::{Finding, Judgement, share_of_run};
use tracemill_analysis::explain::{Cause, ContendedLock, Hotspot, SlowFunction, SlowestProcess, ThreadTime};
use tracemill_sdk::{CallPath, Nanos};

impl<'a> Judgement<'a> {
    pub fn lost_many_cores(&self) -> bool {
        self.preempted_share() >= NOTICEABLE && self.is_part_of_the_work(self.explanation.diagnosis.usage.preempted)
    }

    /// One process that takes longer than the rest over all its main functions alike, and how many those are.
    pub fn slow_process(&self) -> Option<(&'a SlowestProcess, usize)> {
        let slowest = self.explanation.diagnosis.slowest_process.as_ref()?;
        let main = Vec::from_iter(slowest.functions.iter().filter(|function| function.share >= NOTICEABLE));
        let alike = slowest.ratio / SLOW_TOLERANCE..slowest.ratio * SLOW_TOLERANCE;
        let is_slow = |function: &&SlowFunction| alike.contains(&function.ratio) && function.ratio > SLOW.sqrt();
        let stands_out = self.finding != Finding::Balanced && slowest.lead >= SLOW;
        (stands_out && !main.is_empty() && main.iter().all(is_slow)).then_some((slowest, main.len()))
    }

    pub fn contended_lock(&self) -> Option<&'a ContendedLock> {
        self.explanation.diagnosis.lock.as_ref().filter(|lock| lock.waited as f64 >= LITTLE_WAITING * self.available)
    }

    pub fn is_much_in_kernel(&self) -> bool {
        let usage = &self.explanation.diagnosis.usage;
        self.is_part_of_the_work(usage.system) && usage.system as f64 >= MUCH_OVERHEAD * usage.cpu as f64
    }

    pub fn is_noticeable_work(&self, time: Nanos) -> bool {
        time > 0 && time as f64 >= NOTICEABLE * self.explanation.efficiency.total.useful as f64
    }

    pub fn hotspots(&self) -> impl Iterator<Item = &'a Hotspot> {
        self.explanation.diagnosis.hotspots.iter().filter(|hotspot| self.is_noticeable_work(hotspot.time))
    }

    /// The path with the most overhead, if there is much.
    pub fn overhead_in(&self) -> Option<&'a CallPath> {
        let run = &self.explanation.efficiency;
        run.overhead_in.as_ref().filter(|_| run.total.overhead as f64 >= LITTLE_WAITING * self.available)
    }

    /// The busiest worker and the others' mean work. Where no cause can be named, the uneven work itself is the best lead.
    pub fn busiest(&self) -> Option<(&'a ThreadTime, Nanos)> {
        let run = &self.explanation.efficiency;
        let has_lead = !self.claimed.is_empty()
            || self.fine_grain.is_some()
            || !self.doubted.is_empty()
            || self.serial_share.is_some();
        let most = self.explanation.workers.first().filter(|_| run.workers > 1)?;
        let mean = run.total.useful.saturating_sub(most.times.useful) / (run.workers - 1);
        let cannot_tell = matches!(self.finding, Finding::NoKnownWaits | Finding::MostlyUnattributed);
        let is_uneven = most.times.useful.saturating_sub(mean) as f64 >= LITTLE_WAITING * run.length() as f64;
        (cannot_tell || (is_uneven && !has_lead && self.finding == Finding::Uneven)).then_some((most, mean))
    }

    pub fn has_unattributed_waits(&self) -> bool {
        self.unattributed as f64 >= NEGLIGIBLE * self.available
    }

    /// What recording cost, as a share of the threads' time, if that is much.
    pub fn share_of_recording(&self) -> Option<f64> {
        Some(share_of_run(self.explanation, self.explanation.diagnosis.unseen.recording))
            .filter(|&share| share >= NOTICEABLE)
    }

    /// Whether so much of the run before or after the window is worth a word.
    pub fn is_left_out(&self, time: Nanos) -> bool {
        self.finding != Finding::OnlyCrews && time as f64 > LEFT_OUT * self.explanation.efficiency.duration as f64
    }

    pub fn is_run_by_others(&self, cause: &Cause) -> bool {
        cause.mean_time_of_others as f64 >= ALSO_RUN * cause.time_of_worst as f64
    }

    pub fn costs_beside_holding(&self, cause: &Cause) -> bool {
        (cause.while_holding as f64) < NEARLY_ALL * cause.cost as f64
    }

    pub fn noticeable_callee<'c>(&self, cause: &'c Cause) -> Option<&'c (CallPath, Nanos)> {
        cause.largest_callee.as_ref().filter(|&&(_, cost)| cost as f64 >= NOTICEABLE_CALLEE * cause.cost as f64)
    }

    pub fn is_nearly_whole_run(&self, gain: Nanos) -> bool {
        gain as f64 >= WHOLE_RUN * self.explanation.efficiency.length() as f64
    }
}
