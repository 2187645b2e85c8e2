//! The chunks that a thread writes to.
//!
//! A program may start a thread for every request, or keep thousands alive. So a thread's first chunks are small,
//! and are cut from *slabs* that all threads share and that stay mapped. That takes no system call for files, and
//! none of the mappings of which the kernel allows a process only 65,000. A larger chunk has a mapping of its own.

use core::cell::{Cell, UnsafeCell};
use core::ptr::null_mut;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::process;
use super::storage::{self, Stretch};
use crate::shared::part::{self, ChunkHead, SMALLEST_CHUNK, kind};
use crate::system::lock::Lock;
use crate::system::{memory, per_thread};

pub const CHUNK_HEAD: usize = size_of::<ChunkHead>();
const LARGEST_FROM_SLAB: usize = 16 << 10;
const LARGEST_SLAB: usize = 1 << 20;
const MOST_OWN_MAPPINGS: usize = 2048;

static OWN_MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// Fills one chunk after another. All that it needs to stay within a chunk is in that chunk's head.
pub struct Writer {
    pub chunk: Cell<*mut ChunkHead>,
    /// Where the chunk lies in the part.
    pub offset: Cell<u64>,
    has_own_mapping: Cell<bool>,
    /// The sizes of all its chunks so far.
    total: Cell<usize>,
}

impl Writer {
    /// Moves on to an empty chunk with room for so many bytes. `owner` is the thread's number, or what stands for one.
    pub fn begin_chunk(&self, owner: u64, room: usize) -> Option<()> {
        if !process::records(kind::ANY) {
            return None;
        }
        self.close();
        let needed = (room + CHUNK_HEAD).next_multiple_of(SMALLEST_CHUNK);
        let wanted = next_size(self.total.get(), LARGEST_FROM_SLAB).min(part::LARGEST_CHUNK).max(needed);
        let has_own_mapping = wanted > LARGEST_FROM_SLAB && OWN_MAPPINGS.load(Relaxed) < MOST_OWN_MAPPINGS;
        let stretch = match has_own_mapping {
            true => storage::allocate(whole_pages(needed), whole_pages(wanted))?,
            false => SLABS.cut(needed, wanted.min(LARGEST_FROM_SLAB).max(needed))?,
        };
        OWN_MAPPINGS.fetch_add(has_own_mapping.into(), Relaxed);
        // SAFETY: the stretch is mapped and ours alone, and zeroes are a valid head.
        let head = unsafe { &*stretch.memory.cast::<ChunkHead>() };
        head.size.store(stretch.size as u64, Relaxed);
        head.thread.store(owner, Relaxed);
        head.earlier_bytes.store(self.total.get() as u64, Relaxed);
        head.magic.store(part::CHUNK_MAGIC, Release);
        self.has_own_mapping.set(has_own_mapping);
        self.total.set(self.total.get() + stretch.size);
        self.offset.set(stretch.offset);
        self.chunk.set(stretch.memory.cast());
        per_thread::expect_end();
        Some(())
    }

    /// In the child of a `fork`, whose part starts with small chunks again.
    pub fn forget_parent(&self) {
        self.total.set(0);
    }

    /// Forgets the chunk, and leaves it mapped.
    pub fn abandon(&self) {
        self.chunk.set(null_mut());
    }

    pub fn close(&self) {
        let chunk = self.chunk.replace(null_mut());
        if !chunk.is_null() && self.has_own_mapping.get() {
            // SAFETY: the chunk is mapped, and nothing else points into it.
            unsafe { memory::munmap(chunk.cast(), (*chunk).size.load(Relaxed) as usize) };
            OWN_MAPPINGS.fetch_sub(1, Relaxed);
        }
    }
}

/// Sizes double up to `doubled_until`, and then grow by a quarter of the total, so that the unused end of the last
/// one is a small part of the file.
fn next_size(total: usize, doubled_until: usize) -> usize {
    (total + SMALLEST_CHUNK).min(doubled_until).max(total / 4).next_multiple_of(SMALLEST_CHUNK)
}

fn whole_pages(size: usize) -> usize {
    size.next_multiple_of(memory::page_size())
}

struct Slabs {
    lock: Lock,
    /// What is left of the latest slab.
    rest: UnsafeCell<Stretch>,
    total: AtomicUsize,
}

// SAFETY: `rest` is used only under the lock, or in a child with one thread.
unsafe impl Sync for Slabs {}

const NOTHING: Stretch = Stretch { memory: null_mut(), offset: 0, size: 0 };

static SLABS: Slabs = Slabs { lock: Lock::new(), rest: UnsafeCell::new(NOTHING), total: AtomicUsize::new(0) };

impl Slabs {
    fn cut(&self, needed: usize, wanted: usize) -> Option<Stretch> {
        self.lock.with(|| {
            // SAFETY: we hold the lock.
            let rest = unsafe { &mut *self.rest.get() };
            if rest.size < needed {
                let size = next_size(self.total.load(Relaxed) / 2, 2 * LARGEST_FROM_SLAB).min(LARGEST_SLAB);
                *rest = storage::allocate(whole_pages(needed), whole_pages(size.max(wanted)))?;
                self.total.fetch_add(rest.size, Relaxed);
            }
            let size = wanted.min(rest.size);
            let chunk = Stretch { size, ..*rest };
            *rest = Stretch {
                memory: rest.memory.wrapping_add(size),
                offset: rest.offset + size as u64,
                size: rest.size - size,
            };
            Some(chunk)
        })
    }
}

pub fn forget_parent() {
    SLABS.lock.forget_holder();
    // SAFETY: the child has one thread, and no holder of the lock can have been interrupted by the `fork`.
    unsafe { *SLABS.rest.get() = NOTHING };
    SLABS.total.store(0, Relaxed);
}
