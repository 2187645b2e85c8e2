//! What described traces mean. `tracemill-formats` turns their bytes into events, and the importers here tell the
//! timeline what those events do. `readers.rs` has the table of all formats that can be read.

mod cf4ocl;
mod chrome;
mod nsight;
mod otf2;
mod paje;
mod paraver;
mod perfetto;
mod profile;
mod readers;
mod rocpd;
mod roles;
mod xplane;

pub use profile::{ProfileReader, Profiles, ReadProfile};
pub use readers::{Archive, Content, READERS, ReadOptions, Reader};
