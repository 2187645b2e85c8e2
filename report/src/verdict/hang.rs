//! A job that hung or was killed: where each thread was waiting, and for whom.

use super::judgement::Judgement;
use super::words;
use std::collections::{BTreeMap, BTreeSet};
use tracemill_analysis::explain::{Explanation, Unfinished};
use tracemill_formats::shared::damage::CUT;

const MOST_GROUPS: usize = 6;

pub fn sentences(judgement: &Judgement) -> Vec<String> {
    let explanation = judgement.explanation;
    let calls = &explanation.diagnosis.unfinished;
    if calls.is_empty() {
        return Vec::new();
    }
    let mut groups = BTreeMap::<_, Vec<&Unfinished>>::new();
    calls.iter().for_each(|call| groups.entry((&call.path, &call.awaited, call.any_source)).or_default().push(call));
    let mut groups = Vec::from_iter(groups.into_values());
    // The ranks that differ from the rest are the ones to look at.
    groups.sort_by_key(|group| (group.len(), group.iter().map(|call| call.who.order()).min()));

    let opening = if calls.iter().all(|call| call.is_lock) {
        "The trace ends in long waits for locks that were not released: the program deadlocked, or was stopped."
    } else if judgement.anomalies.count(CUT.kind) > 0 {
        "The trace ends inside MPI calls, and a file is cut short: the job was stopped, or was not copied in full."
    } else {
        "The trace ends inside MPI calls: the job hung, or was stopped."
    };
    let mut sentences = vec![opening.to_owned()];
    sentences.extend(groups.iter().take(MOST_GROUPS).map(|group| describe(explanation, group)));
    let untold: usize = groups.iter().skip(MOST_GROUPS).map(Vec::len).sum();
    sentences
        .extend((untold > 0).then(|| format!("{untold} more were waiting too; --stats=unfinished lists them all.")));
    let waiting = BTreeSet::from_iter(calls.iter().filter(|call| !call.is_lock).map(|call| call.who.process));
    let awaited = calls.iter().flat_map(|call| &call.awaited).copied();
    let elsewhere = BTreeSet::from_iter(awaited.filter(|process| !waiting.contains(process)));
    if !elsewhere.is_empty() {
        let ranks = words::numbered("Rank", elsewhere.iter().copied(), elsewhere.len());
        sentences.push(format!("{ranks} {} not waiting in MPI: look there first.", was(elsewhere.len())));
    }
    sentences
}

fn was(count: usize) -> &'static str {
    if count == 1 { "was" } else { "were" }
}

fn describe(explanation: &Explanation, group: &[&Unfinished]) -> String {
    let call = group[0];
    let awaited = match call.awaited_count {
        _ if call.is_lock => "for a lock".into(),
        _ if call.any_source => "for a message from any rank".into(),
        0 => "for nobody that the trace names".into(),
        count => format!("for {}", words::numbered("rank", call.awaited.iter().copied(), count)),
    };
    words::capitalised(format!(
        "{} {} waiting {awaited} in {}{}.",
        words::threads(explanation, &Vec::from_iter(group.iter().map(|call| &call.who))),
        was(group.len()),
        words::function_at(&call.path, call.source.as_deref()),
        words::called_from(&call.path),
    ))
}
