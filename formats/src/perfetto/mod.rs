//! Perfetto's own format, of protocol buffers.

pub mod framing;
pub mod messages;
mod packets;
mod stacks;
mod wire;

pub use framing::recognize;
pub use packets::{part_writer, recognize_own, writer};
