//! The calls that reap children or kill them. A script may go on, and end with status 0, after the program in it has
//! crashed or was killed.

use std::sync::atomic::Ordering::Relaxed;

use super::exports::hook;
use crate::shared::part;
use crate::stream::{self, process};
use crate::system::sys::call;
use crate::system::{files, signals};

/// The id of a shell that glibc has started and reaped out of our sight.
pub const SHELL: i32 = 0;

fn note_signal(child: i32, signal: i32) {
    // SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ and SIGSYS.
    const CRASHES: [i32; 9] = [4, 5, 6, 7, 8, 11, 24, 25, 31];
    const BROKEN_PIPE: i32 = 13;
    let Some(session) = process::session() else { return };
    if CRASHES.contains(&signal) {
        let _ = session.child_crash.compare_exchange(0, signal as u64, Relaxed, Relaxed);
    } else if signal != BROKEN_PIPE {
        // Whether a writer outlasts its reader, as in `cat file | head`, is a matter of chance.
        stream::define(part::KILLED, &[child as u64, signal as u64], &[]);
    }
}

/// `status` is as `wait` gives it, or -1 after an error.
pub fn note_status(child: i32, status: i32) {
    const SIGNAL_BITS: i32 = 0x7f;
    // With all these bits set, the child has only stopped or gone on.
    if let signal @ 1..SIGNAL_BITS = status & SIGNAL_BITS {
        note_signal(child, signal);
    }
}

/// Makes a call that gives a child's id and fills in its status, with a place of ours if the program has none.
///
/// # Safety
/// `place` is null, or the program's place for a status.
unsafe fn reaping(place: usize, wait: impl FnOnce(usize) -> usize) -> usize {
    let mut ours = 0i32;
    let place = if place == 0 { &raw mut ours } else { place as *mut i32 };
    let result = wait(place as usize);
    if result as i32 > 0 {
        // SAFETY: the call has just written there.
        note_status(result as i32, unsafe { place.read_unaligned() });
    }
    result
}

hook!("wait", |real, status| reaping(status, |status| call!(real, status)));
hook!("waitpid", |real, child, status, options| reaping(status, |status| call!(real, child, status, options)));
hook!("wait3", |real, status, options, usage| reaping(status, |status| call!(real, status, options, usage)));
hook!("wait4", |real, child, status, options, usage| {
    reaping(status, |status| call!(real, child, status, options, usage))
});

hook!("waitid", |real, kind, id, information, options| {
    const KILLED_OR_DUMPED: [i32; 2] = [2, 3];
    let result = call!(real, kind, id, information, options);
    if result as i32 == 0
        && let Some(&[_, _, how, _, child, _, signal]) = (information as *const [i32; 7]).as_ref()
        && KILLED_OR_DUMPED.contains(&how)
    {
        note_signal(child, signal);
    }
    result
});

hook!("pclose", |real, pipe| {
    let status = call!(real, pipe);
    note_status(SHELL, status as i32);
    status
});

/// A script that stops its server may end before it has reaped that, and a program may answer the signal by ending
/// early with status 0. So the sending counts as well. A group's leader stands for the group.
fn note_sending(target: i32, signal: i32) {
    const INTERRUPT: i32 = 2;
    const KILL: i32 = 9;
    const TERMINATE: i32 = 15;
    let target = u64::from(target.unsigned_abs());
    if !matches!(signal, INTERRUPT | KILL | TERMINATE) || !process::records(part::kind::ANY) {
        return;
    }
    let is_alike = signals::uninterrupted(|| Some(program_file(target)? == program_file(process::pid())?));
    let code = match is_alike {
        None => return,
        Some(true) if target == process::pid() => return,
        // Which of a pool's workers are still there to be ended is a matter of chance.
        Some(true) if signal == TERMINATE => part::WORKER_DISMISSED,
        Some(_) => part::KILLED,
    };
    stream::define(code, &[target, signal as u64], &[]);
}

/// `None` if the process has ended, or is not ours to look at.
fn program_file(process: u64) -> Option<[u64; 2]> {
    let mut path = [0; 32];
    Some(files::status(files::format_path(&mut path, format_args!("/proc/{process}/exe"))?)?.identity)
}

hook!("kill", |real, target, signal| {
    note_sending(target as i32, signal as i32);
    call!(real, target, signal)
});

hook!("killpg", |real, group, signal| {
    note_sending(group as i32, signal as i32);
    call!(real, group, signal)
});
