//! This process's part: made at its first event, and given out in stretches while there is room.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use super::process;
use crate::shared::part::{self, Head, Session};
use crate::system::descriptors::with_descriptors;
use crate::system::files::{self, File};
use crate::system::limits::{self, Resource};
use crate::system::memory;
use crate::system::sys::{self, Errno};

static HEAD: AtomicPtr<Head> = AtomicPtr::new(null_mut());
/// The end of the last stretch that was given out.
static ALLOCATED: AtomicU64 = AtomicU64::new(0);

/// A mapped stretch of the part.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub memory: *mut u8,
    pub offset: u64,
    pub size: usize,
}

pub fn forget_parent() {
    HEAD.store(null_mut(), Relaxed);
    ALLOCATED.store(0, Relaxed);
}

/// A failure stops the recording of this process.
fn or_stop<T>(operation: impl FnMut() -> Result<T, Errno>) -> Option<T> {
    with_descriptors(operation).map_err(stop).ok()
}

pub fn stop(error: Errno) {
    if !process::records(part::kind::ANY) {
        return;
    }
    process::stop();
    match (existing_head(), process::session()) {
        (Some(head), _) => head.stopped_by.store(error as u64, Relaxed),
        (None, Some(session)) => {
            session.unrecorded.fetch_add(1, Relaxed);
            session.unrecorded_cause.store(error as u64, Relaxed);
        }
        (None, None) => {}
    }
}

pub fn existing_head() -> Option<&'static Head> {
    // SAFETY: a head that was published is never unmapped.
    unsafe { HEAD.load(Acquire).as_ref() }
}

pub fn head() -> Option<&'static Head> {
    existing_head().or_else(|| process::records(part::kind::ANY).then(|| or_stop(|| create().map(|(_, head)| head)))?)
}

fn create() -> Result<(File, &'static Head), Errno> {
    let session = process::session().ok_or(sys::ENOENT)?;
    let size = memory::page_size();
    if size as u64 > room_in_recording(session) {
        return Err(part::SIZE_LIMIT_REACHED);
    }
    let file = File::create(process::part_path())?;
    if files::free_space(process::part_path()).is_some_and(|free| free <= session.space_to_leave.load(Relaxed)) {
        return Err(sys::ENOSPC);
    }
    file.reserve(0, size)?;
    let page = file.map(0, size)?;
    // SAFETY: the page is mapped for good, and zeroes are a valid head. Threads that race here map
    // the same page and store the same values.
    let head = unsafe { &*page.cast::<Head>() };
    process::describe(head);
    HEAD.store(page.cast(), Release);
    Ok((file, head))
}

fn room_in_recording(session: &Session) -> u64 {
    session.size_limit.load(Relaxed).saturating_sub(session.size.load(Relaxed))
}

/// How much more this process may write, and what stops it after that.
fn room(session: &Session) -> (u64, Errno) {
    // The launcher adds names and tables.
    let file_limit = limits::of(Resource::FileSize) / 16 * 15;
    let free = files::free_space(process::part_path()).unwrap_or(u64::MAX);
    (room_in_recording(session), part::SIZE_LIMIT_REACHED)
        .min((file_limit.saturating_sub(ALLOCATED.load(Relaxed)), sys::EFBIG))
        .min((free.saturating_sub(session.space_to_leave.load(Relaxed)), sys::ENOSPC))
}

/// A stretch of `wanted` bytes, or of at least `needed` where room is short. Both are whole pages.
pub fn allocate(needed: usize, wanted: usize) -> Option<Stretch> {
    or_stop(|| {
        let session = process::session().ok_or(sys::ENOENT)?;
        let file = match existing_head() {
            Some(_) => File::open(process::part_path(), File::WRITABLE)?,
            None => create()?.0,
        };
        let (room, limit) = room(session);
        let page = memory::page_size();
        // Leaves some for the other threads, and for the gap before an aligned chunk.
        let share = ((room / 4) as usize).min(limits::our_share_of_memory() / 16);
        let size = wanted.min(share / page * page).max(needed);
        let alignment = if size == part::LARGEST_CHUNK { size } else { page } as u64;
        let start_after = |end: u64| end.max(1).next_multiple_of(alignment);
        if size as u64 > room {
            return Err(limit);
        }
        let grow = |end| Some(start_after(end) + size as u64);
        let former_end = ALLOCATED.fetch_update(AcqRel, Acquire, grow).unwrap_or_default();
        let offset = start_after(former_end);
        let growth = offset + size as u64 - former_end;
        if session.size.fetch_add(growth, Relaxed) + growth > session.size_limit.load(Relaxed) {
            return Err(part::SIZE_LIMIT_REACHED);
        }
        Ok(Stretch { memory: file.map_fresh(offset, size)?, offset, size })
    })
}

/// Changes a word of an event in any chunk of the part.
#[cold]
pub fn amend(position: u64, word: u64) {
    or_stop(|| File::open(process::part_path(), File::WRITABLE)?.overwrite(position, &word.to_le_bytes()));
}
