//! Reads what the processes left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::part::{self, ChunkHead, Head, Session, ShortText, TallyEntry};
use tracemill_codes::channels::{AWAIT, BIRTH, CLOSE, WRITE};
use tracemill_codes::sampling::{FRAME, PEAK_MEMORY, SAMPLE};
use tracemill_codes::{PROCESS_START, THREAD_END};

pub use tracemill_formats::recording::Event;

/// No chunk holds more, unless the program has written over its head.
pub const MOST_USED: u64 = 16 << 20;

/// Where a chunk's events lie in the file, or lay before they were compressed.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub start: u64,
    pub end: u64,
    pub compressed_at: Option<u64>,
}

pub struct FoundChunk {
    pub thread: u64,
    earlier_bytes: u64,
    pub chunk: Chunk,
    /// With its head and its unused end.
    pub extent: Range<u64>,
}

pub struct Part {
    pub path: PathBuf,
    pub pid: u64,
    pub parent: u64,
    pub started: u64,
    pub exited: bool,
    pub rank: Option<u64>,
    pub world_size: u64,
    pub job: u64,
    /// It has started MPI, or a session of it, more often than it was seen to end one.
    pub is_in_mpi: bool,
    pub interrupted: u64,
    pub bad_annotations: u64,
    /// An error number, or 0.
    pub stopped_by: i32,
    pub outlived_program: bool,
    /// It has next to no samples, and made no call that we record but to sleep, and to use files, pipes and children.
    pub is_bystander: bool,
    /// It is a bystander that started, woke or waited for another process.
    pub has_links: bool,
    /// It has an event other than its start, its end, and the waking of whoever may be waiting for it.
    pub did_anything: bool,
    pub command: String,
    /// The name of the first file among its arguments, or nothing.
    pub first_file: String,
    pub is_forked: bool,
    pub follows_exec: bool,
    pub ends_in_exec: bool,
    pub is_sampled: bool,
    /// The CPU time that it had used when it started to record, and since then if it exited.
    pub earlier_time: u64,
    pub cpu_time: u64,
    /// As in [`tracemill_codes::RESOURCES`].
    pub peak_bytes: Option<u64>,
    pub file_bytes: Option<[u64; 2]>,
    /// The chunks of each thread that has events.
    pub threads: BTreeMap<u64, Vec<Chunk>>,
    pub definitions: Vec<Chunk>,
    tallies: Vec<Chunk>,
}

/// A record that the processes share with us.
///
/// # Safety
/// It consists of 64-bit atomics alone.
pub unsafe trait Words: Default {}
// SAFETY: see their definitions.
unsafe impl Words for Session {}
// SAFETY: as above.
unsafe impl Words for Head {}
// SAFETY: as above.
unsafe impl Words for ChunkHead {}

pub fn bytes_of<T: Words>(record: &T) -> &[u8] {
    // SAFETY: the record has no padding.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(record).cast(), size_of::<T>()) }
}

pub fn read_at<T: Words>(file: &File, offset: u64) -> io::Result<T> {
    let mut record = T::default();
    // SAFETY: any bytes make a valid record.
    let bytes = unsafe { std::slice::from_raw_parts_mut((&raw mut record).cast(), size_of::<T>()) };
    file.read_exact_at(bytes, offset).map(|()| record)
}

pub fn word_at(bytes: &[u8], offset: usize) -> u64 {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// In the order in which their processes started.
pub fn paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "part"));
    paths.sort();
    Ok(paths)
}

pub fn read_all(folder: &Path) -> io::Result<Vec<Part>> {
    paths(folder)?.into_iter().filter_map(|path| Part::read(path).transpose()).collect()
}

/// Gives processes that are being killed a moment to go.
pub fn wait_for_writers(folder: &Path) {
    let is_in_use = |path: &PathBuf| read_head(path).is_ok_and(|head| still_maps(head.pid.into_inner(), path));
    for _ in (0..100).take_while(|_| paths(folder).unwrap_or_default().iter().any(is_in_use)) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn read_head(path: &Path) -> io::Result<Head> {
    match read_at(&open(path)?, 0) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Head::default()),
        head => head,
    }
}

