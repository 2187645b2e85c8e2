//! Numbers to bytes and back, within a window that holds any item.

use super::Retiming;
use tracemill_model::Renumbering;
use tracemill_sdk::Nanos;

/// No item is as long. A position is taken modulo this, which changes nothing and spares it a check.
const LONGEST: usize = 256;
pub const WINDOW: usize = LONGEST + size_of::<u64>();
/// How [`Writer::number`] writes 0.
const ZERO: u8 = 1;
const LARGE: u8 = u8::MAX;

/// What the next item of a stream is written as a difference from.
#[derive(Clone, Copy, Default)]
pub struct Latest {
    pub time: Nanos,
    pub id: u64,
    pub set: u64,
    pub place: u64,
}

pub struct Writer<'a> {
    pub bytes: &'a mut [u8; WINDOW],
    pub length: usize,
    pub latest: &'a mut Latest,
}

impl Writer<'_> {
    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.word(byte.into(), 1);
    }

    #[inline(always)]
    fn word(&mut self, word: u64, length: u32) {
        self.bytes[self.length % LONGEST..][..8].copy_from_slice(&word.to_le_bytes());
        self.length += length as usize;
    }

    /// Its lowest set bit tells how many bytes it takes, so no branch depends on that. Times vary too much to predict it.
    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        if number == 0 {
            self.byte(ZERO);
        } else if number >> 56 == 0 {
            let more_bytes = (number.ilog2() * 37) >> 8;
            self.word((number << 1 | 1) << more_bytes, more_bytes + 1);
        } else {
            self.byte(0);
            self.word(number, 8);
        }
    }

    /// For a number that mostly fits a byte.
    #[inline(always)]
    pub fn small(&mut self, number: u64) {
        if number < LARGE.into() {
            self.word(number, 1);
        } else {
            self.byte(LARGE);
            self.number(number);
        }
    }
}

pub struct Reader<'a> {
    pub bytes: &'a [u8; WINDOW],
    pub position: usize,
    pub latest: &'a mut Latest,
    pub ids: &'a Renumbering,
    pub retiming: &'a Retiming,
    /// That of the item, as corrected.
    pub time: Nanos,
}

impl Reader<'_> {
    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        self.position += 1;
        self.bytes[(self.position - 1) % LONGEST]
    }

    /// If this mark comes next, the bytes after it and their length.
    #[inline(always)]
    pub fn piece_after(&mut self, mark: u8) -> Option<&[u8]> {
        (self.bytes[self.position % LONGEST] == mark).then(|| {
            let [_, length] = [self.byte(), self.byte()].map(usize::from);
            self.position += length;
            &self.bytes[self.position - length..self.position]
        })
    }

    /// `None` for 0, for which most callers have a shorter way.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        /// By the number of bytes after the first.
        const MASKS: [u64; 8] = [0xff, !0 >> 48, !0 >> 40, !0 >> 32, !0 >> 24, !0 >> 16, !0 >> 8, !0];
        let first = self.byte();
        if first == ZERO {
            return None;
        }
        let word_at = |position: usize| {
            self.bytes[position % LONGEST..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word))
        };
        let more_bytes = first.trailing_zeros() as usize;
        let number = match MASKS.get(more_bytes) {
            Some(mask) => (word_at(self.position - 1) & mask) >> 1 >> more_bytes,
            None => word_at(self.position),
        };
        self.position += more_bytes;
        Some(number)
    }

    #[inline(always)]
    pub fn small(&mut self) -> u64 {
        match self.byte() {
            LARGE => self.number().unwrap_or(0),
            small => small.into(),
        }
    }
}
