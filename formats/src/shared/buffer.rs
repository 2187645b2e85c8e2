//! Fast assembly of output from short pieces.

use std::io::{self, Write};
use tracemill_model::Catalog;
use tracemill_sdk::{Arg, Nanos, Value};

/// Up to `N` bytes, appended by a copy of fixed size, which needs no call.
#[derive(Clone, Copy)]
pub struct Short<const N: usize> {
    bytes: [u8; N],
    length: u8,
}

impl<const N: usize> Default for Short<N> {
    fn default() -> Self {
        Self { bytes: [0; N], length: 0 }
    }
}

impl<const N: usize> Short<N> {
    /// The parts must fit.
    pub fn new(parts: &[&[u8]]) -> Self {
        let mut short = Self::default();
        for part in parts {
            short.bytes[short.length as usize..][..part.len()].copy_from_slice(part);
            short.length += part.len() as u8;
        }
        short
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length as usize]
    }
}

pub trait Append {
    fn short<const N: usize>(&mut self, short: &Short<N>) -> &mut Self;
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self;
    fn decimal(&mut self, number: impl itoa::Integer) -> &mut Self;
    /// Whole numbers without a fraction, and others in the shortest form that reads back the same.
    fn real(&mut self, number: f64) -> &mut Self;
}

impl Append for Vec<u8> {
    #[inline(always)]
    fn short<const N: usize>(&mut self, short: &Short<N>) -> &mut Self {
        let end = self.len() + short.length as usize;
        self.extend_from_slice(&short.bytes);
        self.truncate(end);
        self
    }

    #[inline(always)]
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    fn decimal(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    fn real(&mut self, number: f64) -> &mut Self {
        match whole(number) {
            Some(whole) => self.decimal(whole),
            None => self.text(format!("{number:?}")),
        }
    }
}

/// Space at the end of a buffer for one short item. Its length stays in a register, which that
/// of a `Vec` cannot.
pub struct Reserved<'a, const N: usize> {
    bytes: &'a mut [u8; N],
    pub length: usize,
}

/// Appends what `fill` puts into `N` bytes of room, in which each piece counts at its full size.
#[inline(always)]
pub fn with_reserved<const N: usize>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Reserved<N>)) {
    let start = out.len();
    out.extend_from_slice(&[0; N]);
    if let Some(bytes) = out.last_chunk_mut() {
        let mut room = Reserved { bytes, length: 0 };
        fill(&mut room);
        let end = start + room.length;
        out.truncate(end);
    }
}

impl<const N: usize> Reserved<'_, N> {
    /// Keeps the first `length` of the bytes.
    #[inline(always)]
    pub fn part<const M: usize>(&mut self, bytes: &[u8; M], length: usize) -> &mut Self {
        self.bytes[self.length..self.length + M].copy_from_slice(bytes);
        self.length += length;
        self
    }

    #[inline(always)]
    pub fn put<const M: usize>(&mut self, bytes: &[u8; M]) -> &mut Self {
        self.part(bytes, M)
    }

    #[inline(always)]
    pub fn short<const M: usize>(&mut self, short: &Short<M>) -> &mut Self {
        // The bound is always met, and spares the checks on later pieces.
        self.part(&short.bytes, usize::from(short.length).min(M))
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, byte: u8) {
        self.bytes[at] = byte;
    }
}

/// The number as an integer, if it is one.
#[inline]
pub fn whole(number: f64) -> Option<i64> {
    Some(number as i64).filter(|&whole| whole as f64 == number && whole != i64::MAX)
}

/// Passes the bytes on once there are enough for a write. The kernel takes a large one into its cache at less cost a byte.
#[inline]
pub fn drain_if_full(bytes: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    if bytes.len() >= 512 << 10 {
        out.write_all(bytes)?;
        bytes.clear();
    }
    Ok(())
}

