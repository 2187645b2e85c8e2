//! An OpenCL layer. It needs no headers: every handle, pointer and integer travels as a word.

mod commands;
mod driver;
mod enqueue;
mod queues;
mod state;

pub use commands::{composite, name_command};
pub use queues::name_queue;
pub use state::forget_parent;

use driver::{SLOTS, slot};

use crate::shared::part::kind;
use crate::stacks;
use crate::stream::{self, process};
use std::vec::Vec;
use tracemill_codes::opencl::{AWAITS, CALL_BEGIN, CALL_END};

const INVALID_VALUE: i32 = -30;

/// # Safety
/// The pointers are null or valid, as the loader's interface for layers says.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: *mut u32, size_out: *mut usize) -> i32 {
    const API_VERSION: u32 = 0x4240;
    if name != API_VERSION || (!value.is_null() && size < 4) {
        return INVALID_VALUE;
    }
    // SAFETY: the caller's promise.
    unsafe {
        driver::give(value, 100);
        driver::give(size_out, 4);
    }
    0
}

/// # Safety
/// `next` has `count` entries, and the other pointers are valid.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    next: *const usize,
    count_out: *mut u32,
    ours_out: *mut *const usize,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { connect(count, next, count_out, ours_out) }
}

/// What newer loaders call instead. No property is defined yet.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    next: *const usize,
    count_out: *mut u32,
    ours_out: *mut *const usize,
    _properties: *const u64,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { connect(count, next, count_out, ours_out) }
}

/// Those loaders call this before they unload the drivers.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> i32 {
    commands::collect_at_exit();
    0
}

/// # Safety
/// As for [`clInitLayer`].
unsafe fn connect(count: u32, next: *const usize, count_out: *mut u32, ours_out: *mut *const usize) -> i32 {
    let count = SLOTS.min(count as usize);
    // SAFETY: the caller's promise.
    let next = unsafe { std::slice::from_raw_parts(next, count) };
    // A second loader, or a second mention in the list, would make us our own successor.
    if !driver::connect(next) {
        return INVALID_VALUE;
    }
    let ours = next.to_vec().leak();
    let host_calls = [
        (slot::FINISH, finish as *const ()),
        (slot::WAIT_FOR_EVENTS, wait_for_events as _),
        (slot::BUILD_PROGRAM, build_program as _),
        (slot::COMPILE_PROGRAM, compile_program as _),
        (slot::LINK_PROGRAM, link_program as _),
    ];
    for &(slot, hook) in [&host_calls, queues::HOOKS, commands::HOOKS, enqueue::HOOKS].concat().iter() {
        if let Some(entry) = ours.get_mut(slot).filter(|entry| **entry != 0 && process::records(kind::OPENCL)) {
            *entry = hook as usize;
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        driver::give(count_out, count as u32);
        driver::give(ours_out, ours.as_ptr());
    }
    0
}

/// Records a call in which the host waits: for a whole queue, for some commands, or for a compiler.
fn host_call<T>(slot: usize, queue: u64, awaited: &[u64], call: impl FnOnce() -> T) -> T {
    stream::with(|stream| {
        let time = process::now();
        stacks::caller(stream, time);
        stream.words(time, CALL_BEGIN, [slot as u64, queue]);
        for &command in awaited {
            stream.words(time, AWAITS, [command]);
        }
    });
    let result = call();
    stream::emit_after_wait(CALL_END, []);
    result
}

unsafe extern "C" fn finish(queue: usize) -> i32 {
    let id = queues::find(queue).map_or(0, |queue| queue.id);
    host_call(slot::FINISH, id, &[], || {
        // SAFETY: the program's own call, passed on.
        let result = unsafe { driver::call!(slot::FINISH, queue) };
        commands::collect_finished(id);
        result as i32
    })
}

unsafe extern "C" fn wait_for_events(count: u32, events: *const usize) -> i32 {
    let handles = match events.is_null() {
        true => &[][..],
        // SAFETY: the program passes that many events.
        false => unsafe { std::slice::from_raw_parts(events, count as usize) },
    };
    let (mut queues, awaited): (Vec<_>, Vec<_>) = commands::behind(handles).into_iter().unzip();
    queues.dedup();
    host_call(slot::WAIT_FOR_EVENTS, 0, &awaited, || {
        // SAFETY: the program's own call, passed on.
        let result = unsafe { driver::call!(slot::WAIT_FOR_EVENTS, count, events) };
        queues.into_iter().for_each(commands::collect_finished);
        result as i32
    })
}

macro_rules! build_calls {
    ($($name:ident $slot:ident ($($argument:ident)*))*) => {$(
        unsafe extern "C" fn $name($($argument: usize),*) -> usize {
            // SAFETY: the program's own call, passed on.
            host_call(slot::$slot, 0, &[], || unsafe { driver::call!(slot::$slot, $($argument),*) })
        }
    )*};
}

build_calls! {
    build_program BUILD_PROGRAM (a b c d e f)
    compile_program COMPILE_PROGRAM (a b c d e f g h i)
    link_program LINK_PROGRAM (a b c d e f g h i)
}
