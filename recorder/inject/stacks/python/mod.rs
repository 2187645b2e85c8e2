//! A thread's Python frames. It reads them itself, calls nothing in Python, and needs no GIL.
//!
//! ```text
//! thread's state ─► chain ─► codes ─► merging, with the native frames
//!                   frames   their ids
//! ```
//!
//! A sample may come while a frame is half built, so no pointer is trusted: the kernel copies every word.

mod chain;
mod codes;
mod merging;

use core::ops::Range;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crate::shared::cpython::Layout;
use crate::stream::Stream;
use crate::system::copies::Copier;
use crate::system::sys;

pub use merging::Merger;

/// A deeper stack loses its outer frames.
const DEEPEST: usize = 1024;

#[derive(Clone, Copy)]
struct Frame {
    code: usize,
    /// Up to 3.10 an offset into the bytecode, and then an address in it.
    instruction: usize,
    /// Which copy of the bytecode that is.
    copy: u32,
    id: u32,
    /// An address in the native frame of the evaluator that runs it, or 0 where the version keeps none.
    evaluator: usize,
}

/// Zeroes are its first state.
pub struct PythonStack {
    /// Innermost first.
    frames: [Frame; DEEPEST],
    depth: usize,
    is_cut: bool,
    window: chain::Window,
    batch: codes::Batch,
    /// The size of the evaluator's native frame, which tells its moved parts in 3.9.
    evaluator_size: usize,
}

unsafe extern "C" {
    safe fn pthread_getspecific(key: u32) -> usize;
}

impl PythonStack {
    /// `None` if the frames were in the middle of a change. A thread that Python does not know has none.
    pub fn read(&mut self, stream: &Stream, layout: &Layout, own_stack: Range<usize>) -> Option<()> {
        (self.depth, self.is_cut) = (0, false);
        let copier = Copier::new(own_stack);
        let mut state = [0; chain::STATE_SIZE];
        if find_state(layout, &copier, &mut state).is_none() {
            return Some(());
        }
        let result = self.follow_chain(layout, &copier, &state).and_then(|()| self.identify(stream, layout, &copier));
        if result.is_none() {
            (self.depth, self.is_cut) = (0, true);
        }
        result
    }
}

/// Python keeps each thread's state under one of the first keys, and the state names its thread.
fn find_state(layout: &Layout, copier: &Copier, state: &mut [u8]) -> Option<()> {
    const SEARCHED_KEYS: u32 = 64;
    static KEY: AtomicU32 = AtomicU32::new(0);
    let is_state = |&key: &u32| {
        let value = pthread_getspecific(key);
        value != 0
            && copier.copy(value, state).is_some()
            && crate::system::copies::word_at(state, layout.thread_id) == Some(sys::pthread_self())
    };
    let known = KEY.load(Relaxed);
    let key = [known].into_iter().chain(0..SEARCHED_KEYS).find(is_state)?;
    if key != known {
        KEY.store(key, Relaxed);
    }
    Some(())
}
