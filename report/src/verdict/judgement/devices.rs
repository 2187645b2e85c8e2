//! What may be claimed of workers that are devices, or ranks that NCCL or Gloo connect.

use super::thresholds::*;
use super::{Doubt, Judgement};
use std::collections::BTreeMap;
use tracemill_analysis::explain::devices::{CollectiveWaits, DeviceBalance};
use tracemill_analysis::explain::{Cause, Harm};
use tracemill_model::WaitKind;
use tracemill_sdk::Nanos;

fn reaches(part: Nanos, share: f64, whole: Nanos) -> bool {
    part > 0 && part as f64 >= share * whole as f64
}

/// Whether a part of a device's time, or of its idleness, is worth a word.
pub fn is_worth_naming(part: Nanos, whole: Nanos) -> bool {
    reaches(part, LITTLE_WAITING, whole)
}

impl Judgement<'_> {
    pub fn of_devices(&self, time: impl Fn(&DeviceBalance) -> Nanos) -> Nanos {
        self.explanation.devices.of_devices(time)
    }

    /// From each device's first command to its last, for all together.
    pub fn device_time(&self) -> Nanos {
        self.of_devices(|device| device.span)
    }

    /// How many devices, or else ranks, communicate.
    pub fn members(&self) -> u64 {
        let devices = &self.explanation.devices;
        let mut in_process = BTreeMap::<u32, u64>::new();
        for device in &devices.devices {
            *in_process.entry(device.process).or_default() += 1;
        }
        devices.waits.iter().map(|rank| in_process.get(&rank.process).copied().unwrap_or(1)).sum()
    }

    /// The window's length, for all of those together.
    pub fn ranks_time(&self) -> Nanos {
        self.explanation.devices.duration.saturating_mul(self.members())
    }

    /// In collectives and for messages.
    pub fn waiting_for_ranks(&self) -> Nanos {
        self.explanation.devices.of_ranks(CollectiveWaits::all)
    }

    pub fn ranks_wait_much(&self) -> bool {
        reaches(self.waiting_for_ranks(), LITTLE_WAITING, self.ranks_time())
    }

    /// One that waits much is worth a word even among many that do not.
    pub fn some_rank_waits_much(&self) -> bool {
        let devices = &self.explanation.devices;
        devices.waits.iter().any(|rank| reaches(rank.all(), LITTLE_WAITING, devices.duration))
    }

    pub fn has_balanced_ranks(&self) -> bool {
        let communicates = self.members() > 1 || self.explanation.diagnosis.exchanges_messages();
        communicates && self.has_all_sides() && !self.some_rank_waits_much() && !self.has_uncertain_clocks()
    }

    pub fn has_uncertain_clocks(&self) -> bool {
        self.anomalies.count("uncertain_clock") > 0
    }

    fn devices_idle_for_host(&self) -> bool {
        reaches(self.of_devices(|device| device.host_late), LITTLE_WAITING, self.device_time())
    }

    /// The time in which devices did nothing but communicate.
    pub fn exposed_communication(&self) -> Nanos {
        self.of_devices(|device| device.communication - device.overlap)
    }

    /// The device that was idle longest, if that is worth a sentence.
    pub fn idlest_device(&self) -> Option<&DeviceBalance> {
        let devices = self.explanation.devices.devices.iter();
        devices.max_by_key(|device| device.idle()).filter(|device| is_worth_naming(device.idle(), device.span))
    }

    pub(super) fn harm_matters(&self, cause: &Cause, harm: Harm) -> bool {
        match harm {
            Harm::LateToCollective => {
                self.ranks_wait_much() && reaches(cause.cost, SMALLEST_HARM, self.waiting_for_ranks())
            }
            Harm::IdleDevice => {
                self.devices_idle_for_host()
                    && reaches(cause.cost, SMALLEST_HARM, self.of_devices(|device| device.host_late))
                    && reaches(cause.cost, SMALLEST_IDLENESS, self.device_time())
            }
        }
    }

    /// Anything that a host runs may leave its device idle, but only what takes longer on one rank makes that late.
    pub(super) fn doubt_of_harm(&self, cause: &Cause, harm: Harm) -> Option<Doubt> {
        // Ranks that are late in turn, and by much, still have a cause. The stages of a pipeline take turns by design.
        let ranks = self.members() as f64;
        let is_late_in_turn = cause.culprits.len() > 1
            && cause.cost as f64 >= JITTER * cause.mean_time_of_others as f64 * ranks
            && !self.is_pipeline();
        // A profile does not show when a thread lost its core, which easily costs one rank a few percent.
        // Outside any call its threads are mostly idle, so there only the gain tells how large a delay is.
        let excess = cause.time_of_worst.saturating_sub(cause.mean_time_of_others);
        let extra = cause.gain.filter(|_| !cause.is_named).unwrap_or(excess);
        let is_hosts_jitter = self.device_time() == 0
            && cause.is_delay
            && !reaches(extra, LITTLE_WAITING, self.explanation.devices.duration);
        match harm {
            Harm::IdleDevice => None,
            Harm::LateToCollective if self.has_uncertain_clocks() => Some(Doubt::Clocks),
            Harm::LateToCollective if cause.is_communication || !cause.is_work => Some(Doubt::Overhead),
            Harm::LateToCollective if is_hosts_jitter => Some(Doubt::Jitter),
            Harm::LateToCollective if !cause.is_delay && !is_late_in_turn => Some(Doubt::CommonToRanks),
            Harm::LateToCollective => self.gains_nothing(cause).then_some(Doubt::NoGain),
        }
    }

    /// Whether the ranks mostly wait for each other's messages.
    pub fn is_pipeline(&self) -> bool {
        let for_messages = self
            .explanation
            .waits
            .iter()
            .filter(|wait| matches!(wait.kind, WaitKind::LateSender | WaitKind::LateReceiver));
        for_messages.map(|wait| wait.time).fold(0, Nanos::saturating_add) > self.waiting_for_ranks() / 2
    }

    pub fn lacks_matches(&self) -> bool {
        let communicates =
            self.unmatched_parts() > 0 || is_worth_naming(self.exposed_communication(), self.device_time());
        self.explanation.devices.waits.is_empty() && !self.explanation.diagnosis.exchanges_messages() && communicates
    }

    fn unmatched_parts(&self) -> u64 {
        super::UNMATCHED_PARTS.iter().map(|kind| self.anomalies.count(kind)).sum()
    }

    /// No rank is missing, and no part of a collective or message is unmatched. A converted file no longer tells.
    fn has_all_sides(&self) -> bool {
        self.anomalies.count("missing_ranks") + self.unmatched_parts() == 0
            && self.explanation.diagnosis.lacks.is_empty()
    }

    pub fn transfers_much(&self) -> bool {
        let transfer = self.exposed_communication().saturating_sub(self.waiting_for_ranks());
        reaches(transfer, MUCH, self.device_time()) && self.has_all_sides()
    }

    /// The waiting for other ranks that nothing in the trace explains, if that is much.
    pub fn unexplained_lateness(&self) -> Option<Nanos> {
        let unexplained = self.unattributed.min(self.waiting_for_ranks());
        (self.ranks_wait_much() && reaches(unexplained, MUCH, self.waiting_for_ranks())).then_some(unexplained)
    }

    /// The waiting that nothing explains, if that is most, and the devices wait for their hosts and not for other ranks.
    pub fn unexplained_idleness(&self) -> Option<Nanos> {
        let unexplained = self.unattributed.saturating_sub(self.waiting_for_ranks());
        (self.devices_idle_for_host() && unexplained > self.explanation.efficiency.total.wait / 2)
            .then_some(unexplained)
    }

    /// The latency of commands that started far later than a launch takes, if that is much.
    pub fn long_latency(&self) -> Option<Nanos> {
        Some(self.of_devices(|device| device.long_latency))
            .filter(|&latency| reaches(latency, MUCH, self.device_time()))
    }

    /// Whether much idleness has no known reason, and none has one.
    pub fn lacks_launches(&self) -> bool {
        let unknown = self.of_devices(|device| device.unknown);
        reaches(unknown, MUCH, self.device_time()) && unknown == self.of_devices(DeviceBalance::idle)
    }

    pub fn has_too_many_launches(&self) -> bool {
        let short_latency = self.of_devices(|device| device.latency - device.long_latency);
        (self.devices_idle_for_host() && self.claimed.is_empty()) || reaches(short_latency, MUCH, self.device_time())
    }

    pub fn is_bound_by_kernels(&self) -> bool {
        let is_busy = reaches(self.of_devices(|device| device.compute), 1.0 - MUCH, self.device_time());
        is_busy && self.claimed.is_empty() && !self.ranks_wait_much() && !self.has_too_many_launches()
    }
}
