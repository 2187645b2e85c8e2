//! The text of a module, and the place of a mistake in it.

use std::borrow::Cow;
use std::fmt;

pub const MOST_SOURCE_BYTES: usize = 4 << 20;

/// Prints as `LINE:COLUMN: cause`, both from 1.
#[derive(Debug)]
pub struct Mistake {
    line: usize,
    column: usize,
    cause: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}: {}", self.line, self.column, self.cause)
    }
}

pub struct Source(pub String);

impl Source {
    /// The engine has decoded the file, so anything but UTF-8 is a mistake. Every line then ends with LF.
    pub fn new(bytes: &[u8]) -> Result<Self, Mistake> {
        if bytes.len() > MOST_SOURCE_BYTES {
            return Err(Self(String::new()).mistake(0, "the file passes the limit of 4 MiB"));
        }
        let text = String::from_utf8_lossy(bytes);
        let malformed = matches!(text, Cow::Owned(_));
        let source = Self(text.replace("\r\n", "\n").replace('\r', "\n"));
        match source.0.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            Some(offset) => Err(source.mistake(
                offset,
                "the text has a NUL, or is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8",
            )),
            None => Ok(source),
        }
    }

    pub fn mistake(&self, offset: usize, cause: impl ToString) -> Mistake {
        let before = self.0.char_indices().take_while(|&(index, _)| index < offset);
        let (line, column) =
            before.fold((1, 1), |(line, column), (_, c)| if c == '\n' { (line + 1, 1) } else { (line, column + 1) });
        Mistake { line, column, cause: cause.to_string() }
    }

    /// The offset of a slice of this text.
    pub fn offset_of(&self, part: &str) -> usize {
        (part.as_ptr() as usize).saturating_sub(self.0.as_ptr() as usize)
    }
}
