//! Chrome's Trace Event JSON, which most profilers write and Perfetto opens.

pub mod document;
pub mod json;
mod write;

pub use write::writer;

pub fn recognize_own(head: &[u8]) -> bool {
    head.starts_with(write::OPENING)
}
