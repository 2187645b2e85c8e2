//! What in the trace had to be repaired or guessed.

use tracemill_analysis::explain::Efficiency;
use tracemill_model::Anomalies;
use tracemill_model::units::{counted, percent};

pub fn sentence(anomalies: &Anomalies, run: &Efficiency, unattributed: f64) -> String {
    let count = |kinds: &[&str]| {
        let chosen = anomalies.iter().filter(|(kind, _)| kinds.is_empty() || kinds.contains(kind));
        chosen.map(|(_, found)| found.count).fold(0, u64::saturating_add)
    };
    // Those have a sentence of their own.
    let mut others = count(&[]).saturating_sub(count(&super::recording::COUNTED.map(|(kind, _)| kind)));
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
            Some("no message is unmatched"),
            "message is unmatched",
            "messages are unmatched",
        ),
        tell(&["truncated_file"], None, "file is cut short", "files are cut short"),
        tell(&["guessed_sender"], None, "sender is a guess", "senders are guesses"),
        tell(
            &["incomplete_collective", "mismatched_collective"],
            None,
            "collective is incomplete",
            "collectives are incomplete",
        ),
        Some(format!("{} of the waiting is unattributed", percent(unattributed))),
    ];
    parts.push((others > 0).then(|| counted(others, "other repair was made", "other repairs were made")));
    let left_out = run.left_out;
    parts.push((left_out > 0).then(|| {
        counted(
            left_out,
            "thread with no state of its own is left out",
            "threads with no state of their own are left out",
        )
    }));
    format!("How far to trust this: {}.", parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}
