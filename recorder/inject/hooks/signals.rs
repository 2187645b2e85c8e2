//! The program's calls on its signal stack and its handlers. They show and change what it would have had without
//! samples: see `stacks/signal_stack.rs`.

use super::exports::hook;
use crate::stacks::{self, handlers, life, sample_signal, signal_stack};
use crate::stream::process;
use crate::system::memory;
use crate::system::signals::{self, Action, SignalStack};
use crate::system::sys::{self, Errno, address_of, call, number};

fn may_stand_in() -> bool {
    life::is_on() && process::is_in_charge()
}

/// A call's result as glibc gives it.
pub fn as_c_result(result: Result<usize, Errno>) -> usize {
    result.unwrap_or_else(|error| {
        sys::set_errno(error);
        usize::MAX
    })
}

/// What a pointer of the program's points to, or the error that the kernel would give for it.
///
/// # Safety
/// Any bytes are a valid value.
unsafe fn read_argument<T: Copy>(address: usize) -> Result<Option<T>, Errno> {
    check_argument::<T>(address)?;
    // SAFETY: the caller's promise, and the memory is readable.
    Ok((address != 0).then(|| unsafe { (address as *const T).read_unaligned() }))
}

/// # Safety
/// The program has passed the address as a place for such a value.
unsafe fn write_result<T>(address: usize, value: T) -> Result<usize, Errno> {
    check_argument::<T>(address)?;
    if address != 0 {
        // SAFETY: the caller's promise.
        unsafe { (address as *mut T).write_unaligned(value) };
    }
    Ok(0)
}

fn check_argument<T>(address: usize) -> Result<(), Errno> {
    let is_mapped = || memory::is_readable(address) && memory::is_readable(address.wrapping_add(size_of::<T>() - 1));
    if address == 0 || process::has_withdrawn() || is_mapped() { Ok(()) } else { Err(sys::EFAULT) }
}

/// # Safety
/// The arguments are the program's, and `real` passes them on.
pub unsafe fn exchange_stack(new: usize, old: usize, real: impl FnOnce() -> usize) -> usize {
    let Some(ours) = signal_stack::ours() else { return real() };
    // SAFETY: the caller's promise.
    unsafe {
        if process::is_in_charge() {
            return as_c_result(signals::uninterrupted(|| {
                let former = signal_stack::programs();
                read_argument(new)?.map_or(Ok(()), signal_stack::set_programs)?;
                write_result(old, former)
            }));
        }
        let result = real();
        if let Some(old) =
            (old as *mut SignalStack).as_mut().filter(|old| result as i32 == 0 && old.start == ours.start)
        {
            *old = signal_stack::programs();
        }
        result
    }
}

hook!("sigaltstack", |real, new, old| exchange_stack(new, old, || call!(real, new, old)));

/// glibc's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct LibraryAction {
    handler: usize,
    mask: [u64; 16],
    flags: u32,
    restorer: usize,
}

impl LibraryAction {
    fn get(&self) -> Action {
        Action { handler: self.handler, flags: self.flags.into(), restorer: self.restorer, mask: self.mask[0] }
    }

    fn set(&mut self, action: Action) {
        self.handler = action.handler;
        self.flags = action.flags as u32;
        self.mask[0] = action.mask;
    }
}

/// # Safety
/// The arguments are the program's, and `real` is `sigaction`. glibc reads and writes these records too.
unsafe fn exchange_action(real: usize, signal: usize, new: usize, old: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let mut passed_on = (new as *const LibraryAction).as_ref().copied();
        let wanted = passed_on.as_ref().map(LibraryAction::get);
        let old = old as *mut LibraryAction;
        let former = handlers::exchange(signal as u32 as usize, wanted, may_stand_in, |new| {
            let mut address = 0;
            if let (Some(passed_on), Some(new)) = (&mut passed_on, new) {
                passed_on.set(new);
                address = address_of(passed_on);
            }
            match call!(real, signal, address, old) {
                failure if failure as i32 != 0 => Err(failure),
                _ => Ok(old.as_ref().map(LibraryAction::get).unwrap_or_default()),
            }
        });
        if let (Some(old), Ok(former)) = (old.as_mut(), former) {
            old.set(former);
        }
        former.err().unwrap_or(0)
    }
}

hook!("sigaction", |real, signal, new, old| exchange_action(real, signal, new, old));
hook!("__sigaction", |real, signal, new, old| exchange_action(real, signal, new, old));

/// The same for the system call, which also reaches the signal of the samples.
///
/// # Safety
/// The arguments are the program's.
pub unsafe fn exchange_kernel_action([signal, new, old, mask_size]: [usize; 4]) -> Result<usize, Errno> {
    let signal = signal as u32 as usize;
    // SAFETY: the caller's promise.
    unsafe {
        if mask_size != size_of::<u64>() || process::session().is_none() || !process::is_in_charge() {
            return sys::syscall(number::SIGACTION, [signal, new, old, mask_size]);
        }
        let new = read_argument::<Action>(new)?;
        if signal == stacks::SIGNAL && sample_signal::is_claimed() {
            return write_result(old, sample_signal::exchange_behind(new));
        }
        let former = handlers::exchange(signal, new, may_stand_in, |new| {
            let mut former = Action::default();
            let new = new.as_ref().map_or(0, |new| address_of(new));
            sys::syscall(number::SIGACTION, [signal, new, address_of(&raw mut former), mask_size]).map(|_| former)
        });
        write_result(old, former?)
    }
}

/// These older functions ask for no signal stack, but give back a former handler, which may be ours.
macro_rules! handler_setters {
    ($($name:literal)*) => {$(
        hook!($name, |real, signal, handler| {
            let exchange = |_| Ok::<_, ()>(Action { handler: call!(real, signal, handler), ..Action::default() });
            handlers::exchange(signal as u32 as usize, None, || false, exchange).unwrap_or_default().handler
        });
    )*};
}
handler_setters!("signal" "bsd_signal" "ssignal" "sysv_signal" "__sysv_signal" "sigset");
