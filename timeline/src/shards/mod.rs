//! What makes one run of shards that were each played alone, with ids of their own.

mod catalog;
mod interleave;
mod log_matcher;
mod translation;

pub use crate::matching::{Absence, unfinished_calls};
pub use crate::process::communication::OpenCall;
pub use catalog::{Declared, RunCatalog};
pub use interleave::Interleaver;
pub use log_matcher::{AddEntry, LogMatcher, Matched};
pub use translation::Translation;
