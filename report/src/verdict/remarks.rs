//! The usual reasons for a slow run, each with its figure where it matters.

use super::judgement::{Doubt, Finding, Judgement};
use super::words::{self, share, time};
use super::{machine, runtimes};
use tracemill_analysis::explain::Hotspot;
use tracemill_formats::shared::units::{self, counted, percent};

pub fn sentences(judgement: &Judgement) -> Vec<String> {
    let remarks = [
        runtimes::gil,
        runtimes::unmapped_code,
        runtimes::long_start,
        short_waits,
        machine::growing_memory,
        fine_grain,
        serial_code,
        coordinators,
        lost_cores,
        doubts,
        slow_process,
        contended_lock,
        machine::blocking,
        overhead,
        busiest,
        hotspots,
        stripped,
        limits_of_gains,
    ];
    let mut sentences = Vec::from_iter(remarks.into_iter().filter_map(|remark| remark(judgement)));
    if judgement.finding == Finding::Uneven && judgement.claimed.is_empty() && sentences.is_empty() {
        sentences.push("No one function is behind much of the waiting; --stats=causes lists them all.".into());
    }
    sentences
}

fn short_waits(judgement: &Judgement) -> Option<String> {
    let share = judgement.share_of_short_waits()?;
    Some(format!(
        "OpenMP locks or critical sections are contended in very many short waits. Those took another {} ({} of the threads' time), which reads as work above. Take them less often, or use a reduction.",
        time(judgement.explanation.diagnosis.unseen.short_waits),
        percent(share)
    ))
}

fn fine_grain(judgement: &Judgement) -> Option<String> {
    let grain = judgement.fine_grain?;
    let (more, less) = if grain.is_incomplete { ("more than ", "under ") } else { ("", "") };
    Some(format!(
        "The {} are too small for the runtime's overhead: there are {more}{}, with {less}{} of work for a thread in each. {}.",
        grain.what,
        grain.count,
        units::time(grain.work.round()),
        grain.remedy
    ))
}

fn serial_code(judgement: &Judgement) -> Option<String> {
    let serial_share = judgement.serial_share.filter(|_| !judgement.doubts_serial_code())?;
    let serial = &judgement.explanation.diagnosis.serial;
    let mostly =
        serial.mostly.as_ref().map_or(String::new(), |hotspot| format!(", mostly in {}", words::hotspot(hotspot)));
    let limit = (judgement.explanation.efficiency.total.useful as f64 / serial.time as f64).max(1.0);
    Some(format!(
        "{} of the run is serial{mostly}: only one thread has work. That is {} of all the work, so no number of threads can be more than {limit:.1} times as fast as one.",
        percent(serial_share),
        percent(1.0 / limit)
    ))
}

fn coordinators(judgement: &Judgement) -> Option<String> {
    let threads = Vec::from_iter(judgement.coordinators().into_iter().map(|thread| &thread.who));
    (!threads.is_empty()).then(|| {
        format!(
            "Most of the waiting is that of {}, with next to no work. If that is by design, as for one who hands out \
             work or collects results, the causes are simply where the others spend their time.",
            words::threads(judgement.explanation, &threads)
        )
    })
}

fn lost_cores(judgement: &Judgement) -> Option<String> {
    let explains_waiting = judgement.blames_preemption();
    let is_told = judgement.crowded_cpus().next().is_some();
    (!is_told && (judgement.lost_many_cores() || explains_waiting)).then(|| {
        format!(
            "There were more threads than cores, or the machine was busy: the threads had no core for {} of the time that they could have run.{}",
            percent(judgement.preempted_share()),
            if explains_waiting { " That is what made some of them late." } else { "" }
        )
    })
}

/// The dearest cause that is not claimed, unless one that is claimed is dearer.
fn doubts(judgement: &Judgement) -> Option<String> {
    let &(cause, doubt) = judgement.doubted.first()?;
    if judgement.claimed.first().is_some_and(|claimed| claimed.cost > cause.cost) {
        return None;
    }
    let function = words::function(&cause.path);
    let cost = format!("{} of the waiting", share(cause.cost, judgement.explanation.efficiency.total.wait));
    match doubt {
        Doubt::FewSamples => Some(format!(
            "There are too few samples to tell what caused the waiting: {function} comes first, on {}. Record a longer run.",
            counted(cause.samples, "sample", "samples")
        )),
        Doubt::Jitter if cause.harm.is_some() => {
            Some(format!("{cost} comes from differences in {function} that are small enough to be noise."))
        }
        Doubt::Jitter => Some(format!(
            "{cost} comes from small differences in {function}, which all threads run about equally long."
        )),
        Doubt::SharedEvenly => Some(format!(
            "{cost} is that of threads with little to do, while {} run {function} all along. More of those would shorten the run.",
            judgement.busy_runners(cause)?
        )),
        Doubt::Pause => Some(format!(
            "{cost} is for pauses: {}, which has little work, sleeps or times out in {function} while the run stands still.",
            words::threads(judgement.explanation, &[&cause.culprits[0].0])
        )),
        Doubt::NoGain => {
            Some(format!("{cost} is for {function}, but removing that alone would hardly shorten the run."))
        }
        Doubt::CommonToRanks if judgement.is_pipeline() => Some(format!(
            "{cost} is for {function}, which takes about as long on all ranks. So they take turns, as in a pipeline that fills and drains: more microbatches would shorten that."
        )),
        Doubt::CommonToRanks => Some(format!("{cost} is for {function}, which takes about as long on all ranks.")),
        Doubt::Overhead if cause.harm.is_some() => {
            Some(format!("{cost} is for ranks that were still communicating, in {function}."))
        }
        Doubt::Overhead => {
            Some(format!("{cost} is for threads that were inside {function}: overhead, and not the program's work."))
        }
        Doubt::Preemption | Doubt::FineGrain | Doubt::Clocks => None,
    }
}

