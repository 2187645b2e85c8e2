//! The `clEnqueue…` calls.

use super::commands::{self, Command};
use super::driver::{self, Hooks, slot};
use super::{host_call, queues, state};
use crate::shared::part::kind;
use crate::stream::{self, process};
use std::vec::Vec;
use tracemill_codes::opencl::{DEPENDS, ENQUEUE, ENQUEUED, QUEUE_WAITS};

const KERNEL_FUNCTION_NAME: u32 = 0x1190;
const IMAGE_ELEMENT_SIZE: u32 = 0x1111;

#[derive(Default)]
struct Request {
    kernel: usize,
    bytes: usize,
    /// A `cl_bool`: only its low half is defined.
    blocking: usize,
}

fn kernel(kernel: usize) -> Request {
    Request { kernel, ..Request::default() }
}

fn transfer(bytes: usize, blocking: usize) -> Request {
    Request { kernel: 0, bytes, blocking }
}

fn other() -> Request {
    Request::default()
}

/// # Safety
/// The region is null, or three sizes.
unsafe fn volume(region: usize) -> usize {
    // SAFETY: the caller's promise.
    let sides = unsafe { (region as *const [usize; 3]).as_ref() };
    sides.map_or(0, |sides| sides.iter().fold(1, |volume, &side| side.saturating_mul(volume)))
}

/// # Safety
/// The program passed these as an image and a region.
unsafe fn pixels(image: usize, region: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let size = driver::number(slot::GET_IMAGE_INFO, image, IMAGE_ELEMENT_SIZE);
        volume(region).saturating_mul(size.unwrap_or(0))
    }
}

/// The commands behind a wait list. Its count is a `cl_uint`: only the low half is defined.
///
/// # Safety
/// The driver has just accepted the list.
unsafe fn awaited([count, list]: [usize; 2]) -> impl Iterator<Item = u64> {
    let commands = match count as u32 == 0 || list == 0 {
        true => Vec::new(),
        // SAFETY: the caller's promise.
        false => commands::behind(unsafe { std::slice::from_raw_parts(list as *const usize, count as u32 as usize) }),
    };
    commands.into_iter().map(|(_, command)| command)
}

/// Records a command around `call`, which is given the place for its event.
///
/// # Safety
/// The queue, the kernel, the wait list and `event_out` are the program's own arguments.
unsafe fn enqueue(
    (slot, command_type): (usize, u64),
    queue: usize,
    request: Request,
    wait_list: [usize; 2],
    event_out: *mut usize,
    call: impl FnOnce(*mut usize) -> usize,
) -> usize {
    // SAFETY: the caller's promise.
    let Some(command) = (unsafe { announce(command_type, queue, &request) }) else {
        return call(event_out);
    };
    let blocking = request.blocking as u32 != 0;
    let run = || {
        let mut event = 0;
        let result = call(&raw mut event);
        if event != 0 {
            // SAFETY: the driver has made a command of it.
            unsafe { awaited(wait_list) }.for_each(|other| stream::emit_after_wait(DEPENDS, [command.id, other]));
        }
        stream::emit_after_wait(ENQUEUED, [command.id, (event != 0).into()]);
        if event == 0 {
            return result;
        }
        // SAFETY: the caller's promise, and the driver has just made the event.
        unsafe {
            commands::follow(command, event, !event_out.is_null());
            driver::give(event_out, event);
        }
        if blocking {
            commands::collect_finished(command.queue);
        }
        result
    };
    if blocking { host_call(slot, 0, &[command.id], run) } else { run() }
}

/// # Safety
/// As for [`enqueue`].
unsafe fn announce(command_type: u64, queue: usize, request: &Request) -> Option<Command> {
    if !process::records(kind::OPENCL) {
        return None;
    }
    let mut buffer = driver::TextBuffer::uninit();
    // SAFETY: the caller's promise.
    let (queue, name) = unsafe {
        let name = (request.kernel != 0)
            .then(|| driver::text(slot::GET_KERNEL_INFO, request.kernel, KERNEL_FUNCTION_NAME, &mut buffer));
        (queues::find_or_adopt(queue)?, name.filter(|name| !name.is_empty()))
    };
    let mut state = state::lock();
    let label = name.map_or(0, |name| state.label(name));
    state.commands_made += 1;
    let id = state.commands_made;
    drop(state);
    let words = [id, queue.id, command_type, request.bytes as u64, label, 0, 0];
    let position = stream::with(|stream| stream.words(process::now(), ENQUEUE, words))??;
    Some(Command { queue: queue.id, id, position, profiling_forced: queue.forced })
}

