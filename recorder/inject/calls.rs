//! The hooks of `-finstrument-functions`. A stack of our own turns missing exits into recorded ones.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::codes::{FUNCTION_ENTER, FUNCTION_EXIT};
use crate::part::{Session, kind};
use crate::stream::{self, Stream};
use crate::sys::{self, Scratch};
use crate::{process, sites, thread};

const FIRST_CAPACITY: usize = 4096;

#[derive(Clone, Copy)]
pub struct Frame {
    function: usize,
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
        sys::uninterrupted(|| {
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
            let frame = self.frames().last().copied();
            self.depth.set(remaining);
            let is_dropped = |frame: &Frame| {
                let is_short = time.saturating_sub(frame.entered) < limits().shortest;
                frame.end == 0 || (is_short && stream.end() == frame.end && stream.take_back_event(frame.end - 8))
            };
            if !frame.as_ref().is_some_and(is_dropped) {
                stream.words(time, FUNCTION_EXIT, []);
            }
        }
    }

    /// After `fork`, the exits of the frames so far belong to no recorded entry.
    pub fn forget_frames(&self) {
        self.depth.set(0);
    }

    pub fn clear(&self) {
        self.forget_frames();
        let size = self.capacity.replace(0) * size_of::<Frame>();
        if size > 0 {
            // SAFETY: this is our mapping, and nothing points into it any more.
            unsafe { sys::munmap(self.frames.get().cast(), size) };
        }
    }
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
            let stack = &thread::current().calls;
            let mut frame = Frame { function, entered: 0, end: 0, stack_pointer };
            if (stack.frames().len() as u64) < limits().deepest {
                let site = sites::site_in(stream, function)?;
                frame.entered = process::now();
                frame.end = stream.words(frame.entered, FUNCTION_ENTER, [site])? + 8;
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
        let stack = &thread::current().calls;
        let depth = stack.frames().iter().rposition(|frame| frame.function == function)?;
        stack.leave_down_to(depth, stream);
        Some(())
    });
}
