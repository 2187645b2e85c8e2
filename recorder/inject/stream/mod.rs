//! The second layer: each thread's events. They go straight into a mapped chunk of the part, so a crash loses none.
//! All of it is safe in a signal handler.
//!
//! ```text
//! sites ─► objects ─► Stream ─► chunks ─► storage ─► process
//! budget ─► tally ─────┘
//! ```

pub mod budget;
mod chunks;
pub mod interpreter;
pub mod objects;
pub mod process;
pub mod resources;
pub mod sites;
pub mod storage;
mod tally;

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, compiler_fence};

use tracemill_codes as codes;

use crate::shared::clock;
use crate::shared::part::{self, kind};
use crate::system::per_thread::per_thread;
use crate::system::sys;
use chunks::{CHUNK_HEAD, Writer};
use tally::Tally;

/// The longest string that is recorded.
const LONGEST_TEXT: usize = 4095;

const FREE: usize = 0;
/// The thread has called `vfork`, whose child runs on the same memory.
const LENT_TO_CHILD: usize = 1;

pub struct Stream {
    /// While a hook records, an address in its stack frame. That keeps out the hooks which a signal
    /// handler runs meanwhile.
    user: Cell<usize>,
    events: Writer,
    definitions: Writer,
    tally: Tally,
    /// From 1; 0 until it is needed.
    number: Cell<u64>,
    has_begun: Cell<bool>,
    ids_given: Cell<u64>,
    latest: Cell<u64>,
    last_lock: Cell<u64>,
}

static THREADS: AtomicU64 = AtomicU64::new(0);

per_thread!(pub fn current() -> Stream = "stream");

/// In the child of a `fork`: the parent goes on writing to all that the child has inherited.
pub fn forget_parent() {
    storage::forget_parent();
    resources::forget_parent();
    chunks::forget_parent();
    objects::forget_all();
    budget::forget_parent();
    let stream = current();
    stream.has_begun.set(false);
    if !stream.is_free() {
        stream.abandon_chunks();
    }
    stream.close();
    for writer in stream.writers() {
        writer.forget_parent();
    }
}

/// Runs `record` on this thread's stream, unless nothing is being recorded or this call interrupts another.
#[inline]
pub fn with<T>(record: impl FnOnce(&Stream) -> T) -> Option<T> {
    let stream = current();
    if !process::records(kind::ANY) || (stream.user.get() != FREE && !stream.reclaim()) {
        return None;
    }
    let frame = core::mem::MaybeUninit::<u8>::uninit();
    stream.user.set(frame.as_ptr() as usize);
    compiler_fence(SeqCst);
    let result = record(stream);
    compiler_fence(SeqCst);
    stream.user.set(FREE);
    Some(result)
}

/// Like [`with`], for a signal handler of ours: it counts no loss, and may come just before a `vfork`.
pub fn between_hooks<T>(record: impl FnOnce(&Stream) -> T) {
    let stream = current();
    if stream.is_free() {
        let user = stream.user.get();
        with(record);
        stream.user.set(user);
    }
}

#[inline]
pub fn emit<const N: usize>(code: u32, words: [u64; N]) {
    with(|stream| stream.words(process::now(), code, words));
}

/// For an event that another thread made possible, and that must not seem to come before its cause.
#[inline]
pub fn emit_after_wait<const N: usize>(code: u32, words: [u64; N]) {
    clock::settle();
    emit(code, words);
}

#[inline]
pub fn emit_lock(code: u32, lock: u64) {
    with(|stream| stream.lock_event(process::now(), code, lock));
}

/// Adds a definition, and says whether it could.
pub fn define(code: u32, words: &[u64], texts: &[&[u8]]) -> Option<()> {
    with(|stream| stream.define(code, words, texts))?
}

/// A number that no other call in this process gives, and never 0.
pub fn fresh_id() -> u64 {
    let stream = current();
    stream.ids_given.set(stream.ids_given.get() + 1);
    stream.number() << 40 | stream.ids_given.get()
}

fn count_interruption() {
    if let Some(head) = storage::existing_head() {
        head.interrupted.fetch_add(1, Relaxed);
    }
}

impl Stream {
    /// Records a regular event, and gives the position of its first word in the part.
    #[inline]
    pub fn words<const N: usize>(&self, time: u64, code: u32, words: [u64; N]) -> Option<u64> {
        let time = self.in_order(time);
        let event = self.append(&self.events, part::WORDS_HEAD + 8 * N, |event| lay_out(event, time, code, &words))?;
        Some(event + part::WORDS_HEAD as u64)
    }

