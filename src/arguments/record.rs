//! The options of `record`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::ffi::OsString;
use std::path::PathBuf;
use tracemill_recorder::Kind;

#[derive(Args)]
pub struct Record {
    /// Where the recording goes; under an MPI launcher, the rank is added to the name
    #[arg(short, long, value_name = "TRACE", default_value = "trace.bin")]
    pub output: PathBuf,
    /// Leave a kind of events out; repeat it, or give a list
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = kinds())]
    pub skip: Vec<Kind>,
    /// Take no samples and no call paths: the same as --skip samples
    #[arg(long)]
    pub no_samples: bool,
    /// Drop the calls of -finstrument-functions that are shorter than this, such as 5us
    #[arg(long, value_name = "TIME", value_parser = super::filters::parse_time)]
    pub min_call: Option<u64>,
    /// Drop the calls of -finstrument-functions that are nested deeper than this
    #[arg(long, value_name = "N")]
    pub max_depth: Option<u64>,
    /// Stop recording before a file passes this size, such as 500M or 2GiB; the program goes on
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_size: Option<u64>,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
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
