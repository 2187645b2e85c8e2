//! What the tables of rocpd, the database of ROCm 7, mean.
//!
//! The environment, the command line and the machine's id are private. Only a rank is taken from them.

mod names;
mod read;

pub use names::{copy_name, role_of_region};
pub use read::{is_database, read};
