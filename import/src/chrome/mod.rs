//! What the events of Chrome's Trace Event JSON mean, by the profiler that wrote them.

mod events;
mod hosts;
mod kineto;
mod read;

pub use read::{is_trace, read};
