//! cf4ocl's export table: a row of queue, start, end and name for each OpenCL command.

mod import;
mod rows;
mod write;

pub use import::open;
pub use rows::recognize;
pub use write::{Options, writer};
