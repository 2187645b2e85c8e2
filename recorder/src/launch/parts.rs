//! Reads what one process left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::part::{self, ChunkHead, Head};

/// Where a chunk's events lie in the file. Room for a link follows them.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub start: u64,
    pub end: u64,
}

pub struct Part {
    pub path: PathBuf,
    pub pid: u64,
    pub started: u64,
    pub interrupted: u64,
    pub bad_annotations: u64,
    pub stopped_by: Option<io::Error>,
    pub outlived_program: bool,
    /// The chunks of each thread that has events.
    pub threads: BTreeMap<u64, Vec<Chunk>>,
}

/// An event of the definitions file.
pub enum Definition<'a> {
    Words { code: u32, words: &'a [u8] },
    Packed { code: u32, payload: &'a [u8] },
}

pub fn word_at(bytes: &[u8], offset: usize) -> u64 {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

impl Part {
    /// `None` if the process died before it had written its head.
    pub fn read(path: PathBuf) -> io::Result<Option<Self>> {
        let mut head = [0; size_of::<Head>()];
        let whole = open(&path)?.read_exact_at(&mut head, 0).is_ok();
        let field = |offset| word_at(&head, offset);
        let pid = field(offset_of!(Head, pid));
        if !whole || pid == 0 {
            return Ok(None);
        }
        let outlived_program = still_maps(pid, &path);
        if outlived_program {
            // It would write over our links, so we work on a copy.
            let copy = path.with_extension("copy");
            fs::copy(&path, &copy)?;
            fs::rename(&copy, &path)?;
        }
        let error = field(offset_of!(Head, stopped_by)) as i32;
        Ok(Some(Self {
            threads: find_chunks(&open(&path)?)?,
            path,
            pid,
            started: field(offset_of!(Head, started)),
            interrupted: field(offset_of!(Head, interrupted)),
            bad_annotations: field(offset_of!(Head, bad_annotations)),
            stopped_by: (error != 0).then(|| io::Error::from_raw_os_error(error)),
            outlived_program,
        }))
    }

    pub fn read_definitions(&self) -> io::Result<Vec<u8>> {
        match fs::read(self.path.with_extension("defs")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            result => result,
        }
    }
}

fn still_maps(pid: u64, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    fs::read(format!("/proc/{pid}/maps")).is_ok_and(|maps| String::from_utf8_lossy(&maps).contains(&*name))
}

fn find_chunks(file: &File) -> io::Result<BTreeMap<u64, Vec<Chunk>>> {
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    let (mut at, length) = (part::BLOCK as u64, file.metadata()?.len());
    let mut head = [0; size_of::<ChunkHead>()];
    while at + part::BLOCK as u64 <= length {
        file.read_exact_at(&mut head, at)?;
        let field = |offset| word_at(&head, offset);
        let (size, used) = (field(offset_of!(ChunkHead, size)), field(offset_of!(ChunkHead, used)));
        let start = at + head.len() as u64;
        let fits = size <= length - at && used.saturating_add((head.len() + part::LINK_SIZE) as u64) <= size;
        if field(offset_of!(ChunkHead, magic)) != part::CHUNK_MAGIC || !fits {
            // Reserved by a thread that never got to use it.
            at += part::BLOCK as u64;
            continue;
        }
        if used > 0 {
            let chunks = threads.entry(field(offset_of!(ChunkHead, thread))).or_default();
            chunks.push(Chunk { start, end: start + used });
        }
        at += size;
    }
    Ok(threads)
}

/// The whole events of a definitions file. A full disk may have cut the last one.
pub fn definitions(mut bytes: &[u8]) -> impl Iterator<Item = Definition<'_>> {
    std::iter::from_fn(move || {
        let code = u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?);
        let packed = *bytes.get(12)? != 0;
        let (head, size) = match packed {
            true => (part::PACKED_HEAD, u32::from_le_bytes(*bytes.get(13..)?.first_chunk()?) as usize),
            false => (part::WORDS_HEAD, 8 * usize::from(*bytes.get(13)?)),
        };
        let body;
        (body, bytes) = bytes.get(head..)?.split_at_checked(size)?;
        Some(if packed { Definition::Packed { code, payload: body } } else { Definition::Words { code, words: body } })
    })
}
