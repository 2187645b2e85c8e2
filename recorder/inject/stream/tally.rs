//! A thread's counts of what it has not recorded. They are a hash table in a chunk of the part, so a crash loses none.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::chunks::{CHUNK_HEAD, Writer};
use crate::shared::part::{self, TallyEntry};

const FEWEST_ENTRIES: usize = 8;
const MOST_ENTRIES: usize = 1 << 16;

pub struct Tally {
    pub writer: Writer,
    /// A power of two.
    capacity: Cell<usize>,
    taken: Cell<usize>,
}

impl Tally {
    #[inline]
    pub fn add(&self, key: u64, amount: u64) {
        match self.entry(key) {
            Some(entry) if entry.key.load(Relaxed) == key => {
                entry.count.store(entry.count.load(Relaxed) + amount, Relaxed)
            }
            _ => _ = self.add_first(key, amount),
        }
    }

    /// The entry with this key, or the free one that would get it.
    #[inline]
    fn entry(&self, key: u64) -> Option<&TallyEntry> {
        let chunk = Some(self.writer.chunk.get()).filter(|chunk| !chunk.is_null())?;
        let mut index = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        loop {
            index &= self.capacity.get() - 1;
            // SAFETY: the chunk is mapped, and holds `capacity` entries, of which some are always free.
            let entry = unsafe { &*chunk.byte_add(CHUNK_HEAD).cast::<TallyEntry>().add(index) };
            if [key, 0].contains(&entry.key.load(Relaxed)) {
                return Some(entry);
            }
            index += 1;
        }
    }

    /// A table that is half full stays in the file as it is, and a larger one starts from nothing.
    #[cold]
    #[inline(never)]
    fn add_first(&self, key: u64, amount: u64) -> Option<()> {
        if self.writer.chunk.get().is_null() || 2 * self.taken.get() >= self.capacity.get() {
            let capacity = (4 * self.capacity.get()).clamp(FEWEST_ENTRIES, MOST_ENTRIES);
            let size = capacity * size_of::<TallyEntry>();
            self.writer.begin_chunk(part::TALLIES, size)?;
            // SAFETY: the writer has just got this chunk.
            let head = unsafe { &*self.writer.chunk.get() };
            head.used.store(size as u64, Release);
            self.capacity.set(capacity);
            self.taken.set(0);
        }
        let entry = self.entry(key)?;
        entry.count.store(amount, Relaxed);
        entry.key.store(key, Release);
        self.taken.set(self.taken.get() + 1);
        Some(())
    }
}
