//! Walks a file of any size, and hands on each event and each small member beside them.
//!
//! A file is any series of documents, of arrays of events, and of events with a line each.

use super::json::{Cursor, Fault, Raw};
use crate::shared::damage::CUT;
use crate::shared::text::{decoded, decoding};
use std::io::Read;
use tracemill_model::{Anomalies, Anomaly, InputFile, Place, ReadError};

pub const BAD_EVENT: Anomaly = Anomaly {
    kind: "bad_event",
    advice: "An event is malformed, has no usable time or is larger than 16 MiB, and was skipped.",
};
const LEFT_OVER: Anomaly = Anomaly {
    kind: "text_beside_events",
    advice: "The file has text that is neither a list of events nor part of a document with one, and that was skipped.",
};
const LARGEST_VALUE: usize = 16 << 20;
/// Damaged events may be searched for their ends over this many bytes, and the length of the file a few times over.
const WASTED_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 256 << 10;
const EVENTS: &[u8] = b"traceEvents";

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
    /// The flow that a slice begins, ends or passes on.
    pub flow: Raw<'a>,
    pub flow_in: Raw<'a>,
    pub flow_out: Raw<'a>,
    pub has_members: bool,
}

impl<'a> Fields<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Fault> {
        let mut fields = Self::default();
        cursor.object(|key, cursor| {
            let value = cursor.value()?;
            fields.has_members = true;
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
                b"bind_id" => fields.flow = value,
                b"flow_in" => fields.flow_in = value,
                b"flow_out" => fields.flow_out = value,
                _ => {}
            }
            Ok(())
        })?;
        Ok(fields)
    }
}

pub trait Visitor {
    fn event(&mut self, fields: &Fields, offset: u64) -> Result<(), ReadError>;
    /// A value that is too large is empty.
    fn member(&mut self, key: &[u8], value: Raw);
    /// Another document follows, with members of its own.
    fn next_document(&mut self) -> Result<(), ReadError>;
}

struct Document<'a> {
    file: &'a InputFile,
    text: Box<dyn Read>,
    is_at_end: bool,
    buffer: Vec<u8>,
    /// The offset of the buffer in the text, and the position in the buffer.
    start: u64,
    position: usize,
    wasted_bytes: u64,
    damage: Anomalies,
}

pub fn recognize(head: &[u8]) -> bool {
    matches!(decoded(head).trim_ascii_start(), [b'[' | b'{', ..])
}

/// Whether a file of JSON has an event, or a member with one of these keys. Any amount of other things may come first.
pub fn has_events(file: &InputFile, keys: &[&str]) -> bool {
    struct Finder<'a> {
        file: &'a InputFile,
        keys: &'a [&'a str],
        is_found: bool,
    }
    impl Visitor for Finder<'_> {
        fn event(&mut self, fields: &Fields, offset: u64) -> Result<(), ReadError> {
            self.is_found |= !fields.phase.is_absent();
            // Only an error ends a walk early.
            let is_decided = self.is_found || offset > LARGEST_VALUE as u64;
            if is_decided { Err(self.file.error(Place::WholeFile, "")) } else { Ok(()) }
        }

        fn member(&mut self, key: &[u8], _: Raw) {
            self.is_found |= key == EVENTS || self.keys.iter().any(|known| known.as_bytes() == key);
        }

        fn next_document(&mut self) -> Result<(), ReadError> {
            Ok(())
        }
    }
    let mut finder = Finder { file, keys, is_found: false };
    let _ = walk(file, &mut finder);
    finder.is_found
}

/// Gives the damage that it met.
pub fn walk(file: &InputFile, visitor: &mut impl Visitor) -> Result<Anomalies, ReadError> {
    let mut document = Document {
        file,
        text: Box::new(decoding(file.reader())),
        is_at_end: false,
        buffer: Vec::new(),
        start: 0,
        position: 0,
        wasted_bytes: 0,
        damage: Anomalies::default(),
    };
    let mut has_document = false;
    while let Some(token) = document.next_token()? {
        let place = Place::Byte(document.offset());
        let ending = match token {
            b'[' => document.events(visitor, Listing::Array)?,
            b'{' if document.is_at_event() => document.events(visitor, Listing::Lines)?,
            b'{' => document.members(visitor, &mut has_document)?,
            _ => Ending::Malformed,
        };
        match ending {
            // An array needs no end, so that a program can go on adding to it.
            Ending::Bracket | Ending::BetweenEvents => {}
            Ending::Cut => {
                document.damage.record(CUT, 1, file.name(), Place::End);
                break;
            }
            Ending::NoEvents => document.damage.record(LEFT_OVER, 1, file.name(), place),
            Ending::Malformed => {
                document.damage.record(LEFT_OVER, 1, file.name(), Place::Byte(document.offset()));
                document.skip_to_next_line()?;
            }
        }
    }
    Ok(document.damage)
}

