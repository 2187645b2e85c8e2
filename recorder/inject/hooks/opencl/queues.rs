//! Queues. Each gets profiling turned on, and the program is not shown that.

use std::sync::Arc;
use std::vec::Vec;

use super::driver::{self, Hooks, slot};
use super::state;
use crate::stream;
use tracemill_codes::opencl::{DEVICE, QUEUE, QUEUE_NAME};

const PROFILING: u64 = 2;
const DEVICE_NAME: u32 = 0x102b;
const QUEUE_DEVICE: u32 = 0x1091;
const QUEUE_PROPERTIES: u32 = 0x1093;
const QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;

pub const HOOKS: Hooks = &[
    (slot::CREATE_QUEUE, create as _),
    (slot::CREATE_QUEUE_WITH_PROPERTIES, create_with_properties as _),
    (slot::GET_QUEUE_INFO, get_info as _),
];

#[derive(Clone)]
pub struct Queue {
    pub id: u64,
    /// Profiling is on only because we turned it on.
    pub forced: bool,
    /// The list of properties as the program gave it.
    list: Option<Arc<[u64]>>,
}

pub fn find(handle: usize) -> Option<Queue> {
    state::lock().queues.get(&handle).cloned()
}

/// Also takes in a queue that an extension made behind our back.
///
/// # Safety
/// The program passed the handle as a queue.
pub unsafe fn find_or_adopt(handle: usize) -> Option<Queue> {
    find(handle).or_else(|| {
        // SAFETY: the caller's promise.
        unsafe {
            let device = driver::number(slot::GET_QUEUE_INFO, handle, QUEUE_DEVICE)?;
            let properties = driver::number(slot::GET_QUEUE_INFO, handle, QUEUE_PROPERTIES)?;
            Some(register(handle, device, properties, None))
        }
    })
}

pub fn name_queue(handle: usize, name: &[u8]) -> Option<()> {
    let queue = find(handle).filter(|_| !name.is_empty())?;
    let label = state::lock().label(name);
    stream::define(QUEUE_NAME, &[queue.id, label], &[]);
    Some(())
}

/// # Safety
/// The device is alive.
unsafe fn register(handle: usize, device: usize, properties: u64, list: Option<Arc<[u64]>>) -> Queue {
    let mut buffer = driver::TextBuffer::uninit();
    // SAFETY: the caller's promise.
    let name = unsafe { driver::text(slot::GET_DEVICE_INFO, device, DEVICE_NAME, &mut buffer) };
    let mut state = state::lock();
    let next_device = state.devices.len() as u64 + 1;
    let device = *state.devices.entry(device).or_insert_with(|| {
        stream::define(DEVICE, &[next_device], &[name]);
        next_device
    });
    state.queues_made += 1;
    let queue = Queue { id: state.queues_made, forced: properties & PROFILING == 0, list };
    stream::define(QUEUE, &[queue.id, device, properties], &[]);
    state.queues.insert(handle, queue.clone());
    queue
}

unsafe extern "C" fn create(context: usize, device: usize, properties: u64, error: usize) -> usize {
    // SAFETY: the program's own call, with a flag that every device must accept.
    unsafe {
        let queue = driver::call!(slot::CREATE_QUEUE, context, device, properties | PROFILING, error);
        if queue != 0 {
            register(queue, device, properties, None);
        }
        queue
    }
}

unsafe extern "C" fn create_with_properties(context: usize, device: usize, list: *const u64, error: usize) -> usize {
    let mut given = Vec::new();
    // SAFETY: a list is pairs of words, closed by a 0.
    unsafe {
        while !list.is_null() && *list.add(given.len()) != 0 {
            given.extend(list.add(given.len()).cast::<[u64; 2]>().read());
        }
    }
    let mut ours = given.clone();
    let key = ours.iter().step_by(2).position(|&key| key == u64::from(QUEUE_PROPERTIES));
    let value = key.map_or(ours.len(), |pair| 2 * pair) + 1;
    if key.is_none() {
        ours.extend([u64::from(QUEUE_PROPERTIES), 0]);
    }
    let properties = ours[value];
    ours[value] |= PROFILING;
    ours.push(0);
    given.extend((!list.is_null()).then_some(0));
    // SAFETY: the program's own call, with a flag that every device must accept.
    unsafe {
        let queue = driver::call!(slot::CREATE_QUEUE_WITH_PROPERTIES, context, device, ours.as_ptr(), error);
        if queue != 0 {
            register(queue, device, properties, Some(given.into()));
        }
        queue
    }
}

unsafe extern "C" fn get_info(handle: usize, property: u32, size: usize, value: *mut u64, size_out: *mut usize) -> i32 {
    let forced = find(handle).filter(|queue| queue.forced);
    // SAFETY: the program's own call. We write no more than the `size` bytes that it has room for.
    unsafe {
        if let (QUEUE_PROPERTIES_ARRAY, Some(Queue { list: Some(list), .. })) = (property, &forced)
            && driver::call!(slot::GET_QUEUE_INFO, handle, property, 0, 0, &mut 0usize as *mut usize) as i32 == 0
        {
            if !value.is_null() {
                if size < size_of_val(&**list) {
                    return super::INVALID_VALUE;
                }
                value.cast::<u8>().copy_from(list.as_ptr().cast(), size_of_val(&**list));
            }
            driver::give(size_out, size_of_val(&**list));
            return 0;
        }
        let status = driver::call!(slot::GET_QUEUE_INFO, handle, property, size, value, size_out) as i32;
        if status == 0 && property == QUEUE_PROPERTIES && forced.is_some() && !value.is_null() {
            value.write_unaligned(value.read_unaligned() & !PROFILING);
        }
        status
    }
}
