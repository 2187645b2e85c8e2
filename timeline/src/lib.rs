//! The timeline: takes what modules and importers say, and gives balanced, matched records in order.
//!
//! ```text
//! shards/    a run in pieces: one catalog for all, and matching from their logs
//!    │
//! builder/   the calls of modules and importers, checked and routed
//!    │
//! matching/  across processes: messages, collectives, keyed arrows, clocks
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
mod matching;
mod process;
mod roles;
#[cfg(any(test, feature = "testing"))]
pub mod script;
mod settings;
pub mod shards;
#[cfg(test)]
mod tests;

pub use builder::{Builder, Log, Logged, Matching, Outcome, Pass};
pub use classes::ClassRule;
pub use context::{Consumer, Milestones};
pub use matching::{Constraint, ConstraintSink, NeverMatched, clocks};
pub use process::communication::Route;
pub use settings::{Member, Settings, Stripe};
