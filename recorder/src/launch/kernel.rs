//! What the recorded processes must know of the kernel, and of the filters that they inherit from us.

use std::ffi::CStr;
use std::fs;
use std::io::{Read, Write};
use std::ptr::{null, null_mut};

use crate::shared::status;

pub fn system_call_filters() -> u64 {
    status::system_call_filters(&fs::read("/proc/self/status").unwrap_or_default())
}

/// A filter may kill a process for calling `process_vm_readv`, so a child of ours tries it first.
pub fn may_copy_memory() -> bool {
    if system_call_filters() == 0 {
        return true;
    }
    let Ok((mut answer, mut survival)) = std::io::pipe() else { return false };
    // SAFETY: the child makes only system calls that concern itself, and ends without the parent's destructors.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::process_vm_readv(libc::getpid(), null(), 0, null(), 0, 0);
            let _ = survival.write(&[0]);
            libc::_exit(0);
        } else if child > 0 {
            libc::waitpid(child, null_mut(), 0);
        }
    }
    drop(survival);
    answer.read_exact(&mut [0]).is_ok()
}

/// Whether a CPU-time timer raises its signal from the tick itself. A system call that is about to sleep then fails
/// with `EINTR`. Later kernels wait until the thread is on its way back to the program.
pub fn clocks_interrupt_calls() -> bool {
    let first_safe = if cfg!(target_arch = "x86_64") { (5, 9) } else { (5, 16) };
    let release = release();
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit()).map(|digits| digits.parse().unwrap_or(0));
    let version: (u32, u32) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    // A distribution may have taken the change into an older kernel.
    let has_change = |options: String| options.contains("CONFIG_POSIX_CPU_TIMERS_TASK_WORK=y");
    version < first_safe && !fs::read_to_string(format!("/boot/config-{release}")).is_ok_and(has_change)
}

fn release() -> String {
    // SAFETY: zeroes are a valid record, and the call leaves a string in each field.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        CStr::from_ptr(names.release.as_ptr()).to_string_lossy().into_owned()
    }
}
