//! Chooses the output's name and format, and makes it appear whole or not at all.

mod destination;

pub use destination::Destination;

use crate::device_options::ExportOptions;
use crate::html::Page;
use crate::input::Inputs;
use crate::{Usage, terminal};
use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use destination::is_stream;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use tracemill_formats::compression::Compression;
use tracemill_formats::{cf4ocl, otf, otf2, paje, perfetto, table};
use tracemill_model::{CommandFilter, Sink};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Where the timeline goes; `-` is stdout, and a name with no extension is a stem [default: out]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Its format [default: from the extension, or else paje]
    #[arg(short = 't', long = "type", value_name = "TYPE", ignore_case = true)]
    pub format: Option<Format>,
    /// Compress it; a name that ends in .gz or .zst does so too
    #[arg(short = 'z', long)]
    pub compress: bool,
    #[command(flatten)]
    export: ExportOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Paje,
    Otf,
    Otf2,
    Perfetto,
    Chrome,
    Csv,
    Parquet,
    Cf4ocl,
    Html,
}

pub struct Opened {
    pub destination: Destination,
    pub sink: Box<dyn Sink>,
    /// For HTML, what is left to write once the tables are made.
    pub page: Option<Page>,
}

impl Format {
    /// The first is the one that a stem gets.
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Paje => &["trace", "paje"],
            Self::Otf => &["otf"],
            Self::Otf2 => &["otf2"],
            Self::Perfetto => &["pftrace", "perfetto-trace"],
            Self::Chrome => &["json"],
            Self::Csv => &["csv"],
            Self::Cf4ocl => &["tsv"],
            Self::Parquet => &["parquet"],
            Self::Html => &["html", "htm"],
        }
    }

    fn of(path: &Path) -> Option<Self> {
        let fits = |format: &Self| format.extensions().iter().any(|known| has_extension(path, known));
        Self::value_variants().iter().copied().find(fits)
    }

    fn is_archive(self) -> bool {
        matches!(self, Self::Otf | Self::Otf2)
    }

    /// Whether its readers could take it as one gzip or zstd file.
    fn can_be_packed(self) -> bool {
        !self.is_archive() && self != Self::Parquet
    }
}

fn has_extension(path: &Path, known: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known))
}

fn extended(path: &Path, extension: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(format!(".{extension}"));
    path.into()
}

impl OutputOptions {
    pub fn is_given(&self) -> bool {
        self.output.is_some() || self.format.is_some() || self.compress
    }

    pub fn is_stdout(&self) -> bool {
        self.output.as_deref() == Some(Path::new("-"))
    }

    /// The full name, the format, and what packs the whole file.
    fn resolve(&self) -> Result<(PathBuf, Format, Option<Compression>)> {
        let name = self.output.as_deref().unwrap_or(Path::new("out"));
        if name.file_name().is_none() || name.to_string_lossy().ends_with(std::path::is_separator) {
            bail!("cannot write {}: it is a folder; add a file name", name.display());
        }
        let suffix =
            [Compression::Gzip, Compression::Zstd].into_iter().find(|packing| has_extension(name, packing.extension()));
        let unpacked_name = if suffix.is_some() { name.with_extension("") } else { name.into() };
        let format = self.format.or_else(|| Format::of(&unpacked_name)).unwrap_or(Format::Paje);
        let extension = format.extensions()[0];
        let packing = suffix.or((self.compress && format.can_be_packed()).then_some(Compression::Gzip));
        let is_binary = packing.is_some() || matches!(format, Format::Perfetto | Format::Parquet);
        let path = match packing {
            Some(packing) if !format.can_be_packed() => {
                bail!(Usage(format!(
                    "no reader takes {extension} as a .{} file; drop that suffix, and use -z",
                    packing.extension()
                )))
            }
            _ if is_stream(name) && format.is_archive() => {
                bail!(Usage(format!(
                    "an {} archive has many files, and cannot go to a stream; give -o a name",
                    extension.to_uppercase()
                )))
            }
            _ if self.is_stdout() && is_binary && io::stdout().is_terminal() => {
                bail!(Usage("this output is not text, and stdout is a terminal; give -o a file".into()))
            }
            // Readers find the other files of an archive by this extension.
            _ if format.is_archive() && has_extension(name, extension) => name.with_extension(extension),
            _ if format.is_archive() => extended(name, extension),
            _ if is_stream(name) || name.extension().is_some() => name.into(),
            Some(packing) => extended(&extended(name, extension), packing.extension()),
            None => extended(name, extension),
        };
        Ok((path, format, packing))
    }

    pub fn open(&self, inputs: &Inputs, commands: CommandFilter, threads: usize) -> Result<Opened> {
        let (path, format, packing) = self.resolve()?;
        if format == Format::Otf {
            let (destination, master) = Destination::archive(&path, otf::files, &inputs.paths)?;
            return Ok(Opened { destination, sink: otf::writer(&master, &inputs.pool, self.compress), page: None });
        } else if format == Format::Otf2 {
            if self.compress {
                terminal::note("OTF2 has no compression that its readers accept, so -z does nothing");
            }
            let (destination, anchor) = Destination::archive(&path, otf2::files, &inputs.paths)?;
            return Ok(Opened { destination, sink: otf2::writer(&anchor, &inputs.pool), page: None });
        }
        let (destination, mut out) = Destination::file(&path, &inputs.paths)?;
        if let Some(packing) = packing {
            out = packing.packer(out, threads);
        }
        let sink = match format {
            Format::Html => {
                let (page, sink) = Page::new(out);
                return Ok(Opened { destination, sink, page: Some(page) });
            }
            Format::Perfetto => Ok(perfetto::writer(out)),
            Format::Chrome => Ok(perfetto::chrome_writer(out)),
            Format::Csv => table::csv_writer(out),
            Format::Parquet => table::parquet_writer(out, self.compress),
            Format::Cf4ocl => Ok(cf4ocl::writer(out, self.export.with(commands))),
            _ => Ok(paje::writer(out)),
        };
        let sink = sink.with_context(|| destination.cannot_write())?;
        Ok(Opened { destination, sink, page: None })
    }
}
