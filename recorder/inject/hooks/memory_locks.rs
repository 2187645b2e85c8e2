//! `mlockall` under a limit. The kernel would count our memory against that, so we lock the program's alone.

use std::ops::Range;

use super::exports::hook;
use crate::shared::part;
use crate::stacks::pool;
use crate::stream::{process, storage};
use crate::system::limits::{self, Resource};
use crate::system::maps::{self, Mapping};
use crate::system::sys::{call, number, syscall};
use crate::system::{loader, memory};

const CURRENT: usize = 1;
const FUTURE: usize = 2;
const ON_FAULT: usize = 4;

hook!("mlockall", |real, flags| lock_all(flags, || call!(real, flags)));

/// `real` makes the program's own call.
pub fn lock_all(flags: usize, real: impl FnOnce() -> usize) -> usize {
    let flags = flags as u32 as usize;
    let is_valid = flags & (CURRENT | FUTURE) != 0 && flags & !(CURRENT | FUTURE | ON_FAULT) == 0;
    let Some(limit) = (is_valid && !process::has_withdrawn()).then(binding_limit).flatten() else { return real() };
    if flags & FUTURE != 0 {
        // All that we mapped from now on would be locked.
        storage::stop(part::LOCKS_MEMORY);
    }
    let mut size = 0;
    if flags & CURRENT == 0 || !for_each_of_programs(|range| size += range.len() as u64) || size > limit {
        return real();
    }
    let manner = usize::from(flags & ON_FAULT != 0);
    // SAFETY: locking changes no memory. `mlockall` too passes over what cannot be locked.
    unsafe {
        for_each_of_programs(|range| _ = syscall(number::MLOCK2, [range.start, range.len(), manner]));
        if flags & FUTURE != 0 {
            let _ = syscall(number::MLOCKALL, [flags & !CURRENT]);
        }
    }
    0
}

/// `None` if there is no limit, or the process may pass it.
fn binding_limit() -> Option<u64> {
    const LOCKED: usize = 0x2000;
    const TRY_AGAIN: i32 = 11;
    let limit = Some(limits::of(Resource::LockedMemory)).filter(|&limit| limit != limits::NONE)?;
    let size = limit as usize + memory::page_size();
    let flags = memory::PRIVATE_ANONYMOUS | LOCKED;
    // SAFETY: the mapping is new, takes no memory since it cannot be touched, and is removed at once.
    unsafe {
        let beyond_limit = syscall(number::MMAP, [0, size, memory::NO_ACCESS, flags, memory::NO_FILE, 0]);
        (beyond_limit.map(|start| memory::munmap(start as *mut u8, size)) == Err(TRY_AGAIN)).then_some(limit)
    }
}

/// Shows `each` the stretches of memory that the process would have had without us. Says whether it could.
fn for_each_of_programs(mut each: impl FnMut(Range<usize>)) -> bool {
    let page = memory::page_size();
    let library = loader::ours().map(|ours| ours.object.extent()).map(|it| it.start..it.end.next_multiple_of(page));
    let is_recording = |mapping: &Mapping| !process::folder().is_empty() && mapping.path.starts_with(process::folder());
    let visited = maps::find_map(|mapping| {
        if is_recording(mapping) || mapping.path == b"[vsyscall]" {
            return None::<()>;
        }
        // The kernel joins mappings of ours to like ones of the program's.
        let mut rest = mapping.range.clone();
        while !rest.is_empty() {
            let ours = pool::mappings().chain(library.clone());
            let overlapping = ours.filter(|ours| ours.start < rest.end && rest.start < ours.end);
            let next = overlapping.min_by_key(|ours| ours.start).unwrap_or(rest.end..rest.end);
            if rest.start < next.start {
                each(rest.start..next.start);
            }
            rest.start = next.end;
        }
        None
    });
    visited.is_ok()
}
