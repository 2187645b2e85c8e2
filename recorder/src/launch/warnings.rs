//! What the user should know about a recording. Each cause gets one warning, however many processes it hit.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::litl::LIMIT;
use super::parts::Part;
use crate::part::{self, Session, notice};

const NOTICES: &[(u64, &str)] = &[
    (
        notice::NO_UNWINDER,
        "no samples were taken: stacks can be read only on x86-64 and aarch64. --no-samples silences this",
    ),
    (notice::SANITIZER, "no samples were taken: they would disturb ThreadSanitizer, MemorySanitizer or Valgrind"),
    (
        notice::THREAD_NOT_SAMPLED,
        "some threads were not sampled: their signal stacks are under 8 KiB, or there was no timer (ulimit -i) or memory for them",
    ),
    (
        notice::SIGNAL_TAKEN,
        "samples stopped for a time: glibc started a thread of its own, as for aio_read, and took their signal back",
    ),
    (
        notice::RATE_REFUSED,
        "TRACEMILL_SAMPLE_RATE needs perf_event_open, which the kernel refused. The usual rate was used",
    ),
    (
        notice::UNKNOWN_MPI,
        "MPI was not recorded: the program's library has the interface of neither Open MPI, MPICH nor the standard ABI",
    ),
    (
        notice::OTHER_HOST,
        "processes on other hosts were not recorded. Start a record for each rank: mpirun … tracemill record -- PROGRAM",
    ),
    (
        notice::OTHER_OPENMP_TOOL,
        "OpenMP was not recorded: LLVM's runtime takes one tool, and the program has its own, linked in or named by OMP_TOOL_LIBRARIES",
    ),
];

pub fn of_recording(session: &Session, parts: &[Part]) -> Vec<String> {
    let notices = NOTICES.iter().filter(|(notice, _)| session.notices.load(Relaxed) & notice != 0);
    let mut warnings: Vec<String> = notices.map(|&(_, text)| text.into()).collect();
    warnings.extend(of_stops(session, parts));
    let mut warn = |affects: fn(&Part) -> bool, what: &str| {
        let affected: Vec<_> = parts.iter().filter(|part| affects(part)).collect();
        if let Some(first) = affected.first() {
            warnings.push(format!("{}: {what}", processes(Some(first.pid), affected.len() as u64)));
        }
    };
    warn(|part| part.outlived_program, "still running; the trace holds the events so far");
    warn(|part| part.threads.len() >= LIMIT, &format!("only {} threads fit in a LiTL file", LIMIT - 1));
    let bad_annotations: u64 = parts.iter().map(|part| part.bad_annotations).sum();
    warn(
        |part| part.bad_annotations > 0,
        &format!("{bad_annotations} annotations had bad arguments and were not recorded"),
    );
    if parts.len() > LIMIT {
        warnings.push(format!("only {LIMIT} of the {} processes fit in a LiTL file", parts.len()));
    }
    warnings
}

fn of_stops(session: &Session, parts: &[Part]) -> impl Iterator<Item = String> {
    let mut by_cause = BTreeMap::<i32, (Option<u64>, u64)>::new();
    for part in parts.iter().filter(|part| part.stopped_by != 0) {
        by_cause.entry(part.stopped_by).or_insert((Some(part.pid), 0)).1 += 1;
    }
    let unrecorded = session.unrecorded.load(Relaxed);
    if unrecorded > 0 {
        by_cause.entry(session.unrecorded_cause.load(Relaxed) as i32).or_default().1 += unrecorded;
    }
    by_cause.into_iter().map(|(error, (first, count))| {
        let cause = match error {
            part::SIZE_LIMIT_REACHED => "it has reached --max-size".into(),
            part::SANDBOXED => "it gave up privileges, as for a sandbox that may forbid the recorder's system calls".into(),
            libc::ENOSPC => "No space left on the disk, beyond what is kept free for the program. Give -o another disk, or --max-size more of this one".into(),
            error => io::Error::from_raw_os_error(error).to_string(),
        };
        format!("{}: recording stopped early, and the program went on: {cause}", processes(first, count))
    })
}

fn processes(first_pid: Option<u64>, count: u64) -> String {
    match (first_pid, count) {
        (Some(pid), 1) => format!("process {pid}"),
        (None, 1) => "one process".into(),
        _ => format!("{count} processes"),
    }
}

pub fn of_changed_files(files: &[&Path]) -> Option<String> {
    let others = if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { String::new() };
    let first = files.first()?.display();
    Some(format!("{first}{others} changed or vanished during the run, so the earlier code has offsets for names"))
}
