//! The headers, and each process's table of threads.
//!
//! ```text
//! version[8] uname[128] n: u16 (padding) | n × { name[256] threads: u16 u16 u32 size: word base: word } | n bodies
//! a body:    pairs of { tid: word, offset: word }, then chunks and further tables
//! ```

use crate::shared::damage::CUT;
use crate::shared::layout::{Layout, c_text, host_name};
use std::ops::Range;
use tracemill_model::{Anomaly, InputFile, Place, ReadError, limits};

/// The room that the recorder leaves for a table after the first.
const PAIRS_IN_LATER_TABLE: u64 = 33;
const PAIRS_IN_READ: usize = 64;

const BAD_TABLE: Anomaly = Anomaly {
    kind: "damaged_thread_table",
    advice: "A table of threads is damaged, as happens when over 32 threads start after the first flush. Threads that could be decoded were kept. Record with a larger buffer.",
};
const UNFLUSHED: Anomaly = Anomaly {
    kind: "unflushed_thread",
    advice: "A thread's events never reached the file, so the program probably crashed. The other threads were kept.",
};

#[derive(Clone, Copy)]
pub struct Variant {
    pub layout: Layout,
    /// Up to 0.1.7, raw and packed events are laid out differently.
    pub old_events: bool,
    file_header: usize,
    processes: usize,
}

impl Variant {
    pub fn detect(head: &[u8]) -> Option<Self> {
        let field = head.get(..8)?;
        let version = c_text(field);
        let padded = field.get(version.len()..)?.iter().all(|&byte| byte == 0);
        if !matches!(field, [b'0'..=b'9', b'.', ..]) || !padded || !version.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return None;
        }
        let numbers: Vec<u32> =
            version.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse().ok()).collect();
        let old_events = numbers[..] < [0, 1, 8][..];
        let mut candidates = Layout::ALL.into_iter().flat_map(|layout| [138, 144, 140].map(|size| (layout, size)));
        candidates.find_map(|(layout, file_header)| {
            let variant = Self { layout, old_events, file_header, processes: layout.uint(head, 136, 2)? as usize };
            let base = layout.word_at(head, file_header + variant.process_header() - layout.word)?;
            (variant.processes > 0 && base == variant.headers() as u64).then_some(variant)
        })
    }

    fn process_header(self) -> usize {
        264 + 2 * self.layout.word
    }

    fn headers(self) -> usize {
        self.file_header + self.processes * self.process_header()
    }
}

pub struct Thread {
    pub tid: u64,
    /// Its position in the table.
    pub number: u32,
    pub first_chunk: u64,
}

