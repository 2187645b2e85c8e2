//! Words for a run that crashed, failed or was cut short.

use tracemill_model::RunEnding;
use tracemill_sdk::Ending;

/// What went wrong, as a clause; `None` for a whole run that ended well, or whose trace does not say.
pub fn mishap(ending: &RunEnding) -> Option<String> {
    let program = match ending.program {
        None | Some(Ending::Exited(0)) => None,
        Some(Ending::Exited(status)) => Some(format!("the program failed with exit status {status}")),
        Some(Ending::Killed(number)) if is_crash(number) => {
            Some(format!("the program crashed with {}", signal(number)))
        }
        Some(Ending::Killed(number)) => Some(format!("the program was killed by {}", signal(number))),
        Some(Ending::ChildCrashed(number)) => {
            Some(format!("one of the program's processes crashed with {}", signal(number)))
        }
    };
    let trace = ending.is_cut_short.then(|| "the trace was cut short".to_owned());
    [program, trace].into_iter().flatten().reduce(|program, trace| format!("{program}, and {trace}"))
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
