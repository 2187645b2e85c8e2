//! What the recorder does when the library is loaded, at a `fork`, at a `dlclose`, and when a thread or the process ends.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tracemill_codes as codes;

use super::exports::{self, hook};
use super::{binding, calls, exec, mpi, opencl, openmp, threads};
use crate::shared::part::kind;
use crate::stacks::life;
use crate::stream::{self, objects, process, storage};
use crate::system::sys::{self, call};
use crate::system::{loader, memory, per_thread, signals};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    // This comes first, since it finds out whether a sandbox forbids our system calls.
    let is_recording = process::records(kind::ANY);
    signals::uninterrupted(|| {
        // Both take the loader's lock at their first use, which must not be in a signal handler.
        loader::initial().count();
        loader::is_single_threaded();
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        super::raw_calls::bind();
        memory::HAS_SANITIZER.store(loader::has_sanitizer(), Relaxed);
        if !signals::are_calls_forbidden() {
            loader::find_lock();
        }
        sys::pthread_atfork(before_fork, in_parent, in_child);
        mpi::hide_missing_functions();
        if is_recording {
            watch_thread_ends();
            if process::records(kind::OPENMP) {
                exports::redirect_unversioned_openmp_calls();
            }
            life::begin_process();
        }
    });
}

extern "C" fn on_exit() {
    if let Some(head) = storage::existing_head().filter(|_| process::is_in_charge()) {
        head.exited.store(1, Relaxed);
        threads::before_end();
        life::before_exit();
        stream::emit(codes::PROCESS_END, []);
    }
}

/// A library's constructor may start threads before ours runs.
pub fn watch_thread_ends() {
    per_thread::watch_ends(on_thread_end);
}

extern "C" fn on_thread_end() {
    if process::has_withdrawn() {
        return;
    }
    threads::before_end();
    threads::fall_silent();
    life::before_end();
    if stream::current().has_begun() {
        stream::emit(codes::THREAD_END, []);
    }
    life::end_thread();
    signals::uninterrupted(|| {
        calls::end_thread();
        exec::end_thread();
        stream::current().close();
    });
}

extern "C" fn before_fork() {
    loader::before_fork();
}

extern "C" fn in_parent() {
    loader::after_fork_in_parent();
}

extern "C" fn in_child() {
    loader::after_fork_in_child();
    signals::forget_other_threads();
    opencl::forget_parent();
    if process::has_withdrawn() {
        return;
    }
    signals::uninterrupted(|| {
        calls::forget_parent();
        mpi::forget_parent();
        openmp::forget_parent();
        threads::forget_parent();
        stream::forget_parent();
        process::begin_again();
        life::begin_again();
    });
}

hook!("dlclose", |real, handle| {
    objects::CLOSING.fetch_add(1, SeqCst);
    let result = call!(real, handle);
    if binding::has_any() || objects::knows_any() {
        loader::locked(|lock| {
            binding::forget_unloaded(lock);
            objects::forget_unloaded(lock);
        });
    }
    objects::CLOSING.fetch_sub(1, SeqCst);
    result
});
