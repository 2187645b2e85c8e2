//! The file formats that tracemill reads and writes, a folder for each, and a row in the
//! tables of `registry.rs`.

pub mod cf4ocl;
pub mod compression;
pub mod fxt;
pub mod litl;
pub mod otf;
pub mod otf2;
pub mod paje;
pub mod perfetto;
pub mod table;

pub use registry::{Archive, Content, Opener, READERS, ReadOptions, Reader, WRITERS, WriteOptions, Writer};

mod archive;
mod buffer;
mod damage;
mod lanes;
mod layout;
mod numbering;
mod own;
mod recent;
mod registry;
mod roles;
#[cfg(test)]
mod testing;
