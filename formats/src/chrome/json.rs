//! JSON as profilers write it. Strings may hold bare quotes, control bytes and bad UTF-8, and numbers stay text,
//! since a double cannot hold today's date to the nanosecond. JSON crates refuse such strings, and cannot go on after
//! a damaged event.

use std::borrow::Cow;
use tracemill_model::limits::LATEST_TIME;

const DEEPEST: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The bytes end first.
    Cut,
    Malformed,
}

/// The text of a value. It is empty for a member that is absent.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(pub &'a [u8]);

pub struct Cursor<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next byte that is no white space.
    #[inline]
    fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            match *self.bytes.get(self.position).ok_or(Fault::Cut)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.position += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.peek()? != byte {
            return Err(Fault::Malformed);
        }
        self.position += 1;
        Ok(())
    }

    /// With its quotes. A quote only ends it if what follows could follow a string.
    #[inline]
    fn string(&mut self) -> Result<&'a [u8], Fault> {
        self.expect(b'"')?;
        let start = self.position - 1;
        loop {
            let rest = self.bytes.get(self.position..).ok_or(Fault::Cut)?;
            let special = memchr::memchr2(b'"', b'\\', rest).ok_or(Fault::Cut)?;
            self.position += special + 1;
            let end = self.position;
            if rest[special] == b'\\' {
                self.position += 1;
            } else if matches!(self.peek()?, b',' | b':' | b'}' | b']') {
                return Ok(&self.bytes[start..end]);
            }
        }
    }

    /// A bare quote in a key is damage. Reading on would join this event to the next.
    #[inline]
    fn key(&mut self) -> Result<&'a [u8], Fault> {
        self.expect(b'"')?;
        let start = self.position;
        loop {
            match self.bytes.get(self.position).ok_or(Fault::Cut)? {
                b'"' => break,
                b'\\' => self.position += 2,
                _ => self.position += 1,
            }
        }
        let key = &self.bytes[start..self.position];
        self.position += 1;
        self.expect(b':').map(|()| key)
    }

    /// In an object only a key can follow a comma, so a digit there continues a number that a locale has spelled.
    fn word(&mut self) -> Result<(), Fault> {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+');
        let start = self.position;
        loop {
            self.position += self.bytes[self.position..].iter().position(|byte| !is_part(byte)).ok_or(Fault::Cut)?;
            match self.bytes[self.position..] {
                _ if self.position == start => return Err(Fault::Malformed),
                [b',', b'0'..=b'9', ..] => self.position += 1,
                _ => return Ok(()),
            }
        }
    }

    #[inline]
    pub fn value(&mut self) -> Result<Raw<'a>, Fault> {
        let first = self.peek()?;
        let start = self.position;
        match first {
            b'"' => return self.string().map(Raw),
            b'{' | b'[' => self.nested()?,
            _ => self.word()?,
        }
        Ok(Raw(&self.bytes[start..self.position]))
    }

    fn nested(&mut self) -> Result<(), Fault> {
        let mut depth = 0;
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' if depth == DEEPEST => return Err(Fault::Malformed),
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.position += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Reads an object. `member` is given each key, and must read its value.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&'a [u8], &mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.expect(b'{')?;
        loop {
            match self.peek()? {
                b'}' => return self.expect(b'}'),
                b',' => self.position += 1,
                _ => member(self.key()?, self)?,
            }
        }
    }
}

impl<'a> Raw<'a> {
    pub fn is_absent(self) -> bool {
        self.0.is_empty() || self.0 == b"null"
    }

