//! Paje, the text format of ViTE and pj_dump.

mod definitions;
pub mod syntax;
pub mod time;
mod write;

pub use syntax::recognize;
pub use write::{recognize_own, writer};
