//! This process's part: made at its first event, and made anew in the child of a `fork`.

use std::ffi::CStr;
use std::io::Write;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use crate::clock::{self, Scale};
use crate::part::{self, Head};
use crate::sys::{self, Errno, File};
use crate::{codes, functions, opencl, sites, stream};

/// The longest string that is recorded.
pub const LONGEST_TEXT: usize = 4095;
const PATH_SIZE: usize = 4096;

struct Settings {
    folder: [u8; PATH_SIZE],
    folder_length: usize,
    scale: Option<Scale>,
}

static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
static STARTED: AtomicU64 = AtomicU64::new(0);
static HEAD: AtomicPtr<Head> = AtomicPtr::new(null_mut());
static STOPPED: AtomicBool = AtomicBool::new(false);
/// The end of the last chunk that was given out.
static ALLOCATED: AtomicU64 = AtomicU64::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    settings();
    functions::prepare();
    stream::prepare();
    sys::pthread_atfork(0, 0, in_child);
}

extern "C" fn on_exit() {
    if ALLOCATED.load(Relaxed) > 0 {
        stream::emit(codes::PROCESS_END, []);
    }
}

extern "C" fn in_child() {
    STARTED.store(now(), Relaxed);
    HEAD.store(null_mut(), Relaxed);
    ALLOCATED.store(0, Relaxed);
    sites::forget_all();
    stream::forget_parent();
    functions::forget_stack();
    opencl::forget_parent();
}

/// Another library's constructor can call a hook before ours has run, so this is lazy.
#[inline(always)]
fn settings() -> Option<&'static Settings> {
    SETTINGS.get_or_init(read_settings).as_ref()
}

fn read_settings() -> Option<Settings> {
    let path = variable(part::FOLDER_VARIABLE)?.to_bytes();
    let mut folder = [0; PATH_SIZE];
    folder.get_mut(..path.len())?.copy_from_slice(path);
    let scale = variable(part::CLOCK_VARIABLE).and_then(|text| Scale::from_text(text.to_str().ok()?));
    STARTED.store(scale.as_ref().map_or_else(clock::kernel_time, Scale::now), Relaxed);
    Some(Settings { folder, folder_length: path.len(), scale })
}

fn variable(name: &str) -> Option<&'static CStr> {
    let mut terminated = [0; 32];
    terminated[..name.len()].copy_from_slice(name.as_bytes());
    // SAFETY: the name ends with a NUL, and so does a value. Callers copy it at once.
    unsafe {
        let value = sys::getenv(terminated.as_ptr().cast());
        (!value.is_null()).then(|| CStr::from_ptr(value))
    }
}

#[inline(always)]
pub fn now() -> u64 {
    match settings() {
        Some(Settings { scale: Some(scale), .. }) => scale.now(),
        _ => clock::kernel_time(),
    }
}

#[inline(always)]
pub fn stopped() -> bool {
    STOPPED.load(Relaxed)
}

/// Opens one of this process's two files for an operation. A failure stops the recording.
fn with_file<T>(extension: &str, flags: i32, operation: impl FnOnce(File) -> Result<T, Errno>) -> Option<T> {
    let Some(settings) = settings().filter(|_| !stopped()) else {
        STOPPED.store(true, Relaxed);
        return None;
    };
    let mut path = settings.folder;
    let (started, pid) = (STARTED.load(Relaxed), std::process::id());
    write!(&mut path[settings.folder_length..], "/{started:020}-{pid}.{extension}\0").ok()?;
    let path = CStr::from_bytes_until_nul(&path).ok()?;
    sys::discreetly(|| File::open(path, flags).and_then(operation).map_err(stop).ok())
}

