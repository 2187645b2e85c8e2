//! Kinds of damage that several formats share.

use tracemill_model::{Anomaly, Place, Summary};

pub const CUT: Anomaly = Anomaly {
    kind: "truncated_file",
    advice: "The file is cut short. Any whole record was kept, and the rest is missing. Check that it was copied in full, and that the disk was not full.",
};
pub const INCOMPLETE_ROW: Anomaly = Anomaly {
    kind: "incomplete_row",
    advice: "A row of a database has no usable start, end or thread, and was skipped. A range that was open when the profile stopped has no end.",
};
pub const TIME_GOES_BACK: Anomaly = Anomaly {
    kind: "time_goes_back",
    advice: "An event is dated before the previous one of its thread, and was given that one's time. Record with a monotonic clock.",
};
pub const TIME_TOO_LARGE: Anomaly = Anomaly {
    kind: "time_out_of_range",
    advice: "A time is too large to hold, and was clamped. The trace's clock is probably damaged.",
};

/// What a writer had to change, to report when it finishes.
pub fn report_changes(summary: &mut Summary, changes: &[(Anomaly, u64)]) {
    for &(anomaly, count) in changes {
        summary.anomalies.record(anomaly, count, "the output", Place::WholeFile);
    }
}
