//! When the sampling of a thread begins and ends.

use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use tracemill_codes::sampling::{PATH, root};

use super::kernel::KernelUse;
use super::pool::{self, Slot};
use super::{Anchor, handlers, machine, sample_signal, sampler, signal_stack, state, timer, usage};
use crate::shared::part::{kind, notice};
use crate::stream::{self, process, storage};
use crate::system::{limits, loader, memory, per_thread, signals, sys};

#[derive(Clone, Copy, PartialEq)]
enum Fitness {
    Fit,
    NoUnwinder,
    /// These stand in for the calls that our handler makes, and must not be interrupted by them.
    Sanitizer,
    /// Its runtime, as Go's, may take the register by which we find a thread's variables.
    NoCLibrary,
}

fn fitness() -> Fitness {
    static IS_FIT: AtomicBool = AtomicBool::new(false);
    if IS_FIT.load(Relaxed) {
        return Fitness::Fit;
    }
    let fitness = match () {
        () if !machine::IS_SUPPORTED => Fitness::NoUnwinder,
        () if loader::has_sanitizer() || loader::is_under_valgrind() => Fitness::Sanitizer,
        () if loader::initial().next().is_none_or(|program| program.object.needed().next().is_none()) => {
            Fitness::NoCLibrary
        }
        () => Fitness::Fit,
    };
    IS_FIT.store(fitness == Fitness::Fit, Relaxed);
    fitness
}

/// Whether threads can be sampled, and are to be.
pub fn is_on() -> bool {
    process::records(kind::SAMPLES) && fitness() == Fitness::Fit
}

/// Signals are blocked.
pub fn begin_process() {
    if !process::records(kind::SAMPLES) || sys::thread_id() as u64 != process::pid() {
        return;
    }
    match fitness() {
        Fitness::NoUnwinder => return process::notify(notice::NO_UNWINDER),
        Fitness::Sanitizer => return process::notify(notice::SANITIZER),
        Fitness::NoCLibrary => return process::notify(notice::NO_C_LIBRARY),
        Fitness::Fit => begin(limits::first_stack(), Anchor { address: usize::MAX, root: root::PROCESS }),
    }
    process::IS_SAMPLED.store(state().slot.get().is_some_and(|slot| slot.timer.is_running()), Relaxed);
}

/// Tells the user why a thread lacks samples, and the trace that their absence says nothing in this process.
pub fn note_gap(notice: u64) {
    process::notify(notice);
    process::IS_SAMPLED.store(false, Relaxed);
    if let Some(head) = storage::existing_head() {
        head.is_sampled.store(0, Relaxed);
    }
}

/// For a new thread, whose start function will be called from the frame that holds `local`.
pub fn begin_thread<T>(stack_size: usize, local: &T) {
    // glibc puts a thread's descriptor in the last page of its stack.
    let top = sys::pthread_self();
    let bottom = top.next_multiple_of(memory::page_size()).saturating_sub(stack_size);
    let address = core::ptr::from_ref(local) as usize;
    signals::uninterrupted(|| {
        if is_on() {
            begin(bottom..top, Anchor { address, root: root::THREAD });
        }
    });
}

/// glibc takes our signal back when it makes its first thread.
pub fn after_thread_creation() {
    if is_on() && pool::slots().iter().any(|slot| slot.timer.is_running()) {
        signals::uninterrupted(sample_signal::claim);
    }
}

/// Whether this thread's timer is running, and its signals no longer reach us.
pub fn has_lost_signal() -> bool {
    state().slot.get().is_some_and(|slot| slot.timer.is_running()) && !sample_signal::is_claimed()
}

fn begin(stack: Range<usize>, anchor: Anchor) {
    let Some(slot) = per_thread::expect_end().then(pool::take).flatten() else {
        return note_gap(notice::THREAD_NOT_SAMPLED);
    };
    state().anchor.set(anchor);
    state().slot.set(Some(slot));
    // SAFETY: signals are blocked.
    unsafe { &mut *slot.sampler() }.walker.native.stack = stack;
    start(slot, timer::AT_FIRST_TICK);
}

/// Signals are blocked, so the first sample cannot come before all is ready.
fn start(slot: &Slot, delay: u64) {
    // SAFETY: a hook that a forking signal handler interrupted finds only plain numbers changed.
    let sampler = unsafe { &mut *slot.sampler() };
    sampler.forget_written();
    sampler.usage.begin();
    sampler.kernel = KernelUse::new(sampler.usage.page_faults(), sys::thread_id() as u64 == process::pid());
    if !slot.may_have_timer() || !(signal_stack::ours().is_some() || signal_stack::install(slot.stack())) {
        return note_gap(notice::THREAD_NOT_SAMPLED);
    }
    sample_signal::claim();
    if !slot.timer.start(delay) {
        note_gap(0);
        signal_stack::hand_back();
    }
}

/// In the child of a `fork`. Signals are blocked.
pub fn begin_again() {
    let slot = state().slot.get();
    pool::forget_parent(slot);
    usage::forget_parent();
    if let Some(slot) = slot.filter(|_| process::records(kind::SAMPLES)) {
        start(slot, timer::AFTER_FORK);
    }
}

/// Reports what the thread has used, before its last event.
pub fn before_end() {
    stream::with(|stream| {
        // SAFETY: we hold the stream.
        let sampler = unsafe { sampler() }.filter(|_| stream.has_begun())?;
        let blocked = signals::announced(|| sampler.usage.measure_until(stream, process::now()));
        let time = process::now();
        if blocked > 0 {
            sampler.write_path(stream, time, PATH, blocked);
        }
        sampler.usage.report_last(stream, time);
        Some(())
    });
}

pub fn before_exit() {
    if process::records(kind::SAMPLES) && has_lost_signal() {
        note_gap(notice::SIGNAL_TAKEN);
    }
    before_end();
}

pub fn end_thread() {
    let Some(slot) = state().slot.get() else { return };
    // Signals are not blocked yet, so a last sample arrives while the kernel still has our stack.
    signals::announced(|| slot.timer.delete());
    signals::uninterrupted(|| {
        state().slot.set(None);
        if !process::has_withdrawn() && signal_stack::hand_back() {
            slot.give_back();
        }
    });
}

/// Stops the samples of all threads, and gives the program its handlers back. Only a thread itself can change its
/// signal stack, so the others keep ours.
pub fn withdraw() {
    for slot in pool::slots() {
        slot.timer.delete();
    }
    signals::uninterrupted(|| {
        sample_signal::hand_back();
        handlers::hand_back();
        signal_stack::hand_back();
    });
}
