//! What the crates of tracemill share beyond the module interface.

mod anomaly;
mod catalog;
mod coded;
mod command_filter;
mod factory;
mod files;
mod import;
mod latest_first;
pub mod limits;
mod record;
mod reorder;
mod sink;
mod sources;
mod tournament;

pub use crate::timeline::Sealed;
pub use anomaly::{Anomalies, Anomaly, AnomalyCount, Place};
pub use catalog::*;
pub use coded::{CodedProcess, EventBatch, EventReader, RawEvent};
pub use command_filter::CommandFilter;
pub use factory::{BuiltIn, Handler, ModuleFactory};
pub use files::{FilePool, InputFile, ReadError};
pub use import::{ImportTimeline, Importer, Player, ProcessInfo};
pub use latest_first::LatestFirst;
pub use record::*;
pub use reorder::{Reorder, Timed};
pub use sink::{Analysis, Sink, Summary, Topics, Wants};
pub use sources::{C_HEADER, RUST_SOURCES};
pub use tournament::Tournament;
