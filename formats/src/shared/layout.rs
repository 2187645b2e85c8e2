//! The byte order and word size of the machine that wrote a file.

use byteorder::{BigEndian, ByteOrder, LittleEndian};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub big_endian: bool,
    /// Bytes in a word: 4 or 8.
    pub word: usize,
}

impl Layout {
    pub const ALL: [Self; 4] = [
        Self { big_endian: false, word: 8 },
        Self { big_endian: true, word: 8 },
        Self { big_endian: false, word: 4 },
        Self { big_endian: true, word: 4 },
    ];

    /// The integer of `size` bytes at `offset`, if all of it is there.
    #[inline(always)]
    pub fn uint(self, bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
        let field = bytes.get(offset..)?.get(..size)?;
        Some(if self.big_endian { BigEndian::read_uint(field, size) } else { LittleEndian::read_uint(field, size) })
    }

    #[inline(always)]
    pub fn word_at(self, bytes: &[u8], offset: usize) -> Option<u64> {
        if self.word == 8 { self.uint(bytes, offset, 8) } else { self.uint(bytes, offset, 4) }
    }

    #[cfg(test)]
    pub fn put(self, out: &mut Vec<u8>, value: u64, size: usize) {
        out.extend(if self.big_endian {
            value.to_be_bytes()[8 - size..].to_vec()
        } else {
            value.to_le_bytes()[..size].to_vec()
        });
    }
}

/// The text before the first NUL.
pub fn c_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// The host in the text of `uname`, whose second word it is.
pub fn host_name(uname: &[u8]) -> String {
    c_text(uname).split(' ').nth(1).unwrap_or_default().into()
}
