//! The modules of EZTrace 0.8. The codes of later releases, which record into LiTL, are not known.

mod core;
mod memory;
mod mpi;
mod openmp;
mod papi;
mod pthread;
mod stdio;

pub use self::core::Core;
pub use memory::Memory;
pub use mpi::Mpi;
pub use openmp::OpenMp;
pub use papi::Papi;
pub use pthread::Pthread;
pub use stdio::Stdio;

use tracemill_sdk::{Containers, Description};

/// A module that claims the first to the last of each range of its event numbers.
fn description(name: &str, summary: &str, module: u64, numbers: &[(u64, u64)]) -> Description {
    let claim =
        |description: Description, &(first, last)| description.claim(Containers::Fxt, module + first..=module + last);
    numbers.iter().fold(Description::new(name, summary), claim)
}
