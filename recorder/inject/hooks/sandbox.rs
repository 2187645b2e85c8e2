//! A program that filters its system calls may be killed for one of ours. So we withdraw before it installs a filter.

use super::exports::hook;
use crate::shared::part;
use crate::stacks::life;
use crate::stream::{process, storage};
use crate::system::sys::{self, call};
use crate::system::{descriptors, signals};

/// Stops recording, and takes away the timers and handlers that would make system calls later.
fn withdraw() {
    const LAST_CALLS: u64 = 2_000_000;
    if process::session().is_none() || !process::is_in_charge() {
        return;
    }
    storage::stop(part::SANDBOXED);
    process::withdraw();
    life::withdraw();
    if !descriptors::is_only_thread() {
        // Another thread may be on its way out of a sample's handler, which takes a system call too.
        signals::uninterrupted(|| sys::sleep(LAST_CALLS));
    }
}

pub fn before_filter() {
    // The child of a `vfork` would forbid them to its parent. What it runs next finds the filter for itself.
    let is_own_memory = process::session().is_none() || process::has_withdrawn() || process::is_in_charge();
    if is_own_memory && !signals::are_calls_forbidden() {
        withdraw();
        signals::forbid_calls();
    }
}

pub fn before_prctl(option: usize, argument: usize) {
    const SET_SECCOMP: i32 = 22;
    const SET_CYCLE_COUNTER: i32 = 26;
    const SET_NO_NEW_PRIVILEGES: i32 = 38;
    const FORBIDDEN: usize = 2;
    match option as i32 {
        SET_SECCOMP => before_filter(),
        // The first is needed for a filter, which the program may then install out of our sight. The second
        // takes our clock away.
        SET_NO_NEW_PRIVILEGES => withdraw(),
        SET_CYCLE_COUNTER if argument == FORBIDDEN => withdraw(),
        _ => {}
    }
}

// The function reads all five registers whatever it is given.
hook!("prctl", |real, option, a, b, c, d| {
    const SET_NAME: i32 = 15;
    before_prctl(option, a);
    let result = call!(real, option, a, b, c, d);
    if option as i32 == SET_NAME && result as i32 == 0 {
        super::threads::names::note(sys::pthread_self(), a);
    }
    result
});
