//! What a recording lacks.

use tracemill_codes::loss;
use tracemill_sdk::Timeline;

pub fn report_loss([reason, count]: [u64; 2], timeline: &mut dyn Timeline) {
    match reason {
        loss::INTERRUPTED => {
            let advice =
                format!("Signal handlers made {count} events while their thread was recording another. Those are missing.");
            timeline.anomaly("events_in_signal_handler", &advice);
        }
        loss::BAD_ANNOTATION => {
            let advice = format!(
                "{count} annotations were not recorded: an unknown queue or event, no name, a reserved code or too large a payload."
            );
            timeline.anomaly("bad_annotation", &advice);
        }
        loss::OUTLIVED => timeline.anomaly(
            "outlived_program",
            "A process was still running when the recorded program ended. What it did after that is not in the recording.",
        ),
        loss::SIZE_LIMIT => timeline.anomaly(
            "recording_stopped",
            "The recording reached its largest size before the program ended. The rest is missing; `record --max-size` raises the size.",
        ),
        loss::NO_ROOM => timeline.anomaly(
            "recording_stopped",
            "The recording stopped for want of room on the disk, or at the limit on a file's size. The rest is missing.",
        ),
        loss::CONFINED => timeline.anomaly(
            "recording_stopped",
            "The recording stopped when a process entered a sandbox, or a limit that recording could have broken. The rest is missing.",
        ),
        _ => timeline.anomaly("recording_stopped", "The recording stopped before the process did. Its end is missing."),
    }
}

/// An event names something that the recording does not define.
pub fn undefined(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "undefined_id",
        "An event refers to a name, queue, command or timer that the recording does not define. The file is cut or damaged.",
    );
}
