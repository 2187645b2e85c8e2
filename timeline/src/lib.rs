//! The timeline: takes what modules and importers say, and gives balanced, matched records in order.
//!
//! ```text
//! shards/    a run in pieces: one catalog for all, and matching from their logs
//!    │
//! builder/   the calls of modules and importers, checked and routed
//!    │
//! matching/  across processes: messages, collectives, keyed arrows, clocks
//!    │
//! stored/    records and entries as compact streams, for a later step
//!    │
//! process/   within one: lifetimes, stacks, spans, teams, tasks, locks, its own side of messages
//!    │
//! context/   what they all share: locations, the catalog, diagnostics, the ordered stream
//! ```
//!
//! Each folder uses only those below it.

mod builder;
mod classes;
mod context;
mod log;
mod matching;
mod process;
mod roles;
#[cfg(any(test, feature = "testing"))]
pub mod script;
mod settings;
pub mod shards;
pub mod stored;
#[cfg(test)]
mod tests;

pub use builder::{Builder, Declared, Outcome, Pass};
pub use classes::ClassRule;
pub use context::{Consumer, Milestones};
pub use matching::clocks;
pub use settings::{Division, Member, Settings, Stripe};
