//! The file that `tracemill record` writes, in format 2. Format 1 is LiTL, whose events and codes it shares.
//!
//! ```text
//! | signature | header, block | header, block | … | last header |
//! ```
//!
//! A block is some consecutive events of one thread, and needs nothing else to be read. `docs/contributing/recording-format.md` has the bytes.

mod block;
mod reader;
#[cfg(test)]
mod tests;

pub use block::{Block, Event, encode};

use crate::shared::damage::CUT;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use tracemill_model::{Anomaly, CodedProcess, EventReader, InputFile, Place, ReadError, limits};
use tracemill_sdk::{Container, Nanos};

/// The format's number and a line break follow.
const NAME: &[u8] = b"\0tracemill recording ";
const SIGNATURE: &[u8] = b"\0tracemill recording 2\n";
const HEADER_SIZE: usize = 20;
/// In the place of a process, in the header that ends the file.
const NO_PROCESS: u32 = u32::MAX;
/// Those of a run that would be some hundred gigabytes.
const MOST_BLOCKS: usize = 1 << 24;

pub fn recognize(head: &[u8]) -> bool {
    head.starts_with(NAME)
}

/// Whether it is a recording in any format.
pub fn recognize_own(head: &[u8]) -> bool {
    recognize(head) || crate::litl::recognize_own(head)
}

#[derive(Clone, Copy)]
struct Header {
    process: u32,
    thread: u32,
    size: u32,
    first_time: Nanos,
}

impl Header {
    fn write(self, out: &mut impl Write) -> io::Result<()> {
        out.write_all([self.process, self.thread, self.size].map(u32::to_le_bytes).as_flattened())?;
        out.write_all(&self.first_time.to_le_bytes())
    }

    fn parse(bytes: [u8; HEADER_SIZE]) -> Self {
        let number = |index: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[4 * index + byte]));
        let first_time = u64::from(number(3)) | u64::from(number(4)) << 32;
        Self { process: number(0), thread: number(1), size: number(2), first_time }
    }
}

pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(SIGNATURE).map(|()| Self(out))
    }

    /// A thread's blocks must come in their order.
    pub fn add(&mut self, process: u32, thread: u32, block: &Block) -> io::Result<()> {
        Header { process, thread, size: block.bytes.len() as u32, first_time: block.first_time }.write(&mut self.0)?;
        self.0.write_all(&block.bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        Header { process: NO_PROCESS, thread: 0, size: 0, first_time: 0 }.write(&mut self.0)?;
        self.0.flush()
    }
}

/// Where a block's bytes lie.
#[derive(Clone, Copy)]
struct Stored {
    offset: u64,
    size: u32,
    first_time: Nanos,
}

struct Body {
    file: InputFile,
    /// By the thread's number.
    threads: BTreeMap<u32, Vec<Stored>>,
    /// That of the file as a whole, which its last process reports.
    damage: Option<(Anomaly<'static>, Place)>,
}

/// Reads the headers.
pub fn open(file: &InputFile) -> Result<Vec<Box<dyn CodedProcess>>, ReadError> {
    let signature = file.bytes_at(0, SIGNATURE.len())?;
    if signature != SIGNATURE {
        let number = String::from_utf8_lossy(signature.get(NAME.len()..).unwrap_or_default()).trim().to_owned();
        let cause = match number.as_str() {
            "" | "2" => "the recording ends inside its first line".into(),
            _ => format!("the recording has format {number}, and this tracemill reads 1 and 2; upgrade it"),
        };
        return Err(file.error(Place::Byte(0), cause));
    }
    let mut processes = BTreeMap::<u32, Body>::new();
    let (mut threads, mut blocks) = (0, 0);
    let mut offset = SIGNATURE.len() as u64;
    let damage = loop {
        let mut bytes = [0; HEADER_SIZE];
        if file.read_at(offset, &mut bytes)? < HEADER_SIZE {
            break Some((CUT, Place::Byte(offset.min(file.size()))));
        }
        let Header { process, thread, size, first_time } = Header::parse(bytes);
        if process == NO_PROCESS {
            break None;
        } else if !(1..=block::LARGEST).contains(&(size as usize)) {
            break Some((reader::BAD_BLOCK, Place::Byte(offset)));
        }
        let body = processes.entry(process).or_insert_with(|| Body {
            file: file.clone(),
            threads: BTreeMap::new(),
            damage: None,
        });
        let own = body.threads.entry(thread).or_default();
        threads += usize::from(own.is_empty());
        blocks += 1;
        own.push(Stored { offset: offset + HEADER_SIZE as u64, size, first_time });
        if threads > limits::LOCATIONS || blocks > MOST_BLOCKS {
            let cause =
                format!("the recording passes the limit of {} threads, or {MOST_BLOCKS} blocks", limits::LOCATIONS);
            return Err(file.error(Place::Byte(offset), cause));
        }
        offset += (HEADER_SIZE + size as usize) as u64;
    };
    let last = processes
        .values_mut()
        .next_back()
        .ok_or_else(|| file.error(Place::Byte(offset), "the recording holds no events"))?;
    last.damage = damage;
    file.pool().add_streams(processes.len());
    Ok(processes.into_values().map(|body| Box::new(Process(Arc::new(body))) as _).collect())
}

struct Process(Arc<Body>);

impl CodedProcess for Process {
    fn container(&self) -> Container {
        Container::Litl
    }

    fn file(&self) -> &InputFile {
        &self.0.file
    }

    fn host(&self) -> &str {
        ""
    }

    fn pid(&self) -> Option<u32> {
        None
    }

    fn symbol(&self, _address: u64) -> Option<&str> {
        None
    }

    fn read(&self) -> Box<dyn EventReader> {
        Box::new(reader::Reader::new(self.0.clone()))
    }
}
