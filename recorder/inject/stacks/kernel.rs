//! The time in the kernel and the page faults that belong to each sample.
//!
//! Most kernels book a whole tick as time in the kernel if it finds the thread there, and the same tick takes our sample.
//! So the booked time tells of the very instant of the sample, however short the functions are. `getrusage` would blur that,
//! since it scales the ticks to the exact CPU time, but two clocks give them as they were booked.

use core::ops::Range;

use tracemill_codes::sampling::{IN_KERNEL, kernel_entry};

use super::machine::Registers;
use crate::shared::clock;
use crate::stream::Stream;

/// The kernel's names for this thread's booked time: all of it, and the part outside the kernel.
const BOOKED_CLOCK: i32 = -4;
const USER_CLOCK: i32 = -3;

/// What was booked between two signals of the timer.
#[derive(Clone, Copy)]
pub struct Tick {
    all: u64,
    in_kernel: u64,
}

pub struct KernelUse {
    /// These two are of the thread's whole life, at the latest signal.
    booked: Tick,
    faults: u64,
    /// Those since the latest sample, and whether a signal has been passed over since.
    new_faults: u64,
    has_passed_over: bool,
    /// The latest call that had no samples for being long: when it began, its time in the kernel and its faults.
    call_began: u64,
    in_call: [u64; 2],
}

fn booked_so_far() -> Tick {
    let all = clock::read(BOOKED_CLOCK);
    Tick { all, in_kernel: all.saturating_sub(clock::read(USER_CLOCK)) }
}

impl KernelUse {
    /// A new thread has used nothing yet, but a process's first may have run another program.
    pub fn new(faults: u64, is_first_thread: bool) -> Self {
        let booked = if is_first_thread { booked_so_far() } else { Tick { all: 0, in_kernel: 0 } };
        Self { booked, faults, new_faults: 0, has_passed_over: false, call_began: 0, in_call: [0; 2] }
    }

    /// For each signal. `faults` is the thread's count.
    pub fn measure(&mut self, faults: u64) -> Tick {
        self.new_faults += faults.saturating_sub(core::mem::replace(&mut self.faults, faults));
        let earlier = core::mem::replace(&mut self.booked, booked_so_far());
        Tick {
            all: self.booked.all.saturating_sub(earlier.all),
            in_kernel: self.booked.in_kernel.saturating_sub(earlier.in_kernel),
        }
    }

    /// Follows a sample.
    pub fn report(&mut self, stream: &Stream, time: u64, tick: Tick, registers: Registers) {
        let entry = match 2 * tick.in_kernel > tick.all {
            false => kernel_entry::NONE,
            true if registers.follows_system_call() => kernel_entry::SYSTEM_CALL,
            true => kernel_entry::TRAP,
        };
        let faults = core::mem::take(&mut self.new_faults);
        self.has_passed_over = false;
        if tick.in_kernel > 0 || faults > 0 {
            stream.words(time, IN_KERNEL, [tick.in_kernel, faults, entry]);
        }
    }

    /// For a signal in a wait or a library's call. The faults before the first of those were mostly taken by the work.
    pub fn pass_over(&mut self) {
        if core::mem::replace(&mut self.has_passed_over, true) {
            self.new_faults = 0;
        }
    }

    /// For a signal in a long call that may block.
    pub fn add_to_call(&mut self, call_began: u64, tick: Tick) {
        // The faults up to its first signal may be of the work before it, and stay for the next sample.
        if core::mem::replace(&mut self.call_began, call_began) != call_began {
            self.in_call = [0; 2];
        } else {
            self.in_call[1] += core::mem::take(&mut self.new_faults);
        }
        self.in_call[0] += tick.in_kernel;
    }

    /// Inside the state of a call that lasted for this time.
    pub fn report_call(&mut self, stream: &Stream, call: Range<u64>) {
        let [in_kernel, faults] = core::mem::take(&mut self.in_call);
        if call.contains(&self.call_began) && (in_kernel > 0 || faults > 0) {
            stream.words(call.end, IN_KERNEL, [in_kernel, faults, kernel_entry::BLOCKING_CALL]);
        }
    }
}
