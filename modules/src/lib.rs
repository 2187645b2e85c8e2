//! The built-in modules of tracemill. They use the same interface as a plugin.
//!
//! There is a folder for each source of events. None imports another: `threading` holds what two share.

mod declarative;
mod eztrace;
mod factory;
mod recorded;
mod rows;
mod starpu;
mod tables;
mod threading;

pub use declarative::rules::{MOST_SOURCE_BYTES, Mistake};
pub use declarative::{tpl, xml};
pub use factory::{Events, Handler, ModuleFactory};
pub use tables::combine_tables;

use factory::BuiltIn;

pub fn built_in() -> Vec<Box<dyn ModuleFactory>> {
    vec![
        BuiltIn::<eztrace::Core>::factory(),
        BuiltIn::<eztrace::OpenMp>::factory(),
        BuiltIn::<recorded::Recording>::factory(),
        BuiltIn::<recorded::OpenCl>::factory(),
        BuiltIn::<eztrace::Pthread>::factory(),
        BuiltIn::<eztrace::Stdio>::factory(),
        BuiltIn::<eztrace::Mpi>::factory(),
        BuiltIn::<eztrace::Memory>::factory(),
        BuiltIn::<eztrace::Papi>::factory(),
        BuiltIn::<starpu::StarPu>::factory(),
    ]
}
