//! `poll` and its kin. One that waited is a wait for the first descriptor that is ready, and one that timed out a sleep.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use tracemill_codes::channels::awaited;

use super::identity::{self, Direction};
use crate::hooks::blocking::{Awaited, Call, call_of};
use crate::hooks::exports::hook;
use crate::shared::part::kind;
use crate::stacks::handlers::waiting_under;
use crate::stream::process;
use crate::system::sockets::{self, Polled};
use crate::system::sys::call;

/// `poll` and `epoll` have the same bits.
const READABLE: u32 = 1;
const WRITABLE: u32 = 4;

struct Ready {
    descriptor: i32,
    events: u32,
}

impl Ready {
    fn awaited(self) -> Option<Awaited> {
        let direction = if self.events & (READABLE | WRITABLE) == WRITABLE { Direction::Out } else { Direction::In };
        let whom = identity::of(self.descriptor, process::now()).channel(direction)?;
        let what = match direction {
            Direction::Out => awaited::ROOM,
            // A socket whose other end was closed is readable too.
            Direction::In if sockets::unread_bytes(self.descriptor) == Some(0) => awaited::END,
            Direction::In => awaited::DATA,
        };
        Some(Awaited { what, whom })
    }
}

/// `first_ready` is only called after a call that has found some.
#[inline]
fn poll(call: Call, real: impl FnOnce() -> usize, first_ready: impl FnOnce() -> Option<Ready>) -> usize {
    call.watch(kind::PIPES, real, |result| match result as i32 {
        0 => None,
        1.. => Some(first_ready().and_then(Ready::awaited).unwrap_or(Awaited::UNKNOWN)),
        _ => Some(Awaited::UNKNOWN),
    })
}

/// # Safety
/// Here and below: the kernel has just filled in what the addresses point to.
unsafe fn first_polled(list: usize, count: usize) -> Option<Ready> {
    // SAFETY: the caller's promise.
    let mut all =
        (0..count as u32 as usize).map(|index| unsafe { (list as *const Polled).add(index).read_unaligned() });
    all.find(|polled| polled.found != 0)
        .map(|polled| Ready { descriptor: polled.descriptor, events: polled.found.into() })
}

unsafe fn first_selected(count: usize, reading: usize, writing: usize) -> Option<Ready> {
    for (set, events) in [(reading, READABLE), (writing, WRITABLE)] {
        // SAFETY: the caller's promise.
        let is_set = |&bit: &i32| unsafe { (set as *const u8).add(bit as usize / 8).read() } >> (bit % 8) & 1 != 0;
        // A set may be smaller than the count says. The kernel reads no further than the process has descriptors.
        if let Some(descriptor) = (0..(count as i32).min(1024)).take_while(|_| set != 0).find(is_set) {
            return Some(Ready { descriptor, events });
        }
    }
    None
}

/// `struct epoll_event`
#[derive(Clone, Copy)]
#[cfg_attr(target_arch = "x86_64", repr(C, packed))]
#[cfg_attr(not(target_arch = "x86_64"), repr(C))]
struct Interest {
    events: u32,
    word: u64,
}

/// An epoll gives back only the program's own word, so we note which descriptor each stands for.
struct Registered {
    key: AtomicU64,
    descriptor: AtomicI32,
}

const REGISTERED_BITS: u32 = 12;

static REGISTERED: [Registered; 1 << REGISTERED_BITS] =
    [const { Registered { key: AtomicU64::new(0), descriptor: AtomicI32::new(0) } }; 1 << REGISTERED_BITS];

fn registered(epoll: usize, word: u64) -> (u64, &'static Registered) {
    let key = (word ^ u64::from(epoll as u32 + 1) << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (key, &REGISTERED[(key >> (u64::BITS - REGISTERED_BITS)) as usize])
}

unsafe fn first_of_epoll(epoll: usize, list: usize) -> Option<Ready> {
    // SAFETY: the caller's promise.
    let Interest { events, word } = unsafe { (list as *const Interest).read_unaligned() };
    let (key, entry) = registered(epoll, word);
    // libuv registers through io_uring, out of our sight, and its word is the descriptor.
    let descriptor =
        if entry.key.load(Relaxed) == key { entry.descriptor.load(Relaxed) } else { u16::try_from(word).ok()?.into() };
    Some(Ready { descriptor, events })
}

hook!("epoll_ctl", |real, epoll, operation, descriptor, interest| {
    const ADD_OR_CHANGE: [i32; 2] = [1, 3];
    let result = call!(real, epoll, operation, descriptor, interest);
    if result as i32 == 0 && ADD_OR_CHANGE.contains(&(operation as i32)) && process::records(kind::PIPES) {
        let (key, entry) = registered(epoll, (interest as *const Interest).read_unaligned().word);
        entry.descriptor.store(descriptor as i32, Relaxed);
        entry.key.store(key, Relaxed);
    }
    result
});

macro_rules! polls {
    ($($plain:literal $masked:literal;)*) => {$(
        hook!($plain, |real, list, count, a, b| {
            poll(call_of!("poll"), || call!(real, list, count, a, b), || first_polled(list, count))
        });
        hook!($masked, |real, list, count, a, mask, b| {
            let real = || waiting_under(mask, || call!(real, list, count, a, mask, b));
            poll(call_of!("ppoll"), real, || first_polled(list, count))
        });
    )*};
}
polls! {
    "poll" "ppoll";
    "__poll_chk" "__ppoll_chk";
}

hook!("select", |real, count, reading, writing, a, b| {
    poll(call_of!("select"), || call!(real, count, reading, writing, a, b), || first_selected(count, reading, writing))
});

hook!("pselect", |real, count, reading, writing, a, b, mask| {
    let real = || waiting_under(mask, || call!(real, count, reading, writing, a, b, mask));
    poll(call_of!("pselect"), real, || first_selected(count, reading, writing))
});

hook!("epoll_wait", |real, epoll, list, a, b| {
    poll(call_of!("epoll_wait"), || call!(real, epoll, list, a, b), || first_of_epoll(epoll, list))
});

hook!("epoll_pwait", |real, epoll, list, a, b, mask| {
    let real = || waiting_under(mask, || call!(real, epoll, list, a, b, mask));
    poll(call_of!("epoll_pwait"), real, || first_of_epoll(epoll, list))
});

hook!("epoll_pwait2" "GLIBC_2.35", |real, epoll, list, a, b, mask| {
    let real = || waiting_under(mask, || call!(real, epoll, list, a, b, mask));
    poll(call_of!("epoll_pwait"), real, || first_of_epoll(epoll, list))
});
