//! The one entry point behind `tracemill.h`. The numbers of its requests never change.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU64;

use crate::codes::{self, timers};
use crate::{opencl, part, process, sites, stream};

const LARGEST_PAYLOAD: usize = 65_000;

/// `tracemill_meter`.
#[repr(C)]
struct Meter {
    context: *const c_char,
    name: *const c_char,
    description: *const c_char,
    parent: *const c_char,
    id: AtomicU64,
}

/// # Safety
/// `a` and `b` are null, or what the header's function for the request passes.
#[unsafe(no_mangle)]
unsafe extern "C" fn tracemill_annotate(request: u32, a: *const c_char, b: *const c_char, n: u64) -> u64 {
    // SAFETY: each request reads its pointers as the types that the header gives them.
    let recorded = unsafe {
        match request {
            1 => return process::now(),
            2 => user_event((n >> 32) as u32, a.cast(), n as u32 as usize),
            3 => opencl::name_queue(a as usize, text(b)),
            4 => opencl::name_command(a as usize, text(b)),
            5 => opencl::composite(a as usize, n as usize, text(b)),
            6 => words(codes::opencl::STOPWATCH_START, []),
            7 => words(codes::opencl::STOPWATCH_STOP, []),
            8 => meter(a.cast(), timers::TIMER).and_then(|id| words(timers::START, [id])),
            9 => meter(a.cast(), timers::TIMER).and_then(|id| words(timers::STOP, [id])),
            10 => meter(a.cast(), timers::COUNTER).and_then(|id| words(timers::ADD, [id, n])),
            11 => meter(a.cast(), timers::COUNTER).and_then(|id| words(timers::ZERO, [id])),
            12 => texts(timers::LINK, &[text(a), text(b)]),
            13 => texts(timers::SUSPEND, &[text(a)]),
            14 => texts(timers::RESUME, &[text(a)]),
            15 => texts(timers::RESET, &[text(a)]),
            16 => texts(timers::TITLE, &[text(a)]),
            _ => None,
        }
    };
    if recorded.is_none() {
        process::count_bad_annotation();
    }
    0
}

/// # Safety
/// The pointer is null, or to a string that outlives the result.
unsafe fn text<'a>(pointer: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if pointer.is_null() { b"" } else { unsafe { CStr::from_ptr(pointer) }.to_bytes() }
}

fn words<const N: usize>(code: u32, words: [u64; N]) -> Option<()> {
    stream::emit(code, words);
    Some(())
}

fn texts(code: u32, texts: &[&[u8]]) -> Option<()> {
    stream::with(|stream| {
        stream.packed(code, process::packed_size(&[], texts), |payload| {
            process::pack(payload, &[], texts);
        });
    });
    Some(())
}

/// # Safety
/// The pointer is null, or to a meter whose strings are null or valid.
unsafe fn meter(meter: *const Meter, definition: u32) -> Option<u64> {
    // SAFETY: the caller's promise.
    let meter = unsafe { meter.as_ref() }.filter(|meter| !meter.name.is_null())?;
    Some(sites::cached_id(&meter.id, |id| {
        let strings = [meter.context, meter.name, meter.description, meter.parent];
        // SAFETY: the caller's promise.
        let strings = strings.map(|string| unsafe { text(string) });
        let count = if definition == timers::TIMER { 4 } else { 3 };
        process::define(definition, &[id], &strings[..count]);
    }))
}

/// # Safety
/// The payload is null, or has `size` bytes.
unsafe fn user_event(code: u32, payload: *const u8, size: usize) -> Option<()> {
    let reserved = code == part::LINK_CODE || codes::RESERVED.contains(&code);
    if reserved || size > LARGEST_PAYLOAD || (payload.is_null() && size > 0) {
        return None;
    }
    // SAFETY: the caller's promise; a copy of no bytes may start from null.
    let copy = |event: &mut [u8]| unsafe { payload.copy_to_nonoverlapping(event.as_mut_ptr(), size) };
    stream::with(|stream| stream.packed(code, size, copy));
    Some(())
}
