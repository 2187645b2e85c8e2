//! Chrome's Trace Event JSON, which most profilers write and Perfetto opens.

mod document;
mod events;
mod json;
mod kineto;
mod read;
mod write;

pub use read::{read, recognize, recognize_own};
pub use write::writer;
