//! Follows the frames from the innermost, and finds the native frame that runs each.

use super::{DEEPEST, Frame, PythonStack};
use crate::shared::cpython::{ABSENT, FIRST_OWNER_OF_ENTRIES, Layout};
use crate::system::copies::{Copier, half_word_at, word_at};

/// So much of a thread's state, and of a frame, holds all that we read.
pub const STATE_SIZE: usize = 184;
const FRAME_SIZE: usize = 112;
const FRAME_SIZE_FROM_3_11: usize = 80;
const SMALLEST_PAGE: usize = 4096;
/// From 3.14, the low bits of a reference say how it is counted.
const TAG_BITS: usize = 3;
/// In the place of an evaluator's address: it is not on this stack, so its frames go outside all native ones.
const ELSEWHERE: usize = usize::MAX;

/// From 3.11 a frame's callers mostly lie right below it, so one copy serves many.
pub struct Window {
    start: usize,
    size: usize,
    bytes: [u8; SMALLEST_PAGE + FRAME_SIZE],
}

impl Window {
    fn frame(&mut self, layout: &Layout, copier: &Copier, address: usize) -> Option<&[u8]> {
        let (size, start) = match layout.minor_version {
            ..=10 => (FRAME_SIZE, address),
            _ => (FRAME_SIZE_FROM_3_11, address - address % SMALLEST_PAGE),
        };
        let end = address.checked_add(size)?;
        if copier.is_on_own_stack(address) {
            let spare = self.bytes.get_mut(self.size.min(SMALLEST_PAGE)..)?.get_mut(..size)?;
            self.size = self.size.min(SMALLEST_PAGE);
            return copier.copy(address, spare).map(|()| &*spare);
        }
        if address < self.start || end > self.start + self.size {
            (self.start, self.size) = (start, end - start);
            copier.copy(start, &mut self.bytes[..self.size])?;
        }
        self.bytes.get(address - self.start..)
    }
}

impl PythonStack {
    pub(super) fn follow_chain(&mut self, layout: &Layout, copier: &Copier, state: &[u8]) -> Option<()> {
        let version = layout.minor_version;
        let on_stack = |address| if copier.is_on_own_stack(address) { address } else { ELSEWHERE };
        let mut cframe = word_at(state, layout.cframe).unwrap_or(0);
        let mut address = match version {
            11 | 12 => copier.word(cframe.wrapping_add(layout.innermost_frame))?,
            _ => word_at(state, layout.innermost_frame)?,
        };
        self.window.size = 0;
        // These many frames know their evaluator.
        let mut placed = 0;
        for _ in 0..2 * DEEPEST {
            if address == 0 {
                return (placed == self.depth).then_some(());
            } else if self.depth == DEEPEST {
                self.is_cut = true;
                return Some(());
            }
            let bytes = self.window.frame(layout, copier, address)?;
            let entry_byte = bytes.get(layout.frame_entry).copied();
            let has_code = version < 12 || entry_byte? < FIRST_OWNER_OF_ENTRIES;
            if has_code {
                self.frames[self.depth] = frame_in(layout, bytes)?;
                self.depth += 1;
            }
            let evaluator = match version {
                9 => Some(0),
                10 | 11 if entry_byte != Some(0) => {
                    let own = on_stack(cframe);
                    cframe = if own == ELSEWHERE { 0 } else { copier.word(cframe + layout.cframe_previous)? };
                    Some(own)
                }
                _ => (!has_code).then(|| on_stack(address)),
            };
            if let Some(evaluator) = evaluator {
                self.frames[placed..self.depth].iter_mut().for_each(|frame| frame.evaluator = evaluator);
                placed = self.depth;
            }
            address = word_at(bytes, layout.frame_caller)?;
        }
        None
    }
}

fn frame_in(layout: &Layout, bytes: &[u8]) -> Option<Frame> {
    let count = || half_word_at(bytes, layout.frame_instruction).map(|count| count as i32 as usize);
    let instruction = match layout.minor_version {
        9 => count()?,
        10 => count()?.wrapping_mul(2),
        _ => word_at(bytes, layout.frame_instruction)?,
    };
    let copy = if layout.frame_copy == ABSENT { 0 } else { half_word_at(bytes, layout.frame_copy)? };
    let code = word_at(bytes, layout.frame_code)? & !TAG_BITS;
    Some(Frame { code, instruction, copy, id: 0, evaluator: ELSEWHERE })
}
