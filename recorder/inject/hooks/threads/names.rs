//! The names that a program gives its threads.

use std::ffi::{CStr, c_char};

use tracemill_codes::threads::NAME;

use super::hook;
use crate::stream::{self, process};
use crate::system::sys::{self, call};

/// The kernel keeps no more.
const LONGEST: usize = 15;

/// # Safety
/// The kernel has just taken the name.
pub unsafe fn note(thread: usize, name: usize) {
    if !super::is_recorded() {
        return;
    }
    let mut copy = [0; LONGEST + 1];
    for (index, byte) in copy[..LONGEST].iter_mut().enumerate() {
        // SAFETY: the caller's promise. The kernel has read up to the end, or as far as it keeps.
        *byte = unsafe { (name as *const c_char).add(index).read() } as u8;
        if *byte == 0 {
            break;
        }
    }
    let name = CStr::from_bytes_until_nul(&copy).unwrap_or_default().to_bytes();
    stream::with(|stream| {
        if thread == sys::pthread_self() {
            super::state().waits.introduce(stream, process::now(), 0);
        }
        stream.texts(NAME, &[thread as u64], &[name])
    });
}

hook!("pthread_setname_np", |real, thread, name| {
    let result = call!(real, thread, name);
    if result as i32 == 0 {
        note(thread, name);
    }
    result
});
