//! Samples of each thread's call stack, the call paths of its recorded calls, and what it uses of the machine.
//!
//! ```text
//! timer ─► signal ─► sample ─┬─► walk ─► rules       the stack, by the objects' unwind tables
//! hooks ─► path ─────────────┴─► usage               time on a core and off it
//! ```
//!
//! All of this may run in a signal handler. Whoever holds the thread's stream may use its [`Sampler`].

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod blocking;
mod machine;
mod rules;
mod signal;
mod signal_stack;
mod timer;
mod usage;
mod walk;

use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;

use crate::codes::sampling::{BLOCKED, CALLER, PATH, SAMPLE, root};
use crate::part::{kind, notice};
use crate::stream::{self, Stream};
use crate::sys::{self, Scratch};
use crate::{loader, process, storage, thread};
use machine::Registers;
use timer::Timer;
use usage::Usage;
use walk::{DEEPEST, Walker};

/// A call that blocks for this long is recorded as a state, and has no samples.
const LONG_CALL: u64 = 100_000;
/// After this long without an event, a hook looks whether its thread was blocked.
const LONG_GAP: u64 = 1_000_000;
const LONGEST_REST: u64 = 1_000_000;

pub struct ThreadState {
    /// Null while the thread is not sampled.
    sampler: Cell<*mut Sampler>,
    anchor: Cell<Anchor>,
    /// When the thread entered a call that may block, or 0.
    call_began: Cell<u64>,
}

/// Where a thread's stacks begin: frames above this address are left out.
#[derive(Clone, Copy, PartialEq)]
pub struct Anchor {
    address: usize,
    root: u8,
}

/// Zeroes are its first state. It is mapped above the thread's signal stack.
struct Sampler {
    walker: Walker,
    usage: Usage,
    timer: Timer,
    /// The stack that was last written, innermost first, at the end of the array.
    written: [u32; DEEPEST],
    written_depth: usize,
    written_root: u8,
    /// That stack was a [`PATH`].
    path_holds: bool,
    /// No sample is taken before this time.
    rests_until: u64,
}

fn state() -> &'static ThreadState {
    &thread::current().sampling
}

/// # Safety
/// The caller holds the stream or has blocked all signals, and drops the result before that ends.
unsafe fn sampler() -> Option<&'static mut Sampler> {
    // SAFETY: the pointer is null or mapped, and the caller's promise makes this its only use.
    unsafe { state().sampler.get().as_mut() }
}

/// Whether threads can be sampled, and are to be.
pub fn is_on() -> bool {
    process::records(kind::SAMPLES) && machine::IS_SUPPORTED && !has_sanitizer()
}

/// These stand in for the calls that our handler makes, and must not be interrupted by them.
fn has_sanitizer() -> bool {
    loader::has_sanitizer() || storage::is_under_valgrind()
}

pub fn begin_process() {
    if !process::records(kind::SAMPLES) || sys::thread_id() as u64 != process::pid() {
        return;
    } else if !is_on() {
        return process::notify(if machine::IS_SUPPORTED { notice::SANITIZER } else { notice::NO_UNWINDER });
    }
    let stack = sys::first_stack();
    let anchor = Anchor { address: usize::MAX, root: root::PROCESS };
    begin(stack, anchor);
    if process::is_program() {
        // However short the program is, it leaves a recording.
        stream::with(Stream::begin);
    }
}

/// For a new thread, whose start function will be called from the frame that holds `local`.
pub fn begin_thread<T>(stack_size: usize, local: &T) {
    // glibc puts a thread's descriptor at the top of its stack.
    let top = sys::pthread_self();
    let bottom = top.saturating_sub(stack_size) + sys::page_size();
    let address = std::ptr::from_ref(local) as usize;
    sys::uninterrupted(|| begin(bottom..top, Anchor { address, root: root::THREAD }));
}

/// glibc takes our signal back when it makes its first thread.
pub fn after_thread_creation() {
    if is_on() {
        sys::uninterrupted(signal::claim);
    }
}

