//! Perfetto's own format, of protocol buffers.

mod packets;
mod read;
mod stacks;
mod wire;

pub use packets::{part_writer, recognize_own, writer};
pub use read::{read, recognize};
