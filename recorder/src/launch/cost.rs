//! Roughly what recording has cost a process. The rates are those of the benchmark's cases for recording, rounded.

use std::collections::BTreeMap;

use tracemill_codes::counted;

use super::parts::Part;

const NANOSECONDS_PER_BYTE: u64 = 2;
const NANOSECONDS_PER_COUNTED_LOCK: u64 = 8;
/// These read the clock twice, and write an event that they take back.
const NANOSECONDS_PER_OTHER_COUNTED: u64 = 50;

/// In nanoseconds. `counts` is by construct and site.
pub fn of_process(part: &Part, counts: &BTreeMap<(u64, u64), u64>) -> u64 {
    let bytes: u64 = part.threads.values().flatten().map(|chunk| chunk.end - chunk.start).sum();
    let mut cost = bytes * NANOSECONDS_PER_BYTE;
    for (&(construct, _), &count) in counts {
        let price =
            if construct < counted::TASK { NANOSECONDS_PER_COUNTED_LOCK } else { NANOSECONDS_PER_OTHER_COUNTED };
        cost = cost.saturating_add(count.saturating_mul(price));
    }
    cost
}
