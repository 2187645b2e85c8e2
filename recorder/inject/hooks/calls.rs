//! The hooks of `-finstrument-functions`. A stack of our own turns missing exits into recorded ones.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::shared::part::{Session, WORDS_HEAD, kind};
use crate::stacks;
use crate::stream::budget::{Budget, SHORTEST_RECORDED};
use crate::stream::{self, Stream, process, sites};
use crate::system::memory::{self, Scratch};
use crate::system::per_thread::per_thread;
use crate::system::signals;
use tracemill_codes::{FUNCTION_ENTER, FUNCTION_EXIT, VOID, counted};

const FIRST_CAPACITY: usize = 4096;

#[derive(Clone, Copy)]
pub struct Frame {
    function: usize,
    site: u64,
    /// When it was entered, and where the stream ended after that; or zeroes if it is too deep to record.
    entered: u64,
    end: u64,
    /// The function's stack pointer when it called the hook, where we can know it.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub stack_pointer: usize,
}

/// Mapped memory, not the heap: the hooks also run in signal handlers and in the program's `malloc`.
pub struct Stack {
    frames: Cell<*mut Frame>,
    depth: Cell<usize>,
    capacity: Cell<usize>,
    /// Where the latest call that was made void starts and ends in the stream.
    voided: Cell<[u64; 2]>,
}

per_thread!(pub fn stack() -> Stack = "calls");

/// The exits of the frames so far belong to no recorded entry.
pub fn forget_parent() {
    stack().depth.set(0);
    stack().voided.set([0; 2]);
}

pub fn end_thread() {
    stack().clear();
}

impl Stack {
    pub fn frames(&self) -> &[Frame] {
        match self.depth.get() {
            0 => &[],
            // SAFETY: that many frames have been written.
            depth => unsafe { std::slice::from_raw_parts(self.frames.get(), depth) },
        }
    }

    fn push(&self, frame: Frame) -> Option<()> {
        let depth = self.depth.get();
        if depth == self.capacity.get() {
            self.grow()?;
        }
        // SAFETY: the depth is below the capacity.
        unsafe { self.frames.get().add(depth).write(frame) };
        self.depth.set(depth + 1);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn grow(&self) -> Option<()> {
        signals::uninterrupted(|| {
            let depth = self.depth.get();
            let capacity = (2 * depth).max(FIRST_CAPACITY);
            let frames = Scratch::new(capacity * size_of::<Frame>())?.leak().cast::<Frame>();
            // SAFETY: the new mapping has room for the frames.
            unsafe { frames.copy_from_nonoverlapping(self.frames().as_ptr(), depth) };
            self.clear();
            self.frames.set(frames);
            self.depth.set(depth);
            self.capacity.set(capacity);
            Some(())
        })
    }

    pub fn leave_down_to(&self, depth: usize, stream: &Stream) {
        let time = process::now();
        for remaining in (depth..self.depth.get()).rev() {
            let frame = self.frames()[remaining];
            self.depth.set(remaining);
            let length = time.saturating_sub(frame.entered);
            let take_back = || stream.end() == frame.end && stream.take_back_event(frame.end - 8);
            if frame.end == 0 || (length < limits().shortest && take_back()) {
                continue;
            }
            let is_counted = length < SHORTEST_RECORDED && Budget::Calls.is_spent() && is_frequent(frame.site);
            if is_counted && (take_back() || self.void(&frame, stream)) {
                stream.count(counted::CALL, frame.site, 1);
            } else {
                stream.words(time, FUNCTION_EXIT, []);
                Budget::Calls.charge();
            }
        }
    }

    /// Makes the entry of a call count for nothing, if only samples and such entries follow it.
    #[cold]
    fn void(&self, frame: &Frame, stream: &Stream) -> bool {
        let [start, end] = self.voided.get();
        let holds_nothing = stacks::has_only_samples_since(stream, if start == frame.end { end } else { frame.end });
        if holds_nothing {
            let word = frame.end - size_of::<u64>() as u64;
            stream.amend(word, 0, &[VOID]);
            self.voided.set([word - WORDS_HEAD as u64, stream.end()]);
        }
        holds_nothing
    }

    fn clear(&self) {
        self.depth.set(0);
        let size = self.capacity.replace(0) * size_of::<Frame>();
        if size > 0 {
            // SAFETY: this is our mapping, and nothing points into it any more.
            unsafe { memory::munmap(self.frames.get().cast(), size) };
        }
    }
}

/// Past the budget, a function's first few calls are still recorded, so that a rare one stays in the timeline.
#[inline]
fn is_frequent(site: u64) -> bool {
    const FEW: u8 = 32;
    static SEEN: [AtomicU8; 1 << 14] = [const { AtomicU8::new(0) }; 1 << 14];
    let seen = &SEEN[site as usize % SEEN.len()];
    let count = seen.load(Relaxed);
    if count < FEW {
        seen.store(count + 1, Relaxed);
    }
    count >= FEW
}

/// Calls beyond these are dropped.
struct Limits {
    shortest: u64,
    deepest: u64,
}

#[inline]
fn limits() -> Limits {
    let load = |session: &Session| Limits {
        shortest: session.shortest_call.load(Relaxed),
        deepest: session.deepest_call.load(Relaxed),
    };
    process::session().map_or(Limits { shortest: 0, deepest: 0 }, load)
}

extern "C" fn enter(function: usize, stack_pointer: usize) {
    if process::records(kind::CALLS) {
        stream::with(|stream| {
            let stack = stack();
            let mut frame = Frame { function, site: 0, entered: 0, end: 0, stack_pointer };
            if (stack.frames().len() as u64) < limits().deepest {
                frame.site = sites::site_in(stream, function)?;
                frame.entered = process::now();
                frame.end = stream.words(frame.entered, FUNCTION_ENTER, [frame.site])? + 8;
            }
            stack.push(frame)
        });
    }
}

// SAFETY: the body only replaces the second argument with the caller's stack pointer.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize, call_site: usize) {
    std::arch::naked_asm!(".cfi_startproc", "lea rsi, [rsp + 8]", "jmp {}", ".cfi_endproc", sym enter)
}

#[cfg(not(target_arch = "x86_64"))]
#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize, _call_site: usize) {
    enter(function, 0);
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize, _call_site: usize) {
    stream::with(|stream| {
        let stack = stack();
        let depth = stack.frames().iter().rposition(|frame| frame.function == function)?;
        stack.leave_down_to(depth, stream);
        Some(())
    });
}
