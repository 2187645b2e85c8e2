//! What a recording lacks.

use tracemill_codes::loss;
use tracemill_sdk::Timeline;

pub fn report_loss([reason, count]: [u64; 2], timeline: &mut dyn Timeline) {
    let (kind, advice) = match reason {
        loss::INTERRUPTED => (
            "events_in_signal_handler",
            format!("Signal handlers made {count} events while their thread was recording another. Those are missing."),
        ),
        loss::BAD_ANNOTATION => (
            "bad_annotation",
            format!(
                "{count} annotations were not recorded: an unknown queue or event, no name, a reserved code or too large a payload."
            ),
        ),
        _ => (
            "recording_stopped",
            "The recording stopped before the process did, as on a full disk. Its end is missing.".into(),
        ),
    };
    timeline.anomaly(kind, &advice);
}

/// An event names something that the recording does not define.
pub fn undefined(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "undefined_id",
        "An event refers to a name, queue, command or timer that the recording does not define. The file is cut or damaged.",
    );
}