/// Each row: slot, command type, the arguments between the queue and the event, those after the event.
macro_rules! hooks {
    ($($slot:literal $type:literal $name:ident($($before:ident)* $(; $after:ident)?) $request:expr;)*) => {
        pub const HOOKS: Hooks = &[$(($slot, $name as _),)* (MARKER.0, marker as _), (QUEUE_WAIT, queue_wait as _), (BARRIER, barrier as _)];
        $(unsafe extern "C" fn $name(queue: usize, $($before: usize,)* event: *mut usize $(, $after: usize)?) -> usize {
            let [.., count, list] = [$($before),*];
            // SAFETY: the program's own call, passed on with at most another place for its event.
            unsafe {
                enqueue(($slot, $type), queue, $request, [count, list], event, |event| {
                    driver::call!($slot, queue, $($before,)* event $(, $after)?)
                })
            }
        })*
    };
}

hooks! {
    59 0x11f0 nd_range_kernel(code a b c d n list) kernel(code);
    60 0x11f1 task(code n list) kernel(code);
    61 0x11f2 native_kernel(a b c d e f n list) other();
    48 0x11f3 read_buffer(buffer blocking a size b n list) transfer(size, blocking);
    49 0x11f4 write_buffer(buffer blocking a size b n list) transfer(size, blocking);
    50 0x11f5 copy_buffer(from to a b size n list) transfer(size, 0);
    51 0x11f6 read_image(image blocking a region b c d n list) transfer(pixels(image, region), blocking);
    52 0x11f7 write_image(image blocking a region b c d n list) transfer(pixels(image, region), blocking);
    53 0x11f8 copy_image(image to a b region n list) transfer(pixels(image, region), 0);
    54 0x11f9 copy_image_to_buffer(image to a region b n list) transfer(pixels(image, region), 0);
    55 0x11fa copy_buffer_to_image(from image a b region n list) transfer(pixels(image, region), 0);
    56 0x11fb map_buffer(buffer blocking a b size n list; error) transfer(size, blocking);
    57 0x11fc map_image(image blocking a b region c d n list; error) transfer(pixels(image, region), blocking);
    58 0x11fd unmap(object a n list) other();
    105 0x11fe marker_with_wait_list(n list) other();
    72 0x11ff acquire_gl_objects(a b n list) other();
    73 0x1200 release_gl_objects(a b n list) other();
    86 0x1201 read_buffer_rect(buffer blocking a b region c d e f g n list) transfer(volume(region), blocking);
    87 0x1202 write_buffer_rect(buffer blocking a b region c d e f g n list) transfer(volume(region), blocking);
    88 0x1203 copy_buffer_rect(from to a b region c d e f n list) transfer(volume(region), 0);
    106 0x1205 barrier_with_wait_list(n list) other();
    104 0x1206 migrate(a b c n list) other();
    102 0x1207 fill_buffer(buffer a b c size n list) transfer(size, 0);
    103 0x1208 fill_image(image a b region n list) transfer(pixels(image, region), 0);
    128 0x1209 svm_free(a b c d n list) other();
    129 0x120a svm_memcpy(blocking to from size n list) transfer(size, blocking);
    130 0x120b svm_fill(to a b size n list) transfer(size, 0);
    131 0x120c svm_map(blocking a b size n list) transfer(size, blocking);
    132 0x120d svm_unmap(a n list) other();
    139 0x120e svm_migrate(a b c d n list) other();
}

const MARKER: (usize, u64) = (62, 0x11fe);
const QUEUE_WAIT: usize = 63;
const BARRIER: usize = 64;

/// OpenCL 1.1's marker must fail when it is given no place for its event.
unsafe extern "C" fn marker(queue: usize, event: *mut usize) -> usize {
    // SAFETY: the program's own call, passed on.
    unsafe {
        let call = |event: *mut usize| driver::call!(MARKER.0, queue, event);
        if event.is_null() { call(event) } else { enqueue(MARKER, queue, other(), [0, 0], event, call) }
    }
}

/// OpenCL 1.1's `clEnqueueWaitForEvents`.
unsafe extern "C" fn queue_wait(queue: usize, count: usize, list: usize) -> i32 {
    // SAFETY: the program's own call, passed on.
    let result = unsafe { driver::call!(QUEUE_WAIT, queue, count, list) } as i32;
    if let Some(queue) = queues::find(queue).filter(|_| result == 0) {
        // SAFETY: the call succeeded.
        unsafe { awaited([count, list]) }.for_each(|other| stream::emit(QUEUE_WAITS, [queue.id, other]));
    }
    result
}

/// OpenCL 1.1's `clEnqueueBarrier`.
unsafe extern "C" fn barrier(queue: usize) -> i32 {
    // SAFETY: the program's own call, passed on.
    let result = unsafe { driver::call!(BARRIER, queue) } as i32;
    if let Some(queue) = queues::find(queue).filter(|_| result == 0) {
        stream::emit(QUEUE_WAITS, [queue.id, 0]);
    }
    result
}
