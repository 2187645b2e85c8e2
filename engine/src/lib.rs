//! Opens a run, and reads it into a writer and analyses. Options come in as plain data, and what
//! there is to tell the user goes to an [`Observer`]. None of it is a promised interface.
//!
//! ```text
//! Run::open ──► survey (passes that check the clocks) ──► the last pass ──► filter ──► writer, analyses ──► Results
//! ```

mod filter;
mod input;
pub mod modules;
mod observer;
mod options;
mod output;
mod pass;
mod results;
mod run;
mod scratch;
mod survey;

pub use input::NotATrace;
pub use observer::Observer;
pub use options::{ClockPolicy, ModuleOptions, RunOptions};
pub use output::{Destination, OutputOptions, Target};
pub use pass::NamedWriter;
pub use results::{Results, analyze, check_repairs};
pub use run::{Run, Source};
