//! Makes a LiTL file of a part in place, and joins such files.
//!
//! ```text
//! | headers, first thread table, definitions | the process's chunks | more definitions | further thread tables |
//! ```

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use super::parts::{self, Chunk, Part};
use crate::part::{self, LARGEST_CHUNK, LINK_SIZE};

const FILE_HEADER: usize = 138;
const PROCESS_HEADER: usize = 280;
/// Where the body starts in a file of one process. Positions in a body count from there.
const BASE: u64 = (FILE_HEADER + PROCESS_HEADER) as u64;
const PAIR: usize = 16;
const FIRST_TABLE: usize = (part::BLOCK - BASE as usize) / PAIR - 1;
/// liblitl reads this many threads from each further table.
const FURTHER_TABLE: usize = 32;
/// The most threads in a process, and processes in a file.
pub const LIMIT: usize = u16::MAX as usize;

/// The events that open a process, as the chunks of a thread of their own.
pub struct Opening {
    time: u64,
    /// The first goes into the room after the thread table, where a cut file still has it.
    chunks: Vec<Vec<u8>>,
    front_room: usize,
}

/// Where the first thread table ends. It has an entry for the opening, and one that closes it.
fn end_of_table(part: &Part) -> usize {
    BASE as usize + ((part.threads.len() + 1).min(FIRST_TABLE) + 1) * PAIR
}

impl Opening {
    pub fn of(part: &Part) -> Self {
        let front_room = (part::BLOCK - end_of_table(part)).saturating_sub(LINK_SIZE);
        Self { time: part.started, chunks: vec![Vec::new()], front_room }
    }

    pub fn words(&mut self, code: u32, words: &[u64]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.push(&part::words_head(self.time, code, words.len()), &bytes);
    }

    pub fn packed(&mut self, code: u32, payload: &[u8]) {
        self.push(&part::packed_head(self.time, code, payload.len()), payload);
    }

    fn push(&mut self, head: &[u8], body: &[u8]) {
        let room = if self.chunks.len() == 1 { self.front_room } else { LARGEST_CHUNK / 2 };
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
    let mut end = last.unwrap_or(part::BLOCK as u64);
    file.set_len(end)?;

    let mut opening_chunks = Vec::new();
    for (index, bytes) in opening.chunks.iter().enumerate().filter(|(_, bytes)| !bytes.is_empty()) {
        let start = if index == 0 { end_of_table(part) as u64 } else { end };
        file.write_all_at(bytes, start)?;
        opening_chunks.push(Chunk { start, end: start + bytes.len() as u64 });
        end = end.max(start + (bytes.len() + LINK_SIZE) as u64);
    }
    let mut entries = Vec::new();
    for chunks in [&opening_chunks].into_iter().chain(part.threads.values()).take(LIMIT) {
        for (index, chunk) in chunks.iter().enumerate() {
            let next = chunks.get(index + 1).map_or(0, |next| next.start - BASE);
            let link = [&part::words_head(0, part::LINK_CODE, 1)[..], &next.to_le_bytes()].concat();
            file.write_all_at(&link, chunk.end)?;
        }
        entries.extend(chunks.first().map(|first| [entries.len() as u64 + 1, first.start - BASE]));
    }

    let (first, further) = entries.split_at(entries.len().min(FIRST_TABLE));
    let mut tables = [first].into_iter().chain(further.chunks(FURTHER_TABLE)).peekable();
    let mut at = BASE;
    while let Some(table) = tables.next() {
        let closing = [0, tables.peek().map_or(0, |_| end - BASE)];
        let bytes: Vec<u8> = table.iter().chain([&closing]).flatten().flat_map(|word| word.to_le_bytes()).collect();
        file.write_all_at(&bytes, at)?;
        if tables.peek().is_some() {
            at = end;
            end += ((FURTHER_TABLE + 1) * PAIR) as u64;
        }
    }
    file.set_len(end)?;
    let process = Process { name, threads: entries.len(), body_size: end - BASE };
    file.write_all_at(&headers(std::slice::from_ref(&process)), 0)?;
    Ok(process)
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
        let (file, size) = (parts::open(&part.path)?, BASE + process.body_size);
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
    let mut bytes = padded("0.1.9", 8);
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
