//! What makes one run of shards that were each played alone, with ids of their own.

mod catalog;
mod log_matcher;
mod sorted_runs;

pub use crate::matching::{Absence, Matched, unfinished_calls};
pub use crate::process::communication::OpenCall;
pub use catalog::RunCatalog;
pub use log_matcher::LogMatcher;
pub use sorted_runs::SortedRuns;