    /// Without the quotes, if it is a string.
    #[inline]
    pub fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., b'"'] => inside,
            other => other,
        }
    }

    pub fn text(self) -> Cow<'a, str> {
        let plain = || str::from_utf8(self.bare()).map_or_else(|_| String::from_utf8_lossy(self.bare()), Cow::from);
        match memchr::memchr(b'\\', self.0) {
            Some(_) => serde_json::from_slice::<String>(self.0).map_or_else(|_| plain(), Cow::from),
            None => plain(),
        }
    }

    /// For a writer that does not escape the backslashes of Windows, and whose texts hold no control characters.
    pub fn path(self) -> Cow<'a, str> {
        match self.text() {
            Cow::Owned(text) if text.contains(char::is_control) => String::from_utf8_lossy(self.bare()),
            text => text,
        }
    }

    /// The same for `1`, `1.0` and `"1"`.
    pub fn id(self) -> Cow<'a, str> {
        let text = self.text();
        match text.split_once('.') {
            Some((whole, fraction)) if whole.parse::<i128>().is_ok() && fraction.bytes().all(|digit| digit == b'0') => {
                whole.to_owned().into()
            }
            _ => text,
        }
    }

    pub fn has_comma(self) -> bool {
        self.0.contains(&b',')
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        let text = str::from_utf8(self.bare()).ok()?;
        text.parse()
            .ok()
            .or_else(|| if self.has_comma() { text.replace(',', ".").parse() } else { self.id().parse() }.ok())
    }

    /// Calls `member` for each member, if it is an object.
    pub fn for_each_member(self, mut member: impl FnMut(&'a [u8], Raw<'a>)) {
        // The members before a fault are all that can be had.
        let _ = Cursor::new(self.0).object(|key, cursor| cursor.value().map(|value| member(key, value)));
    }

    pub fn members<const N: usize>(self, keys: [&str; N]) -> [Raw<'a>; N] {
        let mut values = [Raw::default(); N];
        self.for_each_member(|key, value| {
            if let Some(index) = keys.iter().position(|wanted| wanted.as_bytes() == key) {
                values[index] = value;
            }
        });
        values
    }

    /// Microseconds, rounded to the nearest nanosecond.
    pub fn nanos(self) -> Option<i64> {
        let text = self.bare();
        let (digits, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(mark) => (&text[..mark], Raw(&text[mark + 1..]).number::<i16>()?),
            None => (text, 0),
        };
        let unsigned = digits.strip_prefix(b"-").unwrap_or(digits);
        let point = unsigned.iter().position(|byte| matches!(byte, b'.' | b',')).unwrap_or(unsigned.len());
        let fraction = unsigned.get(point + 1..).unwrap_or_default();
        // How many digits are yet to come before the point, counted in nanoseconds.
        let mut places = point as i64 + 3 + i64::from(exponent);
        let mut nanos: i64 = 0;
        for byte in unsigned[..point].iter().chain(fraction) {
            let digit = i64::from(char::from(*byte).to_digit(10)?);
            match places {
                1.. => nanos = nanos.checked_mul(10)?.checked_add(digit)?,
                0 => nanos = nanos.checked_add((digit >= 5).into())?,
                _ => {}
            }
            places -= 1;
        }
        let nanos = nanos.checked_mul(10i64.checked_pow(places.max(0) as u32)?)?;
        let signed = if unsigned.len() < digits.len() { -nanos } else { nanos };
        (point + fraction.len() > 0 && nanos <= LATEST_TIME).then_some(signed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_exact_in_every_spelling() {
        for (text, nanos) in [
            ("1712195495505582.988", Some(1_712_195_495_505_582_988)),
            ("0.0004999", Some(0)),
            ("1.9996", Some(2000)),
            ("-2.5", Some(-2500)),
            ("2,5", Some(2500)),
            ("1,234,567", None),
            ("\"17\"", Some(17_000)),
            ("1.5e3", Some(1_500_000)),
            ("15E-4", Some(2)),
            ("1e-9", Some(0)),
            ("1e30", None),
            ("null", None),
            ("", None),
        ] {
            assert_eq!(Raw(text.as_bytes()).nanos(), nanos, "{text}");
        }
    }

    #[test]
    fn strings_are_read_leniently() {
        let object = Raw(br#"{"a": "say "hi" now", "n": 1,5, "b": "C:\dir", "c": "\u00e9\""}"#);
        assert_eq!(object.members(["a", "b", "c"]).map(Raw::text), [r#"say "hi" now"#, r"C:\dir", "é\""]);
    }
}
