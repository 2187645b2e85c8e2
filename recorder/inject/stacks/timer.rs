//! A thread's timer. It counts CPU time, so it interrupts no sleep, and it fires on the kernel's ticks.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::shared::part::notice;
use crate::stream::process;
use crate::system::descriptors::with_descriptors;
use crate::system::files::File;
use crate::system::limits::{self, Resource};
use crate::system::memory;
use crate::system::sys::{self, address_of, number, syscall};

/// One that glibc keeps for itself. `sample_signal.rs` says why.
pub const SIGNAL: usize = 33;
/// No kernel ticks faster.
const PERIOD: u64 = 1_000_000;
/// A thread may end before it has run for a whole period.
pub const AT_FIRST_TICK: u64 = 1_000;
/// A child that is about to run another program may reset even glibc's signals.
pub const AFTER_FORK: u64 = 10_000_000;
pub const THREAD_CLOCK: i32 = 3;
/// A program that may have fewer pending signals than this needs them all. `setuid` takes one for each thread.
const LOWEST_SIGNAL_LIMIT: u64 = 1024;

/// Any thread may delete it.
pub struct Timer {
    /// The kernel's id of a clock's timer, plus 1; or 0.
    clock: AtomicUsize,
    /// A perf event lives as long as this page of it is mapped; or 0.
    perf_page: AtomicUsize,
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
    pub const fn none() -> Self {
        Self { clock: AtomicUsize::new(0), perf_page: AtomicUsize::new(0) }
    }

    /// Starts it for the calling thread, and says whether that was possible.
    pub fn start(&self, delay: u64) -> bool {
        let Some(session) = process::session() else { return false };
        if limits::of(Resource::PendingSignals) < LOWEST_SIGNAL_LIMIT {
            process::notify(notice::THREAD_NOT_SAMPLED);
            return false;
        }
        let period = session.sample_period.load(Relaxed);
        if period != 0 && self.start_perf_event(period) {
            return true;
        }
        if session.clocks_interrupt_calls.load(Relaxed) != 0 {
            process::notify(notice::OLD_KERNEL);
            return false;
        }
        if period != 0 {
            process::notify(notice::RATE_REFUSED);
        }
        let has_started = self.start_clock(delay);
        if !has_started {
            process::notify(notice::THREAD_NOT_SAMPLED);
        }
        has_started
    }

    fn start_clock(&self, delay: u64) -> bool {
        const TO_THREAD: i32 = 4;
        let notification = Notification {
            value: 0,
            signal: SIGNAL as i32,
            method: TO_THREAD,
            thread: sys::thread_id(),
            padding: [0; 11],
        };
        let mut id = 0i32;
        // SAFETY: the addresses are those of a notification, a place for the id, and a `struct itimerspec`.
        unsafe {
            let arguments = [THREAD_CLOCK as usize, address_of(&notification), address_of(&raw mut id)];
            if syscall(number::TIMER_CREATE, arguments).is_err() {
                return false;
            }
            self.clock.store(id as usize + 1, Relaxed);
            syscall(number::TIMER_SETTIME, [id as usize, 0, address_of(&[0, PERIOD, 0, delay])]).is_ok()
        }
    }

    /// This kind can fire faster than the tick, and only in the program's own code.
    fn start_perf_event(&self, period: u64) -> bool {
        const SOFTWARE_WITH_SIZE: u64 = 1 | 64 << 32;
        const TASK_CLOCK: u64 = 1;
        const USER_CODE_ONLY: u64 = 0x60;
        const ANY: usize = usize::MAX;
        const CLOSE_ON_EXEC: usize = 8;
        let thread = sys::thread_id();
        let attributes = [SOFTWARE_WITH_SIZE, TASK_CLOCK, period, 0, 0, USER_CODE_ONLY, 0, 0];
        let page = with_descriptors(|| {
            let arguments = [address_of(&attributes), thread as usize, ANY, ANY, CLOSE_ON_EXEC];
            // SAFETY: the array is the first version of `struct perf_event_attr`.
            let event = File::adopt(unsafe { syscall(number::PERF_EVENT_OPEN, arguments) }?);
            event.signal_when_ready(thread, SIGNAL)?;
            event.map(0, memory::page_size())
        });
        page.inspect(|&page| self.perf_page.store(page as usize, Relaxed)).is_ok()
    }

    pub fn is_running(&self) -> bool {
        self.clock.load(Relaxed) != 0 || self.perf_page.load(Relaxed) != 0
    }

    pub fn delete(&self) {
        // SAFETY: the timer and the page are ours, and only one thread gets each.
        unsafe {
            if let Some(id) = self.clock.swap(0, Relaxed).checked_sub(1) {
                let _ = syscall(number::TIMER_DELETE, [id]);
            }
            let page = self.perf_page.swap(0, Relaxed);
            if page != 0 {
                memory::munmap(page as *mut u8, memory::page_size());
            }
        }
    }

    /// In the child of a `fork`, which inherits neither kind.
    pub fn forget(&self) {
        self.clock.store(0, Relaxed);
        self.perf_page.store(0, Relaxed);
    }
}
