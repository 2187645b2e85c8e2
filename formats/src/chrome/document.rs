//! Walks a file of any size, and hands on each event and each small member beside them.

use super::json::{Cursor, Fault, Raw};
use crate::shared::damage::CUT;
use tracemill_model::{Anomalies, Anomaly, InputFile, Place, ReadError};

pub const BAD_EVENT: Anomaly = Anomaly {
    kind: "bad_event",
    advice: "An event is malformed, has no usable time or is larger than 16 MiB, and was skipped.",
};
const LARGEST_VALUE: usize = 16 << 20;
/// Damaged events may be searched for their ends over this many bytes, and the length of the file a few times over.
const WASTED_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Fields<'a> {
    pub phase: Raw<'a>,
    pub category: Raw<'a>,
    pub name: Raw<'a>,
    pub pid: Raw<'a>,
    pub tid: Raw<'a>,
    pub time: Raw<'a>,
    pub duration: Raw<'a>,
    pub args: Raw<'a>,
    pub id: Raw<'a>,
    pub id2: Raw<'a>,
    /// Of an id, and of an instant.
    pub scope: Raw<'a>,
    pub reach: Raw<'a>,
}

impl<'a> Fields<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Fault> {
        let mut fields = Self::default();
        cursor.object(|key, cursor| {
            let value = cursor.value()?;
            match key {
                b"ph" => fields.phase = value,
                b"cat" => fields.category = value,
                b"name" => fields.name = value,
                b"pid" => fields.pid = value,
                b"tid" => fields.tid = value,
                b"ts" => fields.time = value,
                b"dur" => fields.duration = value,
                b"args" => fields.args = value,
                b"id" => fields.id = value,
                b"id2" => fields.id2 = value,
                b"scope" => fields.scope = value,
                b"s" => fields.reach = value,
                _ => {}
            }
            Ok(())
        })?;
        Ok(fields)
    }
}

pub trait Visitor {
    fn event(&mut self, fields: &Fields, offset: u64) -> Result<(), ReadError>;
    fn member(&mut self, key: &[u8], value: Raw);
}

struct Document<'a> {
    file: &'a InputFile,
    buffer: Vec<u8>,
    /// The offset of the buffer in the file, and the position in the buffer.
    start: u64,
    position: usize,
    wasted_bytes: u64,
    damage: Anomalies,
}

/// Gives the damage that it met.
pub fn walk(file: &InputFile, visitor: &mut impl Visitor) -> Result<Anomalies, ReadError> {
    let mut document =
        Document { file, buffer: Vec::new(), start: 0, position: 0, wasted_bytes: 0, damage: Anomalies::default() };
    let is_whole = match document.skip_until(|byte| matches!(byte, b'[' | b'{'))? {
        // An array needs no end, so that a program can go on adding to it.
        Some(b'[') => document.events(visitor)? != Ending::InsideEvent,
        _ => document.members(visitor)?,
    };
    if !is_whole {
        document.damage.record(CUT, 1, file.name(), Place::End);
    }
    Ok(document.damage)
}

#[derive(PartialEq)]
enum Ending {
    Bracket,
    BetweenEvents,
    InsideEvent,
}

