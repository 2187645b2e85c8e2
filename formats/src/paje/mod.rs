//! Paje, the text format of ViTE and pj_dump.

mod definitions;
mod dialects;
mod import;
mod model;
mod play;
mod syntax;
mod time;
mod write;

pub use import::open;
pub use syntax::recognize;
pub use time::TimeUnit;
pub use write::{recognize_own, writer};
