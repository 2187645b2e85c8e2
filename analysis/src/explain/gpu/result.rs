//! What is found of GPUs and their collectives.

use crate::explain::result::Occurrence;
use std::ops::Range;
use std::sync::Arc;
use tracemill_sdk::{CallPath, Nanos};

#[derive(Default)]
pub struct GpuFindings {
    /// The trace tells enough for these findings to be its verdict.
    pub has_links: bool,
    /// Of the window.
    pub duration: Nanos,
    /// The number and the name of each that launches or runs something.
    pub processes: Vec<(u32, Arc<str>)>,
    pub devices: Vec<DeviceBalance>,
    /// The name of each, and its own balance. A queue that is seldom used is mostly idle, which is no cost.
    pub queues: Vec<(String, DeviceBalance)>,
    /// How many were matched.
    pub collectives: u64,
    pub waits: Vec<CollectiveWaits>,
    pub steps: Vec<Step>,
    /// The dearest first.
    pub causes: Vec<GpuCause>,
    /// The kernel with the most time.
    pub longest_kernel: Option<(Arc<str>, Nanos)>,
}

impl GpuFindings {
    pub fn waiting(&self) -> Nanos {
        self.waits.iter().map(|process| process.wait).fold(0, Nanos::saturating_add)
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

#[derive(Clone, Default)]
pub struct CollectiveWaits {
    pub process: u32,
    pub collectives: u64,
    pub wait: Nanos,
    pub direct: f64,
    pub last: u64,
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

#[derive(Clone, Copy, PartialEq)]
pub enum Harm {
    LateToCollective,
    IdleDevice,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Culpable {
    Function,
    Kernel,
    /// Host code outside any slice, or many functions that are each too cheap to name.
    OtherHostCode,
    ManyKernels,
    /// The host launched late, and the trace does not hold why.
    HostBehind,
}

pub struct GpuCause {
    pub harm: Harm,
    pub what: Culpable,
    pub path: CallPath,
    pub cost: Nanos,
    /// An estimate of how much shorter the run would be.
    pub gain: Nanos,
    /// The numbers of the processes, the worst first, each with its part of the cost.
    pub culprits: Vec<(u32, Nanos)>,
    pub worst: Option<Occurrence>,
}
