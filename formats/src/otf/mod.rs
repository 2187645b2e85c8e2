//! OTF 1, the text archives of older Vampir and of `otfprofile`.
//!
//! ```text
//! NAME.otf         which stream has which locations
//! NAME.0.def       definitions
//! NAME.0.marker    instants
//! NAME.N.events    the events of one process of the run
//! ```
//! OTF calls every location and lane a process. Numbers are hexadecimal, and ids start at 1.

mod definitions;
mod write;

pub use write::writer;

use crate::shared::archive::with_suffix;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

/// Whether it begins as a master file does, with a stream and its locations: `1:1,2,a`.
pub fn recognize(head: &[u8]) -> bool {
    let line = String::from_utf8_lossy(head.split(|&byte| byte == b'\n').next().unwrap_or_default());
    let is_number = |text: &str| u32::from_str_radix(text, 16).is_ok();
    line.split_once(':')
        .is_some_and(|(stream, locations)| is_number(stream) && locations.split_terminator(',').all(is_number))
}

/// The files that exist of the archive with this master file: those of the streams that it lists.
pub fn files(master: &Path) -> Vec<PathBuf> {
    let Ok(file) = std::fs::File::open(master) else {
        return Vec::new();
    };
    let stream = |line: std::io::Result<String>| u32::from_str_radix(line.ok()?.split_once(':')?.0, 16).ok();
    let streams: BTreeSet<_> = BufReader::new(file).lines().map_while(stream).chain([0]).collect();
    let stem = master.with_extension("");
    let parts = streams.into_iter().flat_map(|stream| {
        ["def", "events", "marker", "snaps", "stats"].map(|kind| with_suffix(&stem, &format!(".{stream:x}.{kind}")))
    });
    parts
        .flat_map(|path| [with_suffix(&path, ".z"), path])
        .chain([master.into()])
        .filter(|path| path.is_file())
        .collect()
}
