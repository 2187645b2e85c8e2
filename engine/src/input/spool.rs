//! Pipes and compressed files are copied to a temporary file, since a run is read more than once.

use super::bundle::Bundle;
use super::format::Format;
use super::source::{Allowance, MOST_GROWTH, Source};
use crate::modules::ReaderPlugin;
use crate::scratch::Scratch;
use anyhow::{Context, Result, bail};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use tracemill_formats::shared::compression::Packed;
use tracemill_import::Reader;
use tracemill_model::{Anomalies, Anomaly, FilePool, InputFile, Place};

pub const DAMAGED: Anomaly = Anomaly {
    kind: "damaged_compression",
    advice: "A compressed file is cut short or damaged. What could be unpacked was read, and may itself be damaged. Copy the file again.",
};

/// It breaks off before it shows whether it is a trace.
#[derive(Debug, thiserror::Error)]
#[error("{0}: cannot unpack it: {1}")]
pub struct CannotUnpack(pub String, pub io::Error);

#[derive(Debug, thiserror::Error)]
#[error("{0}: unpacked, it passes the limit of 256 MiB plus {MOST_GROWTH} times its size; unpack it yourself")]
pub struct TooLarge(pub String);

#[derive(Default)]
pub struct Spools {
    pub pool: FilePool,
    pub plugins: Vec<Arc<ReaderPlugin>>,
    /// With the number of paths that have been given out in it.
    folder: Mutex<Option<(Scratch, usize)>>,
}

/// A regular file with the content of a source.
pub struct Unpacked {
    pub file: InputFile,
    /// What is left for the files inside it.
    pub allowance: Allowance,
    /// What was wrong with its compression.
    pub damage: Anomalies,
}

/// Each byte that is read of the user's own file allows some more to be written.
struct Metered<'a, R>(R, Option<&'a Allowance>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.into_iter().for_each(|allowance| allowance.earn(length as u64)))
    }
}

/// A temporary file that takes no more than its allowance. It remembers whether a failure was its own.
pub struct Copy<'a> {
    file: File,
    allowance: &'a Allowance,
    is_too_large: bool,
    cannot_write: bool,
}

impl<'a> Copy<'a> {
    pub fn create(path: &Path, name: &str, allowance: &'a Allowance) -> Result<Self> {
        let file = File::create(path).with_context(|| cannot_copy(name))?;
        Ok(Self { file, allowance, is_too_large: false, cannot_write: false })
    }

    /// Gives the failure of what was copied from, if there was one.
    pub fn finish(self, name: &str, outcome: io::Result<()>) -> Result<Option<io::Error>> {
        match outcome {
            Err(_) if self.is_too_large => bail!(TooLarge(name.into())),
            Err(error) if self.cannot_write => Err(error).with_context(|| cannot_copy(name)),
            outcome => Ok(outcome.err()),
        }
    }
}

impl Write for Copy<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_too_large = !self.allowance.spend(bytes.len() as u64);
        if self.is_too_large {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write_all(bytes).inspect_err(|_| self.cannot_write = true)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Stops a copy as soon as it is seen to be no trace, since a pipe may never end.
struct Screened<'a> {
    copy: Copy<'a>,
    plugins: &'a [Arc<ReaderPlugin>],
    head: Vec<u8>,
    is_no_trace: bool,
}

impl Write for Screened<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.copy.write_all(bytes)?;
        let missing = Reader::LONG_HEAD_BYTES - self.head.len();
        if missing > 0 {
            self.head.extend_from_slice(&bytes[..missing.min(bytes.len())]);
            self.is_no_trace = bytes.len() >= missing
                && Bundle::recognize(&self.head).is_none()
                && !Format::is_possible(&self.head, self.plugins);
        }
        if self.is_no_trace { Err(io::ErrorKind::InvalidData.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn cannot_copy(name: &str) -> String {
    format!("{name}: cannot copy it to {}", std::env::temp_dir().display())
}

impl Spools {
    pub fn new(plugins: &[Arc<ReaderPlugin>]) -> Self {
        Self { plugins: plugins.to_vec(), ..Self::default() }
    }

    pub fn open(&self, source: &Source) -> Result<Unpacked> {
        let name = source.name.display().to_string();
        let allowance = source.allowance.clone().unwrap_or_default();
        let earning = source.allowance.is_none().then_some(&allowance);
        let mut input: Box<dyn Read> = match source.is_stdin() {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&source.path).context(name.clone())?),
        };
        let mut magic = Vec::new();
        input.by_ref().take(Packed::MAGIC_BYTES as u64).read_to_end(&mut magic).context(name.clone())?;
        let packed = Packed::recognize(&magic);
        let mut damage = Anomalies::default();
        if packed.is_none() && !source.is_stdin() && source.path.is_file() {
            let file = self.pool.open_copy(&source.path, &source.path, &name)?;
            earning.into_iter().for_each(|allowance| allowance.earn(file.size()));
            return Ok(Unpacked { file, allowance, damage });
        }

        let spool = self.new_path(&name)?;
        let copy = Copy::create(&spool, &name, &allowance)?;
        let mut out = Screened { copy, plugins: &self.plugins, head: Vec::new(), is_no_trace: false };
        let mut input = BufReader::with_capacity(1 << 16, Metered(magic.chain(input), earning));
        let outcome = match packed {
            Some(packed) => packed.unpack(input, &mut out),
            None => io::copy(&mut input, &mut out).map(drop),
        };
        let failure = out.copy.finish(&name, outcome)?.filter(|_| !out.is_no_trace);
        let file = self.pool.open_copy(&spool, &source.path, &name)?;
        match failure {
            Some(error) if packed.is_none() => return Err(error).context(name),
            Some(error) if Bundle::recognize(&out.head).is_none() && Format::of(&file, &self.plugins)?.is_none() => {
                bail!(CannotUnpack(name, error))
            }
            Some(_) => damage.record(DAMAGED, 1, &name, Place::End),
            None => {}
        }
        Ok(Unpacked { file, allowance, damage })
    }

    /// A path in the temporary folder, for what is made from the input of this name.
    pub fn new_path(&self, name: &str) -> Result<PathBuf> {
        let mut made = self.folder.lock().unwrap_or_else(PoisonError::into_inner);
        let (folder, count) = match &mut *made {
            Some(made) => made,
            none => none.insert((Scratch::new_in(&std::env::temp_dir()).with_context(|| cannot_copy(name))?, 0)),
        };
        *count += 1;
        Ok(folder.path().join(count.to_string()))
    }
}
