//! The built-in modules of tracemill. They use the same interface as a plugin.

mod core;
mod factory;
mod held;
mod memory;
mod mpi;
mod opencl;
mod openmp;
mod papi;
mod pthread;
mod recording;
mod rules;
mod starpu;
mod stdio;
mod timers;
pub mod tpl;
pub mod xml;

pub use factory::{Handler, ModuleFactory};
pub use rules::{MOST_SOURCE_BYTES, Mistake};

use factory::BuiltIn;
use tracemill_sdk::{Containers, Description};

pub fn built_in() -> Vec<Box<dyn ModuleFactory>> {
    vec![
        BuiltIn::<core::Core>::factory(),
        BuiltIn::<openmp::OpenMp>::factory(),
        BuiltIn::<recording::Recording>::factory(),
        BuiltIn::<opencl::OpenCl>::factory(),
        BuiltIn::<pthread::Pthread>::factory(),
        BuiltIn::<stdio::Stdio>::factory(),
        BuiltIn::<mpi::Mpi>::factory(),
        BuiltIn::<memory::Memory>::factory(),
        BuiltIn::<papi::Papi>::factory(),
        BuiltIn::<starpu::StarPu>::factory(),
    ]
}

/// A module of EZTrace 0.8, with the first and last of each range of its event numbers. The codes
/// of later releases, which record into LiTL, are not known.
fn eztrace_description(name: &str, summary: &str, module: u64, numbers: &[(u64, u64)]) -> Description {
    let claim =
        |description: Description, &(first, last)| description.claim(Containers::Fxt, module + first..=module + last);
    numbers.iter().fold(Description::new(name, summary), claim)
}
