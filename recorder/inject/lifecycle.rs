//! What the recorder does when the library is loaded, at a `fork`, at a `dlclose`, before a sandbox, and when the process ends.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::exports::{self, call, export};
use crate::part::{self, kind};
use crate::symbol::{self, Symbol, symbol};
use crate::{codes, loader, mpi, objects, opencl, process, sampling, storage, stream, sys, thread};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    sys::uninterrupted(|| {
        // Both take the loader's lock at their first use, which must not be in a signal handler.
        loader::initial().count();
        process::is_single_threaded();
        sys::HAS_SANITIZER.store(loader::has_sanitizer(), Relaxed);
        sys::pthread_atfork(before_fork, in_parent, in_child);
        stream::watch_thread_ends();
        mpi::hide_missing_functions_at_load();
        if process::records(kind::OPENMP) {
            exports::redirect_unversioned_openmp_calls();
        }
        sampling::begin_process();
    });
}

extern "C" fn on_exit() {
    if let Some(head) = storage::existing_head().filter(|_| process::pid() == sys::getpid() as u64) {
        head.exited.store(1, Relaxed);
        thread::current().threads.before_end();
        sampling::before_exit();
        stream::emit(codes::PROCESS_END, []);
    }
}

extern "C" fn before_fork() {
    loader::before_fork();
}

extern "C" fn in_parent() {
    loader::after_fork_in_parent();
}

extern "C" fn in_child() {
    sys::uninterrupted(|| {
        loader::after_fork_in_child();
        storage::forget_parent();
        objects::forget_all();
        opencl::forget_parent();
        let thread = thread::current();
        thread.calls.forget_frames();
        thread.mpi.forget_parent();
        thread.threads.forget_parent();
        thread.stream.forget_parent();
        process::begin_again();
        sampling::begin_again();
    });
}

export!("dlclose", |handle| {
    static DLCLOSE: Symbol = symbol!("dlclose");
    objects::CLOSING.fetch_add(1, SeqCst);
    // SAFETY: the program's own call, passed on.
    let result = unsafe { call!(DLCLOSE.initial(), handle) };
    if symbol::has_bindings() || objects::knows_any() {
        loader::locked(|lock| {
            symbol::forget_unloaded(lock);
            objects::forget_unloaded(lock);
        });
    }
    objects::CLOSING.fetch_sub(1, SeqCst);
    result
});

// A filter on system calls may kill the program for one of ours. To install one takes either of these.
export!("prctl", |option, a, b, c, d| {
    const SET_SECCOMP: i32 = 22;
    const SET_NO_NEW_PRIVS: i32 = 38;
    static PRCTL: Symbol = symbol!("prctl");
    if matches!(option as i32, SET_SECCOMP | SET_NO_NEW_PRIVS) && process::records(kind::ANY) {
        process::stop_with_children();
        storage::stop(part::SANDBOXED);
    }
    // SAFETY: the program's own call, passed on. The function reads all five registers whatever it is given.
    unsafe { call!(PRCTL.initial(), option, a, b, c, d) }
});
