//! What the recorder does when the library is loaded, at a `fork`, at a `dlclose`, and when a thread or the process ends.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tracemill_codes as codes;

use super::exports::{self, hook};
use super::{binding, blocking, calls, channels, children, command, exec, mpi, opencl, openmp, threads};
use crate::shared::part::kind;
use crate::stacks::life;
use crate::stream::{self, Stream, objects, process, resources, storage};
use crate::system::environment::Strings;
use crate::system::sys::{self, call};
use crate::system::{loader, memory, per_thread, signals};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn(i32, Strings) = on_load;
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

/// glibc gives a constructor the arguments of `main`.
extern "C" fn on_load(_: i32, arguments: Strings) {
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
            if process::records(kind::STDIO) && process::records(kind::PIPES) && !loader::has_sanitizer() {
                channels::stdio::patch_tables();
            }
            // SAFETY: these are the process's own.
            unsafe { command::note(arguments) };
            resources::begin_process();
            life::begin_process();
            // Another library's constructor may have made an event already.
            storage::existing_head().inspect(|head| process::describe(head));
            // However short a process is, it links its parent to its children.
            if process::records(kind::CHILDREN) || (process::is_program() && life::is_on()) {
                stream::with(Stream::begin);
            }
        }
    });
}

extern "C" fn on_exit() {
    if process::session().is_none() || !process::is_in_charge() {
        return;
    }
    // A forked child may have made no event yet.
    if process::records(kind::CHILDREN) {
        stream::with(Stream::begin);
    }
    if let Some(head) = storage::existing_head().filter(|head| head.exited.swap(1, Relaxed) == 0) {
        head.final_time.store(process::cpu_time(), Relaxed);
        threads::before_end();
        life::before_exit();
        resources::before_exit(head);
        channels::before_exit();
        stream::emit(codes::PROCESS_END, []);
    }
}

// A forked worker ends by these, which run no exit handlers.
hook!("_exit", |real, status| {
    on_exit();
    call!(real, status)
});
hook!("_Exit", |real, status| {
    on_exit();
    call!(real, status)
});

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
    children::before_birth();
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
        blocking::forget_parent();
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
