//! Puts Python frames among the native ones as those are walked, in the place of the interpreter's own.
//!
//! ```text
//! native   main  [evaluator]  [call]  qsort  [evaluator]  [multiply]
//! merged   main  <module>  sort_all   qsort  compare
//! ```

use tracemill_codes::sampling::PYTHON_INTERPRETER;

use super::{Frame, PythonStack};
use crate::stream::interpreter;

pub struct Merger<'a> {
    stack: &'a mut PythonStack,
    /// The position of the innermost frame that has no place yet.
    next: usize,
    /// The address and the stack pointer of the native frame before, if that was the interpreter's.
    previous: Option<(usize, usize)>,
}

impl<'a> Merger<'a> {
    pub fn new(stack: &'a mut PythonStack) -> Self {
        Self { stack, next: 0, previous: None }
    }

    /// For each native frame, from the innermost: gives what comes before it, or in its place if it is the interpreter's.
    pub fn before(&mut self, address: usize, sp: usize, is_interpreters: bool, mut add: impl FnMut(u32)) {
        let previous = core::mem::replace(&mut self.previous, is_interpreters.then_some((address, sp)));
        if self.stack.depth == 0 && is_interpreters && previous.is_none() {
            add(PYTHON_INTERPRETER);
        }
        let mut follows_evaluator = previous.is_some_and(|previous| self.is_evaluator(previous, sp));
        while let Some(frame) = self.stack.frames[..self.stack.depth].get(self.next) {
            // In 3.9 nothing says where a frame runs, but each has an evaluator of its own.
            let is_due =
                if frame.evaluator == 0 { core::mem::take(&mut follows_evaluator) } else { frame.evaluator < sp };
            if !is_due {
                break;
            }
            add(frame.id);
            self.next += 1;
        }
    }

    fn is_evaluator(&mut self, (address, sp): (usize, usize), callers_sp: usize) -> bool {
        let size = callers_sp.wrapping_sub(sp);
        let is_in_symbol = interpreter::is_in_evaluator(address);
        // The innermost frame may be only half built.
        if is_in_symbol && self.next > 0 {
            self.stack.evaluator_size = size;
        }
        is_in_symbol || size == self.stack.evaluator_size
    }

    /// The frames that are not among those `kept`, and that run below an address of the stack.
    pub fn rest(&self, kept: &[u32], top: usize) -> impl Iterator<Item = u32> + use<'_> {
        let mut frames = self.stack.frames[..self.stack.depth].iter().peekable();
        for &id in kept {
            frames.next_if(|frame| frame.id == id);
        }
        frames.filter(move |frame| top == usize::MAX || (1..top).contains(&frame.evaluator)).map(|frame| frame.id)
    }

    /// Whether Python's frames lead to the thread's start, though the native ones may not.
    pub fn reaches_root(&self) -> bool {
        self.stack.depth > 0 && !self.stack.is_cut
    }

    /// Whether the frames that were read of too deep a stack end in the native frame that was last given.
    pub fn ends_here(&self) -> bool {
        let is_placed = |frame: &Frame| frame.evaluator != usize::MAX;
        let has_more = self.stack.frames[..self.stack.depth].get(self.next).is_some_and(is_placed);
        self.stack.is_cut && self.previous.is_some() && !has_more
    }

    pub fn is_cut(&self) -> bool {
        self.stack.is_cut
    }
}