fn slow_process(judgement: &Judgement) -> Option<String> {
    let (slow, functions) = judgement.slow_process()?;
    Some(words::capitalised(format!(
        "{} {} is slow: it runs the same code as the rest, but takes {:.1} times as long{}. It has more data, or a slower or busier machine.",
        words::process_noun(judgement.explanation),
        slow.process,
        slow.ratio,
        if functions > 1 { format!(" in each of its {functions} main functions") } else { String::new() },
    )))
}

fn contended_lock(judgement: &Judgement) -> Option<String> {
    let lock = judgement.contended_lock()?;
    let holder = judgement.main_holder();
    Some(format!(
        "A lock is contended: threads spent {} getting the {}{}{}.",
        time(lock.waited),
        match lock.kind.name() {
            "critical" => "critical section",
            other => other,
        },
        lock.name.as_ref().map_or(String::new(), |name| format!(" {}", crate::text::shortened(name.clone(), 40))),
        holder.map_or(String::new(), |cause| format!(", held mostly in {}", words::function(&cause.path))),
    ))
}

fn overhead(judgement: &Judgement) -> Option<String> {
    let path = judgement.overhead_in().filter(|_| judgement.finding != Finding::OnlyCrews)?;
    Some(format!("The largest part of the overhead is in {}.", words::path(path)))
}

fn busiest(judgement: &Judgement) -> Option<String> {
    let (most, mean) = judgement.busiest()?;
    let who = words::threads(judgement.explanation, &[&most.who]);
    let functions = Vec::from_iter(judgement.main_functions(most).map(words::placed_hotspot));
    let ran = if functions.is_empty() { String::new() } else { format!(" It ran {}.", words::list(functions)) };
    Some(format!(
        "The busiest is {who}, with {} of work against the others' mean of {}.{ran}",
        time(most.times.useful),
        time(mean)
    ))
}

fn hotspots(judgement: &Judgement) -> Option<String> {
    let work = judgement.explanation.diagnosis.work;
    let described = |hotspot: &Hotspot| format!("{} in {}", share(hotspot.time, work), words::placed_hotspot(hotspot));
    let named = Vec::from_iter(judgement.hotspots().map(described));
    let is_wanted = judgement.claimed.is_empty()
        && judgement.fine_grain.is_none()
        && judgement.serial_parts().next().is_none()
        && !named.is_empty();
    is_wanted.then(|| format!("The work is {}.", words::list(named)))
}

fn stripped(judgement: &Judgement) -> Option<String> {
    let diagnosis = &judgement.explanation.diagnosis;
    let (object, work) = diagnosis.stripped.as_ref().filter(|(_, work)| judgement.is_noticeable_work(*work))?;
    Some(format!(
        "{} of the work is in {}, which is stripped. To get names, install its debug package, or debuginfod-find with DEBUGINFOD_URLS set, and record again.",
        share(*work, diagnosis.work),
        words::source(object)
    ))
}

fn limits_of_gains(judgement: &Judgement) -> Option<String> {
    let explanation = judgement.explanation;
    let diagnosis = &explanation.diagnosis;
    let limits = [
        (diagnosis.counts.tasks > 0, "that tasks stay on their threads"),
        (diagnosis.has_dynamic_schedule, "that any dynamic loops are shared out as they were"),
        (judgement.has_crews(), "that the profiler does not slow the hosts"),
        (judgement.has_unattributed_waits(), "that unattributed waits stay as long"),
        (
            explanation.causes.as_ref().is_some_and(|causes| causes.lost_dependencies),
            "that very old messages come in time",
        ),
    ];
    let limits = Vec::from_iter(limits.into_iter().filter(|limit| limit.0).map(|limit| limit.1.to_owned()));
    let has_gains = !judgement.claimed.is_empty() || explanation.prediction.is_some();
    (has_gains && !limits.is_empty()).then(|| format!("The gains assume {}.", words::list(limits)))
}
