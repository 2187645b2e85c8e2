//! The sentences on GPUs, and on the collectives that NCCL or Gloo carry out.

use super::NamedCause;
use super::judgement::{Judgement, is_worth_naming};
use super::words::{self, NAME_WIDTH, share, time};
use crate::text::shortened;
use tracemill_analysis::explain::devices::DeviceBalance;
use tracemill_analysis::explain::{Cause, Harm};
use tracemill_formats::shared::units::counted;
use tracemill_sdk::{CallPath, Nanos};

pub fn overview(judgement: &Judgement) -> Vec<String> {
    let balanced =
        judgement.has_balanced_ranks().then(|| "The ranks are balanced: none made the others wait for long.".into());
    [device_time(judgement), idleness(judgement), collectives(judgement), balanced].into_iter().flatten().collect()
}

/// What the user calls the devices.
pub fn noun(judgement: &Judgement) -> &'static str {
    let devices = &judgement.explanation.devices.devices;
    if !devices.is_empty() && devices.iter().all(|own| own.device.starts_with("TPU")) { "TPU" } else { "GPU" }
}

fn device_time(judgement: &Judgement) -> Option<String> {
    let gpu = noun(judgement);
    let devices = &judgement.explanation.devices;
    let duration = time(devices.duration);
    let span = judgement.device_time();
    if span == 0 {
        return Some(format!("The trace covers {duration}, in which no GPU ran anything."));
    }
    let compute = judgement.of_devices(|device| device.compute);
    let busy = judgement.of_devices(|device| device.busy);
    let exposed = judgement.exposed_communication();
    let parts = [
        ("computed for", compute),
        ("only communicated for", exposed),
        ("only copied for", busy.saturating_sub(compute).saturating_sub(exposed)),
        ("sat idle for", span - busy),
    ];
    let parts =
        parts.into_iter().filter(|&(_, part)| part > 0).map(|(what, part)| format!("{what} {}", share(part, span)));
    let subject = match devices.devices.len() {
        1 => format!("From its first command to its last, the {gpu}"),
        count => format!("From their first commands to their last, the {count} {gpu}s"),
    };
    Some(format!("The trace covers {duration}. {subject} {} of the time.", words::list(parts.collect())))
}

/// `35 ms: 26 ms waiting for the host's next launch, and 9 ms …`.
fn reasons(devices: &[DeviceBalance]) -> String {
    let sum = |part: fn(&DeviceBalance) -> Nanos| devices.iter().map(part).fold(0, Nanos::saturating_add);
    let idle = sum(DeviceBalance::idle);
    let parts = [
        ("waiting for the host's next launch", sum(|device| device.host_late)),
        ("waiting for another device", sum(|device| device.dependency)),
        ("between a launch and its start", sum(|device| device.latency)),
        ("for reasons that the trace does not hold", sum(|device| device.unknown)),
    ];
    let parts = parts.into_iter().filter(|&(_, part)| is_worth_naming(part, idle));
    format!("{}: {}", time(idle), words::list(parts.map(|(why, part)| format!("{} {why}", time(part))).collect()))
}

/// Why the devices were idle between their commands, and the one that stands out.
pub fn idleness(judgement: &Judgement) -> Option<String> {
    let explanation = judgement.explanation;
    let devices = &explanation.devices.devices;
    let idlest = judgement.idlest_device()?;
    let noun = if judgement.has_crews() { noun(judgement) } else { "device" };
    if devices.len() == 1 {
        return Some(format!("The {noun} was idle for {}.", reasons(devices)));
    }
    Some(format!(
        "The {noun}s were idle for {}. {} of {} {} was idle longest, for {}.",
        reasons(devices),
        shortened(idlest.device.clone(), NAME_WIDTH),
        words::process_noun(explanation),
        idlest.process,
        reasons(std::slice::from_ref(idlest)),
    ))
}

fn collectives(judgement: &Judgement) -> Option<String> {
    let devices = &judgement.explanation.devices;
    let worst = devices.waits.iter().max_by_key(|rank| rank.direct)?;
    let noun = words::process_noun(judgement.explanation);
    let other = devices.of_ranks(|rank| rank.other);
    let has_mpi_collectives = judgement.explanation.diagnosis.counts.collectives > 0;
    let other_calls =
        if has_mpi_collectives { "messages and MPI's collectives" } else { "messages, broadcasts and reductions" };
    if devices.collectives() == 0 {
        let of_time = share(other, judgement.ranks_time());
        return Some(format!("In {other_calls}, the ranks waited {}: {of_time} of their time.", time(other)));
    }
    let waiting = devices.of_ranks(|rank| rank.wait);
    let mut sentences = vec![format!(
        "In {}, the {} members waited {} for the last to arrive: {} of their time.",
        counted(devices.collectives(), "collective", "collectives"),
        judgement.members(),
        time(waiting),
        share(waiting, judgement.ranks_time()),
    )];
    if judgement.some_rank_waits_much() && waiting > 0 && devices.waits.len() > 1 {
        let direct = worst.direct;
        sentences.push(format!(
            "{} of that ({}) was for {noun} {}.",
            time(direct),
            share(direct, waiting),
            worst.process
        ));
    }
    sentences.extend((other > 0).then(|| format!("They waited another {} in {other_calls}.", time(other))));
    Some(sentences.join(" "))
}

