//! The option of every command that writes where the user points.

use clap::Args;
use std::path::PathBuf;
use tracemill_engine::Safeguard;

#[derive(Args)]
pub struct Force {
    /// Replace the output even if it is another trace, a program, or a file that the command line also names
    #[arg(long)]
    force: bool,
}

impl Force {
    pub fn safeguard(&self, named_files: Vec<PathBuf>) -> Safeguard {
        Safeguard { is_off: self.force, named_files }
    }
}
