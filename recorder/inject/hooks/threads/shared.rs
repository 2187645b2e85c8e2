//! A futex or a semaphore in shared memory has another address in each process. It is named by its place in its file.

use std::cell::Cell;

use crate::shared::identity::hash;
use crate::stream::process;
use crate::system::maps;
use crate::system::per_thread::per_thread;

/// A mapping is remembered for this long, or for a hundred times as long as it took to find.
const SHORTEST_MEMORY: u64 = 100_000_000;

#[derive(Clone, Copy)]
struct Known {
    start: usize,
    end: usize,
    /// The name of its first byte, or 0 if it is private.
    name: u64,
    until: u64,
}

per_thread!(fn known() -> [Cell<Known>; 4] = "shared_mappings");

/// 0 for an address that no other process shares.
#[inline(never)]
pub fn name_of(address: usize) -> u64 {
    let now = process::now();
    let holds = |known: &Known| (known.start..known.end).contains(&address) && now < known.until;
    let mapping = known().iter().map(Cell::get).find(holds).unwrap_or_else(|| look_up(address, now));
    if mapping.name == 0 { 0 } else { mapping.name.wrapping_add((address - mapping.start) as u64) }
}

#[cold]
fn look_up(address: usize, began: u64) -> Known {
    let found = maps::find_map(|mapping| {
        let name = mapping.is_shared.then(|| hash(&[mapping.device, &mapping.inode.to_le_bytes()]));
        let name = name.map_or(0, |file| file.wrapping_add(mapping.offset as u64));
        mapping.range.contains(&address).then(|| (mapping.range.clone(), name))
    });
    let (range, name) = found.ok().flatten().unwrap_or((address..address.saturating_add(1), 0));
    let now = process::now();
    let until = now + SHORTEST_MEMORY.max(100 * now.saturating_sub(began));
    let mapping = Known { start: range.start, end: range.end, name, until };
    if let Some(oldest) = known().iter().min_by_key(|known| known.get().until) {
        oldest.set(mapping);
    }
    mapping
}
