//! Makes a LiTL file of a part in place, and joins such files.
//!
//! ```text
//! | headers | thread tables | the opening: version and definitions | the process's chunks |
//! ```
//!
//! A file that is cut anywhere then has the names for the events that it keeps.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use super::parts::{self, Chunk, Part};
use crate::part::{self, LARGEST_CHUNK, LINK_SIZE};

pub const VERSION: &str = "0.1.9";
const FILE_HEADER: usize = 138;
const PROCESS_HEADER: usize = 280;
/// Where the body starts in a file of one process. Positions in a body count from there.
const BASE: u64 = (FILE_HEADER + PROCESS_HEADER) as u64;
const BLOCK: u64 = part::BLOCK as u64;
const PAIR: usize = 16;
const FIRST_TABLE: usize = (part::BLOCK - BASE as usize) / PAIR - 1;
/// liblitl reads this many threads from each further table.
const FURTHER_TABLE: usize = 32;
/// The most threads in a process, and processes in a file.
pub const LIMIT: usize = u16::MAX as usize;
/// A larger part would take long to copy, and little of it is unused.
const LARGEST_PACKED: u64 = 32 << 20;

/// The events that open a process, as the chunks of a thread of their own.
pub struct Opening {
    time: u64,
    chunks: Vec<Vec<u8>>,
}

impl Opening {
    pub fn at(time: u64) -> Self {
        Self { time, chunks: Vec::new() }
    }

    pub fn words(&mut self, code: u32, words: &[u64]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.push(&part::words_head(self.time, code, words.len()), &bytes);
    }

    pub fn packed(&mut self, code: u32, payload: &[u8]) {
        self.push(&part::packed_head(self.time, code, payload.len()), payload);
    }

    /// Adds a last event, at a later time.
    pub fn close(&mut self, time: u64, code: u32) {
        self.push(&part::words_head(time, code, 0), &[]);
    }

    fn push(&mut self, head: &[u8], body: &[u8]) {
        let room = LARGEST_CHUNK / 2;
        match self.chunks.last_mut() {
            Some(chunk) if chunk.len() + head.len() + body.len() <= room => chunk.extend(head.iter().chain(body)),
            _ => self.chunks.push([head, body].concat()),
        }
    }
}

/// A part that has become a LiTL file.
pub struct Process {
    name: String,
    threads: usize,
    body_size: u64,
}

pub fn complete(part: &Part, opening: &Opening, name: String) -> io::Result<Process> {
    let file = parts::open(&part.path)?;
    let last = part.threads.values().flatten().map(|chunk| chunk.end + LINK_SIZE as u64).max();
    let end = last.unwrap_or(BLOCK);
    file.set_len(end)?;

    let thread_count = (part.threads.len() + 1).min(LIMIT);
    let mut front_end = BASE + tables(&vec![0; thread_count]).len() as u64;
    let place = |bytes: &Vec<u8>| {
        let start = front_end;
        front_end += (bytes.len() + LINK_SIZE) as u64;
        Chunk { start, end: start + bytes.len() as u64 }
    };
    let opening_chunks: Vec<_> = opening.chunks.iter().map(place).collect();
    let shift = front_end.next_multiple_of(BLOCK) - BLOCK;
    move_chunks_back(&file, end, shift)?;
    for (bytes, chunk) in opening.chunks.iter().zip(&opening_chunks) {
        file.write_all_at(bytes, chunk.start)?;
    }

    let moved = |chunk: &Chunk| Chunk { start: chunk.start + shift, end: chunk.end + shift };
    let mut threads = Vec::from_iter(part.threads.values().map(|chunks| Vec::from_iter(chunks.iter().map(moved))));
    let end = if end <= LARGEST_PACKED { pack(&file, &mut threads, front_end)? } else { end + shift };
    let mut first_chunks = Vec::new();
    for chunks in [opening_chunks].into_iter().chain(threads).take(thread_count) {
        for (index, chunk) in chunks.iter().enumerate() {
            let next = chunks.get(index + 1).map_or(0, |next| next.start - BASE);
            let link = [&part::words_head(0, part::LINK_CODE, 1)[..], &next.to_le_bytes()].concat();
            file.write_all_at(&link, chunk.end)?;
        }
        first_chunks.extend(chunks.first().map(|first| first.start - BASE));
    }
    file.write_all_at(&tables(&first_chunks), BASE)?;
    let process = Process { name, threads: thread_count, body_size: end - BASE };
    file.write_all_at(&headers(std::slice::from_ref(&process)), 0)?;
    Ok(process)
}

