//! The options of `record`, which `explain` takes too when it is given a program.

use super::Force;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::ffi::OsString;
use std::path::PathBuf;
use tracemill_recorder::{Kind, Options};

#[derive(Args)]
pub struct Record {
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub program: Vec<OsString>,
    /// Where the recording goes; under an MPI launcher, the rank is added to the name [default: trace.bin]
    #[arg(short, long, value_name = "TRACE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub force: Force,
    #[command(flatten)]
    pub recorder: RecorderArguments,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Recording")]
pub struct RecorderArguments {
    /// Leave a kind of events out; repeat it, or give a list
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = kinds())]
    skip: Vec<Kind>,
    /// Take no samples and no call paths: the same as --skip samples
    #[arg(long)]
    no_samples: bool,
    /// Drop the calls of -finstrument-functions that are shorter than this, such as 5us
    #[arg(long, value_name = "TIME", value_parser = super::filters::parse_time)]
    min_call: Option<u64>,
    /// Drop the calls of -finstrument-functions that are nested deeper than this
    #[arg(long, value_name = "N")]
    max_depth: Option<u64>,
    /// Stop recording before a file passes this size, such as 500M or 2GiB; the program goes on [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Record short OpenMP locks, tasks and instrumented calls one by one, however often they fire
    #[arg(long)]
    no_budget: bool,
}

impl RecorderArguments {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub fn options(&self) -> Options {
        Options {
            skip: self.skip.iter().copied().chain(self.no_samples.then_some(Kind::Samples)).collect(),
            max_size: self.max_size,
            min_call: self.min_call,
            max_depth: self.max_depth,
            no_budget: self.no_budget,
            ..Options::default()
        }
    }
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    let named = |name: String| Kind::ALL.iter().find(|kind| kind.1.eq_ignore_ascii_case(&name)).map(|kind| kind.0);
    PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.1))
        .try_map(move |name| named(name).ok_or("no such kind"))
}

fn size(text: &str) -> Result<u64, String> {
    const SMALLEST: u64 = 16 << 10;
    match parse_size::parse_size(text) {
        Ok(..SMALLEST) => Err("a recording needs at least 16KiB".into()),
        size => size.map_err(|_| "give bytes, or a size such as 500M or 2GiB".into()),
    }
}
