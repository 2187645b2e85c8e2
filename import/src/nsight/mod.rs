//! What the tables of an export from Nsight Systems mean.

mod mpi;
mod read;

pub use read::{is_export, read};
