//! The objects that are loaded, in the order of their loading.
//!
//! The *initial* ones came with the program. They are never unloaded and lead every search for a
//! symbol, so we keep a list of them that needs no lock. The rest need the loader's.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

use super::elf::{Object, Segment};
use super::per_thread::per_thread;
use super::{memory, signals, sys};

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

    pub fn file_name(&self) -> &[u8] {
        self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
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

/// The start of a `struct link_map`.
#[repr(C)]
struct Link {
    base: usize,
    path: *const c_char,
    dynamic: usize,
    next: *const Link,
}

/// The start of a `struct r_debug`.
#[repr(C)]
struct Chain {
    version: i32,
    first: *const Link,
}

#[allow(improper_ctypes, reason = "the loader only hands the visitor back")]
unsafe extern "C" {
    static _r_debug: Chain;
    fn dl_iterate_phdr(each: extern "C" fn(&ObjectInfo, usize, &mut Visit) -> i32, visit: &mut Visit) -> i32;
}

/// Threads of ours that hold the loader's lock, or are about to.
static READERS: AtomicUsize = AtomicUsize::new(0);
static FORKS_IN_PROGRESS: AtomicUsize = AtomicUsize::new(0);

/// The word of the loader's lock, if we know where it is.
static LOCK: AtomicPtr<AtomicU32> = AtomicPtr::new(null_mut());
/// This process was forked while one of the program's threads held the lock, which is then never released.
static IS_LOCKED_FOR_GOOD: AtomicBool = AtomicBool::new(false);

per_thread!(fn is_forking() -> Cell<bool> = "is_forking");

/// The lock is the recursive mutex among the loader's variables that this thread owns while it reads the list.
pub fn find_lock() {
    const RECURSIVE: u32 = 1;
    let Some(variables) = initial().find_map(|loaded| loaded.object.variable(c"_rtld_global")) else { return };
    let thread = sys::thread_id() as u32;
    locked(|_| {
        for address in (variables.start..variables.end.saturating_sub(size_of::<[u32; 5]>())).step_by(8) {
            // SAFETY: the words lie within the variable.
            let [state, depth, owner, _, kind] = unsafe { (address as *const [u32; 5]).read_volatile() };
            if state != 0 && [depth, owner, kind] == [1, thread, RECURSIVE] {
                LOCK.store(address as _, Relaxed);
            }
        }
    });
}

/// glibc does not reset this lock in a child, so none of our hooks may hold it at a `fork`.
pub fn before_fork() {
    is_forking().set(true);
    FORKS_IN_PROGRESS.fetch_add(1, SeqCst);
    while READERS.load(SeqCst) > 0 {
        sys::sched_yield();
    }
}

pub fn after_fork_in_parent() {
    FORKS_IN_PROGRESS.fetch_sub(1, SeqCst);
    is_forking().set(false);
}

pub fn after_fork_in_child() {
    // SAFETY: the pointer is null, or to a variable of the loader's.
    let is_held = unsafe { LOCK.load(Relaxed).as_ref() }.is_some_and(|state| state.load(Relaxed) != 0);
    IS_LOCKED_FOR_GOOD.store(is_held, Relaxed);
    READERS.store(0, SeqCst);
    FORKS_IN_PROGRESS.store(0, SeqCst);
    is_forking().set(false);
}

/// Proof that no object can be unloaded.
pub struct Locked(());

/// Runs `read` under the lock that guards the loader's list. Unlike the lock of `dlopen` and `dlsym`,
/// that one is free while constructors run, which may be waiting for this thread.
pub fn locked<T>(read: impl FnOnce(&Locked) -> T) -> Option<T> {
    signals::uninterrupted(|| {
        READERS.fetch_add(1, SeqCst);
        while FORKS_IN_PROGRESS.load(SeqCst) > 0 && !is_forking().get() {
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
    if IS_LOCKED_FOR_GOOD.load(Relaxed) {
        return iterate_without_lock(visit);
    }
    // SAFETY: `each` has the signature that the loader expects, and `visit` outlives the call.
    unsafe { dl_iterate_phdr(each, &mut visit) };
}

/// Whoever wanted to change the list would wait for the lock for ever, so the list stays as it is.
fn iterate_without_lock(visit: Visit) {
    // SAFETY: the loader keeps this chain for debuggers.
    let links = core::iter::successors(unsafe { _r_debug.first.as_ref() }, |link| unsafe { link.next.as_ref() });
    for (position, link) in links.enumerate() {
        // SAFETY: a library starts with its header, and is never unloaded now.
        let library = || unsafe { Object::at(link.base..link.base + memory::page_size()) };
        let segments = initial().nth(position).map(|loaded| loaded.object).or_else(library).map(|it| it.segments);
        let segments = segments.unwrap_or_default();
        let segment_count = segments.len() as u16;
        if visit(&ObjectInfo { base: link.base, path: link.path, segments: segments.as_ptr(), segment_count }) {
            return;
        }
    }
}

impl Locked {
    /// The first answer that an object gives.
    pub fn find_map<'a, T>(&'a self, mut ask: impl FnMut(Loaded<'a>) -> Option<T>) -> Option<T> {
        let mut answer = None;
        let mut position = 0;
        iterate(&mut |info| {
            // SAFETY: the loader keeps the path and the segments while the object is loaded.
            let loaded = unsafe {
                let segments = core::slice::from_raw_parts(info.segments, info.segment_count.into());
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

pub fn ours() -> Option<&'static Loaded<'static>> {
    initial().find(|loaded| loaded.is_ours())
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
        let loaded = unsafe { core::mem::transmute::<Loaded<'_>, Loaded<'static>>(loaded) };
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

pub fn is_under_valgrind() -> bool {
    initial().any(|loaded| loaded.file_name().starts_with(b"vgpreload_"))
}

/// Whether glibc knows that the process has never had a second thread.
#[inline]
pub fn is_single_threaded() -> bool {
    static FLAG: AtomicPtr<AtomicBool> = AtomicPtr::new(null_mut());
    static UNKNOWN: AtomicBool = AtomicBool::new(false);

    #[cold]
    fn find_flag() -> *mut AtomicBool {
        let flag = initial().find_map(|loaded| loaded.object.definition(c"__libc_single_threaded", c""));
        let flag = flag.unwrap_or(&raw const UNKNOWN as usize) as *mut AtomicBool;
        FLAG.store(flag, Relaxed);
        flag
    }

    let flag = FLAG.load(Relaxed);
    // SAFETY: the flag is a byte of an initial object, which holds 0 or 1.
    unsafe { &*if flag.is_null() { find_flag() } else { flag } }.load(Relaxed)
}
