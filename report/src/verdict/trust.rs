//! What in the trace had to be repaired or guessed.

use super::judgement::{Judgement, UNMATCHED_PARTS};
use super::words;
use tracemill_formats::shared::units::{counted, percent};

fn guesses(judgement: &Judgement) -> Option<String> {
    let share = words::share(judgement.polling()?, judgement.explanation.efficiency.total.wait);
    let evidence = match judgement.explanation.diagnosis.polling_samples {
        0 => String::new(),
        samples => format!(" ({})", counted(samples, "sample", "samples")),
    };
    Some(format!("{share} of the waiting is spinning{evidence}, whose cause is a guess from who was busy"))
}

fn unattributed(judgement: &Judgement) -> Option<String> {
    let share = percent(judgement.unattributed_share());
    match () {
        () if judgement.has_unattributed_waits() => Some(format!("{share} of the waiting is unattributed")),
        // Beside a guess, a share near zero would promise too much.
        () if judgement.polling().is_some() => None,
        () if judgement.unattributed == 0 => Some(format!("{share} of the waiting is unattributed")),
        () => Some(format!(
            "{share} of the waiting is unattributed, which is only {}",
            words::time(judgement.unattributed)
        )),
    }
}

pub fn sentence(judgement: &Judgement) -> String {
    let anomalies = judgement.anomalies;
    let count = |kinds: &[&str]| {
        let chosen = anomalies.iter().filter(|(kind, _)| kinds.is_empty() || kinds.contains(kind));
        chosen.map(|(_, found)| found.count).fold(0, u64::saturating_add)
    };
    // Those have a sentence of their own.
    let mut others = count(&[]).saturating_sub(count(&super::recording::COUNTED.map(|(kind, _)| kind)));
    if judgement.has_crews() {
        others = others.saturating_sub(count(&["missing_ranks"]));
    }
    let mut tell = |kinds: &[&str], none: Option<&str>, one: &str, many: &str| {
        others = others.saturating_sub(count(kinds));
        if count(kinds) == 0 { none.map(String::from) } else { Some(counted(count(kinds), one, many)) }
    };
    let mut parts = vec![
        tell(&["clock_repair"], Some("no clock was repaired"), "clock was repaired", "clocks were repaired"),
        tell(
            &["receive_before_send", "collective_left_early"],
            None,
            "exchange still runs backwards",
            "exchanges still run backwards",
        ),
        tell(
            &["unmatched_send", "unmatched_receive", "unpaired_receive"],
            Some("no message is unmatched").filter(|_| count(&UNMATCHED_PARTS) == 0),
            "message is unmatched",
            "messages are unmatched",
        ),
        tell(
            &UNMATCHED_PARTS,
            None,
            "part of a collective or message is unmatched",
            "parts of collectives or messages are unmatched",
        ),
        tell(&["truncated_file"], None, "file is cut short", "files are cut short"),
        tell(&["guessed_sender"], None, "sender is a guess", "senders are guesses"),
        tell(
            &["incomplete_collective", "mismatched_collective"],
            None,
            "collective is incomplete",
            "collectives are incomplete",
        ),
        guesses(judgement),
        unattributed(judgement),
    ];
    parts.push((others > 0).then(|| counted(others, "other repair was made", "other repairs were made")));
    let left_out = judgement.explanation.efficiency.left_out;
    parts.push((left_out > 0).then(|| {
        counted(
            left_out,
            "thread with no state of its own is left out",
            "threads with no state of their own are left out",
        )
    }));
    format!("How far to trust this: {}.", parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}
