//! Chooses the output's name and format, and makes it appear whole or not at all.

mod destination;
mod permissions;
mod safeguard;

pub use destination::{Destination, NamedWriter};
pub use safeguard::Safeguard;

use crate::modules::{ReaderPlugin, WriterPlugin};
use crate::run::Run;
use anyhow::{Context, Result, bail};
use destination::is_stream;
use safeguard::Planned;
use serde::{Deserialize, Serialize};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_formats::shared::compression::Compression;
use tracemill_formats::{Opener, PartWriter, WRITERS, WriteOptions, Writer};
use tracemill_model::{Note, OptionError, Sink};

pub struct OutputOptions {
    /// `-` is stdout, and a name with no extension is a stem.
    pub path: PathBuf,
    /// The name of a writer. With none, the extension decides.
    pub format: Option<String>,
    pub writing: WriteOptions,
    pub safeguard: Safeguard,
}

/// All that the writer of a part must know of the output, on any machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartFormat {
    name: String,
    pub compress: bool,
}

impl PartFormat {
    pub fn writer(&self) -> Result<PartWriter> {
        let writer = WRITERS.iter().find(|writer| writer.name == self.name).and_then(|writer| writer.in_parts);
        writer.with_context(|| format!("this tracemill cannot write parts of {}", self.name))
    }
}

/// What fills a [`Destination`].
pub enum Target {
    Timeline(Box<dyn Sink>),
    /// The caller writes the report here.
    Report(Box<dyn Write + Send>),
}

fn has_extension(path: &Path, known: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known))
}

fn is_named_for(writer: &Writer, path: &Path) -> bool {
    writer.extensions.iter().any(|known| has_extension(path, known))
}

fn extended(path: &Path, extension: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(format!(".{extension}"));
    path.into()
}

impl OutputOptions {
    fn writer(&self, path: &Path, plugins: &[Arc<WriterPlugin>]) -> Result<&'static Writer> {
        let writers = || WRITERS.iter().chain(plugins.iter().map(|plugin| plugin.format));
        let Some(name) = &self.format else {
            return Ok(writers().find(|writer| is_named_for(writer, path)).unwrap_or(&WRITERS[0]));
        };
        writers().find(|writer| writer.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = Vec::from_iter(writers().map(|writer| writer.name)).join(", ");
            OptionError(format!("-t {name}: no format has that name; there are {known}, and -m loads more")).into()
        })
    }

    /// The full name, the format, and what packs the whole file.
    fn resolve(&self, plugins: &[Arc<WriterPlugin>]) -> Result<(PathBuf, &'static Writer, Option<Compression>)> {
        let name = self.path.as_path();
        if name.file_name().is_none() || name.to_string_lossy().ends_with(std::path::is_separator) {
            bail!("cannot write {}: it is a folder; add a file name", name.display());
        }
        let suffix =
            [Compression::Gzip, Compression::Zstd].into_iter().find(|packing| has_extension(name, packing.extension()));
        let unpacked_name = if suffix.is_some() { name.with_extension("") } else { name.into() };
        let format = self.writer(&unpacked_name, plugins)?;
        let extension = format.extensions[0];
        let packing = suffix.or((self.writing.compress && format.can_be_packed()).then_some(Compression::Gzip));
        let is_binary = packing.is_some() || !format.is_text();
        let path = match packing {
            Some(packing) if !format.can_be_packed() => {
                bail!(OptionError(format!(
                    "{extension} is not written as a .{} file; drop that suffix, and use -z",
                    packing.extension()
                )))
            }
            _ if is_stream(name) && format.is_archive() => {
                bail!(OptionError(format!(
                    "-t {} writes an archive of many files, which cannot go to a stream; give -o a name",
                    format.name
                )))
            }
            _ if name == Path::new("-") && is_binary && io::stdout().is_terminal() => {
                bail!(OptionError("this output is not text, and stdout is a terminal; give -o a file".into()))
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

    /// Refuses before any trace is opened or any program is run what [`Self::open`] is sure to refuse.
    pub fn check_early(&self, traces: &[PathBuf]) -> Result<()> {
        // Plugins are not loaded yet, and one of them may own a type or an extension that we do not know.
        let Ok((path, writer, packing)) = self.resolve(&[]) else { return Ok(()) };
        let unpacked_name = if packing.is_some() { path.with_extension("") } else { path.clone() };
        if self.format.is_none() && !is_named_for(writer, &unpacked_name) {
            return Ok(());
        }
        self.check(&path, writer, traces, &[])
    }

    fn check(&self, path: &Path, writer: &Writer, inputs: &[PathBuf], readers: &[Arc<ReaderPlugin>]) -> Result<()> {
        if is_stream(path) {
            return Ok(());
        }
        let parts = match writer.opener {
            Opener::Archive { files, .. } => files(&path.canonicalize().unwrap_or_else(|_| path.into())),
            _ => Vec::new(),
        };
        let is_earlier_output = |head: &[u8]| match writer.opener {
            // A plugin does not say how its files begin. We go by their name, or by the reader of the same format.
            Opener::Plugin { .. } => {
                is_named_for(writer, path)
                    || is_named_for(writer, &path.with_extension(""))
                    || readers.iter().any(|reader| reader.name == writer.name && reader.recognizes(head))
            }
            _ => (writer.recognize_own)(head),
        };
        self.safeguard.check(&Planned { path, parts, is_earlier_output: &is_earlier_output, inputs, readers })
    }

    pub fn open(self, run: &Run) -> Result<(Destination, Target)> {
        let (path, writer, packing) = self.resolve(&run.modules.writers)?;
        self.check(&path, writer, &run.inputs.paths, &run.modules.readers)?;
        let parts = writer.in_parts.map(|_| PartFormat { name: writer.name.into(), compress: self.writing.compress });
        let (mut destination, target) = self.open_as(run, &path, writer, packing)?;
        destination.parts = parts;
        Ok((destination, target))
    }

    fn open_as(
        self,
        run: &Run,
        path: &Path,
        writer: &Writer,
        packing: Option<Compression>,
    ) -> Result<(Destination, Target)> {
        let open_file = || {
            let (destination, out) = Destination::file(path)?;
            let out = match packing {
                Some(packing) => packing.packer(out, run.options.threads()),
                None => out,
            };
            anyhow::Ok((destination, out))
        };
        match writer.opener {
            Opener::Archive { files, compresses, open } => {
                if self.writing.compress && !compresses {
                    let name = writer.name;
                    run.observer
                        .note(Note::Remark(format!("-t {name} is written with no compression, so -z does nothing")));
                }
                let (destination, main_file) = Destination::archive(path, files)?;
                Ok((destination, Target::Timeline(open(&main_file, &run.inputs.pool, self.writing))))
            }
            Opener::Text(open) | Opener::Binary(open) | Opener::SelfCompressing(open) => {
                let (destination, out) = open_file()?;
                let sink = open(out, WriteOptions { threads: run.options.threads(), ..self.writing })
                    .with_context(|| destination.cannot_write())?;
                Ok((destination, Target::Timeline(sink)))
            }
            Opener::Plugin { .. } => {
                let plugin = run.modules.writers.iter().find(|plugin| plugin.format.name == writer.name);
                let (destination, out) = open_file()?;
                let sink = plugin
                    .context("no plugin has that format")?
                    .open(out)
                    .with_context(|| destination.cannot_write())?;
                Ok((destination, Target::Timeline(sink)))
            }
            Opener::Report => open_file().map(|(destination, out)| (destination, Target::Report(out))),
        }
    }
}
