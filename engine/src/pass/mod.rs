//! One pass over some processes: events go to modules and importers, and the timeline's records to the sinks.

mod dispatch;
mod hand_over;
mod prefetch;
mod sinks;
mod turns;
mod unclaimed;

pub use dispatch::Dispatched;
pub use hand_over::feed;
pub use sinks::{Sinks, clear};
pub use turns::play;
pub use unclaimed::Unclaimed;
