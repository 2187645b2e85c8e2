//! Finds the files of a run, and tells their formats from their content.

mod spool;

use crate::terminal;
use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use spool::Spools;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_formats::{cf4ocl, fxt, litl, otf2, paje};
use tracemill_model::{Anomalies, CodedProcess, FilePool, Importer, InputFile};

const HEAD_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
#[error("{0}: not a trace in any format that tracemill reads")]
pub struct NotATrace(Arc<str>);

#[derive(Args, Clone, Default)]
pub struct InputOptions {
    /// What the times of a Paje input count [default: ms]
    #[arg(long, value_name = "UNIT", ignore_case = true, value_parser = time_units())]
    pub time_unit: Option<paje::TimeUnit>,
}

fn time_units() -> impl TypedValueParser<Value = paje::TimeUnit> {
    let units = ["s".into(), "ms".into(), PossibleValue::new("us").alias("µs"), "ns".into()];
    PossibleValuesParser::new(units).try_map(|unit| unit.parse())
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Fxt,
    Litl,
    Otf2,
    Paje,
    Cf4ocl,
}

impl Format {
    fn recognize(head: &[u8]) -> Option<Self> {
        Some(match () {
            () if fxt::recognize(head) => Self::Fxt,
            () if litl::recognize(head) => Self::Litl,
            () if otf2::recognize(head) => Self::Otf2,
            () if paje::recognize(head) => Self::Paje,
            () if cf4ocl::recognize(head) => Self::Cf4ocl,
            () => return None,
        })
    }

    /// A folder often holds a recording beside what was made from it. Only the lowest is read.
    fn distance_from_recording(self) -> u8 {
        match self {
            Self::Fxt | Self::Litl => 0,
            Self::Otf2 => 1,
            Self::Paje => 2,
            Self::Cf4ocl => 3,
        }
    }
}

#[derive(Default)]
pub struct Inputs {
    pub pool: FilePool,
    pub coded: Vec<Arc<dyn CodedProcess>>,
    pub described: Vec<Box<dyn Importer>>,
    /// Every file that is read, which no output may replace.
    pub paths: Vec<PathBuf>,
    /// What was wrong with compressed files.
    pub damage: Anomalies,
    spools: Spools,
}

impl Inputs {
    pub fn open(paths: &[PathBuf], options: &InputOptions) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            if path.is_dir() && path != Path::new("-") {
                inputs.add_folder(path, options)?;
                continue;
            }
            match inputs.identify(path)? {
                (file, Some(format)) => inputs.add(path, &file, format, options)?,
                (file, None) if file.size() == 0 => bail!("{}: the file is empty", file.name()),
                (file, None) => bail!(NotATrace(file.name().clone())),
            }
        }
        Ok(inputs)
    }

    fn identify(&mut self, path: &Path) -> Result<(InputFile, Option<Format>)> {
        let file = self.spools.open(&self.pool, path, &mut self.damage)?;
        let format = Format::recognize(&file.bytes_at(0, HEAD_BYTES)?);
        Ok((file, format))
    }

    fn add_folder(&mut self, folder: &Path, options: &InputOptions) -> Result<()> {
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.with_context(|| folder.display().to_string())?;
        paths.sort();
        // The folder of an archive's event files stands for the archive.
        if paths.iter().any(|path| path.extension().is_some_and(|extension| extension == "evt")) {
            let mut anchor = folder.canonicalize()?.into_os_string();
            anchor.push(".otf2");
            paths.extend(Some(PathBuf::from(anchor)).filter(|anchor| anchor.is_file()));
        }
        let (mut found, mut skipped) = (Vec::new(), Vec::new());
        for path in paths {
            match path.is_file().then(|| self.identify(&path)).transpose()? {
                Some((file, Some(format))) => found.push((path, file, format)),
                _ => skipped.push((path, "not a trace")),
            }
        }
        let Some(nearest) = found.iter().map(|(.., format)| format.distance_from_recording()).min() else {
            bail!("{}: the folder holds no trace", folder.display());
        };
        for (path, file, format) in found {
            if format.distance_from_recording() > nearest {
                skipped.push((path, "the folder also holds a recording; name this file to read it"));
                continue;
            }
            self.add(&path, &file, format, options)?;
            if format == Format::Otf2 {
                let is_part = |other: &Path| other.file_stem() == path.file_stem() || other.parent() != path.parent();
                skipped.retain(|(other, _)| !is_part(other));
            }
        }
        skipped.iter().for_each(|(path, reason)| terminal::note(format_args!("skipped {}: {reason}", path.display())));
        Ok(())
    }

    fn add(&mut self, path: &Path, file: &InputFile, format: Format, options: &InputOptions) -> Result<()> {
        self.paths.push(path.into());
        match format {
            Format::Fxt => self.coded.extend(fxt::open(file)?.into_iter().map(Arc::from)),
            Format::Litl => self.coded.extend(litl::open(file)?.into_iter().map(Arc::from)),
            Format::Otf2 if file.path() != path => {
                bail!("{}: an OTF2 archive has many files, so its anchor cannot be piped or compressed", file.name())
            }
            Format::Otf2 => {
                self.described.push(otf2::open(file)?);
                self.paths.extend(otf2::files(path));
            }
            Format::Cf4ocl => self.described.push(cf4ocl::open(file)?),
            Format::Paje => self.described.push(paje::open(file, options.time_unit.unwrap_or_default())?),
        }
        Ok(())
    }
}
