//! The modules of EZTrace 0.8. The codes of later releases, which record into LiTL, are not known.

#[allow(dead_code, reason = "a code inside a range is reached by its position")]
mod codes;
mod core;
mod memory;
mod mpi;
mod openmp;
mod papi;
mod pthread;
mod stdio;

pub use self::core::Core;
pub use memory::{Memory, combine_heaps};
pub use mpi::Mpi;
pub use openmp::OpenMp;
pub use papi::{Papi, combine_hardware_counters};
pub use pthread::Pthread;
pub use stdio::Stdio;

use std::ops::RangeInclusive;
use tracemill_sdk::{Containers, Description};

/// A module that claims these codes in FxT.
fn description(name: &str, summary: &str, codes: impl IntoIterator<Item = RangeInclusive<u64>>) -> Description {
    let claim = |description: Description, codes| description.claim(Containers::Fxt, codes);
    codes.into_iter().fold(Description::new(name, summary), claim)
}
