//! The arguments of `tracemill scale`.

use super::{Force, RunArguments};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct Scale {
    /// Runs of one program, each a trace or the folder that holds its files. Those of one size are averaged
    #[arg(value_name = "RUN", required = true)]
    pub runs: Vec<PathBuf>,
    /// The work grows with the workers, so that the ideal run takes as long at every size
    #[arg(long)]
    pub weak: bool,
    /// Also write a page for a browser
    #[arg(short, long, value_name = "PAGE.html")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub force: Force,
    /// Print the tables as JSON
    #[arg(long)]
    pub json: bool,
    /// Losses to list for each size; JSON holds them all
    #[arg(long, value_name = "N", conflicts_with = "json")]
    pub top: Option<usize>,
    #[command(flatten)]
    pub run: RunArguments,
}
