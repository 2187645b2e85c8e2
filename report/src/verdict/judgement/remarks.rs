//! Which of the lesser findings are worth a sentence.

use super::thresholds::*;
use super::{Finding, Judgement, share_of_run};
use tracemill_analysis::explain::{Cause, ContendedLock, Hotspot, SlowFunction, SlowestProcess, Start, ThreadTime};
use tracemill_model::WaitKind;
use tracemill_sdk::{CallPath, Nanos};

/// Whether a path is another, or runs through it.
pub fn is_within(path: &CallPath, other: &CallPath) -> bool {
    let levels = path.depth().saturating_sub(other.depth());
    path.outwards().skip(levels as _).eq(other.outwards())
}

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

    /// A straggler ends its round alone, in code that all run. More threads could share that. And where waits are
    /// not understood, neither is why a thread worked alone.
    pub fn doubts_serial_code(&self) -> bool {
        let Some(mostly) = &self.explanation.diagnosis.serial.mostly else { return false };
        if mostly.is_start && self.long_start().is_some() {
            return true;
        }
        let is_serial_cause = |cause: &&Cause| {
            let is_related = is_within(&mostly.path, &cause.path) || is_within(&cause.path, &mostly.path);
            is_related && !self.is_run_by_others(cause)
        };
        let are_cores = self.explanation.efficiency.idle_cores.is_some();
        are_cores && (self.cannot_tell() || (!self.claimed.is_empty() && !self.claimed.iter().any(is_serial_cause)))
    }

    pub fn contended_lock(&self) -> Option<&'a ContendedLock> {
        self.explanation.diagnosis.lock.as_ref().filter(|lock| lock.waited as f64 >= LITTLE_WAITING * self.available)
    }

    /// The dearest cause that costs by holding a lock.
    pub fn main_holder(&self) -> Option<&'a Cause> {
        let mut ranked = self.explanation.causes.iter().flat_map(|causes| &causes.ranked);
        ranked.find(|cause| cause.holds_others_up && cause.is_named && cause.culprits[0].0.thread.is_some())
    }

    /// Whether no other lock can account for much of what a cause costs by holding one.
    pub fn holds_gil(&self, cause: &Cause) -> bool {
        let diagnosis = &self.explanation.diagnosis;
        let of_others = diagnosis.lock.as_ref().map_or(0, |lock| lock.waited);
        diagnosis.runtimes.gil_waiting > of_others && of_others < cause.while_holding / 2
    }

    /// The waiting for the GIL, if that is much.
    pub fn fight_for_gil(&self) -> Option<Nanos> {
        Some(self.explanation.diagnosis.runtimes.gil_waiting_of_workers)
            .filter(|&waited| self.is_noticeable_work(waited))
    }

    pub fn long_start(&self) -> Option<&'a Start> {
        let is_long = |start: &&Start| start.time as f64 >= NOTICEABLE * self.explanation.efficiency.duration as f64;
        self.explanation.diagnosis.runtimes.start.as_ref().filter(is_long)
    }

    pub fn is_noticeable_work(&self, time: Nanos) -> bool {
        time > 0 && time as f64 >= NOTICEABLE * self.explanation.diagnosis.work as f64
    }

    pub fn hotspots(&self) -> impl Iterator<Item = &'a Hotspot> {
        self.explanation.diagnosis.hotspots.iter().filter(|hotspot| {
            self.is_noticeable_work(hotspot.time) && !(hotspot.is_start && self.long_start().is_some())
        })
    }

    /// The path with the most overhead, if there is much.
    pub fn overhead_in(&self) -> Option<&'a CallPath> {
        let run = &self.explanation.efficiency;
        run.overhead_in.as_ref().filter(|_| run.total.overhead as f64 >= LITTLE_WAITING * self.available)
    }

    pub fn cannot_tell(&self) -> bool {
        matches!(
            self.finding,
            Finding::NoKnownWaits | Finding::HiddenWaits | Finding::PartlyUnrecorded | Finding::MostlyUnattributed
        )
    }

    /// The busiest worker and the others' mean work, if that is less. Where no cause can be named, that is the best lead.
    pub fn busiest(&self) -> Option<(&'a ThreadTime, Nanos)> {
        let run = &self.explanation.efficiency;
        let has_lead = !self.claimed.is_empty()
            || self.fine_grain.is_some()
            || !self.doubted.is_empty()
            || self.serial_share.is_some();
        let (most, others) = self.explanation.workers.split_first().filter(|(_, others)| !others.is_empty())?;
        let mean = (others.iter().map(|other| other.times.useful as f64).sum::<f64>() / others.len() as f64) as Nanos;
        let is_uneven = most.times.useful.saturating_sub(mean) as f64 >= LITTLE_WAITING * run.length() as f64;
        let is_wanted = self.cannot_tell() || (!has_lead && self.finding == Finding::Uneven);
        (is_wanted && is_uneven).then_some((most, mean))
    }

    /// Of the busiest worker.
    pub fn main_functions(&self, busiest: &ThreadTime) -> impl Iterator<Item = &'a Hotspot> {
        let least = NOTICEABLE * busiest.times.useful as f64;
        self.explanation.diagnosis.hotspots_of_busiest.iter().filter(move |hotspot| hotspot.time as f64 >= least)
    }

    /// The idle time of cores whose threads spun or yielded, if that is worth a word.
    pub fn polling(&self) -> Option<Nanos> {
        let polling = self.explanation.efficiency.idle_cores.as_ref()?.polling;
        (polling as f64 >= NEGLIGIBLE * self.available).then_some(polling)
    }

    /// Whether threads were blocked, for a reason that we cannot see, for long enough to matter.
    pub fn has_unseen_waits(&self) -> bool {
        let of_idle_cores = self.explanation.efficiency.idle_cores.as_ref().map_or(0, |idle| idle.blocked);
        self.time_in(WaitKind::Blocked).saturating_add(of_idle_cores) as f64 >= LITTLE_WAITING * self.available
    }

    /// The time in waits of a kind that left no core idle.
    pub(super) fn time_in(&self, kind: WaitKind) -> Nanos {
        let waits = self.explanation.waits.iter().filter(|wait| wait.kind == kind);
        waits.fold(0, |sum, wait| wait.uncounted.saturating_add(sum))
    }

    /// What a serial run consists of, unless a cause of its waiting is larger than all its work.
    pub fn serial_parts(&self) -> impl Iterator<Item = &'a Hotspot> {
        let mostly_works = self.claimed.first().is_none_or(|cause| cause.cost < self.explanation.diagnosis.work);
        self.hotspots().filter(move |_| self.finding == Finding::Serial && mostly_works)
    }

    /// The upper end of a cause's gain, if it is far from the lower.
    pub fn higher_gain(&self, cause: &Cause) -> Option<Nanos> {
        let higher = cause.gain_if_shared_anew.filter(|_| cause.leaves_cores_idle)?;
        (higher as f64 > EQUAL * cause.gain? as f64 && !self.is_nearly_whole_run(higher)).then_some(higher)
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

    pub fn noticeable_callees<'c>(&self, cause: &'c Cause) -> impl Iterator<Item = &'c (CallPath, Nanos)> {
        cause.largest_callees.iter().filter(|&&(_, cost)| cost as f64 >= NOTICEABLE_CALLEE * cause.cost as f64)
    }

    pub fn is_common_work(&self, cause: &Cause) -> bool {
        !cause.holds_others_up && cause.mean_time_of_others as f64 >= COMMON_WORK * cause.time_of_worst as f64
    }

    /// Where a master waits, or threads take turns at the GIL, there is nothing that they could share.
    fn can_share_work(&self) -> bool {
        self.workers() > 1 && self.coordinators().is_empty() && self.fight_for_gil().is_none()
    }

    pub fn gain_of_sharing(&self, cause: &Cause) -> Option<Nanos> {
        let is_of_device = cause.culprits[0].0.thread.is_none();
        let gain = cause.even_gain.filter(|_| self.can_share_work() && !is_of_device)?;
        if !cause.holds_others_up {
            return Some(gain);
        }
        // Outside the lock, its thread must still run it, and the run lasts as long as the busiest thread works.
        let length = self.explanation.efficiency.length();
        let most_work = self.explanation.workers.first().map_or(0, |busiest| busiest.times.useful);
        let gain = gain.min(length.saturating_sub(most_work));
        (!self.holds_gil(cause) && gain as f64 >= SMALLEST_GAIN * length as f64).then_some(gain)
    }

    /// How much shorter the run would be with all its work shared evenly, if that is worth a sentence.
    pub fn gain_of_balance(&self) -> Option<Nanos> {
        let run = &self.explanation.efficiency;
        let gain = (run.length() - run.balanced?).min(run.duration);
        let is_clear = self.finding == Finding::Uneven && !self.has_crews() && self.crowded_cpus().next().is_none();
        (is_clear && self.can_share_work() && gain as f64 >= SMALLEST_GAIN * run.length() as f64).then_some(gain)
    }

    pub fn is_nearly_whole_run(&self, gain: Nanos) -> bool {
        gain as f64 >= WHOLE_RUN * self.explanation.efficiency.length() as f64
    }
}
