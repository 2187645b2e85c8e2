//! The hooks of `-finstrument-functions`. A stack of our own turns missing exits into recorded ones.

use std::cell::Cell;
use std::ptr::null_mut;

use crate::codes::{FUNCTION_ENTER, FUNCTION_EXIT};
use crate::stream::{self, Stream};
use crate::{process, sites, sys};

#[derive(Clone, Copy)]
struct Frame {
    function: usize,
    /// The function's stack pointer when it called the hook, where we can know it.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    stack_pointer: usize,
}

/// Mapped memory, not the heap: the hooks also run in signal handlers and in the program's `malloc`.
struct Stack {
    frames: Cell<*mut Frame>,
    depth: Cell<usize>,
    capacity: Cell<usize>,
}

thread_local! {
    static STACK: Stack = const {
        Stack { frames: Cell::new(null_mut()), depth: Cell::new(0), capacity: Cell::new(0) }
    };
}

impl Stack {
    fn frames(&self) -> &[Frame] {
        match self.depth.get() {
            0 => &[],
            // SAFETY: that many frames have been written.
            depth => unsafe { std::slice::from_raw_parts(self.frames.get(), depth) },
        }
    }

    fn push(&self, frame: Frame) -> Option<()> {
        if self.depth.get() == self.capacity.get() {
            self.grow()?;
        }
        // SAFETY: the depth is below the capacity.
        unsafe { self.frames.get().add(self.depth.get()).write(frame) };
        self.depth.set(self.depth.get() + 1);
        Some(())
    }

    #[cold]
    fn grow(&self) -> Option<()> {
        const MAY_MOVE: i32 = 1;
        let size = self.capacity.get() * size_of::<Frame>();
        let new_size = (2 * size).max(1 << 16);
        let frames = match size {
            0 => sys::reserve_memory(new_size)?,
            // SAFETY: this is our mapping, and nothing else points into it.
            _ => unsafe { sys::mremap(self.frames.get().cast(), size, new_size, MAY_MOVE) },
        };
        (frames as isize != -1).then(|| {
            self.frames.set(frames.cast());
            self.capacity.set(new_size / size_of::<Frame>());
        })
    }

    fn leave_down_to(&self, depth: usize, stream: &Stream) {
        let time = process::now();
        while self.depth.get() > depth {
            self.depth.set(self.depth.get() - 1);
            stream.words(time, FUNCTION_EXIT, []);
        }
    }
}

/// After `fork` or a thread's end: the exits of the frames so far belong to no recorded entry.
pub fn forget_stack() {
    STACK.with(|stack| {
        stack.depth.set(0);
        let size = stack.capacity.replace(0) * size_of::<Frame>();
        if size > 0 {
            // SAFETY: this is our mapping, and nothing points into it any more.
            unsafe { sys::munmap(stack.frames.get().cast(), size) };
        }
    });
}

extern "C" fn enter(function: usize, stack_pointer: usize) {
    stream::with(|stream| {
        let site = sites::site(function);
        STACK.with(|stack| stack.push(Frame { function, stack_pointer }))?;
        stream.words(process::now(), FUNCTION_ENTER, [site])
    });
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize, _call_site: usize) {
    stream::with(|stream| {
        STACK.with(|stack| {
            let depth = stack.frames().iter().rposition(|frame| frame.function == function)?;
            stack.leave_down_to(depth, stream);
            Some(())
        })
    });
}

#[cfg(not(target_arch = "x86_64"))]
#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize, _call_site: usize) {
    enter(function, 0);
}

#[cfg(not(target_arch = "x86_64"))]
pub fn prepare() {}

#[cfg(target_arch = "x86_64")]
pub use jumps::prepare;

/// Ends the frames that a `longjmp` skips at the jump, so that later calls are not filed under them.
#[cfg(target_arch = "x86_64")]
mod jumps {
    use std::arch::{asm, naked_asm};
    use std::sync::LazyLock;

    use super::{STACK, enter, stream, sys};

    type Buffer = [usize; 8];
    type Jump = unsafe extern "C" fn(&Buffer, i32) -> !;

    static REAL: LazyLock<[usize; 4]> =
        LazyLock::new(|| [c"longjmp", c"_longjmp", c"siglongjmp", c"__longjmp_chk"].map(sys::next_symbol));

    /// Looks the real functions up now, since a signal handler may be the first to need them.
    pub fn prepare() {
        LazyLock::force(&REAL);
    }

    // SAFETY: the body only replaces the second argument with the caller's stack pointer.
    #[unsafe(naked)]
    #[unsafe(no_mangle)]
    extern "C" fn __cyg_profile_func_enter(function: usize, call_site: usize) {
        naked_asm!("lea rsi, [rsp + 8]", "jmp {}", sym enter)
    }

    fn leave_skipped_frames(buffer: &Buffer) {
        let guard: usize;
        // SAFETY: glibc keeps the key that scrambles a buffer's pointers here in every thread.
        unsafe { asm!("mov {}, fs:[0x30]", out(reg) guard, options(nostack, readonly)) };
        let target = buffer[6].rotate_right(17) ^ guard;
        stream::abandon_interrupted_hook();
        stream::with(|stream| {
            STACK.with(|stack| {
                let kept = stack.frames().iter().rposition(|frame| frame.stack_pointer >= target);
                stack.leave_down_to(kept.map_or(0, |index| index + 1), stream);
            })
        });
    }

    macro_rules! jumps {
        ($($index:literal $name:ident)*) => {$(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(buffer: &Buffer, value: i32) -> ! {
                leave_skipped_frames(buffer);
                // SAFETY: glibc defines the function with this signature, and this frame owns nothing.
                unsafe { std::mem::transmute::<usize, Jump>(REAL[$index])(buffer, value) }
            }
        )*};
    }
    jumps!(0 longjmp 1 _longjmp 2 siglongjmp 3 __longjmp_chk);
}
