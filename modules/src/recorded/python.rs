//! What some functions of Python's own library mean for a call path.

use super::call_path::{Role, WaitUse};

/// With the end of its file's name.
type Function = (&'static str, &'static str);

/// A thread or a worker begins here. A forked one still has its parent's frames before.
const STARTS: [Function; 2] = [("/threading.py", "_bootstrap_inner"), ("/multiprocessing/process.py", "_bootstrap")];
const LEADS_ON: [Function; 3] =
    [("/threading.py", "_bootstrap"), ("/threading.py", "run"), ("/multiprocessing/process.py", "run")];
/// These wait at a lock that is only there to be released by another thread.
const SIGNALLED: [Function; 7] = [
    ("/threading.py", "wait"),
    ("/threading.py", "join"),
    ("/threading.py", "_wait_for_tstate_lock"),
    ("/threading.py", "_shutdown"),
    ("/concurrent/futures/thread.py", "_worker"),
    ("/multiprocessing/pool.py", "_handle_tasks"),
    ("/multiprocessing/pool.py", "worker"),
];

/// From 3.11, a method's name has its class before it.
fn is_among(functions: &[Function], file: &str, name: &str) -> bool {
    functions.iter().any(|&(own_file, own)| file.ends_with(own_file) && name.rsplit('.').next() == Some(own))
}

pub fn role(file: &str, name: &str) -> Role {
    let runs_module = file == "<frozen runpy>" || file.ends_with("/runpy.py");
    match () {
        () if file.starts_with("<frozen importlib._bootstrap") || file.contains("/importlib/_bootstrap") => {
            Role::OneOfMany
        }
        () if is_among(&STARTS, file, name) => Role::Start,
        () if runs_module || is_among(&LEADS_ON, file, name) => Role::Plumbing,
        () => Role::Program,
    }
}

/// What a semaphore is for, if the function waits at it with no native code between.
pub fn wait_use(file: &str, name: &str) -> WaitUse {
    if is_among(&SIGNALLED, file, name) { WaitUse::Condition } else { WaitUse::PythonLock }
}
