//! cf4ocl's export table: a row of queue, start, end and name for each OpenCL command.

pub mod rows;
mod write;

pub use rows::recognize;
pub use write::{Options, writer};
