//! One cause: what it is, who ran it, what it cost, when, and what fixing it would gain.

use super::NamedCause;
use super::judgement::{Judgement, is_within};
use super::words::{self, share, time};
use tracemill_analysis::explain::{Cause, Explanation, Hotspot, HottestLine, Rise};
use tracemill_formats::shared::units::percent;

pub fn describe(judgement: &Judgement, cause: &Cause) -> NamedCause {
    let explanation = judgement.explanation;
    let name = words::function_at(&cause.path, cause.source.as_deref());
    let sentences = [
        Some(who(judgement, cause)),
        Some(cost(judgement, cause)),
        callees(judgement, cause),
        hottest_line(cause.hottest_line.as_ref()),
        course(explanation, cause),
        gain(judgement, cause),
        advice(explanation, cause),
    ];
    let of_all = share(cause.cost, explanation.efficiency.total.wait);
    let worst = words::threads(explanation, &[&cause.culprits[0].0]);
    let cost = format!("It cost {} of waiting ({of_all} of all), most of it by {worst}.", time(cause.cost));
    let in_brief = [Some(cost), hottest_line(cause.hottest_line.as_ref()), course(explanation, cause)];
    NamedCause {
        heading: match cause.is_named {
            true => name + &words::called_from(&cause.path),
            false if name.starts_with(words::NO_FUNCTION) => words::capitalised(name),
            false => name,
        },
        details: Vec::from_iter(sentences.into_iter().flatten()).join(" "),
        in_brief: Vec::from_iter(in_brief.into_iter().flatten()).join(" "),
        worst: cause.worst.clone(),
    }
}

/// Where one thread works at a time, no core is left idle, and what the others wait for is simply where the time goes.
pub fn describe_serial(judgement: &Judgement, part: &Hotspot) -> NamedCause {
    let of_work = share(part.time, judgement.explanation.diagnosis.work);
    let took = format!("It took {}, which is {of_work} of all the work", time(part.time));
    let line = hottest_line(part.hottest_line.as_ref()).map_or(String::new(), |line| format!(" {line}"));
    NamedCause {
        heading: words::hotspot(part) + &words::called_from(&part.path),
        details: format!("{took}, with no other thread working beside it.{line}"),
        in_brief: format!("{took}."),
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
        Some(site) if site.depth() > 0 => {
            format!(", mostly in {}", words::function_at(site, cause.waited_at.as_ref().map(|line| &*line.source)))
        }
        _ => String::new(),
    };
    let is_summed = judgement.workers() > 2 && cause.cost > cause.time_of_worst.saturating_add(cause.time_of_worst / 2);
    let summed = if is_summed { ", summed over those who waited" } else { "" };
    let part = format!("{} of all{summed}", share(cause.cost, judgement.explanation.efficiency.total.wait));
    let subject = if judgement.claimed.iter().any(|other| calls(cause, other)) {
        "Other causes in it aside, that"
    } else {
        "That"
    };
    format!("{subject} cost {} of waiting ({part}){place}.", time(cause.cost))
}

fn callees(judgement: &Judgement, cause: &Cause) -> Option<String> {
    let mut callees =
        judgement.noticeable_callees(cause).map(|(callee, cost)| (words::function(callee), share(*cost, cause.cost)));
    let (first, part) = callees.next()?;
    let mut parts = vec![format!("Its call of {first} is {part} of that")];
    parts.extend(callees.map(|(callee, part)| format!("{callee} {part}")));
    Some(words::list(parts) + ".")
}

fn hottest_line(line: Option<&HottestLine>) -> Option<String> {
    line.map(|line| format!("Its hottest line is {} ({}).", words::source(&line.source), percent(line.share)))
}

fn course(explanation: &Explanation, cause: &Cause) -> Option<String> {
    let course = cause.course.as_ref()?;
    let mut parts = Vec::from_iter(course.period.map(|period| format!("comes every {period} steps")));
    parts.extend(course.rise.map(|Rise { from_step, is_gradual }| {
        format!("{} from step {from_step} on", if is_gradual { "grows" } else { "is larger" })
    }));
    let has_steps = !parts.is_empty();
    parts.extend(course.moves_between_processes.map(|are_processes| {
        match (are_processes, explanation.diagnosis.has_ranks) {
            (false, _) => "moves between threads".into(),
            (true, true) => "moves between ranks".into(),
            (true, false) => "moves between processes".into(),
        }
    }));
    let steps = format!(" (of {}, counted by {})", course.steps, words::function(&course.counted_by));
    (!parts.is_empty()).then(|| format!("It {}{}.", words::list(parts), if has_steps { &steps } else { "" }))
}

fn calls(caller: &Cause, callee: &Cause) -> bool {
    caller.is_named && caller.path != callee.path && is_within(&callee.path, &caller.path)
}

/// Work that all threads do cannot be left out, so for that only the gain of sharing it is given.
fn gain(judgement: &Judgement, cause: &Cause) -> Option<String> {
    let run = &judgement.explanation.efficiency;
    let gain = cause.gain?;
    let amount = |gain| format!("{} ({})", time(gain), share(gain, run.duration));
    // A pool may share out its work anew, which the replay does not.
    let up_to = judgement.higher_gain(cause).map_or(String::new(), |higher| format!(" to {}", amount(higher)));
    let even = judgement.gain_of_sharing(cause).map(|even| {
        let fix = if cause.holds_others_up { "With it outside the lock" } else { "With it shared evenly" };
        format!("{fix}, the run would be about {} shorter", amount(even))
    });
    let can_be_left_out = !judgement.is_nearly_whole_run(gain) && !judgement.is_common_work(cause);
    Some(match even {
        Some(even) if can_be_left_out => format!("{even}; without it, {}{up_to}.", amount(gain)),
        Some(even) => even + ".",
        None if judgement.is_nearly_whole_run(gain) => format!("It is nearly all of the run: {}.", time(gain)),
        None => format!("Without it the run would be {}{up_to} shorter.", amount(gain)),
    })
}

fn advice(explanation: &Explanation, cause: &Cause) -> Option<String> {
    if cause.needs_gil && !cause.holds_others_up {
        return Some("It needs the GIL, so other threads could not share it, though processes could.".into());
    }
    (!cause.is_named && explanation.diagnosis.samples == 0)
        .then(|| "To name its functions, let `tracemill record` sample it.".into())
}
