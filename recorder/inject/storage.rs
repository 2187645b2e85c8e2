//! This process's part: made at its first event, and given out in chunks while there is room.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::part::{self, Head, Session};
use crate::sys::{self, Errno, File};
use crate::{loader, process, thread};

static HEAD: AtomicPtr<Head> = AtomicPtr::new(null_mut());
/// The end of the last chunk that was given out.
static ALLOCATED: AtomicU64 = AtomicU64::new(0);

/// A mapped stretch of the part.
pub struct Chunk {
    pub memory: *mut u8,
    pub offset: u64,
    pub size: usize,
}

pub fn forget_parent() {
    HEAD.store(null_mut(), Relaxed);
    ALLOCATED.store(0, Relaxed);
}

/// Runs an operation that opens files. The program may have used up its descriptors, or another of
/// its threads may close ours and open a file under the same number. So we use descriptors of our
/// own, unless the process has one thread and a descriptor to spare.
pub fn with_descriptors<T>(mut operation: impl FnMut() -> Result<T, Errno>) -> Result<T, Errno> {
    sys::uninterrupted(|| {
        if process::is_single_threaded() {
            match operation() {
                Err(sys::EMFILE) => {}
                result => return result,
            }
        }
        let began = process::now();
        let result = (!is_under_valgrind()).then(|| sys::with_own_descriptors(&mut operation));
        let paused = &thread::current().paused;
        paused.set(paused.get() + process::now().saturating_sub(began));
        result.flatten().unwrap_or_else(operation)
    })
}

/// It ends a program that makes a kind of task which it does not know.
pub fn is_under_valgrind() -> bool {
    let file_name = |path: &'static CStr| path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    loader::initial().any(|loaded| file_name(loaded.path).starts_with(b"vgpreload_"))
}

/// A failure stops the recording of this process.
fn or_stop<T>(operation: impl FnMut() -> Result<T, Errno>) -> Option<T> {
    with_descriptors(operation).map_err(stop).ok()
}

pub fn stop(error: Errno) {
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
    let size = sys::page_size();
    if size as u64 > room_in_recording(session) {
        return Err(part::SIZE_LIMIT_REACHED);
    }
    let file = File::create(process::part_path())?;
    if sys::free_space(process::part_path()).is_some_and(|free| free <= session.space_to_leave.load(Relaxed)) {
        return Err(sys::ENOSPC);
    }
    file.reserve(0, size)?;
    let page = file.map(0, size)?;
    // SAFETY: the page is mapped for good, and zeroes are a valid head. Threads that race here map
    // the same page and store the same values.
    let head = unsafe { &*page.cast::<Head>() };
    head.started.store(process::started(), Relaxed);
    head.parent.store(sys::getppid() as u64, Relaxed);
    head.pid.store(process::pid(), Relaxed);
    HEAD.store(page.cast(), Release);
    Ok((file, head))
}

fn room_in_recording(session: &Session) -> u64 {
    session.size_limit.load(Relaxed).saturating_sub(session.size.load(Relaxed))
}

/// How much more this process may write, and what stops it after that.
fn room(session: &Session) -> (u64, Errno) {
    // The launcher adds names and tables.
    let file_limit = sys::file_size_limit() - sys::file_size_limit() / 16;
    let free = sys::free_space(process::part_path()).unwrap_or(u64::MAX);
    (room_in_recording(session), part::SIZE_LIMIT_REACHED)
        .min((file_limit.saturating_sub(ALLOCATED.load(Relaxed)), sys::EFBIG))
        .min((free.saturating_sub(session.space_to_leave.load(Relaxed)), sys::ENOSPC))
}

/// A chunk of `wanted` bytes, or of at least `needed` where room is short. Both are whole pages.
pub fn allocate(needed: usize, wanted: usize) -> Option<Chunk> {
    or_stop(|| {
        let session = process::session().ok_or(sys::ENOENT)?;
        let file = match existing_head() {
            Some(_) => File::open(process::part_path(), File::WRITABLE)?,
            None => create()?.0,
        };
        let (room, limit) = room(session);
        let page = sys::page_size();
        // Leaves some for the other threads, and for the gap before an aligned chunk.
        let size = wanted.min((room / 4) as usize / page * page).max(needed);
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
        Ok(Chunk { memory: file.map_fresh(offset, size)?, offset, size })
    })
}

/// Changes a word of an event in any chunk of the part.
#[cold]
pub fn amend(position: u64, word: u64) {
    or_stop(|| File::open(process::part_path(), File::WRITABLE)?.overwrite(position, &word.to_le_bytes()));
}
