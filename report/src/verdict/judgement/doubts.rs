//! The reasons not to claim a cause that costs enough.

use super::Judgement;
use super::thresholds::*;
use std::cmp::Reverse;
use tracemill_analysis::explain::{Cause, ThreadTime};
use tracemill_sdk::Nanos;

/// Why a cause is not claimed.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    Overhead,
    FewSamples,
    Preemption,
    Jitter,
    /// Most workers run it all along, and the idle cores are those of threads that only serve them.
    SharedEvenly,
    NoGain,
    /// A thread with little work sleeps in it, only briefly or beside a cause in the work that matters about as much.
    Pause,
    /// It takes about as long on all ranks.
    CommonToRanks,
    FineGrain,
    Clocks,
}

impl Judgement<'_> {
    pub(super) fn set_pauses_aside(&mut self) {
        let in_work = self.claimed.iter().find(|cause| !cause.is_pause).map_or(0, |cause| cause.cost);
        let least = (DOMINANT * in_work as f64).max(LITTLE_WAITING * self.available);
        let is_minor_pause = |cause: &mut &Cause| cause.is_pause && (cause.cost as f64) < least;
        self.doubted.extend(self.claimed.extract_if(.., is_minor_pause).map(|cause| (cause, Doubt::Pause)));
        self.doubted.sort_by_key(|(cause, _)| Reverse(cause.cost));
    }

    pub fn blames_preemption(&self) -> bool {
        self.doubted.iter().any(|doubted| doubted.1 == Doubt::Preemption)
    }

    /// Whether the threads' loss of their cores may be all that makes this a cause.
    fn may_be_preemption(&self, cause: &Cause) -> bool {
        let diagnosis = &self.explanation.diagnosis;
        let sampled_excess = cause.excess_in_samples.filter(|_| self.preempted_share() >= LITTLE_WAITING);
        let Some((excess, samples)) = sampled_excess else { return false };
        let period = diagnosis.usage.cpu as f64 / diagnosis.samples.max(1) as f64;
        let is_on_a_core = |samples: f64, time: f64| samples * period >= ON_A_CORE * time;
        // The tick that takes a core away also takes a sample, so a late stretch has more than its share of them.
        // Only whole totals can tell, unless the others hardly ever run this code at the same time.
        let others = (self.workers().max(2) - 1) as f64;
        let delay = cause.cost as f64 / others;
        let own_time = cause.time_of_worst as f64 + others * cause.mean_time_of_others as f64;
        let stands_out = delay > diagnosis.usage.preempted as f64
            || delay >= RUN_ALONE * own_time
            || is_on_a_core(cause.extra_samples - (cause.samples as f64).sqrt(), delay);
        !(stands_out && is_on_a_core(samples, excess as f64))
    }

    /// How many threads run a cause all along, if several do, and most workers are as busy.
    pub fn busy_runners(&self, cause: &Cause) -> Option<usize> {
        let run = &self.explanation.efficiency;
        let is_all_along = |time: Nanos| time as f64 >= ALL_ALONG * run.length() as f64;
        let runners = cause.times_of_runners.iter().take_while(|&&time| is_all_along(time)).count();
        let busy = self.explanation.workers.iter().take_while(|worker| is_all_along(worker.times.useful)).count();
        (cause.leaves_cores_idle && runners > 1 && busy as f64 >= MOST_WORKERS * run.workers as f64).then_some(runners)
    }

    /// Threads that take turns cannot be set against each other, so there the cost alone must tell.
    fn is_jitter(&self, cause: &Cause) -> bool {
        let [cost, worst, usual] = [cause.cost, cause.time_of_worst, cause.mean_time_of_others].map(|time| time as f64);
        let is_shared = cause.times_of_runners.get(1).is_some_and(|&second| second > 0);
        let is_slight_in_turns = self.threads_take_turns() && is_shared && cost < (EQUAL - 1.0) * cause.time as f64;
        let is_slight = worst < EQUAL * usual && cost < JITTER * usual * self.workers() as f64;
        !cause.holds_others_up && (is_slight || is_slight_in_turns || self.is_one_of_equal_stages(cause))
    }

    /// Whether a cause is all that one thread does, and all other workers are as busy with jobs of their own.
    fn is_one_of_equal_stages(&self, cause: &Cause) -> bool {
        let run = &self.explanation.efficiency;
        let is_as_busy = |worker: &&ThreadTime| EQUAL * worker.times.useful as f64 > cause.time_of_worst as f64;
        let is_all_along = cause.time_of_worst as f64 >= ALL_ALONG * run.length() as f64;
        let as_busy = self.explanation.workers.iter().take_while(is_as_busy).count() as u64;
        cause.leaves_cores_idle && is_all_along && run.workers > 1 && as_busy >= run.workers
    }

    pub(super) fn gains_nothing(&self, cause: &Cause) -> bool {
        cause.gain.is_some_and(|gain| (gain as f64) < SMALLEST_GAIN * self.explanation.efficiency.length() as f64)
    }

    pub(super) fn doubt(&self, cause: &Cause) -> Option<Doubt> {
        let is_small = (cause.cost as f64) < NOTICEABLE * self.costly_waiting as f64;
        let worst = cause.time_of_worst as f64;
        if self.fine_grain.is_some_and(|grain| !cause.is_named || worst < FINE_GRAIN * grain.count as f64) {
            Some(Doubt::FineGrain)
        } else if !cause.is_work {
            Some(Doubt::Overhead)
        } else if self.may_be_preemption(cause) || (self.blames_preemption() && is_small) {
            Some(Doubt::Preemption)
        } else if !cause.is_certain {
            Some(Doubt::FewSamples)
        } else if self.is_jitter(cause) {
            Some(Doubt::Jitter)
        } else if self.busy_runners(cause).is_some() {
            Some(Doubt::SharedEvenly)
        } else if self.gains_nothing(cause) {
            Some(Doubt::NoGain)
        } else {
            None
        }
    }
}
