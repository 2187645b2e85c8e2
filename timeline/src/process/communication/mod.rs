//! A process's own side of its messages, collectives and keyed arrows.
//!
//! All that needs no other process is done here: requests, the calls that facts belong to, and the records that
//! say so. What is left goes out as an [`Entry`], to a log that a matcher reads later.

mod collectives;
mod entry;
mod messages;
mod requests;
mod stuck;

pub use collectives::OwnCollectives;
pub use entry::{Awaiting, Call, Channel, CommandPart, Contribution, Entry, EntrySink, Route, Sent, Tip, Wake, Woken};
pub use messages::{Outgoing, OwnMessages};
pub use stuck::{OpenCall, open_call};
