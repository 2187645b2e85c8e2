//! The first paragraph: what is known, where all the time went, and which part of the run that is.

use super::judgement::{Finding, Judgement};
use super::words::{self, share, time};
use std::collections::BTreeMap;
use tracemill_formats::shared::units::{counted, percent};
use tracemill_sdk::Nanos;

const MAY_SPIN: &str = "If a function below only waits, say so with --class wait:name=GLOB.";

pub fn sentences(judgement: &Judgement) -> Vec<String> {
    let explanation = judgement.explanation;
    let run = &explanation.efficiency;
    let [parallel, balance, communication] =
        [run.parallel, run.load_balance, run.communication].map(|ratio| percent(ratio.unwrap_or(0.0)));
    let efficiency =
        format!("The run was {parallel} efficient: load balance {balance}, communication {communication}.");
    let mut sentences = match judgement.finding {
        Finding::Alone => vec!["The run has one thread, which waits for no other.".into()],
        Finding::Serial if judgement.crowded_cpus().next().is_some() => Vec::new(),
        Finding::Serial => vec![format!(
            "The run is serial: it has {} threads, but one works at a time, while the others {}.",
            run.threads,
            if judgement.has_unseen_waits() { "wait, in part for something that the recorder cannot see" } else { "are idle" }
        )],
        Finding::NoKnownWaits if is_our_recording(judgement) => vec![format!(
            "tracemill cannot tell who made whom wait: all threads ran all the time, and none made a wait that the recorder \
             sees. {MAY_SPIN}"
        )],
        Finding::NoKnownWaits => vec![
            "tracemill cannot tell who made whom wait: the trace has no wait that it recognises, so waiting looks like \
             work. Record the program with `tracemill record`, or name its waiting states with --class wait:name=GLOB."
                .into(),
        ],
        Finding::HiddenWaits => vec![format!(
            "tracemill cannot tell who made whom wait: the threads ran different code and never waited in a way that it sees, yet \
             they ended together. {MAY_SPIN}"
        )],
        Finding::PartlyUnrecorded => vec![format!(
            "tracemill cannot tell who made whom wait: programs that it could not record, such as static ones, used {} of CPU \
             time. What follows leaves them out.",
            time(explanation.diagnosis.unseen.unrecorded)
        )],
        // Where a job hung, the paragraph before has said who was awaited.
        Finding::MostlyUnattributed if explanation.diagnosis.unfinished.is_empty() => {
            vec![cannot_attribute(judgement), efficiency]
        }
        Finding::OnlyCrews if judgement.has_uncertain_clocks() => vec![
            "tracemill cannot tell which rank made the others wait: their clocks disagree, and only batches of sends and \
             receives connect them. Add a barrier or an all-reduce to each step, and profile again. Until then, the waiting \
             below may be far off."
                .into(),
        ],
        // Time without a core counts as work, so the score would be better than that of a run that is bound well.
        Finding::Balanced | Finding::Uneven if judgement.crowded_cpus().next().is_some() => Vec::new(),
        Finding::Balanced if judgement.never_meet() => {
            vec![format!("The run is balanced: its threads ran all the time, and ended together. {MAY_SPIN}"), efficiency]
        }
        Finding::Balanced => vec!["The run is balanced: nobody made the others wait for long.".into(), efficiency],
        Finding::MostlyUnattributed | Finding::Uneven | Finding::OnlyCrews => vec![efficiency],
    };
    sentences.extend(judgement.gain_of_balance().map(|gain| {
        let [balanced, duration] = [run.duration - gain, run.duration].map(time);
        format!(
            "With all work shared evenly, it would take {balanced} instead of {duration}: {} shorter.",
            share(gain, run.duration)
        )
    }));
    sentences.push(accounts(judgement));
    if run.idle_cores.is_some() && run.workers > 1 && run.threads > run.workers {
        sentences
            .push(format!("The workers are cores: the run's {} threads can use {} at once.", run.threads, run.workers));
    }
    sentences.extend(window(judgement));
    sentences.extend(explanation.prediction.as_ref().map(|what_if| {
        let change = share(what_if.duration.abs_diff(what_if.predicted), what_if.duration);
        let direction = if what_if.predicted > what_if.duration { "longer" } else { "shorter" };
        let [predicted, duration] = [what_if.predicted, what_if.duration].map(time);
        format!(
            "With {}, the run would take {predicted} instead of {duration}: {change} {direction}.",
            what_if.scenario
        )
    }));
    sentences
}

