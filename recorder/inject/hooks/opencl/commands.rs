//! A command's life after its enqueue call: collecting its times, and annotations on its event.
//!
//! The times are taken by the driver's callback, or when a blocking call returns if that comes
//! first. Neither is enough alone: callbacks may come late, or never for a failed command.

use std::vec::Vec;

use std::ops::RangeInclusive;
use std::sync::Once;

use super::driver::{self, Hooks, slot};
use super::state;
use crate::stream::{self, storage};
use crate::system::sys;
use tracemill_codes::opencl::{COMPLETE, FAILED};

const EXECUTION_STATUS: u32 = 0x11d3;
const QUEUED_SUBMIT_START_END: [u32; 4] = [0x1280, 0x1281, 0x1282, 0x1283];
const PROFILING_NOT_AVAILABLE: i32 = -7;

/// Byte offsets of the words of `ENQUEUE` that annotations fill in afterwards.
const LABEL_WORD: u64 = 4 * 8;
const OPENS_WORD: u64 = 5 * 8;
const CLOSES_WORD: u64 = 6 * 8;

/// A callback has one word to say which command it is for: the queue above this bit, the command below.
const QUEUE_SHIFT: u32 = 40;

pub const HOOKS: Hooks = &[
    (slot::RETAIN_EVENT, retain as _),
    (slot::RELEASE_EVENT, release as _),
    (slot::GET_PROFILING_INFO, get_profiling_info as _),
];

/// An enqueued command.
#[derive(Clone, Copy)]
pub struct Command {
    pub queue: u64,
    pub id: u64,
    /// Where the words of its `ENQUEUE` lie in the part.
    pub position: u64,
    pub profiling_forced: bool,
}

/// An event that the program holds.
pub struct Visible {
    command: Command,
    references: u32,
    opens_composite: bool,
    closes_composite: bool,
}

/// Follows a command to its end.
///
/// # Safety
/// The event is new. If it is not `visible` to the program, its one reference becomes ours.
pub unsafe fn follow(command: Command, event: usize, visible: bool) {
    // Registered after the driver's own handlers, so that it runs while the driver still works.
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| _ = sys::atexit(collect_at_exit));
    if visible {
        // SAFETY: the caller's promise.
        unsafe { driver::call!(slot::RETAIN_EVENT, event) };
    }
    let mut state = state::lock();
    state.pending.insert((command.queue, command.id), event);
    if visible {
        let entry = Visible { command, references: 1, opens_composite: false, closes_composite: false };
        state.visible.insert(event, entry);
    }
    drop(state);
    let key = command.queue << QUEUE_SHIFT | command.id;
    // SAFETY: our reference lasts until the callback releases it, and that has the standard's signature.
    unsafe { driver::call!(slot::SET_EVENT_CALLBACK, event, 0, on_complete as *const (), key) };
}

unsafe extern "C" fn on_complete(event: usize, _status: i32, key: u64) {
    // SAFETY: the reference that `follow` took is ours to release.
    unsafe {
        collect((key >> QUEUE_SHIFT, key & ((1 << QUEUE_SHIFT) - 1)), event);
        driver::call!(slot::RELEASE_EVENT, event);
    }
}

/// Records the times of a command that is over, unless another thread has.
///
/// # Safety
/// The event is alive.
unsafe fn collect(key: (u64, u64), event: usize) {
    // SAFETY: the caller's promise.
    let times =
        QUEUED_SUBMIT_START_END.map(|instant| unsafe { driver::number(slot::GET_PROFILING_INFO, event, instant) });
    // Recorded under the lock, so that a thread which finds nothing pending may exit at once.
    let mut state = state::lock();
    if state.pending.remove(&key).is_some() {
        match times {
            [Some(queued), Some(submit), Some(start), Some(end)] => {
                stream::emit(COMPLETE, [key.1, queued, submit, start, end])
            }
            _ => stream::emit(FAILED, [key.1]),
        }
    }
}

/// Collects the first pending command in a range, if it is over. Gives its key, and whether it was.
fn collect_first(keys: RangeInclusive<(u64, u64)>) -> Option<((u64, u64), bool)> {
    let state = state::lock();
    let (&key, &event) = state.pending.range(keys).next()?;
    // SAFETY: the callback cannot release a pending event while we hold the lock, and then we
    // have a reference of our own.
    unsafe {
        driver::call!(slot::RETAIN_EVENT, event);
        drop(state);
        let over =
            driver::number::<i32>(slot::GET_EVENT_INFO, event, EXECUTION_STATUS).is_some_and(|status| status <= 0);
        if over {
            collect(key, event);
        }
        driver::call!(slot::RELEASE_EVENT, event);
        Some((key, over))
    }
}

/// Collects a queue's commands from the oldest up to the first that is not over.
pub fn collect_finished(queue: u64) {
    while let Some((_, true)) = collect_first((queue, 0)..=(queue, u64::MAX)) {}
}

pub extern "C" fn collect_at_exit() {
    let mut next = (0, 0);
    while let Some(((queue, command), _)) = collect_first(next..=(u64::MAX, u64::MAX)) {
        next = (queue, command + 1);
    }
    // The loader may unload the driver next, after which no event can be asked for anything.
    state::lock().pending.clear();
}

/// The queue and the command behind each of the program's events that has one.
pub fn behind(events: &[usize]) -> Vec<(u64, u64)> {
    let state = state::lock();
    let known = events.iter().filter_map(|event| state.visible.get(event));
    known.map(|visible| (visible.command.queue, visible.command.id)).collect()
}

/// Amends the command's `ENQUEUE`, so that a reader never has to look ahead for a name.
pub fn name_command(event: usize, name: &[u8]) -> Option<()> {
    let mut state = state::lock();
    let command = state.visible.get(&event).filter(|_| !name.is_empty())?.command;
    storage::amend(command.position + LABEL_WORD, state.label(name));
    Some(())
}

pub fn composite(first: usize, last: usize, name: &[u8]) -> Option<()> {
    let mut state = state::lock();
    let opener = state.visible.get(&first).filter(|first| !first.opens_composite)?.command;
    let closer = state.visible.get_mut(&last).filter(|last| !last.closes_composite && !name.is_empty())?;
    closer.closes_composite = true;
    storage::amend(closer.command.position + CLOSES_WORD, opener.id);
    state.visible.get_mut(&first)?.opens_composite = true;
    storage::amend(opener.position + OPENS_WORD, state.label(name));
    Some(())
}

unsafe extern "C" fn retain(event: usize) -> i32 {
    if let Some(visible) = state::lock().visible.get_mut(&event) {
        visible.references += 1;
    }
    // SAFETY: the program's own call, passed on.
    unsafe { driver::call!(slot::RETAIN_EVENT, event) as i32 }
}

unsafe extern "C" fn release(event: usize) -> i32 {
    let mut state = state::lock();
    if let Some(visible) = state.visible.get_mut(&event) {
        visible.references -= 1;
        if visible.references == 0 {
            state.visible.remove(&event);
        }
    }
    drop(state);
    // SAFETY: the program's own call, passed on.
    unsafe { driver::call!(slot::RELEASE_EVENT, event) as i32 }
}

unsafe extern "C" fn get_profiling_info(
    event: usize,
    property: u32,
    size: usize,
    value: usize,
    size_out: usize,
) -> i32 {
    if state::lock().visible.get(&event).is_some_and(|visible| visible.command.profiling_forced) {
        return PROFILING_NOT_AVAILABLE;
    }
    // SAFETY: the program's own call, passed on.
    unsafe { driver::call!(slot::GET_PROFILING_INFO, event, property, size, value, size_out) as i32 }
}
