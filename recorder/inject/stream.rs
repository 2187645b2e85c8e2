//! A thread's events. They go straight into a mapped chunk of the part, so a crash loses none.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};

use crate::part::{self, ChunkHead};
use crate::{clock, codes, functions, process, sys};

const CHUNK_HEAD: usize = size_of::<ChunkHead>();

pub struct Stream {
    /// Set while a hook records, to keep out the hooks that a signal handler runs meanwhile.
    busy: Cell<bool>,
    chunk: Cell<*mut u8>,
    size: Cell<usize>,
    /// Where the chunk lies in the part.
    offset: Cell<u64>,
    used: Cell<usize>,
    room: Cell<usize>,
    /// From 1; 0 until it is needed.
    thread: Cell<u64>,
    ids_given: Cell<u64>,
    latest: Cell<u64>,
    last_lock: Cell<u64>,
}

thread_local! {
    static STREAM: Stream = const {
        Stream {
            busy: Cell::new(false),
            chunk: Cell::new(null_mut()),
            size: Cell::new(0),
            offset: Cell::new(0),
            used: Cell::new(0),
            room: Cell::new(0),
            thread: Cell::new(0),
            ids_given: Cell::new(0),
            latest: Cell::new(0),
            last_lock: Cell::new(0),
        }
    };
}

static THREADS: AtomicU64 = AtomicU64::new(0);

/// Runs `record` on this thread's stream, unless recording has stopped or is being interrupted.
#[inline(always)]
pub fn with<T>(record: impl FnOnce(&Stream) -> T) -> Option<T> {
    // SAFETY: the stream has no destructor, so it lasts as long as this thread.
    let stream = unsafe { &*STREAM.with(std::ptr::from_ref) };
    if process::stopped() {
        return None;
    }
    if stream.busy.replace(true) {
        process::count_interruption();
        return None;
    }
    compiler_fence(SeqCst);
    let result = record(stream);
    compiler_fence(SeqCst);
    stream.busy.set(false);
    Some(result)
}

#[inline(always)]
pub fn emit<const N: usize>(code: u32, words: [u64; N]) {
    with(|stream| stream.words(process::now(), code, words));
}

/// For an event that another thread made possible, and that must not seem to come before its cause.
#[inline(always)]
pub fn emit_after_wait<const N: usize>(code: u32, words: [u64; N]) {
    clock::settle();
    emit(code, words);
}

/// Leaves the lock out if it is that of the thread's previous such event. Writing is what costs most.
#[inline(always)]
pub fn emit_lock(code: u32, lock: u64) {
    with(|stream| {
        let time = process::now();
        match stream.last_lock.replace(lock) == lock {
            true => stream.words(time, code, []),
            false => stream.words(time, code, [lock]),
        }
    });
}

/// A number that no other call in this process gives, and never 0.
pub fn fresh_id() -> u64 {
    STREAM.with(|stream| {
        stream.ids_given.set(stream.ids_given.get() + 1);
        stream.thread() << 40 | stream.ids_given.get()
    })
}

pub fn prepare() {
    end_key();
}

/// The parent goes on writing to the chunk that the child inherited.
pub fn forget_parent() {
    STREAM.with(Stream::unmap);
}

/// A signal handler that leaves by `longjmp` never returns to the hook that it interrupted.
#[cfg(target_arch = "x86_64")]
pub fn abandon_interrupted_hook() {
    STREAM.with(|stream| {
        if stream.busy.replace(false) {
            process::count_interruption();
            stream.unmap();
        }
    });
}

fn end_key() -> Option<u32> {
    extern "C" fn on_thread_end(_: usize) {
        emit(codes::THREAD_END, []);
        functions::forget_stack();
        STREAM.with(Stream::unmap);
    }
    static KEY: OnceLock<Option<u32>> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        (sys::pthread_key_create(&mut key, on_thread_end) == 0).then_some(key)
    })
}

impl Stream {
    /// Records a regular event, and gives the position of its first word in the part.
    #[inline(always)]
    pub fn words<const N: usize>(&self, time: u64, code: u32, words: [u64; N]) -> Option<u64> {
        let time = self.in_order(time);
        self.append(part::WORDS_HEAD + 8 * N, |event| {
            let (head, rest) = event.split_at_mut(part::WORDS_HEAD);
            head.copy_from_slice(&part::words_head(time, code, N));
            for (bytes, word) in rest.chunks_exact_mut(8).zip(words) {
                bytes.copy_from_slice(&word.to_le_bytes());
            }
        })
        .map(|event| event + part::WORDS_HEAD as u64)
    }

    /// Records a packed event, whose zeroed payload `fill` writes.
    pub fn packed(&self, code: u32, size: usize, fill: impl FnOnce(&mut [u8])) {
        let head = part::packed_head(self.in_order(process::now()), code, size);
        self.append(head.len() + size, |event| {
            event[..head.len()].copy_from_slice(&head);
            fill(&mut event[head.len()..]);
        });
    }

    /// Keeps a thread's times from going back, as they could when it moves to another core.
    #[inline(always)]
    fn in_order(&self, time: u64) -> u64 {
        self.latest.set(self.latest.get().max(time));
        self.latest.get()
    }

    #[inline(always)]
    fn append(&self, size: usize, fill: impl FnOnce(&mut [u8])) -> Option<u64> {
        if self.used.get() + size > self.room.get() {
            self.next_chunk(size)?;
        }
        let (chunk, start) = (self.chunk.get(), CHUNK_HEAD + self.used.get());
        // SAFETY: the chunk is mapped, is this thread's alone, and has room for the event.
        fill(unsafe { std::slice::from_raw_parts_mut(chunk.add(start), size) });
        self.used.set(self.used.get() + size);
        // SAFETY: a mapped chunk starts with its head.
        unsafe { &*chunk.cast::<ChunkHead>() }.used.store(self.used.get() as u64, Release);
        Some(self.offset.get() + start as u64)
    }

    /// Chunks double in size, so that a thread with few events takes little of the file.
    #[cold]
    fn next_chunk(&self, event_size: usize) -> Option<()> {
        let overhead = CHUNK_HEAD + part::LINK_SIZE;
        let doubled = (2 * self.size.get()).min(part::LARGEST_CHUNK);
        let size = doubled.max(event_size + overhead).next_multiple_of(sys::page_size().max(part::BLOCK));
        self.unmap();
        let (chunk, offset) = process::allocate(size)?;
        // SAFETY: the chunk was just mapped, and zeroes are a valid head.
        let head = unsafe { &*chunk.cast::<ChunkHead>() };
        head.size.store(size as u64, Relaxed);
        head.thread.store(self.thread(), Relaxed);
        head.magic.store(part::CHUNK_MAGIC, Release);
        self.chunk.set(chunk);
        self.size.set(size);
        self.offset.set(offset);
        self.room.set(size - overhead);
        if let Some(key) = end_key() {
            sys::pthread_setspecific(key, 1);
        }
        Some(())
    }

    fn unmap(&self) {
        self.room.set(0);
        self.last_lock.set(0);
        self.used.set(0);
        let (chunk, size) = (self.chunk.replace(null_mut()), self.size.replace(0));
        if !chunk.is_null() {
            // SAFETY: nothing points into the chunk any more.
            unsafe { sys::munmap(chunk, size) };
        }
    }

    fn thread(&self) -> u64 {
        if self.thread.get() == 0 {
            self.thread.set(THREADS.fetch_add(1, Relaxed) + 1);
        }
        self.thread.get()
    }
}
