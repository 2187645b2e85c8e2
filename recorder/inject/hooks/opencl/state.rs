//! What the layer remembers. With it locked, the driver is asked for nothing but to retain an event:
//! a driver's thread may hold a lock of its own while its callback waits for ours.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use super::commands::Visible;
use super::queues::Queue;
use crate::stream;
use tracemill_codes::opencl::LABEL;

#[derive(Default)]
pub struct State {
    pub devices: BTreeMap<usize, u64>,
    /// By handle. A new queue at an old address replaces the old one.
    pub queues: BTreeMap<usize, Queue>,
    pub queues_made: u64,
    pub commands_made: u64,
    /// The events of the commands whose times are still to come, by queue and command.
    pub pending: BTreeMap<(u64, u64), usize>,
    /// The events that the program holds, by handle.
    pub visible: BTreeMap<usize, Visible>,
    labels: BTreeMap<Vec<u8>, u64>,
}

static STATE: AtomicPtr<Mutex<State>> = AtomicPtr::new(null_mut());

pub fn lock() -> MutexGuard<'static, State> {
    if STATE.load(Acquire).is_null() {
        // The loser of a race leaks an empty state.
        let _ = STATE.compare_exchange(null_mut(), Box::into_raw(Box::default()), AcqRel, Acquire);
    }
    // SAFETY: the pointer is set, and a state is never freed.
    unsafe { &*STATE.load(Acquire) }.lock().unwrap_or_else(PoisonError::into_inner)
}

/// After `fork`, a thread that no longer exists may hold the lock.
pub fn forget_parent() {
    STATE.store(null_mut(), Release);
}

impl State {
    pub fn label(&mut self, text: &[u8]) -> u64 {
        if let Some(&label) = self.labels.get(text) {
            return label;
        }
        let label = self.labels.len() as u64 + 1;
        self.labels.insert(text.to_vec(), label);
        stream::define(LABEL, &[label], &[text]);
        label
    }
}
