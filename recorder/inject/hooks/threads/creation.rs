//! The starts and joins of threads. Each new one begins in a trampoline of ours.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::hook;
use super::signals::wait;
use super::waits::Wait;
use crate::hooks::exports::return_address;
use crate::hooks::lifecycle;
use crate::shared::part::kind;
use crate::stacks::life;
use crate::stream::objects::{self, Runtime};
use crate::stream::{self, process};
use crate::system::limits;
use crate::system::sys::call;
use tracemill_codes::threads::{CREATE, function_number};

/// In the place of a thread's id.
const HELPER: u64 = 0;
/// Likewise, for a thread that is only sampled.
const UNANNOUNCED: u64 = 1;
/// More threads than this are seldom between their creation and their start. The rest start unseen.
const MOST_STARTING: usize = 4096;

/// What a new thread is to run. It is not on the heap, since a thread's first `free` would give it an arena.
struct Start {
    is_taken: AtomicBool,
    routine: AtomicUsize,
    argument: AtomicUsize,
    id: AtomicU64,
    /// 0 if it is not sampled.
    stack_size: AtomicUsize,
}

static STARTS: [Start; MOST_STARTING] = [const {
    Start {
        is_taken: AtomicBool::new(false),
        routine: AtomicUsize::new(0),
        argument: AtomicUsize::new(0),
        id: AtomicU64::new(0),
        stack_size: AtomicUsize::new(0),
    }
}; MOST_STARTING];

hook!("pthread_create", |real, handle, attributes, routine, argument| {
    let real = |routine, argument| call!(real, handle, attributes, routine, argument);
    create(attributes, [routine, argument], return_address!(), real)
});

macro_rules! c11_threads {
    ($($version:literal)*) => {$(
        hook!("thrd_create" $version, |real, handle, routine, argument| {
            create(0, [routine, argument], return_address!(), |routine, argument| call!(real, handle, routine, argument))
        });
    )*};
}
c11_threads!("GLIBC_2.28" "GLIBC_2.34");

/// # Safety
/// The attributes are null, or the program's own argument.
unsafe fn create(
    attributes: usize,
    [routine, argument]: [usize; 2],
    caller: usize,
    real: impl Fn(usize, usize) -> usize,
) -> usize {
    let real = |routine, argument| {
        let result = real(routine, argument);
        life::after_thread_creation();
        result
    };
    let Some(start) = prepare(routine, argument, caller) else { return real(routine, argument) };
    // What a helper does shows as a command or a call already.
    let is_sampled = life::is_on() && start.id.load(Relaxed) != HELPER;
    // SAFETY: the caller's promise.
    let stack_size = if is_sampled { unsafe { limits::stack_size(attributes) } } else { 0 };
    start.stack_size.store(stack_size, Relaxed);
    let result = real(begin as *const () as usize, std::ptr::from_ref(start) as usize);
    if result as i32 != 0 {
        start.is_taken.store(false, Release);
    }
    result
}

/// `None` for a thread that we leave alone. OpenMP's are announced when they join a region.
fn prepare(routine: usize, argument: usize, caller: usize) -> Option<&'static Start> {
    if !process::records(kind::THREADS | kind::SAMPLES) {
        return None;
    }
    lifecycle::watch_thread_ends();
    let id = match super::is_recorded() {
        true => match stream::with(|stream| objects::containing(stream, caller))??.runtime {
            Some(Runtime::OpenMp) => UNANNOUNCED,
            Some(Runtime::Other) => HELPER,
            None => stream::fresh_id(),
        },
        false if process::records(kind::THREADS) => HELPER,
        false => UNANNOUNCED,
    };
    let start = STARTS.iter().find(|start| !start.is_taken.swap(true, Acquire))?;
    start.routine.store(routine, Relaxed);
    start.argument.store(argument, Relaxed);
    start.id.store(id, Relaxed);
    if ![HELPER, UNANNOUNCED].contains(&id) {
        stream::emit(CREATE, [id]);
    }
    Some(start)
}

extern "C" fn begin(start: &Start) -> usize {
    let routine = start.routine.load(Relaxed);
    let argument = start.argument.load(Relaxed);
    let id = start.id.load(Relaxed);
    let stack_size = start.stack_size.load(Relaxed);
    start.is_taken.store(false, Release);
    let state = super::state();
    if id == HELPER {
        state.is_helper.set(true);
    } else if id != UNANNOUNCED {
        stream::with(|stream| state.waits.introduce(stream, process::now(), id));
    }
    if stack_size != 0 {
        life::begin_thread(stack_size, &stack_size);
    }
    // SAFETY: these are the routine and the argument that the program passed.
    let result = unsafe { call!(routine, argument) };
    // Stacks begin at this frame, so it must not end in a jump.
    std::hint::black_box(&stack_size);
    result
}

hook!("pthread_join", |real, handle, result| wait!("pthread_join", handle, call!(real, handle, result)));
