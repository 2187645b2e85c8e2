//! Fast assembly of output from short pieces.

use std::io::{self, Write};
use tracemill_sdk::internal::Catalog;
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

/// The number as an integer, if it is one.
#[inline]
pub fn whole(number: f64) -> Option<i64> {
    Some(number as i64).filter(|&whole| whole as f64 == number && whole != i64::MAX)
}

/// Passes the bytes on once there are enough for a write.
#[inline]
pub fn drain_if_full(bytes: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    if bytes.len() >= 128 << 10 {
        out.write_all(bytes)?;
        bytes.clear();
    }
    Ok(())
}

static THREE_DIGITS: [[u8; 3]; 1000] = {
    let mut table = [[0; 3]; 1000];
    let mut number = 0;
    while number < 1000 {
        table[number] = [b'0' + (number / 100) as u8, b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8];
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
    pub fn append(&mut self, time: Nanos, out: &mut Vec<u8>) {
        if time < self.start || time - self.start >= 1_000_000 {
            self.start = time - time % 1_000_000;
            self.whole = Short::new(&[itoa::Buffer::new().format(time / 1_000_000).as_bytes(), b"."]);
        }
        let nanos = (time - self.start) as u32;
        let ([a, b, c], [d, e, f]) = (THREE_DIGITS[(nanos / 1000) as usize], THREE_DIGITS[(nanos % 1000) as usize]);
        out.short(&self.whole).text([a, b, c, d, e, f]);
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
    out.decimal(time / 1000).text(".").text(THREE_DIGITS[(time % 1000) as usize])
}
