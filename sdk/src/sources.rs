//! What `tracemill modules new` copies, so that a module builds with nothing else at hand.

pub const C_HEADER: &str = include_str!("../include/tracemill_module.h");

macro_rules! sources {
    ($($path:literal),*) => {
        &[$(($path, include_str!($path))),*]
    };
}

/// The public part of this crate, by path under `src`.
pub const RUST_SOURCES: &[(&str, &str)] = sources!(
    "lib.rs",
    "call_path.rs",
    "event.rs",
    "fact.rs",
    "handles.rs",
    "module.rs",
    "reading.rs",
    "writing.rs",
    "state.rs",
    "table.rs",
    "timeline.rs",
    "abi/mod.rs",
    "abi/export.rs",
    "abi/export_reader.rs",
    "abi/export_writer.rs",
    "abi/fact.rs",
    "abi/formats.rs",
    "abi/remote.rs"
);
