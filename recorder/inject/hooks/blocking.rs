//! Sleeps and file I/O. A call is recorded when it returns, and only if it was long.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::exports::{export, return_address};
use super::{mpi, threads};
use crate::shared::part::kind;
use crate::stacks::{self, LONG_CALL, handlers};
use crate::stream::{self, objects, process};
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::call;
use tracemill_codes::sampling::{BLOCKING_BEGIN, BLOCKING_END, blocking_number};

#[inline]
fn timed(function: u64, caller: usize, real: impl FnOnce() -> usize) -> usize {
    if !process::records(kind::BLOCKING) {
        return real();
    }
    let began = process::now();
    stacks::enter_call(began);
    let result = real();
    let ended = process::now();
    if ended.saturating_sub(began) >= LONG_CALL {
        record(function, caller, [began, ended]);
    }
    stacks::leave_call();
    result
}

#[cold]
#[inline(never)]
fn record(function: u64, caller: usize, [began, ended]: [u64; 2]) {
    if threads::is_helper() || mpi::is_in_call() || !stream::current().is_free() {
        return;
    }
    stream::with(|stream| {
        objects::containing(stream, caller).filter(|object| object.runtime.is_none())?;
        stacks::path(stream, began);
        stream.words(began, BLOCKING_BEGIN, [function]);
        stream.words(ended, BLOCKING_END, [])
    });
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

/// Each row: the state's name, the functions, their arguments, perhaps the one that is a mask of signals to wait
/// under, and perhaps when a call is sure to be short.
macro_rules! hooks {
    ($($state:literal $($name:ident)|+ : $arguments:tt $(under $mask:ident)? $(unless $is_short:expr)?;)*) => {$(
        hooks!(@row $state [$($name)+] $arguments [$($mask)?] false $(|| $is_short)?);
    )*};
    (@row $state:literal [$($name:ident)+] $arguments:tt $mask:tt $is_short:expr) => {$(
        hooks!(@one $state $name $arguments $mask $is_short);
    )+};
    (@one $state:literal $name:ident ($($argument:ident)*) [$($mask:ident)?] $is_short:expr) => {
        export!(stringify!($name), |$($argument),*| {
            static REAL: Symbol = symbol!(stringify!($name));
            // SAFETY: the program's own call, passed on.
            unsafe {
                let real = || call!(REAL.initial() $(, $argument)*);
                $(let real = || handlers::waiting_under($mask, real);)?
                if $is_short { real() } else { timed(const { blocking_number($state) }, return_address!(), real) }
            }
        });
    };
}

hooks! {
    "sleep" sleep: (a);
    "usleep" usleep: (a);
    "nanosleep" nanosleep: (a b);
    "clock_nanosleep" clock_nanosleep: (a b c d);
    "select" select: (a b c d e);
    "pselect" pselect: (a b c d e mask) under mask;
    "poll" poll | __poll_chk: (a b c d);
    "ppoll" ppoll | __ppoll_chk: (a b c mask e) under mask;
    "epoll_wait" epoll_wait: (a b c d);
    "epoll_pwait" epoll_pwait: (a b c d mask) under mask;

    "read" read | __read_chk: (a b c d);
    "pread" pread | pread64 | __pread_chk | __pread64_chk: (a b c d e);
    "readv" readv: (a b c);
    "preadv" preadv | preadv64: (a b c d);
    "write" write: (a b c);
    "pwrite" pwrite | pwrite64: (a b c d);
    "writev" writev: (a b c);
    "pwritev" pwritev | pwritev64: (a b c d);
    "sendfile" sendfile | sendfile64: (a b c d);
    "open" open | open64 | __open_2 | __open64_2: (a b c);
    "openat" openat | openat64 | __openat_2 | __openat64_2: (a b c d);
    "close" close: (a);
    "fsync" fsync: (a);
    "fdatasync" fdatasync: (a);
    "sync" sync: ();
    "msync" msync: (a b c);
    "flock" flock: (a b);

    "fopen" fopen | fopen64: (a b);
    "fclose" fclose: (a);
    "fflush" fflush | fflush_unlocked: (a);
    "fread" fread | fread_unlocked: (a size count file) unless has_read(file, size.wrapping_mul(count));
    "fread" __fread_chk | __fread_unlocked_chk: (a b size count file) unless has_read(file, size.wrapping_mul(count));
    "fwrite" fwrite | fwrite_unlocked: (a size count file) unless has_room(file, size.wrapping_mul(count));
    "fgets" fgets | fgets_unlocked: (a b file) unless has_read(file, LINE);
    "fgets" __fgets_chk | __fgets_unlocked_chk: (a b c file) unless has_read(file, LINE);
    "fputs" fputs | fputs_unlocked: (a file) unless has_room(file, LINE);
    "getline" getline: (a b file) unless has_read(file, LINE);
    "getline" getdelim | __getdelim: (a b c file) unless has_read(file, LINE);
    // What the inlined forms of these call when the buffer is used up.
    "getc" __uflow: (a);
    "putc" __overflow: (a b);
}
