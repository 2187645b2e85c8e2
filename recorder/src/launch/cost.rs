//! Roughly what recording has cost a process. The rates are those of the benchmark's cases for recording, rounded.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use tracemill_codes::counted;

use super::parts::Part;
use crate::part::{Session, notice};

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

/// The CPU time of all processes that the launcher has waited for, and of theirs.
pub fn of_children() -> u64 {
    // SAFETY: zeroes are a valid `rusage`, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let nanoseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime)
}

/// The part of that which no recorded process accounts for, if some program is known to have run unrecorded.
pub fn of_unrecorded_programs(session: &Session, parts: &[Part], of_children: u64) -> u64 {
    const UNRECORDED: u64 = notice::FOREIGN_PROGRAM
        | notice::STATIC_PROGRAM
        | notice::PROGRAM_SETS_ID
        | notice::LIBRARY_OUT_OF_REACH
        | notice::IN_SANDBOX;
    let recorded: u64 = parts.iter().filter(|part| part.exited).map(|part| part.earlier_time + part.cpu_time).sum();
    if session.notices.load(Relaxed) & UNRECORDED == 0 { 0 } else { of_children.saturating_sub(recorded) }
}
