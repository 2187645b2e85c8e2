//! The options about the timeline that is written.

use super::devices::ExportArguments;
use clap::builder::{NonEmptyStringValueParser, PossibleValue, TypedValueParser};
use clap::{Arg, Args, Command};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use tracemill_engine::{OutputOptions, Safeguard};
use tracemill_formats::{WRITERS, WriteOptions};
use tracemill_model::CommandFilter;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArguments {
    /// Where the timeline goes; `-` is stdout, and a name with no extension is a stem [default: out]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Its format, or one that a plugin adds [default: from the extension, or else paje]
    #[arg(short = 't', long = "type", value_name = "TYPE", ignore_case = true, value_parser = FormatName)]
    format: Option<String>,
    /// Compress it; a name that ends in .gz or .zst does so too
    #[arg(short = 'z', long)]
    compress: bool,
    #[command(flatten)]
    export: ExportArguments,
}

/// Offers the built-in formats, but takes any name: plugins are not loaded yet.
#[derive(Clone)]
struct FormatName;

impl TypedValueParser for FormatName {
    type Value = String;

    fn parse_ref(&self, command: &Command, argument: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        NonEmptyStringValueParser::new().parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(WRITERS.iter().map(|writer| PossibleValue::new(writer.name))))
    }
}

impl OutputArguments {
    pub fn is_given(&self) -> bool {
        self.output.is_some() || self.format.is_some() || self.compress
    }

    pub fn is_stdout(&self) -> bool {
        self.output.as_deref() == Some(Path::new("-"))
    }

    pub fn options(&self, commands: CommandFilter, safeguard: Safeguard) -> OutputOptions {
        OutputOptions {
            path: self.output.clone().unwrap_or_else(|| "out".into()),
            format: self.format.clone(),
            writing: WriteOptions {
                compress: self.compress,
                cf4ocl: self.export.with(commands),
                ..WriteOptions::default()
            },
            safeguard,
        }
    }
}
