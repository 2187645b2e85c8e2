//! The limits that the process runs under, and the sizes of its stacks.

use core::ops::Range;

use super::sys;

#[derive(Clone, Copy)]
pub enum Resource {
    /// Passing it would kill the program with SIGXFSZ.
    FileSize = 1,
    Data = 2,
    Stack = 3,
    LockedMemory = 8,
    AddressSpace = 9,
    PendingSignals = 11,
}

pub const NONE: u64 = u64::MAX;

unsafe extern "C" {
    safe fn getrlimit(resource: i32, limits: &mut [u64; 2]) -> i32;
    fn pthread_attr_init(attributes: *mut [u64; 8]) -> i32;
    fn pthread_attr_getstacksize(attributes: *const [u64; 8], size: &mut usize) -> i32;
}

pub fn of(resource: Resource) -> u64 {
    let mut limits = [NONE; 2];
    getrlimit(resource as i32, &mut limits);
    limits[0]
}

/// How much memory each of our stores may map. Under `ulimit -v` or `-d`, nearly all is left to the program.
pub fn our_share_of_memory() -> usize {
    (of(Resource::AddressSpace).min(of(Resource::Data)) / 64) as usize
}

/// Where the first thread's stack may lie. The kernel maps nothing else that near, so the limit may be raised.
pub fn first_stack() -> Range<usize> {
    const AT_RANDOM: usize = 25;
    const SMALLEST_GAP: u64 = 120 << 20;
    let size = of(Resource::Stack).clamp(if cfg!(target_arch = "x86_64") { SMALLEST_GAP } else { 0 }, 4 << 30);
    // These bytes lie above the first frame.
    let top = sys::getauxval(AT_RANDOM);
    top.saturating_sub(size as usize)..top
}

/// The size of the stack that a thread with these attributes gets.
///
/// # Safety
/// They are null or valid.
pub unsafe fn stack_size(attributes: usize) -> usize {
    let mut defaults = [0; 8];
    let mut size = 0;
    // SAFETY: the caller's promise. The array has the size of the attributes, and fresh ones own nothing.
    unsafe {
        pthread_attr_init(&mut defaults);
        pthread_attr_getstacksize(if attributes == 0 { &defaults } else { attributes as *const _ }, &mut size);
    }
    size
}