/// Moves the chunks forward to lie end to end from `start`, and ends the file after them. That drops their unused
/// ends, and the definitions, which the opening has by now. Gives the file's size.
fn pack(file: &File, threads: &mut [Vec<Chunk>], start: u64) -> io::Result<u64> {
    let mut chunks = Vec::from_iter(threads.iter_mut().flatten());
    // In this order, none is written over before it has been moved.
    chunks.sort_by_key(|chunk| chunk.start);
    let mut end = start;
    let mut events = Vec::new();
    for chunk in chunks {
        events.resize((chunk.end - chunk.start) as usize, 0);
        file.read_exact_at(&mut events, chunk.start)?;
        file.write_all_at(&events, end)?;
        *chunk = Chunk { start: end, end: end + events.len() as u64 };
        end = chunk.end + LINK_SIZE as u64;
    }
    file.set_len(end).map(|()| end)
}

/// The thread tables, end to end, from where each thread starts. Each closes with a link to the next.
fn tables(first_chunks: &[u64]) -> Vec<u8> {
    let entries: Vec<[u64; 2]> = (1..).zip(first_chunks).map(|(thread, &start)| [thread, start]).collect();
    let (first, further) = entries.split_at(entries.len().min(FIRST_TABLE));
    let mut tables = [first].into_iter().chain(further.chunks(FURTHER_TABLE)).peekable();
    let mut bytes = Vec::new();
    while let Some(table) = tables.next() {
        let end = bytes.len() + (table.len() + 1) * PAIR;
        let closing = [0, tables.peek().map_or(0, |_| end as u64)];
        bytes.extend(table.iter().chain([&closing]).flatten().flat_map(|word| word.to_le_bytes()));
    }
    bytes
}

/// Makes room after the first block. Some file systems can do that without copying.
fn move_chunks_back(file: &File, end: u64, shift: u64) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    let insert =
        || unsafe { libc::fallocate(file.as_raw_fd(), libc::FALLOC_FL_INSERT_RANGE, BLOCK as i64, shift as i64) };
    if shift == 0 || insert() == 0 {
        return Ok(());
    }
    let mut piece = vec![0; LARGEST_CHUNK];
    let mut remaining = end;
    while remaining > BLOCK {
        let start = remaining.saturating_sub(piece.len() as u64).max(BLOCK);
        let piece = &mut piece[..(remaining - start) as usize];
        file.read_exact_at(piece, start)?;
        file.write_all_at(piece, start + shift)?;
        remaining = start;
    }
    Ok(())
}

/// Writes the archive of completed parts.
pub fn join(parts: &[Part], processes: &[Process], archive: &mut File) -> io::Result<()> {
    archive.write_all(&headers(processes))?;
    for part in parts {
        let mut file = File::open(&part.path)?;
        file.seek(SeekFrom::Start(BASE))?;
        io::copy(&mut file, archive)?;
    }
    Ok(())
}

/// Like [`join`], for a full disk: each piece of a part is given up as soon as it has been copied.
pub fn join_consuming(parts: &[Part], processes: &[Process], archive: &File) -> io::Result<()> {
    const PIECE: u64 = 1 << 16;
    let headers = headers(processes);
    archive.write_all_at(&headers, 0)?;
    let mut end = headers.len() as u64;
    for (part, process) in parts.iter().zip(processes) {
        let file = parts::open(&part.path)?;
        let size = BASE + process.body_size;
        for start in (0..size).step_by(PIECE as usize) {
            let mut piece = vec![0; ((start + PIECE).min(size) - start.max(BASE)) as usize];
            file.read_exact_at(&mut piece, start.max(BASE))?;
            if piece.iter().any(|&byte| byte != 0) {
                archive.write_all_at(&piece, end)?;
            }
            end += piece.len() as u64;
            let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: the descriptor is open.
            if unsafe { libc::fallocate(file.as_raw_fd(), punch, start as i64, PIECE as i64) } != 0 {
                return Err(io::ErrorKind::StorageFull.into());
            }
        }
    }
    archive.set_len(end)
}

fn headers(processes: &[Process]) -> Vec<u8> {
    let padded = |text: &str, size| text.bytes().chain(std::iter::repeat(0)).take(size).collect::<Vec<_>>();
    let mut bytes = padded(VERSION, 8);
    // The place of `uname`'s text. A trace is often shared, so the host's name stays out of it.
    bytes.extend(padded(&format!("Linux - - - {}", std::env::consts::ARCH), 128));
    bytes.extend((processes.len() as u16).to_le_bytes());
    let mut base = (FILE_HEADER + PROCESS_HEADER * processes.len()) as u64;
    for process in processes {
        bytes.extend(padded(&process.name, 256));
        bytes.extend((process.threads as u16).to_le_bytes());
        bytes.extend((process.threads.min(FIRST_TABLE) as u16).to_le_bytes());
        bytes.extend((LARGEST_CHUNK as u32).to_le_bytes());
        bytes.extend(process.body_size.to_le_bytes());
        bytes.extend(base.to_le_bytes());
        base += process.body_size;
    }
    bytes
}
