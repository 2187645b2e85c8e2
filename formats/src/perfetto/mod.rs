//! Perfetto's own format, of protocol buffers.

mod packets;
mod read;
mod stacks;
mod wire;

pub use packets::writer;
pub use read::{read, recognize};
