//! Perfetto's own format, of protocol buffers.

mod packets;
mod stacks;
mod wire;

pub use packets::writer;
