//! What does not fit in memory goes to disk through this crate.
//!
//! ```text
//! Reorder, Sorter ──► Merge of sorted runs ──► ValueFile ─┐
//! SpillMap, SpillQueues ──► pages ────────────────────────┼─► BlockFile
//! stores that have an encoding of their own ──────────────┘
//! ```
//!
//! [`budget`] says how much each store keeps in memory, and [`failure`] words every error.

pub mod budget;

mod block_file;
mod error;
mod items;
mod maps;
mod merge;
mod merge_queue;
mod pages;
mod reorder;
mod sorter;
mod value_file;

pub use block_file::{BlockFile, Extent};
pub use error::failure;
pub use items::encode;
use items::{Encoded, Items};
pub use maps::{Numbered, SpillMap, SpillQueues};
use merge::{Merge, Source};
pub use merge_queue::MergeQueue;
pub use reorder::Reorder;
pub use sorter::{SortKey, Sortable, SortedItems, SortedStream, Sorter};
pub use value_file::ValueFile;
