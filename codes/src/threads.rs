//! POSIX threads. Locks and semaphores leave events only while somebody waits for them.

/// The thread starts another: thread.
pub const CREATE: u32 = 0x544d_0400;
/// The thread says who it is: thread or 0, the kernel's id, its `pthread_t`.
pub const BEGIN: u32 = 0x544d_0401;
/// A wait starts: a number from [`FUNCTIONS`], the object's address or the `pthread_t`, its [`outcome`],
/// and for a lock the kernel's id of its holder or 0, and the site of its address or 0. In the place of a holder, an
/// object that other processes share has the name by which they know it, which is above 32 bits. In the place of a site, a
/// semaphore on the waiter's own stack has the address of Python's lock that it stands for.
pub const WAIT: u32 = 0x544d_0402;
/// The wait ends.
pub const WAIT_END: u32 = 0x544d_0403;
/// The thread lets go of a lock that others wait for: its address, and the [`Object`] that it was held as.
/// A lock has at most one of these in 10 µs.
pub const RELEASE: u32 = 0x544d_0404;
/// The thread wakes those who wait at a condition, a semaphore or a futex: its address, 1 for all or 0 for one, and
/// perhaps the name by which other processes know it.
pub const SIGNAL: u32 = 0x544d_0405;
/// The thread's waits at locks and semaphores that were too short to keep: count, nanoseconds.
pub const SHORT_WAITS: u32 = 0x544d_0406;
/// The thread names itself or another: the `pthread_t`; text: the name.
pub const NAME: u32 = 0x544d_0407;

/// What a function waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Object {
    Mutex = 0,
    ReadLock = 1,
    WriteLock = 2,
    Condition = 3,
    Semaphore = 4,
    Barrier = 5,
    Thread = 6,
    Futex = 7,
}

/// The functions that wait, in the order of their numbers.
pub const FUNCTIONS: &[(&str, Object)] = &[
    ("pthread_mutex_lock", Object::Mutex),
    ("pthread_mutex_timedlock", Object::Mutex),
    ("pthread_mutex_clocklock", Object::Mutex),
    ("pthread_rwlock_rdlock", Object::ReadLock),
    ("pthread_rwlock_timedrdlock", Object::ReadLock),
    ("pthread_rwlock_clockrdlock", Object::ReadLock),
    ("pthread_rwlock_wrlock", Object::WriteLock),
    ("pthread_rwlock_timedwrlock", Object::WriteLock),
    ("pthread_rwlock_clockwrlock", Object::WriteLock),
    ("pthread_cond_wait", Object::Condition),
    ("pthread_cond_timedwait", Object::Condition),
    ("pthread_cond_clockwait", Object::Condition),
    ("sem_wait", Object::Semaphore),
    ("sem_timedwait", Object::Semaphore),
    ("sem_clockwait", Object::Semaphore),
    ("pthread_barrier_wait", Object::Barrier),
    ("pthread_join", Object::Thread),
    ("futex", Object::Futex),
    ("futex (lock)", Object::Mutex),
    ("GIL", Object::Mutex),
];

/// The number of one of the [`FUNCTIONS`].
pub const fn function_number(name: &str) -> usize {
    let mut number = 0;
    while !super::is_same(FUNCTIONS[number].0.as_bytes(), name.as_bytes()) {
        number += 1;
    }
    number
}

/// How a wait ended. It is filled in then.
pub mod outcome {
    /// It never did.
    pub const PENDING: u64 = 0;
    /// The thread got what it waited for.
    pub const SUCCESS: u64 = 1;
    /// It timed out, was interrupted or failed.
    pub const GAVE_UP: u64 = 2;
}
