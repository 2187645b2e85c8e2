//! The spin loops that the recorder found in a process's code, and which samples fell in them.

use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_codes::sampling::spin;

#[derive(PartialEq, Eq, Hash)]
struct Part {
    frame: u32,
    part: u64,
    loop_number: u64,
}

#[derive(Default)]
pub struct SpinLoops {
    /// The loop that a frame holds. A frame is one place in the code, so it holds no more than one.
    held: FxHashMap<u32, u64>,
    other_parts: FxHashSet<Part>,
}

impl SpinLoops {
    pub fn define(&mut self, [frame, part, loop_number]: [u64; 3]) {
        let frame = frame as u32;
        if part == spin::HOLDS {
            self.held.insert(frame, loop_number);
        } else {
            self.other_parts.insert(Part { frame, part, loop_number });
        }
    }

    /// If a sample with these frames, outermost first, was spinning: the position of the one that has the loop.
    pub fn holder_among(&self, frames: &[u32]) -> Option<usize> {
        if self.held.is_empty() {
            return None;
        }
        let innermost = frames.len().checked_sub(1)?;
        for holder in (innermost.saturating_sub(2 * spin::REACH)..=innermost).rev() {
            let Some(&loop_number) = self.held.get(&frames[holder]) else { continue };
            for (position, &frame) in frames.iter().enumerate().skip(holder).take(spin::REACH + 1) {
                let has = |part| self.other_parts.contains(&Part { frame, part, loop_number });
                let is_on_turn = position == innermost && has(spin::ON_TURN);
                if is_on_turn || (innermost - position <= spin::REACH && has(spin::CALLS_CLOCK)) {
                    return Some(holder);
                }
            }
        }
        None
    }
}
