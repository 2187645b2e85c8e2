//! What happens within one process. Times in here are the timeline's, unless a function says otherwise.

pub mod arrows;
mod barriers;
pub mod communication;
mod finalize;
mod latest_first;
pub mod lifetime;
mod locks;
pub mod naming;
mod queues;
pub mod rendezvous;
pub mod samples;
pub mod signals;
mod spans;
pub mod stacks;
mod tasks;
mod teams;
pub mod timing;
pub mod waits;

pub use barriers::Barriers;
pub use finalize::Finalize;
pub use locks::Locks;
pub use queues::Queues;
pub use signals::Signals;
pub use spans::{Spans, span_among};
pub use tasks::Tasks;
pub use teams::Teams;