fn begin(stack: Range<usize>, anchor: Anchor) {
    if !stream::expect_thread_end() {
        return process::notify(notice::THREAD_NOT_SAMPLED);
    }
    let Some(memory) = Scratch::new(signal_stack::SIZE + size_of::<Sampler>()).map(Scratch::leak) else {
        return process::notify(notice::THREAD_NOT_SAMPLED);
    };
    state().anchor.set(anchor);
    state().sampler.set(memory.wrapping_add(signal_stack::SIZE).cast());
    // SAFETY: signals are blocked.
    if let Some(sampler) = unsafe { sampler() } {
        sampler.walker.stack = stack;
        sampler.usage.begin();
        signal::claim();
        sampler.timer.create();
        signal_stack::adopt(memory, &mut sampler.timer);
    }
}

/// In the child of a `fork`, which has no timer. Signals are blocked.
pub fn begin_again() {
    // SAFETY: a hook that the forking signal handler interrupted finds only plain numbers changed.
    if let Some(sampler) = unsafe { sampler() }.filter(|_| process::records(kind::SAMPLES)) {
        sampler.written_depth = 0;
        sampler.path_holds = false;
        sampler.usage.begin();
        sampler.timer.create();
        signal_stack::arm_if_roomy(&mut sampler.timer, timer::AFTER_FORK);
    }
}

/// Reports what the thread has used, before its last event.
pub fn before_end() {
    stream::with(|stream| {
        // SAFETY: we hold the stream.
        let sampler = unsafe { sampler() }.filter(|_| stream.has_begun())?;
        let blocked = sampler.usage.measure_until(stream, process::now());
        let time = process::now();
        if blocked > 0 {
            sampler.write_path(stream, time, PATH, blocked);
        }
        sampler.usage.report_last(stream, time);
        Some(())
    });
}

/// Signals are blocked.
pub fn end_thread() {
    // SAFETY: see above. A process that has stopped recording may no longer be allowed these calls.
    let Some(sampler) = unsafe { sampler() }.filter(|_| process::records(kind::SAMPLES)) else { return };
    sampler.timer.delete();
    let memory = state().sampler.replace(null_mut()).cast::<u8>().wrapping_sub(signal_stack::SIZE);
    if signal_stack::give_up(memory) {
        // SAFETY: the mapping is ours, and neither we nor the kernel point into it any more.
        unsafe { sys::munmap(memory, signal_stack::SIZE + size_of::<Sampler>()) };
    }
}

/// Makes stacks begin below the frame that holds `local`, and gives the anchor to restore.
pub fn anchor_at<T>(local: &T) -> Anchor {
    state().anchor.replace(Anchor { address: std::ptr::from_ref(local) as usize, root: root::OPENMP })
}

/// For a callback of the OpenMP runtime: makes stacks begin below the frame that called the runtime.
pub fn anchor_at_runtime() -> Anchor {
    let outer = state().anchor.get();
    // SAFETY: we hold the stream.
    let caller = stream::with(|stream| unsafe { sampler() }?.walker.caller_of_runtime(stream, outer));
    if let Some(address) = caller.flatten() {
        state().anchor.set(Anchor { address, root: root::OPENMP });
    }
    outer
}

pub fn restore(anchor: Anchor) {
    state().anchor.set(anchor);
}

/// Keeps samples out of the stream until [`leave_call`].
#[inline]
pub fn enter_wait() {
    state().call_began.set(1);
}

#[inline]
pub fn leave_call() {
    state().call_began.set(0);
}

/// Records how the hook was reached, for the call that begins at `time`, unless that is as before.
#[inline]
pub fn path(stream: &Stream, time: u64) {
    if !state().sampler.get().is_null() {
        record_path(stream, time, PATH);
    }
}

/// Like [`path`], for a kind of state that does not always have one.
pub fn caller(stream: &Stream, time: u64) {
    record_path(stream, time, CALLER);
}

/// Records an event that [`path`] precedes.
#[inline]
pub fn emit_with_path<const N: usize>(code: u32, words: [u64; N]) {
    stream::with(|stream| {
        let time = process::now();
        path(stream, time);
        stream.words(time, code, words)
    });
}

