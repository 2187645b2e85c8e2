//! The arguments of `tracemill compare`.

use super::RunArguments;
use super::filters::{parse_glob, parse_time};
use super::tables::TableArguments;
use clap::Args;
use std::path::PathBuf;
use tracemill_model::OptionError;
use tracemill_report::compare::Gate;
use tracemill_sdk::Nanos;
use wildmatch::WildMatch;

#[derive(Args)]
pub struct Compare {
    /// The earlier runs, each a trace, a folder, or a report saved with --stats=all --json. Without --to, give
    /// two: the old one and the new
    #[arg(value_name = "OLD", required = true)]
    old: Vec<PathBuf>,
    /// The later runs, likewise
    #[arg(long, value_name = "NEW", num_args = 1..)]
    to: Vec<PathBuf>,
    /// Exit with status 3 if the run, or anything that takes 5% of it, slowed by more than this and by more than
    /// the noise: `10%`
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_above: Option<f64>,
    /// Let only what matches fail the build, however small it is: `run`, `'solve*'`, `'cause:*'` (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = parse_glob, requires = "fail_above")]
    gate: Vec<WildMatch>,
    /// Ignore changes that are smaller: `5ms`
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    floor: Option<Nanos>,
    #[command(flatten)]
    pub tables: TableArguments,
    #[command(flatten)]
    pub run: RunArguments,
}

impl Compare {
    /// The old runs, and the new.
    pub fn sides(&self) -> Result<[&[PathBuf]; 2], OptionError> {
        match (self.old.len(), self.to.len()) {
            (_, 1..) => Ok([&self.old, &self.to]),
            (2, 0) => Ok(self.old.split_at(1).into()),
            _ => Err(OptionError("name two runs, or several a side as in: compare OLD… --to NEW…".into())),
        }
    }

    pub fn gate(&self) -> Gate {
        Gate { chosen: self.gate.clone(), floor: self.floor.unwrap_or(0) }
    }
}

/// The sign is required, since 0.1 could mean a tenth or a thousandth.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| (0.0..f64::INFINITY).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("write a percentage with its sign, as in 10%")
}
