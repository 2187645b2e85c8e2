//! The options of `record`.

use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
pub struct Record {
    /// Where the recording goes; under an MPI launcher, the rank is added to the name
    #[arg(short, long, value_name = "TRACE", default_value = "trace.bin")]
    pub output: PathBuf,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}
