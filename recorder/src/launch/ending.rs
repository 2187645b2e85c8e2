//! How the program ended, and why a recording lacks events, in the format's terms.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;

use tracemill_codes::{ending, loss};

use super::parts::{self, Part};
use crate::part::{self, Session};

/// The words of [`tracemill_codes::ENDING`]. Give it all parts, those that will be left out too.
pub fn of_program(status: ExitStatus, session: &Session, parts: &[Part]) -> io::Result<[u64; 3]> {
    let Some(code) = status.code().map(|code| code as u64) else {
        return Ok([ending::KILLED, status.signal().unwrap_or(0) as u64, 0]);
    };
    // Of a rank that we did not see to its end, we cannot tell.
    let is_unfinalized = |part: &Part| part.is_in_mpi && part.stopped_by == 0 && !part.outlived_program;
    Ok(if let signal @ 1.. = session.child_crash.load(Relaxed) {
        [ending::CHILD_CRASHED, signal, code]
    } else if parts.iter().any(is_unfinalized) {
        [ending::UNFINALIZED, 0, code]
    } else if let Some(signal) = signal_that_killed_a_child(parts)? {
        [ending::CHILD_KILLED, signal, code]
    } else {
        [ending::EXITED, code, code]
    })
}

/// The processes and the signals that the definitions with a code name.
fn signalled(parts: &[Part], code: u32) -> io::Result<BTreeSet<(u64, u64)>> {
    let mut found = BTreeSet::new();
    for part in parts {
        let definitions = part.read_chunks(&part.definitions)?;
        for definition in parts::events(&definitions).filter(|definition| definition.code == code) {
            found.insert((parts::word_at(definition.body, 0), parts::word_at(definition.body, 8)));
        }
    }
    Ok(found)
}

/// The ids of the workers that their pool has ended. That is good order too.
pub fn dismissed_workers(parts: &[Part]) -> io::Result<BTreeSet<u64>> {
    Ok(signalled(parts, part::WORKER_DISMISSED)?.into_iter().map(|(process, _)| process).collect())
}

/// Of several, the one that is least likely to have been meant. The order of the deaths does not change which.
fn signal_that_killed_a_child(parts: &[Part]) -> io::Result<Option<u64>> {
    let [deaths, dismissals] = [signalled(parts, part::KILLED)?, signalled(parts, part::WORKER_DISMISSED)?];
    let signals = deaths.difference(&dismissals).map(|&(_, signal)| signal);
    Ok(signals.min_by_key(|&signal| (signal != libc::SIGKILL as u64, signal == libc::SIGTERM as u64, signal)))
}

/// Why the recording lacks some of the run, if it does. Give it all parts, those that will be left out too.
pub fn reason_for_cut(session: &Session, parts: &[Part]) -> Option<u64> {
    let launcher = session.launcher.load(Relaxed);
    if let Some(reason) = parts.iter().find_map(|part| cut_of(part, launcher)) {
        return Some(reason);
    }
    let unrecorded = reason_for_stop(session.unrecorded_cause.load(Relaxed) as i32);
    let lacks_processes = session.unrecorded.load(Relaxed) > 0 && unrecorded != loss::CONFINED;
    lacks_processes.then_some(unrecorded)
}

/// Why a process's recording stopped early, if anything of the run is lost by that. Many a small command of a script
/// sandboxes itself.
pub fn cut_of(part: &Part, launcher: u64) -> Option<u64> {
    let reason = (part.stopped_by != 0).then(|| reason_for_stop(part.stopped_by))?;
    (reason != loss::CONFINED || !part.is_bystander || part.parent == launcher).then_some(reason)
}

fn reason_for_stop(error: i32) -> u64 {
    match error {
        part::SIZE_LIMIT_REACHED => loss::SIZE_LIMIT,
        libc::ENOSPC | libc::EDQUOT | libc::EFBIG => loss::NO_ROOM,
        part::SANDBOXED | part::LOCKS_MEMORY | part::NO_HELPER | libc::EACCES => loss::CONFINED,
        _ => loss::STOPPED,
    }
}

/// The words of each [`tracemill_codes::LOSS`] of a process.
pub fn losses(part: &Part, launcher: u64) -> Vec<[u64; 2]> {
    let mut losses = vec![[loss::INTERRUPTED, part.interrupted], [loss::BAD_ANNOTATION, part.bad_annotations]];
    losses.retain(|&[_, count]| count > 0);
    if let Some(reason) = cut_of(part, launcher) {
        losses.push([reason, 1]);
    } else if part.outlived_program {
        losses.push([loss::OUTLIVED, 1]);
    }
    losses
}