/// Records an event that ends a stretch of work, and has no path of its own.
#[inline]
pub fn emit_after_work<const N: usize>(code: u32, words: [u64; N]) {
    stream::with(|stream| {
        let time = process::now();
        if time.saturating_sub(stream.latest()) >= LONG_GAP {
            path(stream, time);
        }
        stream.words(time, code, words)
    });
}

#[inline(never)]
fn record_path(stream: &Stream, time: u64, code: u32) {
    // SAFETY: we hold the stream.
    let Some(sampler) = (unsafe { sampler() }) else { return };
    let mut blocked = 0;
    if time.saturating_sub(stream.latest().max(sampler.usage.measured_at())) >= LONG_GAP {
        blocked = sampler.usage.measure_until(stream, time);
        sampler.usage.report(stream, time);
        if sampler.usage.is_unsampled() && !signal::is_claimed() {
            process::notify(notice::SIGNAL_TAKEN);
            signal::claim();
        }
    }
    sampler.write_path(stream, time, code, blocked);
}

/// What the timer's signal does.
fn sample(registers: Registers) {
    let thread = thread::current();
    stream::between_hooks(|stream| {
        // SAFETY: we hold the stream.
        let sampler = unsafe { sampler() }?;
        let time = process::now();
        if time < sampler.rests_until {
            return None;
        }
        let blocked = sampler.usage.measure_until(stream, time);
        sampler.usage.note_signal();
        let call_began = thread.sampling.call_began.get();
        let is_in_long_call = call_began != 0 && time.saturating_sub(call_began) >= LONG_CALL;
        let is_ours = || loader::initial().any(|loaded| loaded.is_ours() && loaded.object.contains(registers.pc));
        // In our own code, the anchor may not be that of the last event.
        if is_in_long_call || thread.mpi.is_busy(time) || is_ours() {
            sampler.usage.amend(stream);
            return None;
        }
        let end = stream.end();
        let root = sampler.walker.walk(stream, registers, thread.sampling.anchor.get());
        sampler.write_stack(stream, time, SAMPLE, root, blocked);
        sampler.usage.report(stream, time);
        thread.mpi.overlook_events(end, stream.end());
        // A deep stack can take longer to follow than a fast timer's period, and the program must get on.
        let done = process::now();
        sampler.rests_until = done + done.saturating_sub(time).min(LONGEST_REST);
        Some(())
    });
}

impl Sampler {
    #[inline]
    fn write_path(&mut self, stream: &Stream, time: u64, code: u32, blocked: u64) {
        let root = self.walker.walk(stream, Registers::here(), state().anchor.get());
        let is_as_before = self.path_holds && root == self.written_root && self.walker.frames() == self.written();
        if !is_as_before || code != PATH || blocked > 0 {
            self.write_stack(stream, time, code, root, blocked);
        }
    }

    fn written(&self) -> &[u32] {
        &self.written[DEEPEST - self.written_depth..]
    }

    fn write_stack(&mut self, stream: &Stream, time: u64, code: u32, root: u8, blocked: u64) {
        let frames = self.walker.frames();
        let kept = frames.iter().rev().zip(self.written().iter().rev()).take_while(|(new, old)| new == old).count();
        let new = &frames[..frames.len() - kept];
        let fill = |payload: &mut [u8]| {
            let (head, rest) = payload.split_at_mut(3);
            head[0] = root;
            head[1..].copy_from_slice(&(kept as u16).to_le_bytes());
            for (bytes, frame) in rest.chunks_exact_mut(4).zip(new.iter().rev()) {
                bytes.copy_from_slice(&frame.to_le_bytes());
            }
        };
        if stream.packed(time, code, 3 + size_of_val(new), fill).is_some() {
            self.written[DEEPEST - frames.len()..DEEPEST - kept].copy_from_slice(new);
            self.written_depth = frames.len();
            self.written_root = root;
            self.path_holds = code == PATH;
            if blocked > 0 {
                stream.words(time, BLOCKED, [blocked]);
            }
        }
    }
}

pub fn before_exit() {
    if process::records(kind::SAMPLES) && !state().sampler.get().is_null() && !signal::is_claimed() {
        process::notify(notice::SIGNAL_TAKEN);
    }
    before_end();
}
