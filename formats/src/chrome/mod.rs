//! Chrome's JSON, which Perfetto opens too.

mod write;

pub use write::writer;
