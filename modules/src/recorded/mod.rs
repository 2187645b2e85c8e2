//! The modules for the recordings of `tracemill record`.

mod call_path;
mod claims;
mod counted;
mod damage;
mod frames;
mod mpi;
mod opencl;
mod openmp;
mod page_faults;
mod processes;
mod program;
mod python;
mod sampling;
mod sites;
mod spin_loops;
mod threads;
mod timers;

pub use opencl::OpenCl;
pub use program::Recording;
