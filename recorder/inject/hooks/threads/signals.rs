//! Conditions, semaphores and barriers.

use super::locks::{before_mutex_unlock, field, is_valid};
use super::waits::Wait;
use super::{hook, hook_recent, python, shared};
use crate::hooks::exports::return_address;
use crate::hooks::waiters::FOR_SIGNALS;
use crate::stacks;
use crate::stream::{self, process};
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::{self, call};
use tracemill_codes::threads::{SIGNAL, function_number};

unsafe extern "C" {
    safe fn pthread_testcancel();
}

/// Records a wait of the function with this name.
macro_rules! wait {
    ($name:literal, $object:expr, $real:expr) => {
        wait!($name, $object, $real, || 0)
    };
    ($name:literal, $object:expr, $real:expr, $shared_name:expr) => {
        Wait { function: const { function_number($name) }, object: $object, caller: return_address!() }
            .around($shared_name, || $real as i32) as usize
    };
}
pub(super) use wait;

#[inline]
fn before_signal(object: usize, wakes_all: bool) {
    if FOR_SIGNALS.at(object).has_any() && super::is_recorded() {
        stream::emit(SIGNAL, [object as u64, wakes_all.into()]);
    }
}

/// A wait lets go of its mutex inside glibc, out of our sight.
macro_rules! conditions {
    ($($version:literal)?) => {
        hook!("pthread_cond_wait" $($version)?, |real, condition, mutex| {
            before_mutex_unlock(mutex);
            match python::handed_over_gil(condition) {
                Some(gil) => wait!("GIL", gil, call!(real, condition, mutex)),
                None => wait!("pthread_cond_wait", condition, call!(real, condition, mutex)),
            }
        });
        hook!("pthread_cond_timedwait" $($version)?, |real, condition, mutex, deadline| {
            before_mutex_unlock(mutex);
            match python::awaited_gil(condition, mutex, return_address!()) {
                Some(gil) => wait!("GIL", gil, call!(real, condition, mutex, deadline), || python::holder(gil)),
                None => wait!("pthread_cond_timedwait", condition, call!(real, condition, mutex, deadline)),
            }
        });
        hook!("pthread_cond_signal" $($version)?, |real, condition| {
            python::before_signal(condition);
            before_signal(condition, false);
            call!(real, condition)
        });
        hook!("pthread_cond_broadcast" $($version)?, |real, condition| {
            before_signal(condition, true);
            call!(real, condition)
        });
    };
}

// Programs from before this version have conditions of another layout, and pass us by.
#[cfg(target_arch = "x86_64")]
conditions!("GLIBC_2.3.2");
#[cfg(not(target_arch = "x86_64"))]
conditions!();

hook_recent!("pthread_cond_clockwait", |real, condition, mutex, clock, deadline| {
    before_mutex_unlock(mutex);
    wait!("pthread_cond_clockwait", condition, call!(real, condition, mutex, clock, deadline))
});

/// Offsets in glibc's `sem_t`.
const WAITERS: usize = 4;
const SHARING: usize = 8;

/// # Safety
/// Here and below: the semaphore is the program's own argument.
unsafe fn is_shared(semaphore: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { field(semaphore, SHARING) != 0 }
}

unsafe fn shared_name(semaphore: usize) -> u64 {
    // SAFETY: the caller's promise.
    if unsafe { is_shared(semaphore) } { shared::name_of(semaphore) } else { 0 }
}

/// Takes a semaphore that is free, as the waiting call at `meant` would. Some of those act on a cancellation first.
unsafe fn take_if_free(semaphore: usize, meant: usize, is_cancellation_point: bool) -> bool {
    static TRY_WAIT: Symbol = symbol!("sem_trywait");
    if !super::is_recorded() {
        return false;
    }
    stacks::in_place_of(meant, || {
        if is_cancellation_point {
            pthread_testcancel();
        }
        let saved_errno = sys::errno();
        // SAFETY: the caller's promise.
        let is_taken = unsafe { call!(TRY_WAIT.initial(), semaphore) } as i32 == 0;
        sys::set_errno(saved_errno);
        is_taken
    })
}

hook!("sem_wait", |real, semaphore| {
    if take_if_free(semaphore, real, true) {
        0
    } else {
        wait!("sem_wait", semaphore, call!(real, semaphore), || shared_name(semaphore))
    }
});

hook!("sem_timedwait", |real, semaphore, deadline| {
    match is_valid(0, deadline) && take_if_free(semaphore, real, true) {
        true => 0,
        false => wait!("sem_timedwait", semaphore, call!(real, semaphore, deadline), || shared_name(semaphore)),
    }
});

hook_recent!("sem_clockwait", |real, semaphore, clock, deadline| {
    match is_valid(clock, deadline) && take_if_free(semaphore, real, false) {
        true => 0,
        false => wait!("sem_clockwait", semaphore, call!(real, semaphore, clock, deadline), || shared_name(semaphore)),
    }
});

hook!("sem_post", |real, semaphore| {
    // Our own table does not know of the waiters in other processes.
    if super::is_recorded() && is_shared(semaphore) && field(semaphore, WAITERS) > 0 {
        stream::with(|stream| stream.words(process::now(), SIGNAL, [semaphore as u64, 0, shared::name_of(semaphore)]));
    } else {
        before_signal(semaphore, false);
    }
    call!(real, semaphore)
});

hook!("pthread_barrier_wait", |real, barrier| {
    const SHARING: usize = 12;
    let shared_name = || if field(barrier, SHARING) == 0 { 0 } else { shared::name_of(barrier) };
    wait!("pthread_barrier_wait", barrier, call!(real, barrier), shared_name)
});
