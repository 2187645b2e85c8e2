//! A long list of small entries, in a temporary file once it outgrows a block. It can be read both ways.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

const ENTRY: usize = 20;
const BLOCK: usize = ENTRY << 14;
const KIND_SHIFT: u32 = 28;

/// What the fields mean is up to the owner.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Below 16.
    pub kind: u32,
    pub location: u32,
    pub fields: [u32; 2],
    pub time: u64,
}

impl Entry {
    #[inline]
    fn encode(self) -> [u8; ENTRY] {
        let mut bytes = [0; ENTRY];
        bytes[..8].copy_from_slice(&self.time.to_ne_bytes());
        bytes[8..12].copy_from_slice(&(self.kind << KIND_SHIFT | self.location).to_ne_bytes());
        bytes[12..16].copy_from_slice(&self.fields[0].to_ne_bytes());
        bytes[16..].copy_from_slice(&self.fields[1].to_ne_bytes());
        bytes
    }

    #[inline]
    fn decode(bytes: &[u8; ENTRY]) -> Self {
        let word = |start: usize| u32::from_ne_bytes(std::array::from_fn(|index| bytes[start + index]));
        Self {
            kind: word(8) >> KIND_SHIFT,
            location: word(8) % (1 << KIND_SHIFT),
            fields: [word(12), word(16)],
            time: u64::from_ne_bytes(std::array::from_fn(|index| bytes[index])),
        }
    }
}

#[derive(Default)]
pub struct Journal {
    latest: Vec<u8>,
    older: Option<File>,
    blocks: u64,
    /// It is told when the journal is read.
    error: Option<io::Error>,
}

impl Journal {
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        self.latest.extend_from_slice(&entry.encode());
        if self.latest.len() == BLOCK {
            self.error = self.error.take().or_else(|| self.store().err());
            self.latest.clear();
        }
    }

    #[cold]
    fn store(&mut self) -> io::Result<()> {
        let file = self.older.take().map_or_else(tempfile::tempfile, Ok)?;
        self.blocks += 1;
        self.older.insert(file).write_all(&self.latest)
    }

    pub fn read_forwards(&mut self, mut visit: impl FnMut(Entry)) -> io::Result<()> {
        self.read_blocks(0..=self.blocks, |block| block.iter().map(Entry::decode).for_each(&mut visit))
    }

    pub fn read_backwards(&mut self, mut visit: impl FnMut(Entry)) -> io::Result<()> {
        self.read_blocks((0..=self.blocks).rev(), |block| block.iter().rev().map(Entry::decode).for_each(&mut visit))
    }

    fn read_blocks(
        &mut self,
        order: impl Iterator<Item = u64>,
        mut visit: impl FnMut(&[[u8; ENTRY]]),
    ) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        let mut stored = Vec::new();
        for block in order {
            let bytes = match &mut self.older {
                Some(file) if block < self.blocks => {
                    stored.resize(BLOCK, 0);
                    file.seek(SeekFrom::Start(block * BLOCK as u64))?;
                    file.read_exact(&mut stored)?;
                    &stored
                }
                _ => &self.latest,
            };
            visit(bytes.as_chunks().0);
        }
        Ok(())
    }
}
