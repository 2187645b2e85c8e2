//! Numbers for code addresses. The first use of each tells the launcher which object holds it.
//!
//! The table takes no lock and no heap, since an instrumented signal handler comes through here.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::{part, process, sys};

const SLOT_BITS: u32 = 18;
const LONGEST_PROBE: usize = 256;

struct Slot {
    address: AtomicUsize,
    id: AtomicU64,
}

static SLOTS: [Slot; 1 << SLOT_BITS] =
    [const { Slot { address: AtomicUsize::new(0), id: AtomicU64::new(0) } }; 1 << SLOT_BITS];
static GENERATION: AtomicU32 = AtomicU32::new(1);
static IDS_GIVEN: AtomicU32 = AtomicU32::new(0);

/// Makes every cached id stale: its address may hold other code, or its definition be in another part.
pub fn forget_all() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Changes whenever what is known about an address may have become wrong.
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// The id kept in `cache`, or a new one that `define` is told of. Threads that race get an id each.
#[inline(always)]
pub fn cached_id(cache: &AtomicU64, define: impl FnOnce(u64)) -> u64 {
    let (cached, generation) = (cache.load(Acquire), u64::from(generation()));
    if cached >> 32 == generation {
        return cached & u64::from(u32::MAX);
    }
    let id = u64::from(IDS_GIVEN.fetch_add(1, Relaxed)) + 1;
    define(id);
    cache.store(generation << 32 | id, Release);
    id
}

#[inline(always)]
pub fn site(address: usize) -> u64 {
    // Neighbours in the code stay neighbours in the table, which keeps few of its pages in use.
    let first = (address >> 4) ^ (address >> (4 + SLOT_BITS));
    for step in 0..LONGEST_PROBE {
        let slot = &SLOTS[first.wrapping_add(step * step) % SLOTS.len()];
        let mut owner = slot.address.load(Relaxed);
        if owner == 0 {
            owner = slot.address.compare_exchange(0, address, Relaxed, Relaxed).err().unwrap_or(address);
        }
        if owner == address {
            return cached_id(&slot.id, |id| define(id, address));
        }
    }
    cached_id(&AtomicU64::new(0), |id| define(id, address))
}

#[cold]
fn define(id: u64, address: usize) {
    let mut path = [0; process::LONGEST_TEXT + 1];
    let mut base = 0;
    sys::discreetly(|| {
        sys::find_object(|object| {
            let found = object.contains(address);
            if found {
                base = object.base;
                let name = if object.path.is_empty() { c"/proc/self/exe" } else { object.path };
                // SAFETY: the name ends with a NUL, and the buffer has PATH_MAX bytes.
                unsafe { sys::realpath(name.as_ptr(), path.as_mut_ptr()) };
            }
            found
        })
    });
    let path = path.split(|&byte| byte == 0).next().unwrap_or_default();
    let words = [id, address.wrapping_sub(base) as u64];
    let mut buffer = [0; part::PACKED_HEAD + 16 + process::LONGEST_TEXT + 1];
    process::define_in(&mut buffer, part::UNNAMED_SITE, &words, &[path]);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: usize) -> i32 {
    // SAFETY: glibc defines this function with this signature.
    let result = unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(usize) -> i32>(sys::next_symbol(c"dlclose"))(handle)
    };
    forget_all();
    result
}
