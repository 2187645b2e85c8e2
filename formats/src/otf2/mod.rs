//! OTF2, the archives of Score-P and EZTrace 2.
//!
//! ```text
//! NAME.otf2        the anchor
//! NAME.def         global definitions
//! NAME/ID.evt      the events of a location
//! NAME/ID.def      its mapping tables and clock offsets
//! ```

pub mod codes;
pub mod read;
mod write;

pub use write::{part_writer, writer};

use crate::shared::archive::with_suffix;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Whether a file that begins like this is an anchor.
pub fn recognize(head: &[u8]) -> bool {
    matches!(head, [codes::CHUNK_START, codes::LITTLE_ENDIAN | codes::BIG_ENDIAN, b'O', b'T', b'F', b'2', 0, ..])
}

/// Whether it is an anchor that names no machine, and us as its creator.
pub fn recognize_own(head: &[u8]) -> bool {
    let texts = head.get(codes::ANCHOR_TEXTS..).unwrap_or_default();
    recognize(head) && texts.starts_with(format!("\0{}\0", codes::CREATOR).as_bytes())
}

/// The files that exist of the archive with this anchor, known by their names. If the anchor is
/// not one, only those count that begin as OTF2 files do.
pub fn files(anchor: &Path) -> Vec<PathBuf> {
    let begins_well = |path: &Path| {
        let mut head = [0; 2];
        let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && matches!(head, [codes::CHUNK_START, codes::LITTLE_ENDIAN | codes::BIG_ENDIAN])
    };
    let is_local = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
        name.is_some_and(|(id, kind)| id.parse::<u64>().is_ok() && matches!(kind, "evt" | "def" | "snap"))
    };
    let stem = anchor.with_extension("");
    let local = stem.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_local);
    let thumbnails = (0..).map(|index| with_suffix(&stem, &format!(".{index}.thumb"))).take_while(|path| path.exists());
    let global = [with_suffix(&stem, ".marker"), with_suffix(&stem, ".def"), anchor.into()];
    let is_archive = anchor.is_file() && begins_well(anchor);
    local.chain(thumbnails).chain(global).filter(|path| path.is_file() && (is_archive || begins_well(path))).collect()
}
