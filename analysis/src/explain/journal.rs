//! A long list of small entries, in a temporary file once it outgrows a block. It can be read both ways.
//!
//! Most entries fit in one word. The others take three, and the highest bit at either end tells which it is.
//!
//! ```text
//! short   [1 kind location first second time]
//! long    [0 kind location first] [time] [0 second]
//! ```

use std::io;
use std::ops::Range;
use tracemill_spill::{BlockFile, Extent, budget};

const BLOCK_WORDS: usize = budget::JOURNAL_BLOCK_BYTES / size_of::<Word>();
const SHORT: u64 = 1 << 63;
const KIND: Range<u32> = 59..63;
const SHORT_LOCATION: Range<u32> = 49..59;
const SHORT_FIRST: Range<u32> = 34..49;
const SHORT_SECOND: Range<u32> = 22..34;
const SHORT_TIME: Range<u32> = 0..22;
const LONG_LOCATION: Range<u32> = 32..59;

type Word = [u8; 8];

/// What the fields mean is up to the owner. Small numbers take less room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// Below 16.
    pub kind: u32,
    pub location: u32,
    pub fields: [u32; 2],
    pub time: u64,
}

#[inline]
fn bits(word: u64, range: Range<u32>) -> u32 {
    (word >> range.start & ((1 << range.len()) - 1)) as u32
}

#[inline]
fn is_short(word: &Word) -> bool {
    u64::from_ne_bytes(*word) & SHORT != 0
}

impl Entry {
    #[inline(always)]
    fn encode(self, out: &mut Vec<Word>) {
        let kind = u64::from(self.kind) << KIND.start;
        let location = u64::from(self.location);
        let [first, second] = self.fields.map(u64::from);
        let parts = [(location, SHORT_LOCATION), (first, SHORT_FIRST), (second, SHORT_SECOND), (self.time, SHORT_TIME)];
        if parts.iter().fold(0, |excess, (value, range)| excess | value >> range.len()) == 0 {
            out.push(parts.iter().fold(SHORT | kind, |word, (value, range)| word | value << range.start).to_ne_bytes());
        } else {
            out.extend([kind | location << LONG_LOCATION.start | first, self.time, second].map(u64::to_ne_bytes));
        }
    }

    /// The words are those of one entry.
    #[inline]
    fn decode(words: &[Word]) -> Self {
        let head = u64::from_ne_bytes(words[0]);
        let kind = bits(head, KIND);
        match *words {
            [_, time, second] => Self {
                kind,
                location: bits(head, LONG_LOCATION),
                fields: [head as u32, u64::from_ne_bytes(second) as u32],
                time: u64::from_ne_bytes(time),
            },
            _ => Self {
                kind,
                location: bits(head, SHORT_LOCATION),
                fields: [bits(head, SHORT_FIRST), bits(head, SHORT_SECOND)],
                time: bits(head, SHORT_TIME).into(),
            },
        }
    }
}

#[derive(Default)]
pub struct Journal {
    latest: Vec<Word>,
    file: BlockFile,
    /// The entries before the latest. A block holds whole entries, so that it can be read from either end.
    blocks: Vec<Extent>,
    /// The first failure to write, which is reported when the journal is read.
    error: Option<io::Error>,
}

impl Journal {
    #[inline(always)]
    pub fn push(&mut self, entry: Entry) {
        entry.encode(&mut self.latest);
        if self.latest.len() >= BLOCK_WORDS {
            self.store_latest();
        }
    }

    #[cold]
    fn store_latest(&mut self) {
        if self.error.is_none() {
            match self.file.append(self.latest.as_flattened()) {
                Ok(block) => self.blocks.push(block),
                Err(error) => self.error = Some(error),
            }
        }
        self.latest.clear();
    }

    pub fn read_forwards(&mut self, mut visit: impl FnMut(Entry)) -> io::Result<()> {
        self.read_blocks(0..=self.blocks.len(), |mut words| {
            while let Some(first) = words.first() {
                let (entry, later) = words.split_at(if is_short(first) { 1 } else { 3 });
                visit(Entry::decode(entry));
                words = later;
            }
        })
    }

    pub fn read_backwards(&mut self, mut visit: impl FnMut(Entry)) -> io::Result<()> {
        self.read_blocks((0..=self.blocks.len()).rev(), |mut words| {
            while let Some(last) = words.last() {
                let (earlier, entry) = words.split_at(words.len() - if is_short(last) { 1 } else { 3 });
                visit(Entry::decode(entry));
                words = earlier;
            }
        })
    }

    fn read_blocks(&mut self, order: impl Iterator<Item = usize>, mut visit: impl FnMut(&[Word])) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        let mut stored = Vec::new();
        for index in order {
            let words = match self.blocks.get(index) {
                Some(&block) => {
                    stored.clear();
                    self.file.read(block, &mut stored)?;
                    let (words, _) = stored.as_chunks();
                    words
                }
                None => &self.latest[..],
            };
            visit(words);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_every_size_come_back_in_both_directions() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut number = |most_bits: u32| random.u64(..) >> (64 - most_bits) >> random.u32(..most_bits);
        let entries = Vec::from_iter((0..3 * BLOCK_WORDS).map(|_| Entry {
            kind: number(4) as u32,
            location: number(21) as u32,
            fields: [number(32) as u32, number(32) as u32],
            time: number(64),
        }));
        let mut journal = Journal::default();
        for &entry in &entries {
            journal.push(entry);
        }
        let mut read = Vec::new();
        journal.read_forwards(|entry| read.push(entry)).unwrap();
        assert!(read == entries);
        journal.read_backwards(|entry| assert_eq!(read.pop(), Some(entry))).unwrap();
        assert!(read.is_empty());
    }
}
