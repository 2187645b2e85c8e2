//! Calls to the layer or the driver below us.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::vec::Vec;

/// The entries of the dispatch table up to OpenCL 3.0.
pub const SLOTS: usize = 149;

pub type Hooks = &'static [(usize, *const ())];

pub mod slot {
    pub const GET_DEVICE_INFO: usize = 3;
    pub const CREATE_QUEUE: usize = 9;
    pub const GET_QUEUE_INFO: usize = 12;
    pub const GET_IMAGE_INFO: usize = 21;
    pub const BUILD_PROGRAM: usize = 30;
    pub const GET_KERNEL_INFO: usize = 39;
    pub const WAIT_FOR_EVENTS: usize = 41;
    pub const GET_EVENT_INFO: usize = 42;
    pub const RETAIN_EVENT: usize = 43;
    pub const RELEASE_EVENT: usize = 44;
    pub const GET_PROFILING_INFO: usize = 45;
    pub const FINISH: usize = 47;
    pub const SET_EVENT_CALLBACK: usize = 81;
    pub const COMPILE_PROGRAM: usize = 98;
    pub const LINK_PROGRAM: usize = 99;
    pub const CREATE_QUEUE_WITH_PROPERTIES: usize = 123;
}

static NEXT: OnceLock<Vec<usize>> = OnceLock::new();

/// False if the table is too old to serve us, or we have one already.
pub fn connect(next: &[usize]) -> bool {
    next.len() > slot::SET_EVENT_CALLBACK && NEXT.set(next.to_vec()).is_ok()
}

pub fn entry(slot: usize) -> usize {
    NEXT.get().map_or(0, |next| next[slot])
}

/// Calls a slot.
macro_rules! call {
    ($slot:expr, $($argument:expr),*) => {
        $crate::system::sys::call!($crate::hooks::opencl::driver::entry($slot), $($argument),*)
    };
}
pub(crate) use call;

/// Stores a result where the caller wants it, if it does.
///
/// # Safety
/// The pointer is null or valid.
pub unsafe fn give<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe { place.write_unaligned(value) };
    }
}

/// An integer property from one of the `clGet…Info` calls.
///
/// # Safety
/// The object is alive, and of the kind that the slot takes.
pub unsafe fn number<T: Default>(slot: usize, object: usize, property: u32) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the caller's promise, and the size is the value's.
    let status = unsafe { call!(slot, object, property, size_of::<T>(), &raw mut value, 0) };
    (status as i32 == 0).then_some(value)
}

/// Room for a string property.
pub type TextBuffer = MaybeUninit<[u8; 4096]>;

/// A string property. It is empty if the driver has none, or one that does not fit.
///
/// # Safety
/// As for [`number`].
pub unsafe fn text(slot: usize, object: usize, property: u32, buffer: &mut TextBuffer) -> &[u8] {
    let mut size = 0usize;
    // SAFETY: the caller's promise. On success the driver has written `size` bytes of the buffer.
    let text = unsafe {
        let status = call!(slot, object, property, size_of::<TextBuffer>(), buffer.as_mut_ptr(), &raw mut size);
        std::slice::from_raw_parts(buffer.as_ptr().cast::<u8>(), if status as i32 == 0 { size } else { 0 })
    };
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}
