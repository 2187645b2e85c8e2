//! The primitive types.

use crate::otf2::codes::*;
use crate::shared::layout::Layout;

/// The fields of a record. Each read gives `None` if the bytes are too few or invalid.
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub big_endian: bool,
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        let (&byte, rest) = self.bytes.split_first()?;
        self.bytes = rest;
        Some(byte)
    }

    #[inline]
    pub fn fixed(&mut self, size: usize) -> Option<u64> {
        let value = Layout { big_endian: self.big_endian, word: 8 }.uint(self.bytes, 0, size)?;
        self.bytes = &self.bytes[size..];
        Some(value)
    }

    /// A size and that many bytes. All ones is [`UNDEFINED`] at either width.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        match self.byte()? {
            0 => Some(0),
            1 => self.byte().map(u64::from),
            size @ 2..=8 => self.fixed(size.into()),
            0xff => Some(UNDEFINED),
            _ => None,
        }
    }

    pub fn numbers<const N: usize>(&mut self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = self.number()?;
        }
        Some(numbers)
    }

    pub fn list(&mut self, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.number()).collect()
    }

    pub fn text(&mut self) -> Option<String> {
        let (text, rest) = self.bytes.split_at(self.bytes.iter().position(|&byte| byte == 0)?);
        self.bytes = &rest[1..];
        Some(String::from_utf8_lossy(text).into_owned())
    }

    /// The bits of a value of this type, widened to 64.
    pub fn value(&mut self, of_type: u8) -> Option<u64> {
        Some(match of_type {
            TYPE_U8 => self.fixed(1)?,
            TYPE_U16 => self.fixed(2)?,
            TYPE_U32 => (self.number()? as u32).into(),
            TYPE_I8 => self.fixed(1)? as i8 as u64,
            TYPE_I16 => self.fixed(2)? as i16 as u64,
            TYPE_I32 => self.number()? as i32 as u64,
            TYPE_F32 => f64::from(f32::from_bits(self.fixed(4)? as u32)).to_bits(),
            TYPE_F64 => self.fixed(8)?,
            _ => self.number()?,
        })
    }
}
