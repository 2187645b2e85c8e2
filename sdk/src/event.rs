//! One coded event, and the decoding of its parameters.

use crate::{At, Location};
use std::borrow::Cow;

/// One record of an FxT or LiTL trace.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The thread that recorded it, and when.
    pub at: At,
    /// The process of that thread.
    pub process: Location,
    /// What happened.
    pub code: u64,
    /// The thread id that the recorder wrote; 0 if it wrote none.
    pub tid: u64,
    /// The parameters.
    pub payload: Payload<'a>,
}

impl<'a> Event<'a> {
    #[doc(hidden)]
    #[inline]
    pub fn new(at: At, process: Location, code: u64, tid: u64, payload: Payload<'a>) -> Self {
        Self { at, process, code, tid, payload }
    }

    /// Reads the parameters in order.
    #[inline]
    pub fn params(&self) -> Params<'a> {
        Params(self.payload)
    }

    /// The first `N` parameters as words, or `None` if the event is shorter.
    #[inline(always)]
    pub fn words<const N: usize>(&self) -> Option<[u64; N]> {
        let mut params = self.params();
        let mut words = [0; N];
        for word in &mut words {
            *word = params.word()?;
        }
        Some(words)
    }
}

/// How parameters are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Each number takes one machine word: FxT, and LiTL's regular events.
    Words,
    /// Each number takes its own size, with no padding.
    Packed,
    /// Bytes, usually text.
    Raw,
}

/// The bytes of an event's parameters, as they are in the file.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Payload<'a> {
    /// The bytes, never swapped.
    pub bytes: &'a [u8],
    /// Their layout.
    pub encoding: Encoding,
    /// Bytes in a word of the recording process: 4 or 8.
    pub word_size: u8,
    /// The byte order of the recording process.
    pub big_endian: bool,
}

impl<'a> Payload<'a> {
    #[doc(hidden)]
    #[inline]
    pub fn new(bytes: &'a [u8], encoding: Encoding, word_size: u8, big_endian: bool) -> Self {
        Self { bytes, encoding, word_size, big_endian }
    }

    /// Reads the parameters in order.
    pub fn params(self) -> Params<'a> {
        Params(self)
    }
}

/// A cursor over parameters. Each read gives `None` once too few bytes are left.
#[derive(Clone, Copy, Debug)]
pub struct Params<'a>(Payload<'a>);

impl<'a> Params<'a> {
    /// A pointer, `long` or `size_t`.
    #[inline]
    pub fn word(&mut self) -> Option<u64> {
        match self.0.word_size {
            4 => self.take(4),
            _ => self.take(8),
        }
    }

    /// An unsigned integer whose C type has `size` bytes, from 1 to 8.
    #[inline]
    pub fn unsigned(&mut self, size: usize) -> Option<u64> {
        let size = size.clamp(1, 8);
        match self.0.encoding {
            Encoding::Words => Some(self.word()? & (u64::MAX >> (64 - 8 * size))),
            _ => self.take(size),
        }
    }

    /// A signed integer whose C type has `size` bytes, from 1 to 8.
    #[inline]
    pub fn signed(&mut self, size: usize) -> Option<i64> {
        let stored = match self.0.encoding {
            Encoding::Words => size.min(self.0.word_size.into()),
            _ => size,
        };
        let unused_bits = 64 - 8 * stored.clamp(1, 8);
        Some(((self.unsigned(size)? << unused_bits) as i64) >> unused_bits)
    }

    /// An `int`.
    #[inline]
    pub fn i32(&mut self) -> Option<i32> {
        Some(self.unsigned(4)? as i32)
    }

    /// A `uint32_t`.
    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        Some(self.unsigned(4)? as u32)
    }

    /// A `uint64_t`.
    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.unsigned(8)
    }

    /// A `float` (`size` 4) or a `double`. Recorders of words turn these into integers.
    pub fn float(&mut self, size: usize) -> Option<f64> {
        match (self.0.encoding, size) {
            (Encoding::Words, _) => Some(self.signed(8)? as f64),
            (_, 4) => Some(f32::from_bits(self.u32()?).into()),
            _ => Some(f64::from_bits(self.u64()?)),
        }
    }

    /// Text up to a NUL or the end of the event. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&mut self) -> Cow<'a, str> {
        let bytes = self.0.bytes;
        let length = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
        let used = match self.0.encoding {
            Encoding::Words => (length + 1).next_multiple_of(self.0.word_size.max(1).into()),
            _ => length + 1,
        };
        self.0.bytes = bytes.get(used..).unwrap_or_default();
        String::from_utf8_lossy(&bytes[..length])
    }

    /// The bytes not read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.0.bytes
    }

    #[inline]
    fn take(&mut self, size: usize) -> Option<u64> {
        let (field, rest) = self.0.bytes.split_at_checked(size)?;
        self.0.bytes = rest;
        let mut bytes = [0; 8];
        Some(if self.0.big_endian {
            bytes[8 - size..].copy_from_slice(field);
            u64::from_be_bytes(bytes)
        } else {
            bytes[..size].copy_from_slice(field);
            u64::from_le_bytes(bytes)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_swapped_and_text_is_not() {
        let bytes = b"\xff\xff\xff\xfe\0\0\x01\x02abcd";
        let mut params = Payload::new(bytes, Encoding::Words, 4, true).params();
        assert_eq!(params.signed(8), Some(-2));
        assert_eq!(params.word(), Some(0x102));
        assert_eq!(params.text(), "abcd");
        assert_eq!(params.word(), None);
    }

    #[test]
    fn packed_fields_take_their_own_size() {
        let bytes = [&[0xff][..], &1.5f64.to_le_bytes(), b"hi\0", &[7, 0]].concat();
        let mut params = Payload::new(&bytes, Encoding::Packed, 8, false).params();
        assert_eq!(params.signed(1), Some(-1));
        assert_eq!(params.float(8), Some(1.5));
        assert_eq!(params.text(), "hi");
        assert_eq!(params.i32(), None);
        assert_eq!(params.unsigned(2), Some(7));
    }
}
