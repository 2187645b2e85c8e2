//! The names of the codes that generated traces use. The corpus checks their values.
#![allow(dead_code, reason = "the modules use the rest")]

#[path = "../../../modules/src/eztrace/codes.rs"]
mod eztrace;
#[path = "../../../modules/src/starpu/codes.rs"]
pub mod starpu;

pub use eztrace::*;

/// The code that ends the collective which this one begins.
pub const fn collective_end(begin: u64) -> u64 {
    begin + (MPI_BCAST_END - MPI_BCAST_BEGIN)
}