impl Part {
    /// `None` if the process died before it had written its head.
    fn read(path: PathBuf) -> io::Result<Option<Self>> {
        let head = read_head(&path)?;
        let pid = head.pid.into_inner();
        if pid == 0 {
            return Ok(None);
        }
        let outlived_program = still_maps(pid, &path);
        if outlived_program {
            // It would change what we are reading, so we work on a copy, under a name that it does not open.
            let copy = path.with_extension("copy");
            fs::copy(&path, &copy)?;
            fs::remove_file(&path)?;
        }
        let path = if outlived_program { path.with_extension("copy") } else { path };
        let world_size = head.world_size.into_inner();
        let earlier_time = head.earlier_time.into_inner();
        let mut threads = chunks_by_thread(&open(&path)?)?;
        let mut part = Self {
            is_bystander: false,
            has_links: false,
            did_anything: true,
            command: text_of(&head.command),
            first_file: text_of(&head.first_file),
            is_forked: head.is_forked.into_inner() != 0,
            follows_exec: false,
            ends_in_exec: false,
            is_sampled: head.is_sampled.into_inner() != 0,
            earlier_time,
            cpu_time: head.final_time.into_inner().saturating_sub(earlier_time),
            peak_bytes: Some(head.peak_bytes.into_inner()).filter(|&bytes| bytes > 0),
            file_bytes: (head.counts_file_bytes.into_inner() != 0).then(|| head.file_bytes.map(AtomicU64::into_inner)),
            definitions: threads.remove(&part::DEFINITIONS).unwrap_or_default(),
            tallies: threads.remove(&part::TALLIES).unwrap_or_default(),
            threads,
            path,
            pid,
            parent: head.parent.into_inner(),
            exited: head.exited.into_inner() != 0,
            rank: (world_size > 0).then_some(head.rank.into_inner()),
            world_size,
            job: head.job.into_inner(),
            is_in_mpi: head.mpi_starts.into_inner() > head.mpi_ends.into_inner(),
            started: head.started.into_inner(),
            interrupted: head.interrupted.into_inner(),
            bad_annotations: head.bad_annotations.into_inner(),
            stopped_by: head.stopped_by.into_inner() as i32,
            outlived_program,
        };
        part.see_whether_bystander()?;
        Ok(Some(part))
    }

    fn see_whether_bystander(&mut self) -> io::Result<()> {
        const FEWEST_SAMPLES: usize = 10;
        const MOST_BYTES: u64 = 64 << 10;
        let chunks = Vec::from_iter(self.threads.values().flatten().copied());
        if self.bad_annotations > 0 || chunks.iter().map(|chunk| chunk.end - chunk.start).sum::<u64>() > MOST_BYTES {
            return Ok(());
        }
        let codes = Vec::from_iter(events(&self.read_chunks(&chunks)?).map(|event| event.code));
        let is_incidental =
            |code: &u32| matches!(*code, THREAD_END..=PROCESS_START | FRAME..=PEAK_MEMORY | WRITE..=BIRTH);
        self.is_bystander =
            codes.iter().all(is_incidental) && codes.iter().filter(|&&code| code == SAMPLE).count() < FEWEST_SAMPLES;
        self.did_anything = codes.iter().any(|code| !matches!(*code, THREAD_END..=PROCESS_START | WRITE..=CLOSE));
        self.has_links = codes.iter().any(|code| matches!(*code, WRITE | AWAIT | BIRTH));
        Ok(())
    }

    /// Moves the process's start back, and so that of its first thread.
    pub fn start_at(&mut self, time: u64) -> io::Result<()> {
        if time >= self.started {
            return Ok(());
        }
        self.started = time;
        let file = open(&self.path)?;
        for first in self.threads.values().filter_map(|chunks| chunks.first()) {
            let mut head = [0; part::WORDS_HEAD];
            file.read_exact_at(&mut head, first.start)?;
            if events(&head).any(|event| event.code == PROCESS_START) {
                return file.write_all_at(&time.to_le_bytes(), first.start);
            }
        }
        Ok(())
    }

