//! The one entry point behind `tracemill.h`. The numbers of its requests never change.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::opencl;
use crate::shared::part;
use crate::stream::{self, process, sites, storage};
use tracemill_codes::{self as codes, timers};

const LARGEST_PAYLOAD: usize = 65_000;

mod request {
    pub const NOW: u32 = 1;
    pub const EVENT: u32 = 2;
    pub const NAME_QUEUE: u32 = 3;
    pub const NAME_COMMAND: u32 = 4;
    pub const COMPOSITE: u32 = 5;
    pub const STOPWATCH_START: u32 = 6;
    pub const STOPWATCH_STOP: u32 = 7;
    pub const TIMER_START: u32 = 8;
    pub const TIMER_STOP: u32 = 9;
    pub const COUNTER_ADD: u32 = 10;
    pub const COUNTER_ZERO: u32 = 11;
    pub const LINK: u32 = 12;
    pub const SUSPEND: u32 = 13;
    pub const RESUME: u32 = 14;
    pub const RESET: u32 = 15;
    pub const TITLE: u32 = 16;
}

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
    if !process::records(part::kind::ANY) {
        // A sandbox may forbid reading the cycle counter.
        let has_clock = process::session().is_some() && !process::has_withdrawn();
        return if request == request::NOW && has_clock { process::now() } else { 0 };
    }
    // SAFETY: each request reads its pointers as the types that the header gives them.
    let recorded = unsafe {
        match request {
            request::NAME_QUEUE..=request::STOPWATCH_STOP if !process::records(part::kind::OPENCL) => return 0,
            request::NOW => return process::now(),
            request::EVENT => user_event((n >> 32) as u32, a.cast(), n as u32 as usize),
            request::NAME_QUEUE => opencl::name_queue(a as usize, text(b)),
            request::NAME_COMMAND => opencl::name_command(a as usize, text(b)),
            request::COMPOSITE => opencl::composite(a as usize, n as usize, text(b)),
            request::STOPWATCH_START => words(codes::opencl::STOPWATCH_START, []),
            request::STOPWATCH_STOP => words(codes::opencl::STOPWATCH_STOP, []),
            request::TIMER_START => meter(a.cast(), timers::TIMER).and_then(|id| words(timers::START, [id])),
            request::TIMER_STOP => meter(a.cast(), timers::TIMER).and_then(|id| words(timers::STOP, [id])),
            request::COUNTER_ADD => meter(a.cast(), timers::COUNTER).and_then(|id| words(timers::ADD, [id, n])),
            request::COUNTER_ZERO => meter(a.cast(), timers::COUNTER).and_then(|id| words(timers::ZERO, [id])),
            request::LINK => texts(timers::LINK, &[text(a), text(b)]),
            request::SUSPEND => texts(timers::SUSPEND, &[text(a)]),
            request::RESUME => texts(timers::RESUME, &[text(a)]),
            request::RESET => texts(timers::RESET, &[text(a)]),
            request::TITLE => texts(timers::TITLE, &[text(a)]),
            _ => None,
        }
    };
    if recorded.is_none()
        && let Some(head) = storage::head()
    {
        head.bad_annotations.fetch_add(1, Relaxed);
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
    stream::with(|stream| stream.texts(code, &[], texts));
    Some(())
}

/// # Safety
/// The pointer is null, or to a meter whose strings are null or valid.
unsafe fn meter(meter: *const Meter, definition: u32) -> Option<u64> {
    // SAFETY: the caller's promise.
    let meter = unsafe { meter.as_ref() }.filter(|meter| !meter.name.is_null())?;
    let id = sites::cached_id(&meter.id, |id| {
        let strings = [meter.context, meter.name, meter.description, meter.parent];
        // SAFETY: the caller's promise.
        let strings = strings.map(|string| unsafe { text(string) });
        let count = if definition == timers::TIMER { 4 } else { 3 };
        stream::define(definition, &[id], &strings[..count])
    });
    // Without a definition, the event cannot be recorded either.
    Some(id.unwrap_or(0))
}

/// # Safety
/// The payload is null, or has `size` bytes.
unsafe fn user_event(code: u32, payload: *const u8, size: usize) -> Option<()> {
    let reserved = codes::RESERVED.contains(&code);
    if reserved || size > LARGEST_PAYLOAD || (payload.is_null() && size > 0) {
        return None;
    }
    // SAFETY: the caller's promise; a copy of no bytes may start from null.
    let copy = |event: &mut [u8]| unsafe { payload.copy_to_nonoverlapping(event.as_mut_ptr(), size) };
    stream::with(|stream| stream.packed(process::now(), code, size, copy));
    Some(())
}