/// Ranks, unless one has several GPUs and the cause runs on those.
fn late_ones(judgement: &Judgement, cause: &Cause) -> String {
    let noun = words::process_noun(judgement.explanation);
    let is_command = cause.culprits.first().is_some_and(|(worst, _)| worst.thread.is_none());
    let has_several_gpus = judgement.members() > judgement.explanation.devices.waits.len() as u64;
    if is_command && has_several_gpus {
        let gpus = cause.late.iter().map(|gpu| format!("{} of {noun} {}", gpu.label, gpu.process));
        return words::first_few(gpus, cause.late.len());
    }
    words::numbered(noun, cause.late.iter().map(|rank| rank.process), cause.late.len())
}

pub fn describe(judgement: &Judgement, cause: &Cause, harm: Harm) -> NamedCause {
    let explanation = judgement.explanation;
    let (who, gpu) = (late_ones(judgement, cause), noun(judgement));
    let is_command = cause.culprits.first().is_some_and(|(worst, _)| worst.thread.is_none());
    let heading = match () {
        () if is_command => format!("The command {}", words::function(&cause.path)),
        () if cause.is_named => words::function(&cause.path) + &words::called_from(&cause.path),
        () => "Host code outside any traced call".into(),
    };
    let cost = time(cause.cost);
    let mut sentences = vec![match harm {
        Harm::IdleDevice => {
            let whose = if explanation.diagnosis.processes > 1 { format!(" on {who}") } else { String::new() };
            let of_time = share(cause.cost, judgement.device_time());
            format!("While it ran{whose}, the {gpu} had nothing to do for {cost} ({of_time} of its time).")
        }
        Harm::LateToCollective => {
            let how = match () {
                () if !cause.is_delay => format!("It made {who} late in turn"),
                () if is_command => format!("It ran longer on {who} than on the others"),
                () if judgement.device_time() > 0 => {
                    format!("It took longer on {who} than on the others, so the {gpu} got its work late")
                }
                () => format!("It took longer on {who} than on the others"),
            };
            let place =
                if explanation.devices.of_ranks(|rank| rank.other) > 0 { "for other ranks" } else { "in collectives" };
            format!(
                "{how}. That cost {cost} of waiting {place} ({} of all).",
                share(cause.cost, explanation.efficiency.total.wait)
            )
        }
    }];
    // A wait with no known end stays as long in the replay, and would swallow the gain.
    sentences.extend(cause.gain.filter(|_| judgement.unexplained_lateness().is_none()).map(|gain| {
        let what = if cause.is_delay { "that delay" } else { "it" };
        format!(
            "Without {what} the run would be about {} ({}) shorter.",
            time(gain),
            share(gain, explanation.efficiency.duration)
        )
    }));
    if !cause.is_named {
        sentences.push("To name it, profile with with_stack=True, or mark it with record_function, NVTX, ROCTx or TraceAnnotation.".into());
    }
    NamedCause { heading, details: sentences.join(" "), in_brief: sentences.swap_remove(0), worst: cause.worst.clone() }
}

pub fn remarks(judgement: &Judgement) -> Vec<String> {
    let explanation = judgement.explanation;
    let mut remarks = Vec::new();
    let missing = judgement.anomalies.count("missing_ranks");
    if missing > 0 {
        let missing = counted(missing, "rank is", "ranks are");
        remarks.push(format!("{missing} missing from the trace, and the culprit may be among those. Explain the files of all ranks together."));
    }
    if judgement.lacks_matches() {
        remarks.push("No collective could be matched between ranks, so it cannot tell how much of the communication is waiting, or for whom.".into());
    } else if judgement.transfers_much() {
        remarks.push("Much of the communication is not waiting in a matched collective: move less data, or overlap it with computing.".into());
    }
    if let Some(unexplained) = judgement.unexplained_lateness() {
        remarks.push(format!(
            "For {} of the waiting it cannot tell what made the late {} late: the other side is not in the trace, or it was behind when the trace began.",
            share(unexplained, explanation.efficiency.total.wait),
            words::process_noun(explanation)
        ));
        if judgement.anomalies.count("unpaired_transfer") > 0 {
            remarks.push("Sends and receives only name their peers in a profile with record_shapes=True.".into());
        }
    }
    if let Some(unexplained) = judgement.unexplained_idleness() {
        remarks.push(format!(
            "For {} of the waiting it cannot tell why the host was late: the thread that made the next launch was waiting too, and the trace does not say for whom.",
            share(unexplained, explanation.efficiency.total.wait)
        ));
    }
    if let Some(latency) = judgement.long_latency() {
        remarks.push(format!(
            "Some commands started long after their launch, for {} in all. A first launch loads its kernel, so profile after a warm-up; or else the GPU ran work that is not in the trace.",
            time(latency)
        ));
    }
    if judgement.lacks_launches() {
        remarks.push("It cannot tell why the GPU was idle, since the commands that follow have no launch in the trace. If the host's calls were left out, trace them too, as `rocprofv3 --runtime-trace` or `nsys profile --trace cuda` do.".into());
    }
    if judgement.has_too_many_launches() {
        remarks.push(
            "The idleness is spread over many launches: use larger batches, fuse kernels, or capture a CUDA graph."
                .into(),
        );
    }
    if let Some((kernel, longest)) =
        explanation.devices.longest_kernel.as_ref().filter(|_| judgement.is_bound_by_kernels())
    {
        let kernel = words::function(&CallPath::from_iter([kernel]));
        remarks.push(format!(
            "The {} is kept busy, so only faster kernels would help. The longest is {kernel}, with {} in all.",
            noun(judgement),
            time(*longest)
        ));
    }
    remarks
}