    /// Leaves the lock out if it is that of the thread's previous such event. Writing is what costs most.
    #[inline]
    pub fn lock_event(&self, time: u64, code: u32, lock: u64) {
        match self.last_lock.replace(lock) == lock {
            true => self.words(time, code, []),
            false => self.words(time, code, [lock]),
        };
    }

    /// Records a packed event, whose payload `fill` writes.
    pub fn packed(&self, time: u64, code: u32, size: usize, fill: impl FnOnce(&mut [u8])) -> Option<()> {
        self.append_packed(&self.events, self.in_order(time), code, size, fill)
    }

    pub fn texts(&self, code: u32, words: &[u64], texts: &[&[u8]]) -> Option<()> {
        self.packed(process::now(), code, packed_size(words, texts), |payload| pack(payload, words, texts))
    }

    /// Definitions go into chunks of their own, which the launcher moves to the start of the process.
    pub fn define(&self, code: u32, words: &[u64], texts: &[&[u8]]) -> Option<()> {
        if texts.is_empty() {
            let size = part::WORDS_HEAD + size_of_val(words);
            return self.append(&self.definitions, size, |event| lay_out(event, process::now(), code, words)).map(drop);
        }
        self.define_packed(code, packed_size(words, texts), |payload| pack(payload, words, texts))
    }

    pub fn define_packed(&self, code: u32, size: usize, fill: impl FnOnce(&mut [u8])) -> Option<()> {
        self.append_packed(&self.definitions, process::now(), code, size, fill)
    }

    /// Changes words of the event at a position that [`Self::words`] gave, from the one at `index` on.
    #[inline]
    pub fn amend(&self, position: u64, index: usize, words: &[u64]) {
        let position = position + 8 * index as u64;
        let chunk = self.events.chunk.get();
        let distance = position.wrapping_sub(self.events.offset.get()) as usize;
        // SAFETY: a chunk that the writer holds is mapped, and the words are checked to lie in it.
        unsafe {
            match chunk.as_ref().filter(|head| distance <= head.size.load(Relaxed) as usize - size_of_val(words)) {
                Some(_) => {
                    chunk.cast::<u8>().add(distance).copy_from_nonoverlapping(words.as_ptr().cast(), size_of_val(words))
                }
                None => (position..).step_by(8).zip(words).for_each(|(position, &word)| storage::amend(position, word)),
            }
        }
    }

    /// Drops the events from a position on, if that lies in the current chunk.
    pub fn take_back_to(&self, position: u64) -> bool {
        let start = self.events.offset.get() + CHUNK_HEAD as u64;
        // SAFETY: a chunk that the writer holds is mapped.
        let head = unsafe { self.events.chunk.get().as_ref() }.filter(|_| (start..=self.end()).contains(&position));
        head.inspect(|head| head.used.store(position - start, Release)).is_some()
    }

    /// Like [`Self::take_back_to`], and the next event may then be dated as early as `time`.
    pub fn rewind(&self, position: u64, time: u64) -> bool {
        let has_taken_back = self.take_back_to(position);
        if has_taken_back {
            self.latest.set(time);
        }
        has_taken_back
    }

    /// Adds to the count of one of the constructs in [`codes::counted`], in the place of its events.
    #[inline]
    pub fn count(&self, construct: u64, site: u64, amount: u64) {
        self.tally.add(part::tally_key(construct, site), amount);
    }

    /// Drops the last event, whose position [`Self::words`] gave.
    pub fn take_back_event(&self, position: u64) -> bool {
        self.take_back_to(position - part::WORDS_HEAD as u64)
    }