impl Document<'_> {
    fn offset(&self) -> u64 {
        self.start + self.position as u64
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.position..]
    }

    /// Says whether there were more bytes, and room for them.
    fn read_more(&mut self) -> Result<bool, ReadError> {
        let kept = self.rest().len();
        if kept >= LARGEST_VALUE || self.is_at_end() {
            return Ok(false);
        }
        self.start = self.offset();
        self.buffer.drain(..std::mem::take(&mut self.position));
        self.buffer.resize(kept + READ_BYTES.max(kept), 0);
        let read = self.file.read_at(self.start + kept as u64, &mut self.buffer[kept..])?;
        self.buffer.truncate(kept + read);
        Ok(read > 0)
    }

    fn is_at_end(&self) -> bool {
        self.start + self.buffer.len() as u64 >= self.file.size()
    }

    fn skip_until(&mut self, mut stops: impl FnMut(u8) -> bool) -> Result<Option<u8>, ReadError> {
        loop {
            if let Some(length) = self.rest().iter().position(|&byte| stops(byte)) {
                self.position += length;
                return Ok(Some(self.buffer[self.position]));
            }
            self.position = self.buffer.len();
            if !self.read_more()? {
                return Ok(None);
            }
        }
    }

    fn next_token(&mut self) -> Result<Option<u8>, ReadError> {
        self.skip_until(|byte| !byte.is_ascii_whitespace() && !matches!(byte, b',' | b':'))
    }

    /// The next value, if it is whole and not too large. Otherwise it is not passed.
    fn value(&mut self) -> Result<Option<Vec<u8>>, ReadError> {
        loop {
            let mut cursor = Cursor::new(self.rest());
            match cursor.value().map(|value| value.0.to_vec()) {
                Ok(value) => {
                    self.position += cursor.position;
                    return Ok(Some(value));
                }
                Err(Fault::Cut) if self.read_more()? => {}
                Err(_) => return Ok(None),
            }
        }
    }

    /// Passes a value of any size, and stops at what follows it.
    fn skip_value(&mut self) -> Result<Option<u8>, ReadError> {
        let mut depth = 0u64;
        let mut in_string = false;
        let mut is_escaped = false;
        self.skip_until(|byte| {
            match byte {
                _ if std::mem::take(&mut is_escaped) => {}
                b'\\' => is_escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' | b'}' if depth == 0 => return true,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            false
        })
    }

    /// Says whether the object ends.
    fn members(&mut self, visitor: &mut impl Visitor) -> Result<bool, ReadError> {
        self.position = (self.position + 1).min(self.buffer.len());
        while self.next_token()? == Some(b'"') {
            let Some(key) = self.value()? else { return Ok(false) };
            let key = Raw(&key).bare();
            if self.next_token()? == Some(b'[') && key == b"traceEvents" {
                if self.events(visitor)? != Ending::Bracket {
                    return Ok(false);
                }
            } else if let Some(value) = self.value()? {
                visitor.member(key, Raw(&value));
            } else {
                self.skip_value()?;
            }
        }
        Ok(self.next_token()? == Some(b'}'))
    }

    fn events(&mut self, visitor: &mut impl Visitor) -> Result<Ending, ReadError> {
        self.position += 1;
        while let Some(token) = self.next_token()? {
            if token == b']' {
                self.position += 1;
                return Ok(Ending::Bracket);
            }
            let offset = self.offset();
            let mut cursor = Cursor::new(self.rest());
            let fault = match Fields::read(&mut cursor) {
                Ok(fields) => {
                    visitor.event(&fields, offset)?;
                    self.position += cursor.position;
                    continue;
                }
                Err(fault) => fault,
            };
            let searched = if fault == Fault::Cut { self.rest().len() } else { cursor.position };
            if fault == Fault::Cut && self.read_more()? {
                continue;
            }
            self.wasted_bytes += searched as u64;
            if self.wasted_bytes > WASTED_BYTES + 4 * self.file.size() {
                return Err(self.file.error(Place::Byte(offset), "too many events have no end: this is not JSON"));
            }
            let has_more = self.skip_to_next_event()?;
            if !has_more && fault == Fault::Cut {
                return Ok(Ending::InsideEvent);
            }
            self.damage.record(BAD_EVENT, 1, self.file.name(), Place::Byte(offset));
        }
        Ok(Ending::BetweenEvents)
    }

    /// Stops at a brace that follows another and a comma, or at a bracket that follows a brace.
    fn skip_to_next_event(&mut self) -> Result<bool, ReadError> {
        let mut previous = [0; 2];
        let found = self.skip_until(|byte| {
            let stops = matches!((previous, byte), ([b'}', b','], b'{') | ([_, b'}'], b']'));
            if !byte.is_ascii_whitespace() {
                previous = [previous[1], byte];
            }
            stops
        });
        Ok(found?.is_some())
    }
}
