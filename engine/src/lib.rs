//! Opens a run, and reads it into a writer and analyses. Options come in as plain data, and what
//! there is to tell the user goes to an [`Observer`]. None of it is a promised interface.
//!
//! ```text
//! Run::open ──► scan of the shards ──► survey of the clocks ──► matching ──► merge ──► writer, analyses ──► Results
//! ```

mod cluster;
mod filter;
mod input;
pub mod modules;
mod observer;
mod options;
mod output;
mod pass;
mod preparation;
mod results;
mod run;
mod scratch;
mod shards;
mod survey;
mod team;

pub use cluster::Cluster;
pub use input::NotATrace;
pub use observer::{Observer, Silence};
pub use options::{ClockPolicy, ModuleOptions, RunOptions};
pub use output::{Destination, NamedWriter, OutputOptions, Safeguard, Target};
pub use results::{Results, analyze, assist, check_repairs};
pub use run::{Run, Source};
