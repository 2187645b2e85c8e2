//! The blocks before the events.
//!
//! ```text
//! arch: u32 | INFOS { TIME, IRQS, UNAME, ADDRS, PIDS } | EVENTS { records }
//! a block:    size: u64 (0 if never closed) | type: u32 | 0: u32 | payload
//! ```

use crate::shared::layout::{Layout, c_text, host_name};
use std::collections::HashMap;
use std::ops::Range;
use tracemill_model::{Anomaly, InputFile, Place, ReadError};

const BLOCK_HEADER: u64 = 16;
const INFOS: u64 = 0x001;
const TIME: u64 = 0x010;
const UNAME: u64 = 0x011;
const ADDRS: u64 = 0x013;
const KERNEL_EVENTS: [u64; 2] = [0x100, 0x101];
const EVENTS_32: u64 = 0x200;
const EVENTS_64: u64 = 0x201;
/// Writers make five blocks inside INFOS and two at the top. A few unknown ones are passed over.
const MOST_BLOCKS: usize = 64;
const MOST_SYMBOL_BYTES: u64 = 64 << 20;

const UNFINISHED: Anomaly = Anomaly {
    kind: "unfinished_file",
    advice: "The recorder was killed while it wrote this file. Every whole record was read, but the end of the run is missing.",
};
const BAD_SYMBOLS: Anomaly = Anomaly {
    kind: "damaged_symbols",
    advice: "The symbol table is damaged or over 64 MiB. Functions past that point are shown by address.",
};

pub struct Header {
    pub layout: Layout,
    /// Where the first record is. Records are read from there to the end of the file.
    pub records: u64,
    /// The events block claims more than the file holds.
    pub cut: bool,
    pub host: String,
    pub pid: Option<u32>,
    pub symbols: HashMap<u64, String>,
    pub damage: Vec<(Anomaly<'static>, Place)>,
}

/// Tells the order from the first two block headers, since old writers mislabel some processors.
pub fn byte_order(head: &[u8]) -> Option<Layout> {
    Layout::ALL[..2].iter().copied().find(|layout| {
        let int = |offset| layout.uint(head, offset, 4);
        // A writer that was killed early has not filled in the size of TIME.
        let sized =
            layout.uint(head, 20, 8).zip(int(40)).is_some_and(|(size, cpus)| size == 68 + 4 * cpus || size == 0);
        sized && [12, 16, 28, 32].map(int) == [INFOS, 0, TIME, 0].map(Some) && matches!(int(36), Some(0 | 1))
    })
}

struct Block {
    kind: u64,
    start: u64,
    size: u64,
    /// Never past the end of the parent.
    payload: Range<u64>,
}

/// The blocks that follow one another in a part of the file.
fn blocks(file: &InputFile, layout: Layout, mut within: Range<u64>) -> impl Iterator<Item = Result<Block, ReadError>> {
    let next = move || {
        let start = within.start;
        let length = within.end.saturating_sub(start).min(BLOCK_HEADER);
        let bytes = match file.bytes_at(start, length as usize) {
            Ok(bytes) => bytes,
            Err(error) => return Some(Err(error)),
        };
        let size = layout.uint(&bytes, 0, 8)?;
        let kind = layout.uint(&bytes, 8, 4)?;
        let _subtype = layout.uint(&bytes, 12, 4)?;
        within.start = if size < BLOCK_HEADER { within.end } else { start.saturating_add(size).min(within.end) };
        Some(Ok(Block { kind, start, size, payload: start + BLOCK_HEADER..within.start }))
    };
    std::iter::from_fn(next).take(MOST_BLOCKS)
}

impl Header {
    pub fn read(file: &InputFile) -> Result<Self, ReadError> {
        let head = file.bytes_at(0, 44)?;
        let layout = byte_order(&head).ok_or_else(|| file.error(Place::WholeFile, "not an FxT trace"))?;
        let kernel = || file.error(Place::WholeFile, "an FxT kernel trace; only traces of user programs can be read");
        if layout.uint(&head, 36, 4) == Some(0) {
            return Err(kernel());
        }
        let mut header = Self {
            layout,
            records: 0,
            cut: false,
            host: String::new(),
            pid: None,
            symbols: HashMap::new(),
            damage: Vec::new(),
        };
        for block in blocks(file, layout, 4..file.size()) {
            let block = block?;
            match block.kind {
                INFOS if block.start == 4 => header.read_infos(file, block.payload)?,
                EVENTS_32 | EVENTS_64 => {
                    header.layout.word = if block.kind == EVENTS_32 { 4 } else { 8 };
                    header.records = block.payload.start;
                    header.cut = block.size > file.size() - block.start;
                    if block.size < BLOCK_HEADER {
                        header.damage.push((UNFINISHED, Place::Byte(block.start)));
                    } else if block.payload.end < file.size() {
                        header.damage.push((UNFINISHED, Place::Byte(block.payload.end)));
                    }
                    return Ok(header);
                }
                kind if KERNEL_EVENTS.contains(&kind) => return Err(kernel()),
                _ => {}
            }
        }
        Err(file.error(Place::End, "this FxT trace has no events: it is cut short or damaged within its header"))
    }

    fn read_infos(&mut self, file: &InputFile, infos: Range<u64>) -> Result<(), ReadError> {
        let layout = self.layout;
        for block in blocks(file, layout, infos) {
            let Block { kind, payload, .. } = block?;
            let read = |most: u64| file.bytes_at(payload.start, (payload.end - payload.start).min(most) as usize);
            match kind {
                TIME => {
                    let cpus = layout.uint(&read(8)?, 4, 4).unwrap_or(0);
                    let pid = file.bytes_at(payload.start + 8 + 4 * cpus, 4)?;
                    self.pid = layout.uint(&pid, 0, 4).map(|pid| pid as u32).filter(|&pid| pid != 0);
                }
                UNAME => self.host = host_name(read(1024)?.get(4..).unwrap_or_default()),
                ADDRS if self.read_symbols(&read(MOST_SYMBOL_BYTES)?).is_none() => {
                    self.damage.push((BAD_SYMBOLS, Place::Byte(payload.start)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Entries of `address: u64, length: u32, name`, up to an address of 0.
    fn read_symbols(&mut self, mut table: &[u8]) -> Option<()> {
        while let address @ 1.. = self.layout.uint(table, 0, 8)? {
            let length = self.layout.uint(table, 8, 4)? as usize;
            let name;
            (name, table) = table[12..].split_at_checked(length)?;
            self.symbols.entry(address).or_insert_with(|| c_text(name));
        }
        Some(())
    }
}
