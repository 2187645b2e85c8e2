//! The verdict on a run of GPUs, or of collectives that NCCL or Gloo carry out.

use super::words::{self, NAME_WIDTH, share, time};
use super::{NamedCause, Verdict};
use crate::text::shortened;
use tracemill_analysis::explain::Explanation;
use tracemill_analysis::explain::gpu::{Culpable, DeviceBalance, GpuCause, GpuFindings, Harm};
use tracemill_model::Anomalies;
use tracemill_model::units::counted;
use tracemill_sdk::{CallPath, Nanos};

const MOST_CAUSES: usize = 3;
/// Of the ranks' or the devices' time: less waiting or idleness is no finding.
const NOTICEABLE: f64 = 0.05;
/// Of the waiting, or of the idleness: a cheaper cause is not named.
const SMALLEST_CAUSE: f64 = 0.1;
/// Of the devices' time: nor is one that leaves them idle for less.
const SMALLEST_IDLENESS: f64 = 0.02;
const MUCH: f64 = 0.2;

fn reaches(part: Nanos, share: f64, whole: Nanos) -> bool {
    part > 0 && part as f64 >= share * whole as f64
}

struct Run<'a> {
    gpu: &'a GpuFindings,
    anomalies: &'a Anomalies,
    noun: &'static str,
    /// The devices' spans together, and their idleness for want of a launch.
    span: Nanos,
    host_late: Nanos,
}

pub fn verdict(explanation: &Explanation, anomalies: &Anomalies) -> Verdict {
    let gpu = &explanation.gpu;
    let run = Run {
        gpu,
        anomalies,
        noun: words::process_noun(explanation),
        span: gpu.of_devices(|device| device.span),
        host_late: gpu.of_devices(|device| device.host_late),
    };
    let mut claimed = Vec::<&GpuCause>::new();
    for cause in gpu.causes.iter().filter(|cause| run.claims(cause)) {
        if claimed.len() < MOST_CAUSES && claimed.iter().all(|other| other.path != cause.path) {
            claimed.push(cause);
        }
    }
    Verdict {
        overview: [run.devices(), idleness(explanation), run.collectives()].into_iter().flatten().collect(),
        remarks: run.remarks(&claimed),
        causes: claimed.iter().map(|cause| run.describe(cause)).collect(),
        trust: run.trust(),
    }
}

/// `35 ms: 26 ms waiting for the host's next launch, and 9 ms …`.
fn reasons(devices: &[DeviceBalance]) -> String {
    let sum = |part: fn(&DeviceBalance) -> Nanos| devices.iter().map(part).fold(0, Nanos::saturating_add);
    let idle = sum(|device| device.span - device.busy);
    let parts = [
        ("waiting for the host's next launch", sum(|device| device.host_late)),
        ("waiting for another device", sum(|device| device.dependency)),
        ("between a launch and its start", sum(|device| device.latency)),
        ("for reasons that the trace does not hold", sum(|device| device.unknown)),
    ];
    let parts = parts.into_iter().filter(|part| reaches(part.1, NOTICEABLE, idle));
    format!("{}: {}", time(idle), words::list(parts.map(|(why, part)| format!("{} {why}", time(part))).collect()))
}

/// Why the devices were idle between their commands, and the one that stands out.
pub fn idleness(explanation: &Explanation) -> Option<String> {
    let gpu = &explanation.gpu;
    let idle = |device: &DeviceBalance| device.span - device.busy;
    let most =
        gpu.devices.iter().max_by_key(|device| idle(device)).filter(|own| reaches(idle(own), NOTICEABLE, own.span))?;
    let noun = if gpu.has_links { "GPU" } else { "device" };
    if gpu.devices.len() == 1 {
        return Some(format!("The {noun} was idle for {}.", reasons(&gpu.devices)));
    }
    Some(format!(
        "The {noun}s were idle for {}. {} of {} {} was idle longest, for {}.",
        reasons(&gpu.devices),
        shortened(most.device.clone(), NAME_WIDTH),
        words::process_noun(explanation),
        most.process,
        reasons(std::slice::from_ref(most)),
    ))
}

