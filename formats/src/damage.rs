//! Kinds of damage that several formats share.

use tracemill_sdk::internal::Anomaly;

pub const CUT: Anomaly = Anomaly {
    kind: "truncated_file",
    advice: "The file is cut short. Every whole record was kept, and the rest is missing. Check that it was copied in full, and that the disk was not full.",
};
pub const TIME_GOES_BACK: Anomaly = Anomaly {
    kind: "time_goes_back",
    advice: "An event is dated before the previous one of its thread, and was given that one's time. Record with a monotonic clock.",
};
