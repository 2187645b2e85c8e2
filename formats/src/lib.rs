//! Bytes to events and back, with a folder for each file format. `writers.rs` has the table of writers. What the
//! events of a described trace mean is left to `tracemill-import`.

pub mod cf4ocl;
pub mod chrome;
pub mod csv;
pub mod fxt;
pub mod litl;
pub mod otf;
pub mod otf2;
pub mod paje;
pub mod paraver;
pub mod parquet;
pub mod perfetto;
pub mod recording;
pub mod saved_report;
pub mod shared;
pub mod xplane;

mod writers;

pub use writers::{Opener, OutputPart, PartWriter, WRITERS, WriteOptions, Writer};
