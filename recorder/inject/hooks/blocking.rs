//! Calls that may block: sleeps, file I/O, and the waits of `channels` and `children`. One is recorded when it returns,
//! and only if it was long.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::exports::{export, hook};
use super::{channels, threads};
use crate::shared::part::kind;
use crate::stacks::{self, LONG_CALL};
use crate::stream::resources::{FileUse, count_file_bytes};
use crate::stream::{self, Stream, objects, process};
use crate::system::per_thread::per_thread;
use crate::system::signals;
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::{self, call};
use tracemill_codes::channels::{AWAIT, AWAIT_END, awaited};
use tracemill_codes::sampling::{BLOCKING_BEGIN, BLOCKING_END};

#[derive(Clone, Copy)]
pub struct Call {
    /// Its number among the blocking functions.
    pub function: u64,
    /// Where the hook returns to, or 0 inside stdio.
    pub caller: usize,
}

/// The call that the exported function which this is used in stands for.
macro_rules! call_of {
    ($state:literal) => {
        $crate::hooks::blocking::Call {
            function: const { tracemill_codes::sampling::blocking_number($state) },
            caller: $crate::hooks::exports::return_address!(),
        }
    };
}
pub(crate) use call_of;

/// The last two words of an [`AWAIT`].
#[derive(Clone, Copy, PartialEq)]
pub struct Awaited {
    pub what: u64,
    pub whom: u64,
}

impl Awaited {
    pub const UNKNOWN: Self = Self { what: awaited::UNKNOWN, whom: 0 };
}

struct ThreadState {
    voluntary_switches: Cell<u64>,
    /// The position of the thread's latest wait, if we could not say what it was for; and else 0.
    unexplained: Cell<u64>,
    /// The child that a signal handler has reaped during the present call, or 0.
    reaped_meanwhile: Cell<u64>,
}

per_thread!(fn state() -> ThreadState = "blocking");

pub fn forget_parent() {
    state().unexplained.set(0);
}

impl Call {
    /// A shorter wait for another thread or process is not kept.
    pub const SHORTEST_WAIT: u64 = 20_000;

    pub fn inside_stdio(function: u64) -> Self {
        Self { function, caller: 0 }
    }

    /// Whether a signal handler makes it during another call that may block.
    #[inline]
    pub fn interrupts_another(self) -> bool {
        self.caller != 0 && stacks::call_began() != 0
    }

    /// Whether the thread has given up its core since it last asked. A long call in which it did not was work.
    pub fn has_slept() -> bool {
        let [.., switches, _] = signals::announced(sys::thread_usage);
        state().voluntary_switches.replace(switches) != switches
    }

    /// Runs `write` on the thread's stream, unless the call is a runtime's own or a hook's.
    pub fn record<T>(self, write: impl FnOnce(&Stream) -> Option<T>) -> Option<T> {
        if !threads::is_programs() || !stream::current().is_free() {
            return None;
        }
        stream::with(|stream| {
            let is_programs = self.caller == 0 || objects::containing(stream, self.caller)?.runtime.is_none();
            is_programs.then(|| write(stream))?
        })?
    }

    /// Makes the real call, and gives its result and when it returned.
    #[inline]
    pub fn make(self, began: u64, real: impl FnOnce() -> usize) -> (usize, u64) {
        let outer = if self.caller == 0 { stacks::call_began() } else { 0 };
        stacks::enter_call(if outer == 0 { began } else { outer });
        let result = real();
        let ended = process::now();
        // Until a long call is recorded, a sample would seem to come before it.
        if ended.saturating_sub(began) < Self::SHORTEST_WAIT || outer != 0 {
            stacks::enter_call(outer);
        } else {
            stacks::enter_wait();
        }
        (result, ended)
    }

