//! What is found of GPUs and their collectives.

use std::ops::Range;
use std::sync::Arc;
use tracemill_sdk::Nanos;

#[derive(Default)]
pub struct DeviceFindings {
    /// Of the window.
    pub duration: Nanos,
    /// The number and the name of each that launches or runs something.
    pub processes: Vec<(u32, Arc<str>)>,
    pub devices: Vec<DeviceBalance>,
    /// The name of each, and its own balance. A queue that is seldom used is mostly idle, which is no cost.
    pub queues: Vec<(String, DeviceBalance)>,
    pub waits: Vec<CollectiveWaits>,
    pub steps: Vec<Step>,
    /// The kernel with the most time.
    pub longest_kernel: Option<(Arc<str>, Nanos)>,
}

impl DeviceFindings {
    /// How many collectives that need all their members were matched.
    pub fn collectives(&self) -> u64 {
        self.waits.iter().map(|process| process.last).sum()
    }

    pub fn of_ranks(&self, time: impl Fn(&CollectiveWaits) -> Nanos) -> Nanos {
        self.waits.iter().map(time).fold(0, Nanos::saturating_add)
    }

    pub fn of_devices(&self, time: impl Fn(&DeviceBalance) -> Nanos) -> Nanos {
        self.devices.iter().map(time).fold(0, Nanos::saturating_add)
    }
}

/// `busy` and the four kinds of idleness add up to `span`.
#[derive(Clone, Default)]
pub struct DeviceBalance {
    pub process: u32,
    pub device: String,
    pub commands: u64,
    pub span: Nanos,
    pub busy: Nanos,
    pub compute: Nanos,
    pub communication: Nanos,
    pub overlap: Nanos,
    pub host_late: Nanos,
    pub dependency: Nanos,
    pub latency: Nanos,
    pub unknown: Nanos,
    /// The part of `latency` in gaps that are far longer than a launch takes.
    pub long_latency: Nanos,
}

impl DeviceBalance {
    pub fn idle(&self) -> Nanos {
        self.span - self.busy
    }
}

/// All but `other` are of the collectives that need all their members.
#[derive(Clone, Default)]
pub struct CollectiveWaits {
    pub process: u32,
    pub collectives: u64,
    pub wait: Nanos,
    pub direct: Nanos,
    pub last: u64,
    /// Its waiting in broadcasts, reductions and messages.
    pub other: Nanos,
}

impl CollectiveWaits {
    /// Its waiting for other ranks, of either kind.
    pub fn all(&self) -> Nanos {
        self.wait.saturating_add(self.other)
    }
}

#[derive(Clone)]
pub struct Step {
    pub process: u32,
    pub number: u64,
    pub time: Range<Nanos>,
    /// `None` in a process that has no device.
    pub compute: Option<Nanos>,
    /// `None` in one that has no matched collective.
    pub wait: Option<Nanos>,
}