    /// How often each construct was counted at each site, over all threads.
    pub fn counts(&self) -> io::Result<BTreeMap<(u64, u64), u64>> {
        let mut counts = BTreeMap::<_, u64>::new();
        for entry in self.read_chunks(&self.tallies)?.chunks_exact(size_of::<TallyEntry>()) {
            let [key, count] =
                [offset_of!(TallyEntry, key), offset_of!(TallyEntry, count)].map(|at| word_at(entry, at));
            if key != 0 {
                let total = counts.entry(part::tally_key_parts(key)).or_default();
                *total = total.saturating_add(count);
            }
        }
        Ok(counts)
    }

    pub fn read_chunks(&self, chunks: &[Chunk]) -> io::Result<Vec<u8>> {
        read_chunks(&open(&self.path)?, chunks)
    }
}

/// None of them may be compressed.
pub fn read_chunks(file: &File, chunks: &[Chunk]) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; chunks.iter().map(|chunk| chunk.end - chunk.start).sum::<u64>() as usize];
    let mut rest = &mut bytes[..];
    for chunk in chunks {
        let (own, after) = rest.split_at_mut((chunk.end - chunk.start) as usize);
        file.read_exact_at(own, chunk.start)?;
        rest = after;
    }
    Ok(bytes)
}

fn text_of(text: &ShortText) -> String {
    String::from_utf8_lossy(text.get().split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

fn still_maps(pid: u64, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    fs::read(format!("/proc/{pid}/maps")).is_ok_and(|maps| String::from_utf8_lossy(&maps).contains(&*name))
}

/// Those that lie wholly within a stretch of the file.
pub fn find_chunks(file: &File, within: Range<u64>) -> io::Result<Vec<FoundChunk>> {
    const HEAD_SIZE: u64 = size_of::<ChunkHead>() as u64;
    const STEP: u64 = part::SMALLEST_CHUNK as u64;
    let mut found = Vec::new();
    let mut at = within.start.max(part::BLOCK as u64);
    while at + STEP <= within.end {
        let head: ChunkHead = read_at(file, at)?;
        let size = head.size.into_inner();
        let used = head.used.into_inner();
        let fits = size <= within.end - at && used.saturating_add(HEAD_SIZE) <= size;
        if head.magic.into_inner() != part::CHUNK_MAGIC || !fits {
            // The rest of a slab, or a stretch that its thread never got to use.
            at += STEP;
            continue;
        }
        let start = at + HEAD_SIZE;
        found.push(FoundChunk {
            thread: head.thread.into_inner(),
            earlier_bytes: head.earlier_bytes.into_inner(),
            chunk: Chunk {
                start,
                end: start + used,
                compressed_at: Some(head.compressed_at.into_inner()).filter(|&at| at != 0),
            },
            extent: at..at + size,
        });
        at += size;
    }
    Ok(found)
}

fn chunks_by_thread(file: &File) -> io::Result<BTreeMap<u64, Vec<Chunk>>> {
    let mut found = find_chunks(file, 0..file.metadata()?.len())?;
    // A thread may get a chunk from an older slab after one of its own.
    found.sort_by_key(|found| found.earlier_bytes);
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for FoundChunk { thread, chunk, .. } in found.into_iter().filter(|found| found.chunk.end > found.chunk.start) {
        threads.entry(thread).or_default().push(chunk);
    }
    Ok(threads)
}

pub fn events(mut bytes: &[u8]) -> impl Iterator<Item = Event<'_>> {
    std::iter::from_fn(move || {
        let time = word_at(bytes, 0);
        let code = u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?);
        let is_packed = *bytes.get(12)? != 0;
        let (head, size) = match is_packed {
            true => (part::PACKED_HEAD, u32::from_le_bytes(*bytes.get(13..)?.first_chunk()?) as usize),
            false => (part::WORDS_HEAD, 8 * usize::from(*bytes.get(13)?)),
        };
        let (body, rest) = bytes.get(head..)?.split_at_checked(size)?;
        bytes = rest;
        Some(Event { time, code, is_packed, body })
    })
}
