//! The file formats that tracemill reads and writes, a folder for each.

pub mod fxt;
pub mod litl;
pub mod paje;

mod buffer;
mod damage;
mod lanes;
mod layout;
#[cfg(test)]
mod testing;
