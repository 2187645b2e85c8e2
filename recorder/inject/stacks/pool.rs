//! The memory and the timers of sampled threads. A thread takes a slot when it starts, and leaves it to the next.
//!
//! Slots come in mappings that double in size, so that thousands of threads take only a dozen. The pool stops growing
//! well short of the program's limits, and further threads are then not sampled.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::Sampler;
use super::timer::Timer;
use crate::shared::status;
use crate::system::descriptors::with_descriptors;
use crate::system::lock::Lock;
use crate::system::{files, limits, memory};

const MOST_SLOTS: usize = 4096;
/// Our handlers need a few KiB. Go's, and any that were installed out of our sight, run here too.
const STACK_SIZE: usize = 256 << 10;
/// Every size of page divides this.
const GUARD: usize = 64 << 10;
const SLOT_SIZE: usize = STACK_SIZE + size_of::<Sampler>().next_multiple_of(GUARD);

/// Its memory is a signal stack, and above that a [`Sampler`].
pub struct Slot {
    is_taken: AtomicBool,
    memory: AtomicUsize,
    /// The user's limit on timers had room for this one.
    may_have_timer: AtomicBool,
    pub timer: Timer,
}

static SLOTS: [Slot; MOST_SLOTS] = [const {
    Slot {
        is_taken: AtomicBool::new(false),
        memory: AtomicUsize::new(0),
        may_have_timer: AtomicBool::new(false),
        timer: Timer::none(),
    }
}; MOST_SLOTS];
static SLOT_COUNT: AtomicUsize = AtomicUsize::new(0);
static GROWTH: Lock = Lock::new();

impl Slot {
    pub fn stack(&self) -> Range<usize> {
        let start = self.memory.load(Relaxed);
        start..start + STACK_SIZE
    }

    pub fn sampler(&self) -> *mut Sampler {
        self.stack().end as *mut Sampler
    }

    pub fn may_have_timer(&self) -> bool {
        self.may_have_timer.load(Relaxed)
    }

    pub fn give_back(&self) {
        self.is_taken.store(false, Release);
    }
}

pub fn slots() -> &'static [Slot] {
    &SLOTS[..SLOT_COUNT.load(Acquire)]
}

/// The pool's mappings, from the oldest.
pub fn mappings() -> impl Iterator<Item = Range<usize>> {
    let firsts = (0..slots().len()).filter(|&first| first == 0 || first.is_power_of_two());
    firsts.map(|first| {
        let start = SLOTS[first].stack().start;
        start - GUARD..start + first.max(1) * SLOT_SIZE
    })
}

pub fn take() -> Option<&'static Slot> {
    let take_free = || slots().iter().find(|slot| !slot.is_taken.load(Relaxed) && !slot.is_taken.swap(true, Acquire));
    take_free().or_else(|| GROWTH.with(|| take_free().or_else(grow)))
}

/// Doubles the pool, and gives one of the new slots.
fn grow() -> Option<&'static Slot> {
    const NO_RESERVE: usize = 0x4000;
    const NO_HUGE_PAGES: usize = 15;
    let count = slots().len();
    let added = SLOTS.get(count..count + count.max(1))?;
    if count > 0 && (count + added.len()) * SLOT_SIZE > limits::our_share_of_memory() {
        return None;
    }
    let size = GUARD + added.len() * SLOT_SIZE;
    let start = memory::map(size, memory::PRIVATE_ANONYMOUS | NO_RESERVE, memory::NO_FILE, 0).ok()?;
    // SAFETY: the mapping is ours. With the guard, a stack that overflows meets nothing of the program's.
    unsafe {
        memory::madvise(start, size, NO_HUGE_PAGES);
        memory::mprotect(start as usize, GUARD, memory::NO_ACCESS);
    }
    let may_have_timers = has_room_for_timers(added.len() as u64);
    for (index, slot) in added.iter().enumerate() {
        slot.memory.store(start as usize + GUARD + index * SLOT_SIZE, Relaxed);
        slot.may_have_timer.store(may_have_timers, Relaxed);
    }
    added[0].is_taken.store(true, Relaxed);
    SLOT_COUNT.store(count + added.len(), Release);
    Some(&added[0])
}

/// Each timer counts as a pending signal of the user's, in whichever process. We leave half of those alone.
fn has_room_for_timers(count: u64) -> bool {
    match with_descriptors(|| files::with_process_status(status::pending_signals)) {
        Ok(Some([used, limit])) => used + count <= limit / 2,
        _ => true,
    }
}

/// In the child of a `fork`, which has no timers, and no thread but the one with this slot.
pub fn forget_parent(own: Option<&Slot>) {
    GROWTH.forget_holder();
    for slot in slots() {
        slot.timer.forget();
        slot.is_taken.store(own.is_some_and(|own| core::ptr::eq(own, slot)), Relaxed);
    }
}
