//! The arguments of `tracemill view`.

use super::{RunArguments, traces_help};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct View {
    #[arg(value_name = "TRACE", required = true, help = traces_help())]
    pub traces: Vec<PathBuf>,
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long)]
    pub port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
    /// Put the program's source around its sampled lines into the page
    #[arg(long)]
    pub source: bool,
    #[command(flatten)]
    pub run: RunArguments,
}
