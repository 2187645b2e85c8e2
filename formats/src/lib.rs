//! The file formats that tracemill reads and writes, a folder for each, and a row in the
//! tables of `registry.rs`.

pub mod cf4ocl;
pub mod chrome;
pub mod csv;
pub mod fxt;
pub mod litl;
pub mod nsight;
pub mod otf;
pub mod otf2;
pub mod paje;
pub mod parquet;
pub mod perfetto;
pub mod saved_report;

mod registry;
mod shared;

pub use registry::{
    Archive, Content, Opener, OutputPart, PartWriter, READERS, ReadOptions, Reader, WRITERS, WriteOptions, Writer,
};
pub use shared::compression;
pub use shared::profile::Profiles;
