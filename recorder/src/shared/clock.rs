//! The recorder's clock: `CLOCK_MONOTONIC_RAW`, read from the cycle counter where the kernel does so too.
//!
//! The counter costs a third of the kernel's call. The launcher measures its rate once, and every
//! thread of every process uses that one straight line, so their times keep their true order.

unsafe extern "C" {
    safe fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
}

pub fn kernel_time() -> u64 {
    const CLOCK_MONOTONIC_RAW: i32 = 4;
    read(CLOCK_MONOTONIC_RAW)
}

/// Nanoseconds since 1970.
pub fn wall_time() -> u64 {
    const CLOCK_REALTIME: i32 = 0;
    read(CLOCK_REALTIME)
}

pub fn read(clock: i32) -> u64 {
    let mut time = [0; 2];
    clock_gettime(clock, &mut time);
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

#[inline]
fn cycles() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction.
    return unsafe { core::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    kernel_time()
}

/// Keeps the next reading from being taken before the instructions above it have finished.
#[inline]
pub fn settle() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction.
    unsafe {
        core::arch::x86_64::_mm_lfence();
    }
}

/// A point on the line from cycles to nanoseconds, and its slope.
pub struct Scale {
    cycles: u64,
    time: u64,
    /// Nanoseconds per cycle, with 32 fractional bits.
    rate: u64,
}

impl Scale {
    /// Measures the counter's rate across a pause.
    pub fn measure(pause: impl FnOnce()) -> Option<Self> {
        let (cycles, time) = paired_reading()?;
        pause();
        let (later_cycles, later_time) = paired_reading()?;
        let rate = (u128::from(later_time - time) << 32).checked_div(later_cycles.checked_sub(cycles)?.into())?;
        Some(Self { cycles, time, rate: rate.try_into().ok()? })
    }

    pub fn to_words(&self) -> [u64; 3] {
        [self.cycles, self.time, self.rate]
    }

    /// `None` for zeroes, and in a program that an emulator runs for another kind of machine.
    pub fn from_words([cycles, time, rate]: [u64; 3]) -> Option<Self> {
        (rate != 0 && cfg!(target_arch = "x86_64")).then_some(Self { cycles, time, rate })
    }

    #[inline]
    pub fn now(&self) -> u64 {
        let elapsed = u128::from(cycles().saturating_sub(self.cycles));
        self.time + ((elapsed * u128::from(self.rate)) >> 32) as u64
    }
}

/// Both clocks at one instant: the least disturbed of many tries.
fn paired_reading() -> Option<(u64, u64)> {
    let attempt = |_| {
        settle();
        let before = cycles();
        let time = kernel_time();
        settle();
        let width = cycles().wrapping_sub(before);
        (width, before.wrapping_add(width / 2), time)
    };
    (0..500).map(attempt).min().map(|(_, cycles, time)| (cycles, time))
}
