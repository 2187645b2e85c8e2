//! What the events of Chrome's Trace Event JSON mean, by the profiler that wrote them.

mod events;
mod kineto;
mod read;

pub use read::{read, recognize};
