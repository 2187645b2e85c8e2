//! What the crates of tracemill pass to each other: records, the catalog that says what their ids
//! stand for, and the traits of readers, importers and sinks. None of it is a promised interface.

mod anomaly;
mod catalog;
mod clock;
mod coded;
mod command_filter;
mod dense;
mod ending;
mod files;
mod filters;
pub mod function_names;
mod import;
pub mod limits;
mod note;
mod record;
mod renumbering;
mod sink;
mod stored;

pub use anomaly::{Anomalies, Anomaly, AnomalyCount, Place};
pub use catalog::*;
pub use clock::Clock;
pub use coded::{CodedProcess, EventBatch, EventReader, RawEvent};
pub use command_filter::CommandFilter;
pub use dense::slot;
pub use ending::{CUT_SHORT, RunEnding};
pub use files::{FilePool, InputFile, ReadError};
pub use filters::{Filters, Ranks};
pub use import::{Awaited, Communication, Coupling, ImportTimeline, Importer, Player, ProcessInfo};
pub use note::{Note, OptionError};
pub use record::*;
pub use renumbering::Renumbering;
pub use sink::{Analysis, Merge, Partial, Sink, Summary, Topics, UnfinishedCall, Wants};
pub use stored::{Stored, Timed};
