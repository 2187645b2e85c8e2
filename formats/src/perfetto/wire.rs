//! The encoding of protocol buffers, as far as a writer needs it, and the packets that a trace consists of.

use crate::shared::buffer::{Reserved, with_reserved};

pub const TRACE_PACKET: u64 = 1;

pub mod packet {
    pub const PROCESS_TREE: u64 = 2;
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const EVENT: u64 = 11;
    pub const INTERNED: u64 = 12;
    pub const FLAGS: u64 = 13;
    pub const TRACK: u64 = 60;
    pub const STACK_SAMPLE: u64 = 66;
    pub const STATE_CLEARED: u8 = 1;
    pub const NEEDS_STATE: u8 = 2;
}

pub fn packet(bytes: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    bytes.message(TRACE_PACKET, |out| content(out.uint(packet::SEQUENCE, 1u8)));
}

/// Takes up to ten bytes of room.
#[inline(always)]
pub fn put_varint<const N: usize>(room: &mut Reserved<N>, value: u64) {
    if value < 1 << 7 {
        room.put(&[value as u8]);
        return;
    }
    // Spreads the groups of seven bits over eight bytes, with no loop.
    let spread = (value & 0xfff_ffff) | (value & 0xff_ffff_f000_0000) << 4;
    let spread = (spread & 0x3fff_0000_3fff) | (spread & 0xfff_c000_0fff_c000) << 2;
    let spread = (spread & 0x7f_007f_007f_007f) | (spread & 0x3f80_3f80_3f80_3f80) << 1;
    match (value >> 56) as u8 {
        0 => {
            let unused = (spread | 1).leading_zeros() as usize / 8;
            room.part(&(spread | 0x80_8080_8080_8080 >> (8 * unused)).to_le_bytes(), 8 - unused)
        }
        top => room.put(&(spread | 0x8080_8080_8080_8080).to_le_bytes()).part(&[top, 1], 1 + usize::from(top >> 7)),
    };
}

pub trait Wire {
    fn varint(&mut self, value: u64) -> &mut Self;
    fn uint(&mut self, field: u64, value: impl Into<u64>) -> &mut Self;
    fn fixed64(&mut self, field: u64, value: u64) -> &mut Self;
    fn string(&mut self, field: u64, text: &str) -> &mut Self;
    fn message(&mut self, field: u64, content: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl Wire for Vec<u8> {
    #[inline(always)]
    fn varint(&mut self, value: u64) -> &mut Self {
        if value < 1 << 7 {
            self.push(value as u8);
        } else {
            with_reserved::<10>(self, |room| put_varint(room, value));
        }
        self
    }

    #[inline(always)]
    fn uint(&mut self, field: u64, value: impl Into<u64>) -> &mut Self {
        self.varint(field << 3).varint(value.into())
    }

    #[inline]
    fn fixed64(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | 1).extend_from_slice(&value.to_le_bytes());
        self
    }

    fn string(&mut self, field: u64, text: &str) -> &mut Self {
        self.varint(field << 3 | 2).varint(text.len() as u64).extend_from_slice(text.as_bytes());
        self
    }

    #[inline(always)]
    fn message(&mut self, field: u64, content: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.varint(field << 3 | 2).push(0);
        let start = self.len();
        match content(self).len() - start {
            length @ ..128 => self[start - 1] = length as u8,
            length => widen_length(self, start - 1, length),
        }
        self
    }
}

#[cold]
fn widen_length(bytes: &mut Vec<u8>, at: usize, length: usize) {
    bytes.splice(at..=at, Vec::new().varint(length as u64).drain(..));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_width() {
        for value in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, 0xdead_beef_1234_5678 >> bit]) {
            let mut expected = Vec::new();
            let mut rest = value;
            while rest >= 128 {
                expected.push(rest as u8 | 128);
                rest >>= 7;
            }
            expected.push(rest as u8);
            assert_eq!(*Vec::new().varint(value), expected);
        }
    }

    #[test]
    fn a_long_message_gets_a_longer_length() {
        let mut bytes = Vec::new();
        bytes.message(1, |out| out.string(2, &"x".repeat(297)));
        assert_eq!((&bytes[..6], bytes.len()), (&[0x0a, 0xac, 0x02, 0x12, 0xa9, 0x02][..], 303));
    }
}
