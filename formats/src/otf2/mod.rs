//! OTF2, the archives of Score-P and EZTrace 2.
//!
//! ```text
//! NAME.otf2        the anchor
//! NAME.def         global definitions
//! NAME/ID.evt      the events of a location
//! NAME/ID.def      its mapping tables and clock offsets
//! ```

mod codes;
mod import;
mod play;
mod read;
mod write;

pub use import::open;
pub use write::{files, writer};

/// Whether a file that begins like this is an anchor.
pub fn recognize(head: &[u8]) -> bool {
    matches!(head, [codes::CHUNK_START, codes::LITTLE_ENDIAN | codes::BIG_ENDIAN, b'O', b'T', b'F', b'2', 0, ..])
}