    /// Must follow a call of [`Self::SHORTEST_WAIT`] or more. Records it as a wait if `awaited` says what for, and else as
    /// a state if it was long.
    #[inline(never)]
    pub fn conclude(self, [began, ended]: [u64; 2], awaited: impl FnOnce(&Stream) -> Option<Awaited>) {
        // The hook of the stdio function around it records that as a state.
        let is_inner = self.caller == 0 && !matches!(stacks::call_began(), 0 | stacks::IN_WAIT);
        let saved_errno = sys::errno();
        self.record(|stream| {
            let reaped = state().reaped_meanwhile.take();
            if let Some(mut awaited) = awaited(stream) {
                if awaited == Awaited::UNKNOWN && reaped != 0 {
                    awaited = Awaited { what: awaited::CHILD, whom: reaped };
                }
                stacks::path(stream, began);
                let position = stream.words(began, AWAIT, [self.function, awaited.what, awaited.whom])?;
                state().unexplained.set(if awaited == Awaited::UNKNOWN { position } else { 0 });
                return stream.words(ended, AWAIT_END, []);
            }
            // A wait inside a call of stdio has taken the time up to its end.
            let resumed = began.max(stream.latest());
            if is_inner || ended.saturating_sub(resumed) < LONG_CALL || !process::records(kind::BLOCKING) {
                return None;
            }
            stacks::path(stream, resumed);
            stream.words(resumed, BLOCKING_BEGIN, [self.function]);
            stacks::report_kernel_in_call(stream, began..ended);
            stream.words(ended, BLOCKING_END, [])
        });
        sys::set_errno(saved_errno);
        if !is_inner {
            stacks::leave_call();
        }
    }

    /// For a call that may wait for another thread or process, if `kinds` are recorded. `awaited` gets its result.
    #[inline]
    pub fn watch(
        self,
        kinds: u64,
        real: impl FnOnce() -> usize,
        awaited: impl FnOnce(usize) -> Option<Awaited>,
    ) -> usize {
        if !process::records(kind::BLOCKING | kinds) {
            return real();
        }
        let began = process::now();
        let (result, ended) = self.make(began, real);
        if ended.saturating_sub(began) >= Self::SHORTEST_WAIT {
            self.conclude([began, ended], |_| {
                (process::records(kinds) && Self::has_slept()).then(|| awaited(result))?
            });
        }
        result
    }

    /// For a call on a descriptor whose other end we do not follow. Unless that is a file, its time is still no work.
    #[inline]
    pub fn time_on(self, descriptor: i32, real: impl FnOnce() -> usize) -> usize {
        self.watch(kind::BLOCKING, real, |_| (!channels::is_file(descriptor)).then_some(Awaited::UNKNOWN))
    }

    /// For a call that only sleeps or uses a file.
    #[inline]
    pub fn time(self, real: impl FnOnce() -> usize) -> usize {
        self.watch(0, real, |_| None)
    }
}

pub fn note_reaping_in_handler(child: u64) {
    state().reaped_meanwhile.set(child);
}

/// Says what the thread's latest wait was for, if that was not known when it ended.
pub fn explain_latest_wait(stream: &Stream, awaited: Awaited) {
    match state().unexplained.take() {
        0 => {}
        position => stream.amend(position, 1, &[awaited.what, awaited.whom]),
    }
}

/// The start of glibc's `FILE`, which the macros of its header read too.
#[repr(C)]
struct Buffers {
    flags: AtomicUsize,
    next_to_read: AtomicUsize,
    end_of_read: AtomicUsize,
    unused: [AtomicUsize; 2],
    next_to_write: AtomicUsize,
    end_of_room: AtomicUsize,
}

/// A line is seldom longer.
const LINE: usize = 256;

/// Whether a call needs nothing but the file's buffer. Reading the clock would double the cost of those.
///
/// # Safety
/// Here and below: the file is the program's own argument.
#[inline]
unsafe fn has_read(file: usize, size: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (file as *const Buffers).as_ref() }.is_some_and(|file| span(&file.next_to_read, &file.end_of_read) >= size)
}

#[inline]
unsafe fn has_room(file: usize, size: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (file as *const Buffers).as_ref() }
        .is_some_and(|file| span(&file.next_to_write, &file.end_of_room) >= size)
}

/// Another thread may be changing both, which costs at most a state.
#[inline]
fn span(start: &AtomicUsize, end: &AtomicUsize) -> usize {
    end.load(Relaxed).saturating_sub(start.load(Relaxed))
}