/// Nothing else says what threads used of the machine.
fn is_our_recording(judgement: &Judgement) -> bool {
    judgement.explanation.diagnosis.usage.cpu > 0
}

fn cannot_attribute(judgement: &Judgement) -> String {
    let met = |kinds: &[&str]| kinds.iter().any(|kind| judgement.anomalies.count(kind) > 0);
    let why = if !judgement.explanation.diagnosis.lacks.is_empty() {
        "this converted file does not say who ended those waits".into()
    } else if met(&["unpaired_receive"]) {
        "the recorder did not note when non-blocking receives completed. Record the program with `tracemill record`"
            .into()
    } else if met(&["incomplete_collective", "unmatched_receive", "mismatched_collective"]) {
        "the other side of messages or collectives is not in the trace. Give the files of all ranks, or record them all \
         with `tracemill record`"
            .into()
    } else {
        let mut by_place = BTreeMap::<String, Nanos>::new();
        for wait in judgement.explanation.waits.iter().filter(|wait| wait.who.is_some()) {
            let sum = by_place.entry(words::place_of_wait(&wait.path)).or_default();
            *sum = sum.saturating_add(wait.time);
        }
        let longest = by_place.into_iter().filter(|place| place.1 > 0).max_by_key(|place| place.1);
        let mostly = longest.map_or(String::new(), |(place, _)| format!(", mostly {place}"));
        let remedy = match () {
            () if !is_our_recording(judgement) => {
                "Record the program with `tracemill record`, or use a module that reports its synchronisation"
            }
            () if judgement.has_unseen_waits() => {
                "No hook saw them, as none sees the waits of Go, C11's mutexes, file locks, or those left out by --skip"
            }
            () => "The other side is a terminal, another host, a lock on a file, or something that is not recorded",
        };
        format!("the trace shows that threads waited{mostly}, but not who ended the waits. {remedy}")
    };
    let unattributed = share(judgement.unattributed, judgement.explanation.efficiency.total.wait);
    format!("tracemill cannot tell who caused {unattributed} of the waiting: {why}.")
}

/// The parts add up to the whole, and so do their shares as they are printed.
fn accounts(judgement: &Judgement) -> String {
    let run = &judgement.explanation.efficiency;
    let parts = [
        (run.total.useful, "working"),
        (run.total.wait - run.total.hidden, "waiting"),
        (run.total.overhead, "in overhead"),
        (run.total.untraced, "untraced"),
        (run.unstarted, "not yet started"),
        (run.ended, "already finished"),
    ];
    let mut sum = 0.0;
    let mut permille_before = 0.0;
    let mut phrases = Vec::new();
    for (index, (part, name)) in parts.into_iter().enumerate() {
        sum += part as f64;
        let permille = (1000.0 * sum / judgement.available).round();
        let own = permille - std::mem::replace(&mut permille_before, permille);
        if index < 3 || own > 0.0 {
            phrases.push(format!("{} ({}) {name}", time(part), percent(own / 1000.0)));
        }
    }
    let noun = match judgement.finding {
        Finding::OnlyCrews if judgement.device_time() > 0 => super::devices::noun(judgement),
        Finding::OnlyCrews => "rank",
        _ if judgement.has_crews() || (run.idle_cores.is_some() && run.threads > run.workers) => "worker",
        _ => "thread",
    };
    let (one, many) = (noun, &format!("{noun}s"));
    let spent =
        format!("Over {}, {} spent {}.", time(run.length()), counted(run.workers, one, many), words::list(phrases));
    match run.total.hidden {
        hidden if time(run.total.wait - hidden) == time(run.total.wait) => spent,
        hidden => format!(
            "{spent} With {} that other work hid, the waiting is {} in all.",
            time(hidden),
            time(run.total.wait)
        ),
    }
}

fn window(judgement: &Judgement) -> Option<String> {
    let explanation = judgement.explanation;
    let run = &explanation.efficiency;
    let outside =
        [(run.window.start.min(run.duration), "first"), (run.duration.saturating_sub(run.window.end), "last")];
    let outside = outside.into_iter().filter(|&(time, _)| judgement.is_left_out(time));
    let parts = Vec::from_iter(outside.map(|(length, which)| format!("the {which} {}", time(length))));
    let why =
        if explanation.diagnosis.has_ranks { " (by default, MPI's start and end; see --begin and --end)" } else { "" };
    (!parts.is_empty())
        .then(|| format!("This leaves out {} of the run's {}{why}.", words::list(parts), time(run.duration)))
}