fn stop(error: Errno) {
    if STOPPED.swap(true, Relaxed) {
        return;
    }
    match existing_head() {
        Some(head) => head.stopped_by.store(error as u64, Relaxed),
        // The folder is gone once the launcher is; it has warned of processes that outlive it.
        None if error == sys::ENOENT => {}
        None => {
            let cause = std::io::Error::from_raw_os_error(error);
            let pid = std::process::id();
            let _ = writeln!(std::io::stderr(), "tracemill: cannot record process {pid}: {cause}");
        }
    }
}

fn existing_head() -> Option<&'static Head> {
    // SAFETY: a head that was published is never unmapped.
    unsafe { HEAD.load(Acquire).as_ref() }
}

pub fn head() -> Option<&'static Head> {
    existing_head().or_else(|| {
        let page = with_file("part", File::CREATE, |file| file.map(0, sys::page_size()))?;
        // SAFETY: the page is mapped for good, and zeroes are a valid head. Threads that race
        // here map the same page and store the same values.
        let head = unsafe { &*page.cast::<Head>() };
        head.started.store(STARTED.load(Relaxed), Relaxed);
        head.pid.store(std::process::id().into(), Relaxed);
        HEAD.store(page.cast(), Release);
        Some(head)
    })
}

pub fn count_bad_annotation() {
    if let Some(head) = head() {
        head.bad_annotations.fetch_add(1, Relaxed);
    }
}

pub fn count_interruption() {
    if let Some(head) = existing_head() {
        head.interrupted.fetch_add(1, Relaxed);
    }
}

/// Maps a fresh stretch of the part, and gives its position there too.
pub fn allocate(size: usize) -> Option<(*mut u8, u64)> {
    head()?;
    let alignment = if size == part::LARGEST_CHUNK { size } else { sys::page_size() } as u64;
    let after = |end: u64| end.max(1).next_multiple_of(alignment);
    let offset = after(ALLOCATED.fetch_update(AcqRel, Acquire, |end| Some(after(end) + size as u64)).ok()?);
    with_file("part", 0, |file| Ok((file.map_fresh(offset, size)?, offset)))
}

/// Changes a word of an event that is already in the part.
pub fn amend(offset: u64, word: u64) {
    with_file("part", 0, |file| file.overwrite(offset, &word.to_le_bytes()));
}

/// Adds a definition, using `buffer` to lay it out. It must hold the words and the texts.
pub fn define_in(buffer: &mut [u8], code: u32, words: &[u64], texts: &[&[u8]]) {
    let size = if texts.is_empty() {
        buffer[..part::WORDS_HEAD].copy_from_slice(&part::words_head(0, code, words.len()));
        part::WORDS_HEAD + pack(&mut buffer[part::WORDS_HEAD..], words, texts)
    } else {
        let size = pack(&mut buffer[part::PACKED_HEAD..], words, texts);
        buffer[..part::PACKED_HEAD].copy_from_slice(&part::packed_head(0, code, size));
        part::PACKED_HEAD + size
    };
    if head().is_some() {
        with_file("defs", File::CREATE | File::APPEND, |file| file.append(&buffer[..size]));
    }
}

pub fn define(code: u32, words: &[u64], texts: &[&[u8]]) {
    let size = part::PACKED_HEAD + packed_size(words, texts);
    define_in(&mut vec![0; size], code, words, texts);
}

pub fn packed_size(words: &[u64], texts: &[&[u8]]) -> usize {
    let text_size = |text: &&[u8]| text.len().min(LONGEST_TEXT) + 1;
    size_of_val(words) + texts.iter().map(text_size).sum::<usize>()
}

/// Lays out words and texts in zeroed memory, and gives their size.
pub fn pack(buffer: &mut [u8], words: &[u64], texts: &[&[u8]]) -> usize {
    let mut at = 0;
    for word in words {
        buffer[at..at + 8].copy_from_slice(&word.to_le_bytes());
        at += 8;
    }
    for text in texts {
        let length = text.len().min(LONGEST_TEXT);
        buffer[at..at + length].copy_from_slice(&text[..length]);
        at += length + 1;
    }
    at
}
