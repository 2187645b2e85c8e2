//! The anchor file.
//!
//! ```text
//! 03 order "OTF2" | layout format version[3] | event chunk: u64 | definition chunk: u64
//! storage compression | locations: u64 | definitions: u64 | machine creator description ...
//! ```

use super::fields::Fields;
use crate::otf2::codes::{ANCHOR_TEXTS, BIG_ENDIAN, CHUNK_HEADER};
use tracemill_model::{InputFile, Place, ReadError};

const LARGEST_CHUNK: u64 = 16 << 20;

pub struct Anchor {
    pub event_chunk: u64,
    pub definition_chunk: u64,
    pub creator: String,
}

impl Anchor {
    pub fn read(file: &InputFile) -> Result<Self, ReadError> {
        let bytes = file.bytes_at(0, 1 << 16)?;
        if bytes.len() < ANCHOR_TEXTS || !crate::otf2::recognize(&bytes) {
            return Err(file.error(Place::End, "this OTF2 anchor is cut short"));
        }
        let from = |offset| Fields { bytes: &bytes[offset..], big_endian: bytes[1] == BIG_ENDIAN };
        let [event_chunk, definition_chunk] = [12, 20].map(|offset| from(offset).fixed(8).unwrap_or(0));
        let usable = |chunk| (CHUNK_HEADER as u64 + 2..=LARGEST_CHUNK).contains(&chunk);
        let (offset, cause) = match (bytes[8], bytes[28], bytes[29]) {
            (3.., ..) => (8, "this version of OTF2 is unsupported: it is later than 3"),
            (_, 2, _) => (28, "OTF2 archives in SIONlib containers are unsupported; record with plain files"),
            (_, 0 | 3.., _) => (28, "this OTF2 archive is unsupported: its events are not stored in files"),
            (.., 2..) => (29, "OTF2 archives with zlib compression are unsupported; record without it"),
            _ if !usable(event_chunk) || !usable(definition_chunk) => {
                (12, "this OTF2 anchor has an invalid chunk size")
            }
            _ => {
                let mut texts = from(ANCHOR_TEXTS);
                let creator = texts.text().and_then(|_machine| texts.text()).unwrap_or_default();
                return Ok(Self { event_chunk, definition_chunk, creator });
            }
        };
        Err(file.error(Place::Byte(offset), cause))
    }
}
