//! Chooses the output's name and format, and makes it appear whole or not at all.

mod destination;

pub use destination::Destination;

use anyhow::Result;
use clap::{Args, ValueEnum};
use std::path::{Path, PathBuf};
use tracemill_sdk::internal::Sink;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Where the timeline goes; `-` is stdout, and a name with no extension is a stem [default: out]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Its format [default: from the extension, or else paje]
    #[arg(short = 't', long = "type", value_name = "TYPE", ignore_case = true)]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Paje,
}

impl Format {
    /// The first is the one that a stem gets.
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Paje => &["trace", "paje"],
        }
    }

    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let fits = |format: &Self| format.extensions().iter().any(|known| extension.eq_ignore_ascii_case(known));
        Self::value_variants().iter().copied().find(fits)
    }
}

impl OutputOptions {
    pub fn is_given(&self) -> bool {
        self.output.is_some() || self.format.is_some()
    }

    pub fn is_stdout(&self) -> bool {
        self.output.as_deref() == Some(Path::new("-"))
    }

    pub fn open(&self, inputs: &[PathBuf]) -> Result<(Destination, Box<dyn Sink>)> {
        let name = self.output.as_deref().unwrap_or(Path::new("out"));
        let format = self.format.or_else(|| Format::of(name)).unwrap_or(Format::Paje);
        let (destination, out) = Destination::open(name, format.extensions()[0], inputs)?;
        let sink = match format {
            Format::Paje => tracemill_formats::paje::writer(out),
        };
        Ok((destination, sink))
    }
}