impl Run<'_> {
    fn ranks_time(&self) -> Nanos {
        self.gpu.duration.saturating_mul(self.gpu.waits.len() as u64)
    }

    fn waits_much(&self) -> bool {
        reaches(self.gpu.waiting(), NOTICEABLE, self.ranks_time())
    }

    fn idles_for_host(&self) -> bool {
        reaches(self.host_late, NOTICEABLE, self.span)
    }

    fn claims(&self, cause: &GpuCause) -> bool {
        match cause.harm {
            Harm::LateToCollective => self.waits_much() && reaches(cause.cost, SMALLEST_CAUSE, self.gpu.waiting()),
            Harm::IdleDevice => {
                self.idles_for_host()
                    && reaches(cause.cost, SMALLEST_CAUSE, self.host_late)
                    && reaches(cause.cost, SMALLEST_IDLENESS, self.span)
            }
        }
    }

    fn exposed_communication(&self) -> Nanos {
        self.gpu.of_devices(|device| device.communication - device.overlap)
    }

    fn devices(&self) -> Option<String> {
        let duration = time(self.gpu.duration);
        if self.span == 0 {
            return Some(format!("The trace covers {duration}, in which no GPU ran anything."));
        }
        let compute = self.gpu.of_devices(|device| device.compute);
        let busy = self.gpu.of_devices(|device| device.busy);
        let exposed = self.exposed_communication();
        let copying = busy.saturating_sub(compute).saturating_sub(exposed);
        let parts = [
            ("computed for", compute),
            ("only communicated for", exposed),
            ("only copied for", copying),
            ("sat idle for", self.span - busy),
        ];
        let parts = parts
            .into_iter()
            .filter(|part| part.1 > 0)
            .map(|(what, part)| format!("{what} {}", share(part, self.span)));
        let devices = match self.gpu.devices.len() {
            1 => "From its first command to its last, the GPU".into(),
            count => format!("From their first commands to their last, the {count} GPUs"),
        };
        Some(format!("The trace covers {duration}. {devices} {} of the time.", words::list(parts.collect())))
    }

    fn collectives(&self) -> Option<String> {
        let waiting = self.gpu.waiting();
        let worst = self.gpu.waits.iter().max_by(|a, b| a.direct.total_cmp(&b.direct))?;
        let direct = worst.direct.round() as Nanos;
        let whom =
            format!(" {} of that ({}) was for {} {}.", time(direct), share(direct, waiting), self.noun, worst.process);
        Some(format!(
            "In {}, the {} members waited {} for the last to arrive: {} of their time.{}",
            counted(self.gpu.collectives, "collective", "collectives"),
            self.gpu.waits.len(),
            time(waiting),
            share(waiting, self.ranks_time()),
            if self.waits_much() { &whom } else { "" },
        ))
    }

    fn describe(&self, cause: &GpuCause) -> NamedCause {
        let who = words::numbered(self.noun, cause.culprits.iter().map(|culprit| culprit.0), cause.culprits.len());
        let heading = match cause.what {
            Culpable::Function => words::function(&cause.path) + &words::called_from(&cause.path),
            Culpable::Kernel => format!("The command {}", words::function(&cause.path)),
            Culpable::OtherHostCode => "Host code outside any traced call, or in many small ones".into(),
            Culpable::ManyKernels => "Many kernels, each a little slower".into(),
            Culpable::HostBehind => format!("Late launches by the host of {who}"),
        };
        let cost = time(cause.cost);
        let harm = match (cause.harm, cause.what) {
            (Harm::IdleDevice, _) => {
                let whose = if self.gpu.processes.len() > 1 { format!(" on {who}") } else { String::new() };
                format!(
                    "While it ran{whose}, the GPU had nothing to do for {cost} ({} of its time).",
                    share(cause.cost, self.span)
                )
            }
            (_, what) => {
                let how = match what {
                    Culpable::HostBehind => "A GPU ran out of work. The trace cannot tell why: the host was behind from the start, or in no call that is traced".into(),
                    Culpable::Kernel | Culpable::ManyKernels => format!("It ran longer on {who} than on the others"),
                    _ if self.span > 0 => format!("It took longer on {who} than on the others, so the GPU got its work late"),
                    _ => format!("It took longer on {who} than on the others"),
                };
                format!(
                    "{how}. That cost {cost} of waiting in collectives ({} of all).",
                    share(cause.cost, self.gpu.waiting())
                )
            }
        };
        let gain = format!("{} ({})", time(cause.gain), share(cause.gain, self.gpu.duration));
        let gain = match cause.harm {
            Harm::IdleDevice => format!("Without it the run would be up to {gain} shorter."),
            Harm::LateToCollective => format!("Without that delay the run would be about {gain} shorter."),
        };
        let advice = match cause.what {
            Culpable::OtherHostCode => {
                " To name it, profile with with_stack=True, or mark it with record_function or NVTX."
            }
            Culpable::HostBehind => " If that is the profiler's own start, profile more steps after a warm-up.",
            _ => "",
        };
        NamedCause { heading, details: format!("{harm} {gain}{advice}"), worst: cause.worst.clone() }
    }

    fn remarks(&self, claimed: &[&GpuCause]) -> Vec<String> {
        let mut remarks = Vec::new();
        let missing = self.anomalies.count("missing_ranks");
        let exposed = self.exposed_communication();
        let late = self.gpu.causes.iter().filter(|cause| cause.harm == Harm::LateToCollective);
        let explained = late.map(|cause| cause.cost).fold(0, Nanos::saturating_add);
        let unexplained = self.gpu.waiting().saturating_sub(explained);
        let unmatched = self.anomalies.count("unaligned_collective") + self.anomalies.count("uncounted_collective");
        if missing > 0 {
            let missing = counted(missing, "rank is", "ranks are");
            remarks.push(format!("{missing} missing from the trace, and the culprit may be among those. Explain the files of all ranks together."));
        }
        if self.gpu.collectives == 0 && (unmatched > 0 || reaches(exposed, NOTICEABLE, self.span)) {
            remarks.push("No collective could be matched between ranks, so it cannot tell how much of the communication is waiting, or for whom.".into());
        } else if reaches(exposed.saturating_sub(self.gpu.waiting()), MUCH, self.span) && missing == 0 && unmatched == 0
        {
            remarks.push("Much of the communication is not waiting in a matched collective: move less data, or overlap it with computing.".into());
        }
        if self.waits_much() && reaches(unexplained, MUCH, self.gpu.waiting()) {
            remarks.push(format!(
                "For {} of the waiting it cannot tell what made the late {} late: nothing traced took longer there, or it was behind when the trace began.",
                share(unexplained, self.gpu.waiting()),
                self.noun
            ));
        }
        let long_latency = self.gpu.of_devices(|device| device.long_latency);
        let short_latency = self.gpu.of_devices(|device| device.latency - device.long_latency);
        if reaches(long_latency, MUCH, self.span) {
            remarks.push(format!(
                "Some commands started long after their launch, for {} in all. A first launch loads its kernel, so profile after a warm-up; or else the GPU ran work that is not in the trace.",
                time(long_latency)
            ));
        }
        if (self.idles_for_host() && claimed.is_empty()) || reaches(short_latency, MUCH, self.span) {
            remarks.push(
                "The idleness is spread over many launches: use larger batches, fuse kernels, or capture a CUDA graph."
                    .into(),
            );
        }
        let is_busy = reaches(self.gpu.of_devices(|device| device.compute), 1.0 - MUCH, self.span);
        if let Some((kernel, longest)) =
            self.gpu.longest_kernel.as_ref().filter(|_| is_busy && claimed.is_empty() && !self.waits_much())
        {
            let kernel = words::function(&CallPath::from_iter([kernel]));
            remarks.push(format!(
                "The GPU is kept busy, so only faster kernels would help. The longest is {kernel}, with {} in all.",
                time(*longest)
            ));
        }
        remarks
    }

    fn trust(&self) -> String {
        let count = |kind: &str| self.anomalies.count(kind);
        let unmatched = count("unaligned_collective") + count("uncounted_collective");
        let cut = count("truncated_file");
        let all = self.anomalies.iter().map(|(_, found)| found.count).fold(0, u64::saturating_add);
        let others = all.saturating_sub(count("clock_repair") + count("missing_ranks") + unmatched + cut);
        let parts = [
            (
                cut,
                "file is cut short, and what followed is unknown",
                "files are cut short, and what followed is unknown",
            ),
            (count("clock_repair"), "clock was repaired", "clocks were repaired"),
            (unmatched, "part of a collective is unmatched", "parts of collectives are unmatched"),
            (others, "other repair was made", "other repairs were made"),
        ];
        let parts = parts.into_iter().filter(|part| part.0 > 0).map(|(count, one, many)| counted(count, one, many));
        let always =
            "gains are estimates, and are less where the waiting overlaps other work or the profiler slows the host";
        format!("How far to trust this: {}.", Vec::from_iter(parts.chain([always.into()])).join("; "))
    }
}
