//! The objects that are loaded, in the order of their loading.
//!
//! The *initial* ones came with the program. They are never unloaded and lead every search for a
//! symbol, so we keep a list of them that needs no lock. The rest need the loader's.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::elf::{Object, Segment};
use crate::{sys, thread};

const MOST_INITIAL: usize = 2048;

#[derive(Clone, Copy)]
pub struct Loaded<'a> {
    pub object: Object<'a>,
    /// Empty for the executable.
    pub path: &'a CStr,
    pub position: usize,
}

impl Loaded<'_> {
    pub fn is_ours(&self) -> bool {
        self.object.contains(&raw const INITIAL as usize)
    }

    /// Whether a library that asks for this name gets this object.
    pub fn answers_to(&self, needed: &CStr) -> bool {
        let folder = self.path.to_bytes().strip_suffix(needed.to_bytes());
        folder.is_some_and(|folder| matches!(folder, [] | [.., b'/'])) || self.object.soname() == Some(needed)
    }
}

#[repr(C)]
struct ObjectInfo {
    base: usize,
    path: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

type Visit<'a> = &'a mut dyn FnMut(&ObjectInfo) -> bool;

#[allow(improper_ctypes, reason = "the loader only hands the visitor back")]
unsafe extern "C" {
    fn dl_iterate_phdr(each: extern "C" fn(&ObjectInfo, usize, &mut Visit) -> i32, visit: &mut Visit) -> i32;
}

/// Threads of ours that hold the loader's lock, or are about to.
static READERS: AtomicUsize = AtomicUsize::new(0);
static FORKS_IN_PROGRESS: AtomicUsize = AtomicUsize::new(0);

/// glibc does not reset this lock in a child, so no other thread may hold it at a `fork`.
pub fn before_fork() {
    thread::current().is_forking.set(true);
    FORKS_IN_PROGRESS.fetch_add(1, SeqCst);
    while READERS.load(SeqCst) > 0 {
        sys::sched_yield();
    }
}

pub fn after_fork_in_parent() {
    FORKS_IN_PROGRESS.fetch_sub(1, SeqCst);
    thread::current().is_forking.set(false);
}

pub fn after_fork_in_child() {
    READERS.store(0, SeqCst);
    FORKS_IN_PROGRESS.store(0, SeqCst);
    thread::current().is_forking.set(false);
}

/// Proof that no object can be unloaded.
pub struct Locked(());

/// Runs `read` under the lock that guards the loader's list. Unlike the lock of `dlopen` and `dlsym`,
/// that one is free while constructors run, which may be waiting for this thread.
pub fn locked<T>(read: impl FnOnce(&Locked) -> T) -> Option<T> {
    sys::uninterrupted(|| {
        READERS.fetch_add(1, SeqCst);
        while FORKS_IN_PROGRESS.load(SeqCst) > 0 && !thread::current().is_forking.get() {
            READERS.fetch_sub(1, SeqCst);
            sys::sched_yield();
            READERS.fetch_add(1, SeqCst);
        }
        let mut read = Some(read);
        let mut result = None;
        iterate(&mut |_| {
            result = read.take().map(|read| read(&Locked(())));
            true
        });
        READERS.fetch_sub(1, SeqCst);
        result
    })
}

/// Visits the objects until `visit` returns true. The lock is recursive.
fn iterate(mut visit: Visit) {
    extern "C" fn each(info: &ObjectInfo, _: usize, visit: &mut Visit) -> i32 {
        visit(info).into()
    }
    // SAFETY: `each` has the signature that the loader expects, and `visit` outlives the call.
    unsafe { dl_iterate_phdr(each, &mut visit) };
}

impl Locked {
    /// The first answer that an object gives.
    pub fn find_map<'a, T>(&'a self, mut ask: impl FnMut(Loaded<'a>) -> Option<T>) -> Option<T> {
        let mut answer = None;
        let mut position = 0;
        iterate(&mut |info| {
            // SAFETY: the loader keeps the path and the segments while the object is loaded.
            let loaded = unsafe {
                let segments = std::slice::from_raw_parts(info.segments, info.segment_count.into());
                Loaded { object: Object { base: info.base, segments }, path: CStr::from_ptr(info.path), position }
            };
            position += 1;
            answer = ask(loaded);
            answer.is_some()
        });
        answer
    }

    pub fn containing(&self, address: usize) -> Option<Loaded<'_>> {
        self.find_map(|loaded| loaded.object.contains(address).then_some(loaded))
    }
}

struct Initial {
    objects: UnsafeCell<[Option<Loaded<'static>>; MOST_INITIAL]>,
    count: AtomicUsize,
    is_listed: AtomicBool,
}

// SAFETY: the list is written once, under the loader's lock, and read only after that.
unsafe impl Sync for Initial {}

static INITIAL: Initial = Initial {
    objects: UnsafeCell::new([None; MOST_INITIAL]),
    count: AtomicUsize::new(0),
    is_listed: AtomicBool::new(false),
};

/// The initial objects. The first call takes the loader's lock; our constructor makes it at the latest.
pub fn initial() -> impl Iterator<Item = &'static Loaded<'static>> + Clone {
    if !INITIAL.is_listed.load(Acquire) {
        locked(list_initial);
    }
    // SAFETY: the list is complete.
    let objects = unsafe { &*INITIAL.objects.get() };
    objects.iter().take(INITIAL.count.load(Relaxed)).flatten()
}

/// The initial objects that come after this library in a search.
pub fn initial_after_us() -> impl Iterator<Item = &'static Loaded<'static>> {
    initial().skip_while(|loaded| !loaded.is_ours()).skip(1)
}

/// A constructor may have opened more objects already. The initial ones end with the last that is
/// needed by this library or by one before it, directly or not.
#[cold]
fn list_initial(lock: &Locked) {
    if INITIAL.is_listed.load(Acquire) {
        return;
    }
    // SAFETY: we hold the lock, and nobody reads the list yet.
    let objects = unsafe { &mut *INITIAL.objects.get() };
    lock.find_map(|loaded| {
        // SAFETY: only the initial objects are read once the lock is gone.
        let loaded = unsafe { std::mem::transmute::<Loaded<'_>, Loaded<'static>>(loaded) };
        objects.get_mut(loaded.position).map(|entry| *entry = Some(loaded)).is_none().then_some(())
    });
    let all = || objects.iter().map_while(Option::as_ref);
    let mut count = all().position(Loaded::is_ours).map_or(0, |ours| ours + 1);
    for loaded in all() {
        if loaded.position >= count {
            break;
        }
        for needed in loaded.object.needed() {
            let by_file_name = all().position(|other| other.path.to_bytes().ends_with(needed.to_bytes()));
            let position = by_file_name.filter(|&position| position < count);
            let position = position.or_else(|| all().position(|other| other.answers_to(needed)));
            count = count.max(position.map_or(0, |position| position + 1));
        }
    }
    INITIAL.count.store(count, Relaxed);
    INITIAL.is_listed.store(true, Release);
}

/// Whether the program runs under ThreadSanitizer or MemorySanitizer.
pub fn has_sanitizer() -> bool {
    let defines = |name| initial().any(|loaded| loaded.object.definition(name, c"").is_some());
    defines(c"__tsan_init") || defines(c"__msan_init")
}