#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Array,
    Lines,
}

#[derive(PartialEq)]
enum Ending {
    Bracket,
    BetweenEvents,
    Cut,
    /// It is a whole document, of something else.
    NoEvents,
    Malformed,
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
        if kept >= LARGEST_VALUE || self.is_at_end {
            return Ok(false);
        }
        self.start = self.offset();
        self.buffer.drain(..std::mem::take(&mut self.position));
        let wanted = READ_BYTES.max(kept);
        self.buffer.reserve(wanted);
        let read = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        let read = read.map_err(|error| self.file.error(Place::Byte(self.start), error))?;
        self.is_at_end = read < wanted;
        Ok(read > 0)
    }

    /// An event has a phase among its first members, and a document has none.
    fn is_at_event(&self) -> bool {
        let mut has_phase = false;
        let _ = Cursor::new(self.rest()).object(|key, cursor| {
            has_phase |= key == b"ph";
            if key == EVENTS { Err(Fault::Malformed) } else { cursor.value().map(drop) }
        });
        has_phase
    }

    fn waste(&mut self, searched: usize) -> Result<(), ReadError> {
        self.wasted_bytes += searched as u64;
        match self.wasted_bytes > WASTED_BYTES + 4 * self.file.size() {
            true => Err(self.file.error(Place::Byte(self.offset()), "too many events have no end: this is not JSON")),
            false => Ok(()),
        }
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
            let value = cursor.value().map(|value| value.0.to_vec());
            let length = cursor.position;
            match value {
                Ok(value) => {
                    self.position += length;
                    return Ok(Some(value));
                }
                Err(Fault::Cut) if self.read_more()? => {}
                Err(Fault::Cut) => return self.waste(self.rest().len()).map(|()| None),
                Err(Fault::Malformed) => return self.waste(length).map(|()| None),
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

    fn members(&mut self, visitor: &mut impl Visitor, has_document: &mut bool) -> Result<Ending, ReadError> {
        if std::mem::take(has_document) {
            visitor.next_document()?;
        }
        self.position += 1;
        while self.next_token()? == Some(b'"') {
            let Some(key) = self.value()? else { return Ok(Ending::Cut) };
            let key = Raw(&key).bare();
            if self.next_token()? == Some(b'[') && key == EVENTS {
                *has_document = true;
                visitor.member(key, Raw::default());
                if self.events(visitor, Listing::Array)? != Ending::Bracket {
                    return Ok(Ending::Cut);
                }
            } else if let Some(value) = self.value()? {
                visitor.member(key, Raw(&value));
            } else {
                visitor.member(key, Raw::default());
                self.skip_value()?;
            }
        }
        Ok(match self.next_token()? {
            Some(b'}') => {
                self.position += 1;
                if *has_document { Ending::Bracket } else { Ending::NoEvents }
            }
            Some(_) => Ending::Malformed,
            None => Ending::Cut,
        })
    }

    fn events(&mut self, visitor: &mut impl Visitor, listing: Listing) -> Result<Ending, ReadError> {
        self.position += usize::from(listing == Listing::Array);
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
            self.waste(searched)?;
            let has_more = match listing {
                Listing::Array => self.skip_to_next_event()?,
                Listing::Lines => self.skip_to_next_line()?,
            };
            if !has_more && fault == Fault::Cut {
                return Ok(Ending::Cut);
            }
            self.damage.record(BAD_EVENT, 1, self.file.name(), Place::Byte(offset));
        }
        Ok(Ending::BetweenEvents)
    }

    /// Stops at a brace or a bracket that begins a line.
    fn skip_to_next_line(&mut self) -> Result<bool, ReadError> {
        let mut previous = 0;
        let found = self
            .skip_until(|byte| matches!((std::mem::replace(&mut previous, byte), byte), (b'\n' | b'\r', b'{' | b'[')));
        Ok(found?.is_some())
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
