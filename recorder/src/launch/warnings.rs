//! What the user should know about a recording. Each cause gets one warning, however many processes it hit.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::foresight::Obstacle;
use super::parts::Part;
use super::whole::MOST_PROCESSES;
use crate::DEFAULT_MAX_SIZE;
use crate::part::{self, Session, notice};

const NOTICES: &[(u64, &str)] = &[
    (
        notice::NO_UNWINDER,
        "no samples were taken: stacks can be read only on x86-64 and aarch64. --no-samples silences this",
    ),
    (notice::SANITIZER, "no samples were taken: they would disturb ThreadSanitizer, MemorySanitizer or Valgrind"),
    (
        notice::THREAD_NOT_SAMPLED,
        "some threads were not sampled: over 4,096 were alive at once, or their timers (ulimit -i) or memory (ulimit -v) would have taken too much of the program's limits",
    ),
    (
        notice::STACK_REPLACED,
        "some threads were not sampled: they set their signal stacks by system calls of their own",
    ),
    (
        notice::OLD_KERNEL,
        "no samples were taken: this kernel's timers could make the program's calls fail, and it refuses perf_event_open. A kernel.perf_event_paranoid of 2 allows that",
    ),
    (notice::NO_C_LIBRARY, "a program that does not use the C library, as most Go programs, was not sampled"),
    (
        notice::FOREIGN_PROGRAM,
        "some programs ran unrecorded: they are 32-bit, for another machine, or linked to musl or another C library than glibc",
    ),
    (
        notice::UNKNOWN_PYTHON,
        "Python's functions are not named, only the interpreter's: the version is not one of CPython 3.9 to 3.14",
    ),
    (
        notice::PYTHON_UNREADABLE,
        "Python's functions are not named, only the interpreter's: a sandbox or an emulator refuses process_vm_readv",
    ),
    (notice::STATIC_PROGRAM, "some programs ran unrecorded: they are linked statically"),
    (notice::PROGRAM_SETS_ID, "some programs ran unrecorded: they are set-user-ID or set-group-ID"),
    (
        notice::LIBRARY_OUT_OF_REACH,
        "some programs ran unrecorded: they were started as another user or under another root, and could not read the recorder. Put tracemill record after the command that does that",
    ),
    (
        notice::IN_SANDBOX,
        "some programs ran unrecorded: they were started in a sandbox that may forbid the recorder's system calls",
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

pub fn of_recording(session: &Session, parts: &[Part], foreseen: Option<Obstacle>) -> Vec<String> {
    let known = if foreseen == Some(Obstacle::Go) { notice::NO_C_LIBRARY } else { 0 };
    let notices = NOTICES.iter().filter(|(notice, _)| session.notices.load(Relaxed) & !known & notice != 0);
    let mut warnings: Vec<String> = notices.map(|&(_, text)| text.into()).collect();
    warnings.extend(of_stops(session, parts));
    let mut warn = |affects: fn(&Part) -> bool, what: &str| {
        let affected: Vec<_> = parts.iter().filter(|part| affects(part)).collect();
        if let Some(first) = affected.first() {
            warnings.push(format!("{}: {what}", processes(Some(first.pid), affected.len() as u64)));
        }
    };
    warn(|part| part.outlived_program, "still running when the program ended; the trace holds the events so far");
    let bad_annotations: u64 = parts.iter().map(|part| part.bad_annotations).sum();
    warn(
        |part| part.bad_annotations > 0,
        &format!("{bad_annotations} annotations had bad arguments and were not recorded"),
    );
    if parts.len() > MOST_PROCESSES {
        warnings.push(format!("only {MOST_PROCESSES} of the {} processes fit in a file", parts.len()));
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
    if session.notices.load(Relaxed) & notice::LIBRARY_OUT_OF_REACH != 0 {
        // That notice has told of the change of user.
        by_cause.remove(&libc::EACCES);
    }
    let is_default_size = session.size_limit.load(Relaxed) == super::folder::size_limit(DEFAULT_MAX_SIZE);
    by_cause.into_iter().map(move |(error, (first, count))| {
        let cause = match error {
            part::SIZE_LIMIT_REACHED if is_default_size => {
                format!("it has reached --max-size, which is {} GiB unless you raise it, as in --max-size 20G", DEFAULT_MAX_SIZE >> 30)
            }
            part::SIZE_LIMIT_REACHED => "it has reached --max-size".into(),
            part::LOCKS_MEMORY => "it locks all its memory, and the recorder's would count against its limit (ulimit -l)".into(),
            part::NO_HELPER => "it cannot start the thread in which the recorder opens files, as under Valgrind or at its limit on processes".into(),
            libc::EACCES => "it may no longer open the recording, as after it has become another user".into(),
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
