//! Paje, the text format of ViTE and pj_dump.

mod definitions;
mod write;

pub use write::writer;
