//! What happens within one process. Times in here are the timeline's, unless a function says otherwise.

pub mod arrows;
mod barriers;
pub mod lifetime;
mod locks;
pub mod naming;
pub mod rendezvous;
pub mod samples;
mod signals;
mod spans;
pub mod stacks;
mod tasks;
mod teams;
pub mod timing;
pub mod waits;

pub use barriers::Barriers;
pub use locks::Locks;
pub use signals::Signals;
pub use spans::Spans;
pub use tasks::Tasks;
pub use teams::Teams;
