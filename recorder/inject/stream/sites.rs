//! Numbers for code addresses. The first use of each tells the launcher where it lies.
//!
//! The table takes no lock and no heap, since an instrumented signal handler comes through here.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::{Stream, objects};
use crate::shared::part;

const SLOT_BITS: u32 = 18;
const LONGEST_PROBE: usize = 256;
/// The highest bits of a key say what it stands for. A site has none of them.
const KIND_BITS: usize = 3 << 62;
const AS_FRAME: usize = 2 << 62;
const AS_PYTHON_CODE: usize = 1 << 62;
const AS_PYTHON_FRAME: usize = 3 << 62;

struct Slot {
    address: AtomicUsize,
    id: AtomicU64,
}

static SLOTS: [Slot; 1 << SLOT_BITS] =
    [const { Slot { address: AtomicUsize::new(0), id: AtomicU64::new(0) } }; 1 << SLOT_BITS];
static IDS_GIVEN: AtomicU32 = AtomicU32::new(0);

/// The id kept in `cache`, or a new one that `define` records. Threads that race get an id each.
#[inline]
pub fn cached_id(cache: &AtomicU64, define: impl FnOnce(u64) -> Option<()>) -> Option<u64> {
    let cached = cache.load(Acquire);
    let generation = u64::from(objects::generation());
    if cached >> 32 == generation {
        return Some(cached & u64::from(u32::MAX));
    }
    let id = u64::from(IDS_GIVEN.fetch_add(1, Relaxed)) + 1;
    define(id)?;
    cache.store(generation << 32 | id, Release);
    Some(id)
}

/// The site of an address, or 0 if it cannot be recorded.
#[inline]
pub fn site(address: usize) -> u64 {
    find(address, |id| super::with(|stream| define(stream, part::UNNAMED_SITE, id, address))?).unwrap_or(0)
}

/// Like [`site`], for a hook that is using the stream already.
#[inline]
pub fn site_in(stream: &Stream, address: usize) -> Option<u64> {
    find(address, |id| define(stream, part::UNNAMED_SITE, id, address))
}

/// The id of an address as a frame of a stack, which stands for all the functions that are inlined there.
pub fn frame_in(stream: &Stream, address: usize) -> Option<u64> {
    find(frame_key(address), |id| define(stream, part::UNNAMED_FRAME, id, address))
}

/// Likewise, for an address that lies in no file.
pub fn generated_frame_in(stream: &Stream, address: usize) -> Option<u64> {
    find(frame_key(address), |id| stream.define(part::UNNAMED_FRAME, &[id, part::NO_OBJECT, address as u64], &[]))
}

/// Frames lie closer together than sites.
fn frame_key(address: usize) -> usize {
    AS_FRAME | (address.wrapping_mul(16) & !KIND_BITS)
}

/// The id of a code object of Python's, by a hash of all that tells it from others.
pub fn python_code(identity: usize, define: impl FnOnce(u64) -> Option<()>) -> Option<u64> {
    find(AS_PYTHON_CODE | (identity & !KIND_BITS), define)
}

pub fn python_frame_in(stream: &Stream, code: u64, offset: usize) -> Option<u64> {
    const OFFSET_BITS: u32 = 26;
    let offset = offset.min((1 << OFFSET_BITS) - 1);
    let key = AS_PYTHON_FRAME | (code as usize) << (OFFSET_BITS + 3) | offset << 3;
    find(key, |id| stream.define(part::PYTHON_FRAME, &[id, code, offset as u64], &[]))
}

#[inline]
fn find(address: usize, define: impl FnOnce(u64) -> Option<()>) -> Option<u64> {
    // Neighbours in the code stay neighbours in the table, which keeps few of its pages in use.
    let first = (address >> 4) ^ (address >> (4 + SLOT_BITS));
    let mut slots = (0..LONGEST_PROBE).map(|step| &SLOTS[first.wrapping_add(step * step) % SLOTS.len()]);
    let slot = slots.find(|slot| match slot.address.load(Relaxed) {
        0 => slot.address.compare_exchange(0, address, Relaxed, Relaxed).err().is_none_or(|owner| owner == address),
        owner => owner == address,
    });
    cached_id(slot.map_or(&AtomicU64::new(0), |slot| &slot.id), define)
}

#[cold]
#[inline(never)]
fn define(stream: &Stream, code: u32, id: u64, address: usize) -> Option<()> {
    let object = objects::containing(stream, address)?;
    stream.define(code, &[id, object.id, address.wrapping_sub(object.base) as u64], &[])
}