    /// Whether a hook that began now would interrupt none.
    pub fn is_free(&self) -> bool {
        self.user.get() <= LENT_TO_CHILD
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    /// Gives the thread its first chunk, and so a process its start.
    pub fn begin(&self) {
        if !self.has_begun() {
            self.next_chunk(&self.events, part::WORDS_HEAD);
        }
    }

    /// The time of the thread's last event.
    #[inline]
    pub fn latest(&self) -> u64 {
        self.latest.get()
    }

    pub fn is_in_current_chunk(&self, position: u64) -> bool {
        (self.events.offset.get()..self.end()).contains(&position)
    }

    /// The position after the thread's last event.
    #[inline]
    pub fn end(&self) -> u64 {
        // SAFETY: a chunk that the writer holds is mapped.
        let head = unsafe { self.events.chunk.get().as_ref() };
        head.map_or(0, |head| self.events.offset.get() + CHUNK_HEAD as u64 + head.used.load(Relaxed))
    }

    pub fn close(&self) {
        self.last_lock.set(0);
        for writer in self.writers() {
            writer.close();
        }
    }

    /// A hook that was interrupted may yet go on writing to its chunk, so that stays mapped.
    fn abandon_chunks(&self) {
        self.last_lock.set(0);
        for writer in self.writers() {
            writer.abandon();
        }
    }

    fn writers(&self) -> [&Writer; 3] {
        [&self.events, &self.definitions, &self.tally.writer]
    }

    /// Frees the stream if a `longjmp` leaves the hook that is using it. `is_skipped` tells that of a stack address.
    #[cfg(target_arch = "x86_64")]
    pub fn before_jump(&self, is_skipped: impl Fn(usize) -> bool) {
        if self.user.get() > LENT_TO_CHILD && is_skipped(self.user.get()) {
            count_interruption();
            self.abandon_chunks();
            self.user.set(FREE);
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn before_vfork(&self) {
        if self.user.get() == FREE {
            self.user.set(LENT_TO_CHILD);
        }
    }

    /// Whether a stream that is not free can be used all the same: the child of a `vfork` is gone.
    #[cold]
    fn reclaim(&self) -> bool {
        if self.user.get() == LENT_TO_CHILD {
            return sys::getpid() as u64 == process::pid();
        }
        count_interruption();
        false
    }

    /// Keeps a thread's times from going back, as they could when it moves to another core.
    #[inline]
    fn in_order(&self, time: u64) -> u64 {
        self.latest.set(self.latest.get().max(time));
        self.latest.get()
    }

    fn append_packed(
        &self,
        writer: &Writer,
        time: u64,
        code: u32,
        size: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<()> {
        let write = |event: &mut [u8]| {
            let (head, payload) = event.split_at_mut(part::PACKED_HEAD);
            head.copy_from_slice(&part::packed_head(time, code, size));
            fill(payload);
        };
        self.append(writer, part::PACKED_HEAD + size, write).map(drop)
    }

    /// Gives the event's position in the part.
    #[inline]
    fn append(&self, writer: &Writer, size: usize, fill: impl FnOnce(&mut [u8])) -> Option<u64> {
        loop {
            let chunk = writer.chunk.get();
            // SAFETY: a chunk that the writer holds is mapped, and starts with its head.
            if let Some(head) = unsafe { chunk.as_ref() } {
                let used = head.used.load(Relaxed) as usize;
                if used + size + CHUNK_HEAD <= head.size.load(Relaxed) as usize {
                    // SAFETY: the chunk is this thread's alone, and has room for the event.
                    fill(unsafe { core::slice::from_raw_parts_mut(chunk.cast::<u8>().add(CHUNK_HEAD + used), size) });
                    head.used.store((used + size) as u64, Release);
                    return Some(writer.offset.get() + (CHUNK_HEAD + used) as u64);
                }
            }
            self.next_chunk(writer, size)?;
        }
    }

    #[cold]
    #[inline(never)]
    fn next_chunk(&self, writer: &Writer, event_size: usize) -> Option<()> {
        let holds_events = core::ptr::eq(writer, &self.events);
        writer.begin_chunk(if holds_events { self.number() } else { part::DEFINITIONS }, event_size)?;
        if holds_events && !self.has_begun.replace(true) && sys::thread_id() as u64 == process::pid() {
            let start = |event: &mut [u8]| lay_out(event, process::started(), codes::PROCESS_START, &[]);
            self.append(writer, part::WORDS_HEAD, start)?;
        }
        Some(())
    }

    fn number(&self) -> u64 {
        if self.number.get() == 0 {
            self.number.set(THREADS.fetch_add(1, Relaxed) + 1);
        }
        self.number.get()
    }
}

#[inline]
fn lay_out(event: &mut [u8], time: u64, code: u32, words: &[u64]) {
    let (head, rest) = event.split_at_mut(part::WORDS_HEAD);
    head.copy_from_slice(&part::words_head(time, code, words.len()));
    for (bytes, word) in rest.chunks_exact_mut(8).zip(words) {
        bytes.copy_from_slice(&word.to_le_bytes());
    }
}

fn packed_size(words: &[u64], texts: &[&[u8]]) -> usize {
    let text_size = |text: &&[u8]| text.len().min(LONGEST_TEXT) + 1;
    size_of_val(words) + texts.iter().map(text_size).sum::<usize>()
}

fn pack(payload: &mut [u8], words: &[u64], texts: &[&[u8]]) {
    let word_bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let text_bytes = texts.iter().flat_map(|text| text.iter().copied().take(LONGEST_TEXT).chain([0]));
    for (place, byte) in payload.iter_mut().zip(word_bytes.chain(text_bytes)) {
        *place = byte;
    }
}