/// A fourth byte makes each a single copy.
static THREE_DIGITS: [[u8; 4]; 1000] = {
    let mut table = [[0; 4]; 1000];
    let mut number = 0;
    while number < 1000 {
        table[number] = [b'0' + (number / 100) as u8, b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8, 0];
        number += 1;
    }
    table
};

/// Prints times as milliseconds with six decimals. Neighbours share all but those.
pub struct Milliseconds {
    start: Nanos,
    whole: Short<16>,
}

impl Default for Milliseconds {
    fn default() -> Self {
        Self { start: 0, whole: Short::new(&[b"0."]) }
    }
}

impl Milliseconds {
    #[inline(always)]
    pub fn append<const N: usize>(&mut self, time: Nanos, out: &mut Reserved<N>) {
        if time < self.start || time - self.start >= 1_000_000 {
            self.move_to(time);
        }
        let nanos = (time - self.start) as u32;
        out.short(&self.whole)
            .part(&THREE_DIGITS[(nanos / 1000) as usize], 3)
            .part(&THREE_DIGITS[(nanos % 1000) as usize], 3);
    }

    #[cold]
    fn move_to(&mut self, time: Nanos) {
        self.start = time - time % 1_000_000;
        self.whole = Short::new(&[itoa::Buffer::new().format(time / 1_000_000).as_bytes(), b"."]);
    }
}

/// `name=value name=value`.
pub fn arguments_text(catalog: &Catalog, args: &[Arg]) -> String {
    args.iter().map(|(name, value)| format!("{}={value}", &catalog[*name])).collect::<Vec<_>>().join(" ")
}

/// At most so many bytes of a text.
pub fn shortened(text: &str, bytes: usize) -> &str {
    let end = (0..=text.len().min(bytes)).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// Arguments as a JSON object. Numbers that JSON lacks become text.
pub fn arguments_json(catalog: &Catalog, args: &[Arg]) -> serde_json::Value {
    let json = |value: &Value| match *value {
        Value::Null => serde_json::Value::Null,
        Value::Int(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        _ => value.to_string().into(),
    };
    args.iter().map(|(name, value)| (&catalog[*name], json(value))).collect()
}

/// Appends a time as microseconds with three decimals.
#[inline]
pub fn microseconds(time: Nanos, out: &mut Vec<u8>) -> &mut Vec<u8> {
    out.decimal(time / 1000).text(".").text(&THREE_DIGITS[(time % 1000) as usize][..3])
}

/// The digits of a number in base 16, and how many they are.
#[inline(always)]
pub fn hexadecimal(number: u64) -> ([u8; 16], usize) {
    // Gives each of eight digits a byte of its own, then its character, with no loop.
    let characters = |half: u64| {
        let digits = (half | half << 16) & 0x0000_ffff_0000_ffff;
        let digits = (digits | digits << 8) & 0x00ff_00ff_00ff_00ff;
        let digits = (digits | digits << 4) & 0x0f0f_0f0f_0f0f_0f0f;
        let letters = (digits + 0x0606_0606_0606_0606) >> 4 & 0x0101_0101_0101_0101;
        u128::from(digits + 0x3030_3030_3030_3030 + letters * 39)
    };
    let unused = (number | 1).leading_zeros() / 4;
    let number = number << (4 * unused);
    let rest = if unused < 8 { characters(number & 0xffff_ffff) } else { 0 };
    ((characters(number >> 32) << 64 | rest).to_be_bytes(), 16 - unused as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        let mut clock = Milliseconds::default();
        for number in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, 0xfedc_ba98_7654_3210 >> bit]) {
            let (digits, length) = hexadecimal(number);
            assert_eq!(digits[..length], *format!("{number:x}").as_bytes());
            let mut text = Vec::new();
            with_reserved::<24>(&mut text, |room| clock.append(number, room));
            assert_eq!(text, format!("{}.{:06}", number / 1_000_000, number % 1_000_000).as_bytes());
        }
    }
}
