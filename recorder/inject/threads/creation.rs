//! The starts and joins of threads. Each new one begins in a trampoline of ours.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::hook;
use super::signals::wait;
use super::waits::Wait;
use crate::codes::threads::{CREATE, function_number};
use crate::exports::{call, return_address};
use crate::objects::{self, Runtime};
use crate::part::kind;
use crate::{process, stream, thread};

/// In the place of a thread's id.
const HELPER: u64 = 0;
/// More threads than this are seldom between their creation and their start. The rest start unseen.
const MOST_STARTING: usize = 4096;

/// What a new thread is to run. It is not on the heap, since a thread's first `free` would give it an arena.
struct Start {
    is_taken: AtomicBool,
    routine: AtomicUsize,
    argument: AtomicUsize,
    id: AtomicU64,
}

static STARTS: [Start; MOST_STARTING] = [const {
    Start {
        is_taken: AtomicBool::new(false),
        routine: AtomicUsize::new(0),
        argument: AtomicUsize::new(0),
        id: AtomicU64::new(0),
    }
}; MOST_STARTING];

hook!("pthread_create", |real, handle, attributes, routine, argument| {
    let create = |routine, argument| call!(real, handle, attributes, routine, argument);
    let Some(start) = prepare(routine, argument, return_address!()) else { return create(routine, argument) };
    let result = create(begin as *const () as usize, std::ptr::from_ref(start) as usize);
    if result as i32 != 0 {
        start.is_taken.store(false, Release);
    }
    result
});

/// `None` for a thread that we leave alone. OpenMP's are seen when they join a region.
fn prepare(routine: usize, argument: usize, caller: usize) -> Option<&'static Start> {
    if !process::records(kind::THREADS) {
        return None;
    }
    stream::watch_thread_ends();
    let id = match super::is_recorded() {
        true => match stream::with(|stream| objects::containing(stream, caller))??.runtime {
            Some(Runtime::OpenMp) => return None,
            Some(Runtime::Other) => HELPER,
            None => stream::fresh_id(),
        },
        false => HELPER,
    };
    let start = STARTS.iter().find(|start| !start.is_taken.swap(true, Acquire))?;
    start.routine.store(routine, Relaxed);
    start.argument.store(argument, Relaxed);
    start.id.store(id, Relaxed);
    if id != HELPER {
        stream::emit(CREATE, [id]);
    }
    Some(start)
}

extern "C" fn begin(start: &Start) -> usize {
    let routine = start.routine.load(Relaxed);
    let argument = start.argument.load(Relaxed);
    let id = start.id.load(Relaxed);
    start.is_taken.store(false, Release);
    let state = &thread::current().threads;
    if id == HELPER {
        state.is_helper.set(true);
    } else {
        stream::with(|stream| state.waits.introduce(stream, process::now(), id));
    }
    // SAFETY: these are the routine and the argument that the program passed.
    unsafe { call!(routine, argument) }
}

hook!("pthread_join", |real, handle, result| wait!("pthread_join", handle, call!(real, handle, result)));
