//! Perfetto's own format, of protocol buffers.

mod packets;
mod wire;

pub use packets::writer;
