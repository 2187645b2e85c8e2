//! Children, from their birth to their reaping, and the calls that kill them. A script may go on, and end with status 0,
//! after the program in it has crashed or was killed.

use std::sync::atomic::Ordering::Relaxed;

use tracemill_codes::channels::{BIRTH, awaited};

use super::blocking::{self, Awaited, Call, call_of};
use super::exports::hook;
use crate::shared::part::{self, kind};
use crate::stacks::{self, handlers};
use crate::stream::{self, process};
use crate::system::sys::call;
use crate::system::{files, signals};

/// The id of a shell that glibc has started and reaped out of our sight.
pub const SHELL: i32 = 0;

/// The child notes its parent's id, and goes on from the latest of these.
pub fn before_birth() {
    if process::records(kind::CHILDREN) && stream::current().is_free() {
        stacks::emit_after_work(BIRTH, []);
    }
}

/// Makes a call that may wait for a child. `reaped` gives the child's id from its result, if it has reaped one.
#[inline]
pub fn join(call: Call, real: impl FnOnce() -> usize, reaped: impl FnOnce(usize) -> Option<i32>) -> usize {
    if !process::records(kind::CHILDREN) {
        return real();
    } else if call.interrupts_another() {
        let result = real();
        reaped(result).inspect(|&child| blocking::note_reaping_in_handler(child as u64));
        return result;
    }
    let began = process::now();
    let (result, ended) = call.make(began, real);
    let child = reaped(result).map(|child| Awaited { what: awaited::CHILD, whom: child as u64 });
    let is_long = ended.saturating_sub(began) >= Call::SHORTEST_WAIT;
    // What follows a reaping depends on the child, even if that had long ended.
    if child.is_some() || is_long {
        call.conclude([began, ended], |stream| {
            // `make` waits for its children in `pselect`, and some shells in `sigsuspend`.
            child.inspect(|&child| blocking::explain_latest_wait(stream, child));
            child.or_else(|| Call::has_slept().then_some(Awaited::UNKNOWN))
        });
    }
    result
}

hook!("sigsuspend", |real, mask| {
    let real = || handlers::waiting_under(mask, || call!(real, mask));
    call_of!("sigsuspend").watch(kind::CHILDREN, real, |_| Some(Awaited::UNKNOWN))
});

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
#[inline]
unsafe fn reaping(call: Call, place: usize, wait: impl FnOnce(usize) -> usize) -> usize {
    let mut ours = 0i32;
    let place = if place == 0 { &raw mut ours } else { place as *mut i32 };
    let result = join(call, || wait(place as usize), |child| Some(child as i32).filter(|&child| child > 0));
    if result as i32 > 0 {
        // SAFETY: the call has just written there.
        note_status(result as i32, unsafe { place.read_unaligned() });
    }
    result
}

hook!("wait", |real, status| reaping(call_of!("wait"), status, |status| call!(real, status)));
hook!("waitpid", |real, child, status, options| reaping(call_of!("wait"), status, |status| call!(
    real, child, status, options
)));
hook!("wait3", |real, status, options, usage| reaping(call_of!("wait"), status, |status| call!(
    real, status, options, usage
)));
hook!("wait4", |real, child, status, options, usage| {
    reaping(call_of!("wait"), status, |status| call!(real, child, status, options, usage))
});

hook!("waitid", |real, kind, id, information, options| {
    const KILLED_OR_DUMPED: [i32; 2] = [2, 3];
    let found = || (information as *const [i32; 7]).as_ref();
    let reaped = |result| (result as i32 == 0).then(found)?.map(|&[.., child, _, _]| child).filter(|&child| child > 0);
    let result = join(call_of!("wait"), || call!(real, kind, id, information, options), reaped);
    if result as i32 == 0
        && let Some(&[_, _, how, _, child, _, signal]) = found()
        && KILLED_OR_DUMPED.contains(&how)
    {
        note_signal(child, signal);
    }
    result
});

hook!("pclose", |real, pipe| {
    if pipe != 0 {
        super::channels::before_closing(super::channels::stdio::descriptor_of(pipe));
    }
    let status = join(call_of!("pclose"), || call!(real, pipe), |_| Some(SHELL));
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
    if !matches!(signal, INTERRUPT | KILL | TERMINATE) || !process::records(kind::ANY) {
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
