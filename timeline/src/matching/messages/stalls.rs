//! Many MPI libraries move a large message only while both sides are inside a call.
//!
//! ```text
//! sender     [Isend]  compute ·············  [Wait ]
//! receiver       [Recv ═══════════════════════──── ]     It waits for the sender's next call, and not for its Isend.
//! ```
//!
//! Nothing records that. We infer it where a long wait ends soon after the other side has come back.

use crate::process::waits::WaitInterval;
use tracemill_sdk::{At, Nanos};

/// Every library sends a smaller message at once. From here on, a send of Open MPI's within one machine only ends once the
/// receiver has made a call.
const SMALLEST_MESSAGE: u64 = 257;
const SHORTEST_STALL: Nanos = 100_000;
/// The rest of the wait is at most this part of the stall, and no longer than a slow network would need.
const PART_OF_STALL: u64 = 4;
const SLOWEST_LATENCY: Nanos = 1_000_000;
const SLOWEST_TIME_FOR_BYTE: Nanos = 10;

pub fn needs_both_sides(bytes: u64) -> bool {
    bytes >= SMALLEST_MESSAGE
}

/// `posted` is when the other side began the transfer.
pub fn may_have_stalled(bytes: u64, posted: Nanos, wait: &WaitInterval) -> bool {
    needs_both_sides(bytes) && wait.until.saturating_sub(wait.from.max(posted)) >= SHORTEST_STALL
}

/// What a wait was for: the other side's post, or the start of the call in which that ended the transfer.
pub fn awaited(bytes: u64, posted: At, ending_call: Option<At>, wait: &WaitInterval) -> At {
    let ends_stall = |call: &At| {
        let stall = call.time.saturating_sub(wait.from.max(posted.time));
        let slowest = bytes.saturating_mul(SLOWEST_TIME_FOR_BYTE).saturating_add(SLOWEST_LATENCY);
        let rest = wait.until.checked_sub(call.time);
        stall >= SHORTEST_STALL && rest.is_some_and(|rest| rest <= slowest.min(stall / PART_OF_STALL))
    };
    ending_call.filter(ends_stall).unwrap_or(posted)
}
