//! One cause: what it is, who ran it, what it cost, and what removing it would gain.

use super::NamedCause;
use super::judgement::{Judgement, is_within};
use super::words::{self, share, time};
use tracemill_analysis::explain::{Cause, Explanation, Hotspot};
use tracemill_formats::shared::units::percent;

pub fn describe(judgement: &Judgement, cause: &Cause) -> NamedCause {
    let explanation = judgement.explanation;
    let name = words::function_at(&cause.path, cause.source.as_deref());
    let sentences = [
        Some(who(judgement, cause)),
        Some(cost(judgement, cause)),
        hottest_line(cause),
        gain(judgement, cause),
        advice(explanation, cause),
    ];
    NamedCause {
        heading: match cause.is_named {
            true => name + &words::called_from(&cause.path),
            false if name.starts_with(words::NO_FUNCTION) => words::capitalised(name),
            false => name,
        },
        details: Vec::from_iter(sentences.into_iter().flatten()).join(" "),
        worst: cause.worst.clone(),
    }
}

/// Where one thread works at a time, no core is left idle, and what the others wait for is simply where the time goes.
pub fn describe_serial(judgement: &Judgement, part: &Hotspot) -> NamedCause {
    let of_work = share(part.time, judgement.explanation.diagnosis.work);
    NamedCause {
        heading: words::hotspot(part) + &words::called_from(&part.path),
        details: format!(
            "It took {}, which is {of_work} of all the work, with no other thread working beside it.",
            time(part.time)
        ),
        worst: None,
    }
}

fn who(judgement: &Judgement, cause: &Cause) -> String {
    let explanation = judgement.explanation;
    let culprits = Vec::from_iter(cause.culprits.iter().map(|culprit| &culprit.0));
    let worst = words::threads(explanation, &culprits[..1]);
    let own = time(cause.time_of_worst);
    words::capitalised(match culprits[..] {
        [only] if only.thread.is_none() => format!("it ran for {own} on {worst}."),
        _ if judgement.threads_take_turns() && cause.times_of_runners.get(1).is_some_and(|&time| time > 0) => {
            format!("it took {} in all, on {} among others.", time(cause.time), worst)
        }
        [_] if judgement.is_run_by_others(cause) => {
            format!("{worst} spent {own} in it, and the others {} each.", time(cause.mean_time_of_others))
        }
        [_] => format!("{worst} alone spent {own} in it."),
        _ if cause.holds_others_up => format!("{} ran it.", words::threads(explanation, &culprits)),
        _ => format!("it made {} late, {worst} the most.", words::threads(explanation, &culprits)),
    })
}

fn cost(judgement: &Judgement, cause: &Cause) -> String {
    let lock = if judgement.holds_gil(cause) { "the GIL" } else { "a lock that it holds" };
    let place = match &cause.waited_in {
        _ if cause.culprits[0].0.thread.is_none() => " on the host".into(),
        // A thread that only passes results on has to wait for the GIL too, which is not what the others wait for.
        _ if cause.holds_others_up && judgement.holds_gil(cause) && judgement.fight_for_gil().is_none() => {
            String::new()
        }
        _ if cause.holds_others_up && judgement.costs_beside_holding(cause) => {
            format!(", {} of it for {lock}", time(cause.while_holding))
        }
        _ if cause.holds_others_up => format!(" for {lock}"),
        _ if cause.leaves_cores_idle => ", as idle cores".into(),
        Some(site) if site.depth() > 0 => format!(", mostly in {}", words::function(site)),
        _ => String::new(),
    };
    let callee = judgement.noticeable_callee(cause).map_or(String::new(), |(callee, cost)| {
        format!(" Its call of {} is {} of that.", words::function(callee), share(*cost, cause.cost))
    });
    let part = format!("{} of all", share(cause.cost, judgement.explanation.efficiency.total.wait));
    let subject = if judgement.claimed.iter().any(|other| calls(cause, other)) {
        "Other causes in it aside, that"
    } else {
        "That"
    };
    format!("{subject} cost {} of waiting ({part}){place}.{callee}", time(cause.cost))
}

fn hottest_line(cause: &Cause) -> Option<String> {
    let line = cause.hottest_line.as_ref()?;
    Some(format!("Its hottest line is {} ({}).", words::source(&line.source), percent(line.share)))
}

fn calls(caller: &Cause, callee: &Cause) -> bool {
    caller.is_named && caller.path != callee.path && is_within(&callee.path, &caller.path)
}

fn gain(judgement: &Judgement, cause: &Cause) -> Option<String> {
    let run = &judgement.explanation.efficiency;
    let gain = cause.gain?;
    let without = !judgement.is_nearly_whole_run(gain);
    let amount = |gain| format!("{} ({})", time(gain), share(gain, run.duration));
    // A pool may share out its work anew, which the replay does not.
    let up_to = judgement.higher_gain(cause).map_or(String::new(), |higher| format!(" to {}", amount(higher)));
    let removed = if judgement.gains_by_callees(cause) { "it and all that it calls" } else { "it" };
    let without = without.then(|| format!("Without {removed} the run would be {}{up_to} shorter", amount(gain)));
    let can_be_shared = !cause.holds_others_up
        && !cause.is_idle
        && !cause.needs_gil
        && judgement.is_run_by_others(cause)
        && judgement.coordinators().is_empty();
    let even = can_be_shared.then(|| time((cause.cost / judgement.workers()).min(gain)));
    match (without, even) {
        (Some(without), Some(even)) => Some(format!("{without}; with it shared evenly, about {even} shorter.")),
        (Some(without), None) => Some(without + "."),
        (None, Some(even)) => Some(format!("With it shared evenly, the run would be about {even} shorter.")),
        (None, None) => Some(format!("It is nearly all of the run: {}.", time(gain))),
    }
}

fn advice(explanation: &Explanation, cause: &Cause) -> Option<String> {
    if cause.needs_gil && !cause.holds_others_up {
        return Some("It needs the GIL, so other threads could not share it, though processes could.".into());
    }
    (!cause.is_named && explanation.diagnosis.samples == 0)
        .then(|| "To name its functions, let `tracemill record` sample it.".into())
}
