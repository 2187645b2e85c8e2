//! Mutexes and read-write locks. A hook tries the lock first, and records only if that fails.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::waits::Wait;
use super::{hook, hook_recent, shared};
use crate::hooks::exports::return_address;
use crate::hooks::waiters::AT_LOCKS;
use crate::shared::part::kind;
use crate::stacks;
use crate::stream::{self, process};
use crate::system::loader;
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::call;
use tracemill_codes::threads::{FUNCTIONS, Object, RELEASE, SIGNAL, function_number};

const EBUSY: i32 = 16;

/// Offsets in glibc's `pthread_mutex_t` and `pthread_rwlock_t`.
const MUTEX_STATE: usize = 0;
const MUTEX_OWNER: usize = 8;
const MUTEX_KIND: usize = 16;
const WRITER: usize = 24;
const SHARING: usize = 28;
const SHARED_KIND: u32 = 0x80;
/// Robust, with a priority protocol, or shared between processes.
const SPECIAL_KINDS: u32 = 0xf0;

/// # Safety
/// Here and below: the lock is the program's own argument.
#[inline]
pub unsafe fn field(lock: usize, offset: usize) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { AtomicU32::from_ptr((lock + offset) as *mut u32) }.load(Relaxed)
}

enum Attempt {
    Acquired,
    Busy,
    /// The real call has to say.
    Undecided,
}

/// `meant` is the address of the function that the program called.
#[inline]
unsafe fn attempt(object: Object, lock: usize, meant: usize) -> Attempt {
    static TRY_MUTEX: Symbol = symbol!("pthread_mutex_trylock");
    static TRY_READING: Symbol = symbol!("pthread_rwlock_tryrdlock");
    static TRY_WRITING: Symbol = symbol!("pthread_rwlock_trywrlock");
    // SAFETY: the caller's promise.
    unsafe {
        let try_lock = match object {
            _ if !process::records(kind::THREADS) => return Attempt::Undecided,
            // A try has effects of its own on the special kinds, and is slower than a lock without threads.
            Object::Mutex if field(lock, MUTEX_KIND) & SPECIAL_KINDS != 0 || loader::is_single_threaded() => {
                return if field(lock, MUTEX_STATE) == 0 { Attempt::Undecided } else { Attempt::Busy };
            }
            Object::Mutex => &TRY_MUTEX,
            Object::ReadLock => &TRY_READING,
            _ => &TRY_WRITING,
        };
        match stacks::in_place_of(meant, || call!(try_lock.initial(), lock)) as i32 {
            0 => Attempt::Acquired,
            EBUSY => Attempt::Busy,
            _ => Attempt::Undecided,
        }
    }
}

unsafe fn holder_or_shared_name(object: Object, lock: usize) -> u64 {
    // SAFETY: the caller's promise.
    let (is_shared, holder) = unsafe {
        match object {
            Object::Mutex => (field(lock, MUTEX_KIND) & SHARED_KIND != 0, field(lock, MUTEX_OWNER)),
            _ => (field(lock, SHARING) != 0, field(lock, WRITER)),
        }
    };
    let name = if is_shared { shared::name_of(lock) } else { 0 };
    if name == 0 { holder.into() } else { name }
}

#[inline]
unsafe fn acquire<const FUNCTION: usize>(
    lock: usize,
    caller: usize,
    meant: usize,
    real: impl FnOnce() -> usize,
) -> usize {
    let object = const { FUNCTIONS[FUNCTION].1 };
    // SAFETY: the caller's promise.
    unsafe {
        match attempt(object, lock, meant) {
            Attempt::Acquired => 0,
            Attempt::Undecided => real(),
            Attempt::Busy => {
                let holder = move || holder_or_shared_name(object, lock);
                Wait { function: FUNCTION, object: lock, caller }.around(holder, || real() as i32) as usize
            }
        }
    }
}

/// A call may refuse a bad clock or deadline even if the lock is free, so it must get to see those.
///
/// # Safety
/// The deadline is the program's own argument.
pub unsafe fn is_valid(clock: usize, deadline: usize) -> bool {
    const REALTIME_OR_MONOTONIC: [i32; 2] = [0, 1];
    // SAFETY: the caller's promise.
    let deadline = unsafe { (deadline as *const [i64; 2]).as_ref() };
    REALTIME_OR_MONOTONIC.contains(&(clock as i32))
        && deadline.is_some_and(|[_, nanos]| (0..1_000_000_000).contains(nanos))
}

macro_rules! locks {
    ($($plain:literal $timed:literal $clocked:literal;)*) => {$(
        hook!($plain, |real, lock| {
            acquire::<{ function_number($plain) }>(lock, return_address!(), real, move || call!(real, lock))
        });
        hook!($timed, |real, lock, deadline| {
            let wait = || call!(real, lock, deadline);
            if is_valid(0, deadline) { acquire::<{ function_number($timed) }>(lock, return_address!(), real, wait) } else { wait() }
        });
        hook_recent!($clocked, |real, lock, clock, deadline| {
            let wait = || call!(real, lock, clock, deadline);
            if is_valid(clock, deadline) { acquire::<{ function_number($clocked) }>(lock, return_address!(), real, wait) } else { wait() }
        });
    )*};
}

locks! {
    "pthread_mutex_lock" "pthread_mutex_timedlock" "pthread_mutex_clocklock";
    "pthread_rwlock_rdlock" "pthread_rwlock_timedrdlock" "pthread_rwlock_clockrdlock";
    "pthread_rwlock_wrlock" "pthread_rwlock_timedwrlock" "pthread_rwlock_clockwrlock";
}

hook!("pthread_mutex_unlock", |real, lock| {
    before_mutex_unlock(lock);
    call!(real, lock)
});

hook!("pthread_rwlock_unlock", |real, lock| {
    if AT_LOCKS.at(lock).has_any() {
        record_release(lock, if field(lock, WRITER) == 0 { Object::ReadLock } else { Object::WriteLock });
    }
    call!(real, lock)
});

#[inline]
pub unsafe fn before_mutex_unlock(mutex: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if field(mutex, MUTEX_KIND) & SHARED_KIND != 0 {
            wake_other_processes(mutex);
        }
    }
    before_unlock(mutex);
}

/// Our own table does not know of the waiters in other processes, but the mutex does.
#[cold]
#[inline(never)]
unsafe fn wake_other_processes(mutex: usize) {
    const CONTENDED: u32 = 2;
    // That is for a robust mutex, or one with a priority protocol, whose state is its owner.
    const HAS_WAITERS: u32 = 1 << 31;
    // SAFETY: the caller's promise.
    let state = unsafe { field(mutex, MUTEX_STATE) };
    if (state == CONTENDED || state & HAS_WAITERS != 0) && super::is_recorded() {
        let time = process::now();
        if AT_LOCKS.at(mutex).admits_release(!mutex, time) {
            stream::with(|stream| stream.words(time, SIGNAL, [mutex as u64, 0, shared::name_of(mutex)]));
        }
    }
}

#[inline]
pub fn before_unlock(mutex: usize) {
    if AT_LOCKS.at(mutex).has_any() {
        record_release(mutex, Object::Mutex);
    }
}

#[cold]
#[inline(never)]
fn record_release(lock: usize, held_as: Object) {
    if super::is_recorded() {
        let time = process::now();
        if AT_LOCKS.at(lock).admits_release(lock, time) {
            stream::with(|stream| stream.words(time, RELEASE, [lock as u64, held_as as u64]));
        }
    }
}
