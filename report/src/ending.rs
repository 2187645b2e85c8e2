//! Words for a run that crashed, failed or was cut short.

use tracemill_model::RunEnding;
use tracemill_sdk::Ending;

/// What went wrong, as a clause; `None` for a whole run that ended well, or whose trace does not say.
pub fn mishap(ending: &RunEnding) -> Option<String> {
    let mut clauses = Vec::new();
    clauses.extend(ending.program.and_then(of_processes));
    if let (_, Some(status @ 1..), _) = ending.program_cells() {
        clauses.push(format!("the program failed with exit status {status}"));
    }
    if ending.is_cut_short {
        clauses.push("the trace was cut short".into());
    }
    (!clauses.is_empty()).then(|| clauses.join(", and "))
}

/// What the program's status does not say.
fn of_processes(ending: Ending) -> Option<String> {
    Some(match ending {
        Ending::Exited(_) => return None,
        Ending::Killed(number) if is_crash(number) => format!("the program crashed with {}", signal(number)),
        Ending::Killed(number) => format!("the program was killed by {}", signal(number)),
        Ending::ChildCrashed { signal: number, .. } => {
            format!("one of the program's processes crashed with {}", signal(number))
        }
        Ending::Unfinalized { .. } => "an MPI rank ended without reaching MPI_Finalize".into(),
        Ending::ChildKilled { signal: number, .. } => {
            format!("one of the program's processes was killed by {}", signal(number))
        }
    })
}

/// Recordings are made on Linux, whose numbers these are wherever the recording is read.
const SIGNALS: [(u32, &str); 16] = [
    (1, "SIGHUP"),
    (2, "SIGINT"),
    (3, "SIGQUIT"),
    (4, "SIGILL"),
    (5, "SIGTRAP"),
    (6, "SIGABRT"),
    (7, "SIGBUS"),
    (8, "SIGFPE"),
    (9, "SIGKILL"),
    (11, "SIGSEGV"),
    (13, "SIGPIPE"),
    (14, "SIGALRM"),
    (15, "SIGTERM"),
    (24, "SIGXCPU"),
    (25, "SIGXFSZ"),
    (31, "SIGSYS"),
];

fn is_crash(signal: u32) -> bool {
    matches!(signal, 4..=8 | 11 | 31)
}

fn signal(number: u32) -> String {
    match SIGNALS.iter().find(|&&(known, _)| known == number) {
        Some((_, name)) => format!("signal {number} ({name})"),
        None => format!("signal {number}"),
    }
}