/// Each row: the state's name, the functions, their arguments, and for stdio the stream and perhaps when a call is sure to be
/// short.
macro_rules! hooks {
    ($($state:literal $($name:ident)|+ : $arguments:tt $(on $file:ident $(unless $is_short:expr)?)?;)*) => {$(
        hooks!(@row $state [$($name)+] $arguments [0 $(+ $file)?] false $($(|| $is_short)?)?);
    )*};
    (@row $state:literal [$($name:ident)+] $arguments:tt $file:tt $is_short:expr) => {$(
        hooks!(@one $state $name $arguments $file $is_short);
    )+};
    (@one $state:literal $name:ident ($($argument:ident)*) [$file:expr] $is_short:expr) => {
        export!(stringify!($name), |$($argument),*| {
            static REAL: Symbol = symbol!(stringify!($name));
            // SAFETY: the program's own call, passed on.
            unsafe {
                let real = || call!(REAL.initial() $(, $argument)*);
                if $is_short {
                    return real();
                }
                match channels::stdio::unfollowed($file) {
                    Some(descriptor) => call_of!($state).time_on(descriptor, real),
                    None => call_of!($state).time(real),
                }
            }
        });
    };
}

hook!("fclose", |real, file| {
    // What is still in the buffer is written after this, but before the other end sees the end of the file.
    if file != 0 {
        channels::before_closing(channels::stdio::descriptor_of(file));
    }
    call_of!("fclose").time(|| call!(real, file))
});

// Nothing tells us who held the lock.
hook!("flock", |real, descriptor, operation| {
    call_of!("flock").watch(kind::BLOCKING, || call!(real, descriptor, operation), |_| Some(Awaited::UNKNOWN))
});

/// Each row: what the functions do, the state's name, and the functions. Only a file can be used at an offset.
macro_rules! transfers_at_offsets {
    ($($file_use:ident $state:literal $($name:literal)|+;)*) => {$($(
        hook!($name, |real, a, b, c, d, e| {
            let result = call_of!($state).time(|| call!(real, a, b, c, d, e));
            count_file_bytes(FileUse::$file_use, result);
            result
        });
    )+)*};
}

transfers_at_offsets! {
    Read "pread" "pread" | "pread64" | "__pread_chk" | "__pread64_chk";
    Read "preadv" "preadv" | "preadv64";
    Write "pwrite" "pwrite" | "pwrite64";
    Write "pwritev" "pwritev" | "pwritev64";
}

hook!("copy_file_range", |real, a, b, c, d, e, f| {
    let result = call!(real, a, b, c, d, e, f);
    count_file_bytes(FileUse::Read, result);
    count_file_bytes(FileUse::Write, result);
    result
});

hooks! {
    "sleep" sleep: (a);
    "usleep" usleep: (a);
    "nanosleep" nanosleep: (a b);
    "clock_nanosleep" clock_nanosleep: (a b c d);

    "open" open | open64 | __open_2 | __open64_2: (a b c);
    "openat" openat | openat64 | __openat_2 | __openat64_2: (a b c d);
    "fsync" fsync: (a);
    "fdatasync" fdatasync: (a);
    "sync" sync: ();
    "msync" msync: (a b c);

    "fopen" fopen | fopen64: (a b);
    "fflush" fflush | fflush_unlocked: (file) on file;
    "fread" fread | fread_unlocked: (a size count file) on file unless has_read(file, size.wrapping_mul(count));
    "fread" __fread_chk | __fread_unlocked_chk: (a b size count file) on file unless has_read(file, size.wrapping_mul(count));
    "fwrite" fwrite | fwrite_unlocked: (a size count file) on file unless has_room(file, size.wrapping_mul(count));
    "fgets" fgets | fgets_unlocked: (a b file) on file unless has_read(file, LINE);
    "fgets" __fgets_chk | __fgets_unlocked_chk: (a b c file) on file unless has_read(file, LINE);
    "fputs" fputs | fputs_unlocked: (a file) on file unless has_room(file, LINE);
    "getline" getline: (a b file) on file unless has_read(file, LINE);
    "getline" getdelim | __getdelim: (a b c file) on file unless has_read(file, LINE);
    // What the inlined forms of these call when the buffer is used up.
    "getc" __uflow: (file) on file;
    "putc" __overflow: (file b) on file;
}
