//! Paraver's traces, as Extrae writes them: records in `NAME.prv`, the names of numbers in `NAME.pcf`, and those of rows in
//! `NAME.row`.

pub mod codes;
pub mod header;
pub mod labels;
pub mod records;
mod write;

pub use write::{own_files, recognize_own, writer};

use crate::shared::text::decoded;
use std::path::{Path, PathBuf};

pub fn recognize(head: &[u8]) -> bool {
    decoded(head).trim_ascii_start().get(..10).is_some_and(|start| start.eq_ignore_ascii_case(b"#Paraver ("))
}

/// The `.pcf` or the `.row` of a trace, which may itself be compressed.
pub fn companion(trace: &Path, extension: &str) -> PathBuf {
    let is_records = |path: &Path| path.extension().is_some_and(|own| own.eq_ignore_ascii_case("prv"));
    let unpacked = trace.with_extension("");
    let records = if is_records(&unpacked) { &unpacked } else { trace };
    let is_in_capitals = records.extension().is_some_and(|own| own == "PRV");
    records.with_extension(if is_in_capitals { extension.to_ascii_uppercase() } else { extension.into() })
}

/// Those that exist of the files of a trace.
pub fn files(trace: &Path) -> Vec<PathBuf> {
    [trace.into(), companion(trace, "pcf"), companion(trace, "row")].into_iter().filter(|path| path.is_file()).collect()
}
