//! The calls that reap children. A script may go on, and end with status 0, after the program in it has crashed.

use std::sync::atomic::Ordering::Relaxed;

use super::exports::hook;
use crate::stream::process;
use crate::system::sys::call;

/// Programs end their children with other signals on purpose.
fn note_signal(signal: i32) {
    // SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ and SIGSYS.
    const CRASHES: [i32; 9] = [4, 5, 6, 7, 8, 11, 24, 25, 31];
    if let Some(session) = process::session().filter(|_| CRASHES.contains(&signal)) {
        let _ = session.child_crash.compare_exchange(0, signal as u64, Relaxed, Relaxed);
    }
}

/// Makes a call that gives a child's id and fills in its status, with a place of ours if the program has none.
///
/// # Safety
/// `place` is null, or the program's place for a status.
unsafe fn reaping(place: usize, wait: impl FnOnce(usize) -> usize) -> usize {
    const SIGNAL_BITS: i32 = 0x7f;
    let mut ours = 0i32;
    let place = if place == 0 { &raw mut ours } else { place as *mut i32 };
    let result = wait(place as usize);
    if result as i32 > 0 {
        // SAFETY: the call has just written there.
        note_signal(unsafe { place.read_unaligned() } & SIGNAL_BITS);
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
        && let Some(&[_, _, how, _, _, _, signal]) = (information as *const [i32; 7]).as_ref()
        && KILLED_OR_DUMPED.contains(&how)
    {
        note_signal(signal);
    }
    result
});