/// One process. Positions are from the start of the file.
pub struct Body {
    pub file: InputFile,
    pub variant: Variant,
    pub host: String,
    pub extent: Range<u64>,
    pub tables: Vec<Range<u64>>,
    /// Those that have events.
    pub threads: Vec<Thread>,
    pub damage: Vec<(Anomaly<'static>, u64, Place)>,
}

pub fn read(file: &InputFile) -> Result<Vec<Body>, ReadError> {
    let variant =
        Variant::detect(&file.bytes_at(0, 512)?).ok_or_else(|| file.error(Place::WholeFile, "not a LiTL trace"))?;
    let layout = variant.layout;
    let headers = file.bytes_at(0, variant.headers())?;
    if headers.len() < variant.headers() {
        return Err(file.error(Place::End, "this LiTL trace has no events: it is cut short within its header"));
    }
    let fields = |header: &[u8]| {
        let [size, base] = [264, 264 + layout.word].map(|offset| layout.word_at(header, offset).unwrap_or(0));
        (layout.uint(header, 256, 2).unwrap_or(0), size, base)
    };
    let processes: Vec<_> = headers[variant.file_header..].chunks(variant.process_header()).map(fields).collect();
    let mut bodies = Vec::new();
    let mut taken = headers.len() as u64;
    let mut threads = 0;
    for (index, &(declared_threads, size, base)) in processes.iter().enumerate() {
        let next_base = processes.get(index + 1).map(|next| next.2).filter(|&next| next > base);
        let end = if size > 0 { base.saturating_add(size) } else { file.size() };
        let extent = base..end.min(next_base.unwrap_or(u64::MAX)).min(file.size());
        // An archive has the `uname` of its first process only.
        let host = if index == 0 { host_name(&headers[8..136]) } else { String::new() };
        let mut body = Body {
            file: file.clone(),
            variant,
            host,
            extent,
            tables: Vec::new(),
            threads: Vec::new(),
            damage: Vec::new(),
        };
        if base < taken {
            body.damage.push((
                BAD_TABLE,
                1,
                Place::Byte((variant.file_header + index * variant.process_header()) as u64),
            ));
        } else {
            body.read_tables(declared_threads as usize, limits::LOCATIONS - threads)?;
            taken = taken.max(body.extent.end);
        }
        threads += body.threads.len();
        bodies.push(body);
    }
    Ok(bodies)
}

impl Body {
    fn read_tables(&mut self, declared: usize, most: usize) -> Result<(), ReadError> {
        let layout = self.variant.layout;
        let pair = 2 * layout.word;
        let Range { start: base, end } = self.extent;
        let mut table = base;
        let mut at = base;
        let mut entries = Vec::new();
        let mut buffer = Vec::new();
        let mut used = 0;
        let fault = loop {
            if used == buffer.len() {
                buffer = self.file.bytes_at(at, end.saturating_sub(at).min((PAIRS_IN_READ * pair) as u64) as usize)?;
                used = 0;
            }
            let Some((tid, offset)) = layout.word_at(&buffer, used).zip(layout.word_at(&buffer, used + layout.word))
            else {
                break Some(if end == self.file.size() { CUT } else { BAD_TABLE });
            };
            let target = base.saturating_add(offset);
            let overflows = table > base && (at - table) / pair as u64 >= PAIRS_IN_LATER_TABLE;
            // Links go forward, but a later table may list chunks that came before it.
            let floor = self.tables.first().filter(|_| tid != 0 && !overflows).map_or(at, |first| first.end - 1);
            // Past its room, a table shares its bytes with a chunk.
            if offset != 0 && (target <= floor || overflows && target >= end) {
                break Some(BAD_TABLE);
            }
            if overflows && self.damage.is_empty() {
                self.damage.push((BAD_TABLE, 1, Place::Byte(at)));
            }
            at += pair as u64;
            used += pair;
            match (tid, offset) {
                (0, 0) => break None,
                (0, _) => {
                    self.tables.push(table..at);
                    table = target;
                    at = target;
                    used = buffer.len();
                }
                _ => entries.push((tid, (offset != 0).then_some(target), at - pair as u64)),
            }
            if entries.len().max(self.tables.len()) > most {
                return Err(self.file.error(Place::Byte(at), format!("more than {} threads", limits::LOCATIONS)));
            }
        };
        self.tables.push(table..at);
        // The count has 16 bits. Unless it has wrapped, what follows that many entries means nothing.
        if fault.is_some() || entries.len() % (1 << 16) != declared {
            entries.truncate(declared);
        }
        match (declared.saturating_sub(entries.len()), fault) {
            (0, _) => {}
            (_, Some(fault)) => self.damage.push((fault, 1, Place::Byte(at.min(self.file.size())))),
            (missing, None) => self.damage.push((UNFLUSHED, missing as u64, Place::Byte(at - pair as u64))),
        }
        for (number, (tid, first_chunk, entry)) in (0..).zip(entries) {
            match first_chunk {
                Some(first_chunk) => self.threads.push(Thread { tid, number, first_chunk }),
                None => self.damage.push((UNFLUSHED, 1, Place::Byte(entry))),
            }
        }
        Ok(())
    }
}
