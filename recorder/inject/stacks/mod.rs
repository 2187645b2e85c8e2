//! The third layer: samples of each thread's call stack, the call paths of its recorded calls, and what it uses of
//! the machine.
//!
//! ```text
//! timer ─► sample_signal ─► sample ─┬─► walk ─► rules     the stack, by the objects' unwind tables
//!                                   │     └─► python    and the interpreter's frames
//!                                   ├─► kernel            its time in the kernel, and its page faults
//! hooks ─► path ────────────────────┴─► usage             time on a core and off it
//! pool ─► signal_stack ◄─ handlers ─► frame               where samples run, and where the program's handlers do
//! ```
//!
//! All of this may run in a signal handler. Whoever holds the thread's stream may use its [`Sampler`].

mod frame;
pub mod handlers;
mod kernel;
pub mod life;
mod machine;
pub mod pool;
mod python;
mod rules;
pub mod sample_signal;
pub mod signal_stack;
mod timer;
mod usage;
mod walk;

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use tracemill_codes::sampling::{BLOCKED, CALLER, PATH, SAMPLE, root};

use crate::shared::part::{kind, notice};
use crate::stream::{self, Stream, process};
use crate::system::per_thread::per_thread;
use crate::system::{loader, signals};
use kernel::KernelUse;
use machine::Registers;
use pool::Slot;
use usage::Usage;
use walk::{DEEPEST, Walker};

pub use timer::SIGNAL;

/// A call that blocks for this long is recorded as a state, and has no samples.
pub const LONG_CALL: u64 = 100_000;
/// In the place of the time at which a call began: it has no samples, however short it is.
pub const IN_WAIT: u64 = 1;
/// After this long without an event, a hook looks whether its thread was blocked.
const LONG_GAP: u64 = 1_000_000;
const LONGEST_REST: u64 = 2_000_000;

struct ThreadState {
    /// `None` while the thread has neither samples nor paths.
    slot: Cell<Option<&'static Slot>>,
    anchor: Cell<Anchor>,
    /// When the thread entered a call that may block, or 0.
    call_began: Cell<u64>,
    /// Its time until then belongs to a recorded call of a library, and has no samples.
    in_library_until: Cell<u64>,
    /// The start and the end in the stream of its latest samples in a row.
    latest_samples: Cell<[u64; 2]>,
    substitution: Cell<Substitution>,
}

per_thread!(fn state() -> ThreadState = "stacks");

/// Where a thread's stacks begin: frames above this address are left out.
#[derive(Clone, Copy, PartialEq)]
pub struct Anchor {
    address: usize,
    root: u8,
}

/// A hook is calling a function that the program did not call.
#[derive(Clone, Copy, Default)]
struct Substitution {
    /// The hook's stack pointer, which tells its frame from all others; or 0 if no hook is.
    hook: usize,
    /// The function that the program did call, or 0.
    meant: usize,
}

/// Zeroes are its first state. A thread finds it as the last one in its slot left it.
pub struct Sampler {
    walker: Walker,
    usage: Usage,
    kernel: KernelUse,
    /// The stack that was last written, innermost first, at the end of the array.
    written: [u32; DEEPEST],
    written_depth: usize,
    written_root: u8,
    /// That stack was a [`PATH`].
    path_holds: bool,
    /// No sample is taken before this time.
    rests_until: u64,
}

/// # Safety
/// The caller holds the stream or has blocked all signals, and drops the result before that ends.
unsafe fn sampler() -> Option<&'static mut Sampler> {
    // SAFETY: a slot stays mapped, and the caller's promise makes this its only use.
    state().slot.get().map(|slot| unsafe { &mut *slot.sampler() })
}

/// Makes stacks begin below the frame that holds `local`, and gives the anchor to restore.
pub fn anchor_at<T>(local: &T) -> Anchor {
    state().anchor.replace(Anchor { address: core::ptr::from_ref(local) as usize, root: root::OPENMP })
}

/// For a callback of the OpenMP runtime: makes stacks begin below the frame that called the runtime.
pub fn anchor_at_runtime() -> Anchor {
    let outer = state().anchor.get();
    // SAFETY: we hold the stream.
    let caller = stream::with(|stream| unsafe { sampler() }?.walker.native.caller_of_runtime(stream, outer));
    if let Some(address) = caller.flatten() {
        state().anchor.set(Anchor { address, root: root::OPENMP });
    }
    outer
}

pub fn restore(anchor: Anchor) {
    state().anchor.set(anchor);
}

/// Makes calls of our own in the place of the program's call of the function at `meant`. Samples in them go to that
/// function, or with 0 to the hook's caller.
#[inline(always)]
pub fn in_place_of<T>(meant: usize, calls: impl FnOnce() -> T) -> T {
    let substitution = &state().substitution;
    substitution.set(Substitution { hook: Registers::here().sp, meant });
    compiler_fence(SeqCst);
    let result = calls();
    compiler_fence(SeqCst);
    // Every free lock pays for this, so it changes only one word.
    substitution.set(Substitution { hook: 0, ..substitution.get() });
    result
}

/// Keeps samples out of the stream until [`leave_call`].
#[inline]
pub fn enter_wait() {
    state().call_began.set(IN_WAIT);
}

/// Keeps samples out of a call that began at `time` once it is long, until [`leave_call`].
#[inline]
pub fn enter_call(time: u64) {
    state().call_began.set(time);
}

#[inline]
pub fn leave_call() {
    state().call_began.set(0);
}

/// When the call began that [`leave_call`] is yet to end, or 0.
#[inline]
pub fn call_began() -> u64 {
    state().call_began.get()
}

/// Keeps samples out of the stream up to a time.
#[inline]
pub fn stay_in_library_until(time: u64) {
    state().in_library_until.set(time);
}

