//! A thread's timer. It counts CPU time, so it interrupts no sleep, and it fires on the kernel's ticks.

use std::sync::atomic::Ordering::Relaxed;

use super::signal;
use crate::part::notice;
use crate::sys::{self, File, number};
use crate::{process, storage};

/// No kernel ticks faster.
pub const PERIOD: u64 = 1_000_000;
/// A child that is about to run another program may reset even glibc's signals.
pub const AFTER_FORK: u64 = 10_000_000;
pub const THREAD_CLOCK: i32 = 3;

#[repr(u8)]
pub enum Timer {
    None = 0,
    Clock {
        id: i32,
    },
    /// For rates above the tick's. The event lives as long as this page of it is mapped.
    PerfEvent {
        page: *mut u8,
    },
}

/// `struct sigevent`
#[repr(C)]
struct Notification {
    value: usize,
    signal: i32,
    method: i32,
    thread: i32,
    padding: [i32; 11],
}

impl Timer {
    pub fn create(&mut self) {
        let period = process::session().map_or(0, |session| session.sample_period.load(Relaxed));
        *self = Some(period).filter(|&period| period != 0).and_then(perf_event).or_else(clock).unwrap_or_else(|| {
            process::notify(notice::THREAD_NOT_SAMPLED);
            Self::None
        });
    }

    pub fn arm(&self, delay: u64) {
        self.set([0, PERIOD, 0, delay]);
    }

    pub fn disarm(&mut self) {
        match self {
            Self::PerfEvent { .. } => self.delete(),
            _ => self.set([0; 4]),
        }
    }

    fn set(&self, times: [u64; 4]) {
        if let Self::Clock { id } = *self {
            // SAFETY: the array is a `struct itimerspec`.
            unsafe { sys::syscall(number::TIMER_SETTIME, id, 0, times.as_ptr(), 0usize) };
        }
    }

    pub fn delete(&mut self) {
        // SAFETY: the timer and the page are ours.
        unsafe {
            match std::mem::replace(self, Self::None) {
                Self::None => {}
                Self::Clock { id } => drop(sys::syscall(number::TIMER_DELETE, id)),
                Self::PerfEvent { page } => drop(sys::munmap(page, sys::page_size())),
            }
        }
    }
}

fn clock() -> Option<Timer> {
    const TO_THREAD: i32 = 4;
    let notification = Notification {
        value: 0,
        signal: signal::NUMBER,
        method: TO_THREAD,
        thread: sys::thread_id(),
        padding: [0; 11],
    };
    let mut id = 0i32;
    // SAFETY: both pointers are valid.
    let result = unsafe { sys::syscall(number::TIMER_CREATE, THREAD_CLOCK, &raw const notification, &raw mut id) };
    (result == 0).then_some(Timer::Clock { id })
}

fn perf_event(period: u64) -> Option<Timer> {
    const SOFTWARE_WITH_SIZE: u64 = 1 | 64 << 32;
    const TASK_CLOCK: u64 = 1;
    const USER_CODE_ONLY: u64 = 0x60;
    const CLOSE_ON_EXEC: usize = 8;
    let thread = sys::thread_id();
    let attributes = [SOFTWARE_WITH_SIZE, TASK_CLOCK, period, 0, 0, USER_CODE_ONLY, 0, 0];
    let page = storage::with_descriptors(|| {
        // SAFETY: the array is the first version of `struct perf_event_attr`.
        let event =
            unsafe { sys::syscall(number::PERF_EVENT_OPEN, attributes.as_ptr(), thread, -1, -1, CLOSE_ON_EXEC) };
        let event = File::adopt(event)?;
        event.signal_when_ready(thread, signal::NUMBER)?;
        event.map(0, sys::page_size())
    });
    if page.is_err() {
        process::notify(notice::RATE_REFUSED);
    }
    page.ok().map(|page| Timer::PerfEvent { page })
}
