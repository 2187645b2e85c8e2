//! Walks the fields of a file, and passes over those that are not wanted without reading them.

use crate::shared::protobuf::{Header, LONGEST_HEADER};
use prost::Message;
use std::ops::Range;
use tracemill_model::{InputFile, Place, ReadError};

const READ_BYTES: usize = 64 << 10;
/// Decoded, a message can take a hundred times its size.
const LARGEST_MESSAGE: u64 = 2 << 20;
const PLANE_NAMES: [&[u8]; 3] = [b"/host:", b"/device:", b"Task Environment"];
/// What a pass through UTF-8 leaves of a byte above 127.
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

/// Offsets in the file.
pub type Extent = Range<u64>;

pub struct Field {
    pub number: u64,
    /// The value of a varint, and else 0.
    pub value: u64,
    pub content: Extent,
}

pub struct Line {
    pub name: String,
    pub start_ns: i64,
    pub extent: Extent,
}

fn is_mangled(head: &[u8]) -> bool {
    let start = &head[..head.len().min(64)];
    let has = |part: &[u8]| memchr::memmem::find(start, part).is_some();
    start.strip_prefix(b"\n").is_some_and(|rest| rest.starts_with(REPLACEMENT)) && PLANE_NAMES.into_iter().any(has)
}

/// A file has no magic number. It begins with a plane, whose name follows its id.
pub fn recognize(head: &[u8]) -> bool {
    let has_name = || {
        let plane = Header::parse(head).filter(|plane| plane.field == 1 && plane.is_delimited)?;
        let mut rest = &head[plane.header_bytes..];
        if let Some(id) = Header::parse(rest).filter(|id| id.field == 1 && id.number.is_some()) {
            rest = &rest[id.header_bytes..];
        }
        let name = Header::parse(rest).filter(|name| name.field == 2 && name.is_delimited)?;
        Some(PLANE_NAMES.iter().any(|start| rest[name.header_bytes..].starts_with(start)))
    };
    has_name() == Some(true) || is_mangled(head)
}

pub struct Space<'a> {
    file: &'a InputFile,
    buffer: Vec<u8>,
    /// The offset of the buffer.
    start: u64,
}

impl<'a> Space<'a> {
    pub fn open(file: &'a InputFile) -> Result<Self, ReadError> {
        if is_mangled(&file.bytes_at(0, 64)?) {
            let cause =
                "this XPlane file was saved as text, which replaced its bytes above 127; copy it again, as binary";
            return Err(file.error(Place::Byte(1), cause));
        }
        Ok(Self { file, buffer: Vec::new(), start: 0 })
    }

    /// The extent must be within the file.
    #[inline]
    fn bytes(&mut self, extent: Extent) -> Result<&[u8], ReadError> {
        let length = (extent.end - extent.start) as usize;
        if extent.start < self.start || extent.end > self.start + self.buffer.len() as u64 {
            self.buffer = self.file.bytes_at(extent.start, length.max(READ_BYTES))?;
            self.start = extent.start;
        }
        Ok(&self.buffer[(extent.start - self.start) as usize..][..length])
    }

    /// Takes the first field off what is left of a message. If that is not empty after `None`, the message is damaged there.
    #[inline]
    pub fn next_field(&mut self, rest: &mut Extent) -> Result<Option<Field>, ReadError> {
        let head = self.bytes(rest.start..rest.end.min(rest.start + LONGEST_HEADER as u64))?;
        let Some(header) = Header::parse(head) else { return Ok(None) };
        let start = rest.start + header.header_bytes as u64;
        let Some(end) = start.checked_add(header.content_bytes).filter(|&end| end <= rest.end) else { return Ok(None) };
        rest.start = end;
        Ok(Some(Field { number: header.field, value: header.number.unwrap_or(0), content: start..end }))
    }

    /// Its start, if it is long.
    pub fn text(&mut self, content: Extent) -> Result<String, ReadError> {
        const LONGEST: u64 = 1024;
        Ok(String::from_utf8_lossy(self.bytes(content.start..content.end.min(content.start + LONGEST))?).into())
    }

    /// `None` if it is malformed or too large.
    #[inline]
    pub fn message<T: Message + Default>(&mut self, content: Extent) -> Result<Option<T>, ReadError> {
        if content.end - content.start > LARGEST_MESSAGE {
            return Ok(None);
        }
        Ok(T::decode(self.bytes(content)?).ok())
    }

    /// The fields of a line may come in any order, so all of it is walked.
    pub fn line(&mut self, extent: Extent) -> Result<Line, ReadError> {
        let mut line = Line { name: String::new(), start_ns: 0, extent: extent.clone() };
        let mut rest = extent;
        while let Some(field) = self.next_field(&mut rest)? {
            match field.number {
                2 => line.name = self.text(field.content)?,
                3 => line.start_ns = field.value as i64,
                11 if line.name.is_empty() => line.name = self.text(field.content)?,
                _ => {}
            }
        }
        Ok(line)
    }
}