/// Whether the stream has nothing but samples after a position.
#[inline]
pub fn has_only_samples_since(stream: &Stream, position: u64) -> bool {
    stream.end() == position || state().latest_samples.get() == [position, stream.end()]
}

/// Whether [`path`] at this time would record a stack at most, which the caller could take back.
#[inline]
pub fn is_path_plain(stream: &Stream, time: u64) -> bool {
    // SAFETY: we hold the stream.
    unsafe { sampler() }.is_none_or(|sampler| !sampler.is_measurement_due(stream, time))
}

/// After events were taken back that may have held a stack: the next one must not build on that.
#[inline]
pub fn forget_written(_held: &Stream) {
    // SAFETY: we hold the stream.
    if let Some(sampler) = unsafe { sampler() } {
        sampler.forget_written();
    }
}

/// Records how the hook was reached, for the call that begins at `time`, unless that is as before.
#[inline]
pub fn path(stream: &Stream, time: u64) {
    if state().slot.get().is_some() {
        record_path(stream, time, PATH);
    }
}

/// Like [`path`], for a kind of state that does not always have one.
pub fn caller(stream: &Stream, time: u64) {
    record_path(stream, time, CALLER);
}

/// Inside the state of a call that was too long to have samples.
pub fn report_kernel_in_call(stream: &Stream, call: Range<u64>) {
    // SAFETY: we hold the stream.
    if let Some(sampler) = unsafe { sampler() } {
        sampler.kernel.report_call(stream, call);
    }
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

/// Precedes an event that ends a stretch of work, and has no path of its own.
#[inline]
pub fn end_work(stream: &Stream, time: u64) {
    if time.saturating_sub(stream.latest()) >= LONG_GAP {
        path(stream, time);
    }
}

/// Records an event that [`end_work`] precedes.
#[inline]
pub fn emit_after_work<const N: usize>(code: u32, words: [u64; N]) {
    stream::with(|stream| {
        let time = process::now();
        end_work(stream, time);
        stream.words(time, code, words)
    });
}

#[inline(never)]
fn record_path(stream: &Stream, time: u64, code: u32) {
    // SAFETY: we hold the stream.
    let Some(sampler) = (unsafe { sampler() }) else { return };
    let mut blocked = 0;
    if sampler.is_measurement_due(stream, time) {
        blocked = signals::announced(|| sampler.usage.measure_until(stream, time));
        sampler.usage.report(stream, time);
        if sampler.usage.is_unsampled() && life::has_lost_signal() {
            life::note_gap(notice::SIGNAL_TAKEN);
            sample_signal::claim();
        }
    }
    sampler.write_path(stream, time, code, blocked);
}

/// What the timer's signal does.
fn on_timer(registers: Registers) {
    let Some(slot) = state().slot.get() else { return };
    signals::announced(|| {
        if !signal_stack::is_on_ours(&raw const slot as usize) {
            // The program has put its own stack in the place of ours, out of our sight.
            slot.timer.delete();
            signal_stack::forget();
            life::note_gap(notice::STACK_REPLACED);
        } else if !process::records(kind::SAMPLES) {
            slot.timer.delete();
        } else if !signal_stack::is_on_ours(registers.sp) {
            sample(registers);
        }
    });
}

#[inline(never)]
fn sample(registers: Registers) {
    let thread = state();
    stream::between_hooks(|stream| {
        // SAFETY: we hold the stream.
        let sampler = unsafe { sampler() }?;
        let time = process::now();
        if time < sampler.rests_until {
            return None;
        }
        let blocked = sampler.usage.measure_until(stream, time);
        sampler.usage.note_signal();
        let tick = sampler.kernel.measure(sampler.usage.page_faults());
        let call_began = thread.call_began.get();
        let is_in_long_call = call_began != 0 && time.saturating_sub(call_began) >= LONG_CALL;
        let is_ours = || loader::ours().is_some_and(|ours| ours.object.contains(registers.pc));
        // In our own code, the anchor may not be that of the last event.
        if is_in_long_call || time <= thread.in_library_until.get() || is_ours() {
            match is_in_long_call && call_began != IN_WAIT {
                true => sampler.kernel.add_to_call(call_began, tick),
                false => sampler.kernel.pass_over(),
            }
            sampler.usage.amend(stream);
            return None;
        }
        let [first, last] = thread.latest_samples.get();
        let start = if last == stream.end() { first } else { stream.end() };
        let root = sampler.walker.walk(stream, registers, thread.anchor.get(), thread.substitution.get());
        // A stack that could not be read is no sample, but the time that the thread was blocked must not be lost with it.
        match root {
            Some(root) => {
                sampler.write_stack(stream, time, SAMPLE, root, blocked);
                sampler.kernel.report(stream, time, tick, registers);
            }
            None if blocked > 0 => _ = stream.words(time, BLOCKED, [blocked]),
            None => {}
        }
        sampler.usage.report(stream, time);
        thread.latest_samples.set([start, stream.end()]);
        // A deep stack can take longer to follow than a fast timer's period, and the program must get on.
        let done = process::now();
        sampler.rests_until = done + done.saturating_sub(time).min(LONGEST_REST);
        Some(())
    });
}

impl Sampler {
    #[inline]
    fn is_measurement_due(&self, stream: &Stream, time: u64) -> bool {
        time.saturating_sub(stream.latest().max(self.usage.measured_at())) >= LONG_GAP
    }

    fn forget_written(&mut self) {
        self.written_depth = 0;
        self.path_holds = false;
    }

    #[inline]
    fn write_path(&mut self, stream: &Stream, time: u64, code: u32, blocked: u64) {
        let root = self.walker.walk(stream, Registers::here(), state().anchor.get(), Substitution::default());
        let root = root.unwrap_or(root::UNKNOWN);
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
