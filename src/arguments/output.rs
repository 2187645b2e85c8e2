//! The options about the timeline that is written.

use super::devices::ExportArguments;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::{Path, PathBuf};
use tracemill_engine::OutputOptions;
use tracemill_formats::{WRITERS, WriteOptions, Writer};
use tracemill_model::CommandFilter;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArguments {
    /// Where the timeline goes; `-` is stdout, and a name with no extension is a stem [default: out]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Its format [default: from the extension, or else paje]
    #[arg(short = 't', long = "type", value_name = "TYPE", ignore_case = true, value_parser = writers())]
    format: Option<&'static Writer>,
    /// Compress it; a name that ends in .gz or .zst does so too
    #[arg(short = 'z', long)]
    compress: bool,
    #[command(flatten)]
    export: ExportArguments,
}

fn writers() -> impl TypedValueParser<Value = &'static Writer> {
    let names = WRITERS.iter().map(|writer| writer.name);
    PossibleValuesParser::new(names).try_map(|name| Writer::named(&name).ok_or("no format has that name"))
}

impl OutputArguments {
    pub fn is_given(&self) -> bool {
        self.output.is_some() || self.format.is_some() || self.compress
    }

    pub fn is_stdout(&self) -> bool {
        self.output.as_deref() == Some(Path::new("-"))
    }

    pub fn options(&self, commands: CommandFilter) -> OutputOptions {
        OutputOptions {
            path: self.output.clone().unwrap_or_else(|| "out".into()),
            writer: self.format,
            writing: WriteOptions { compress: self.compress, cf4ocl: self.export.with(commands) },
        }
    }
}
