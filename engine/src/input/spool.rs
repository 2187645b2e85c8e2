//! Pipes and compressed files are copied to a temporary file, since a run is read more than once.

use super::format::Format;
use crate::modules::ReaderPlugin;
use crate::scratch::Scratch;
use anyhow::{Context, Result, bail};
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_formats::shared::compression::Compression;
use tracemill_import::Reader;
use tracemill_model::{Anomalies, Anomaly, FilePool, InputFile, Place};

/// Real traces shrink to between a third and a fiftieth.
const MOST_GROWTH: u64 = 500;
const ANY_FILE_MAY_GIVE: u64 = 256 << 20;

const DAMAGED: Anomaly = Anomaly {
    kind: "damaged_compression",
    advice: "A compressed file is cut short or damaged. What could be unpacked was read, and may itself be damaged. Copy the file again.",
};

/// It breaks off before it shows whether it is a trace.
#[derive(Debug, thiserror::Error)]
#[error("{0}: cannot unpack it: {1}")]
pub struct CannotUnpack(String, io::Error);

#[derive(Default)]
pub struct Spools {
    folder: Option<Scratch>,
    count: usize,
}

/// Each byte that is read allows some more to be written.
struct Metered<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.set(self.1.get().saturating_add(MOST_GROWTH * length as u64)))
    }
}

/// Stops a copy as soon as it is seen to be no trace, since a pipe may never end.
struct Copy<'a> {
    allowance: &'a Cell<u64>,
    plugins: &'a [Arc<ReaderPlugin>],
    is_too_large: bool,
    file: File,
    head: Vec<u8>,
    is_no_trace: bool,
    cannot_write: bool,
}

impl Write for Copy<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let left = self.allowance.get().checked_sub(bytes.len() as u64);
        self.is_too_large = left.is_none();
        self.allowance.set(left.ok_or(io::ErrorKind::FileTooLarge)?);
        self.file.write_all(bytes).inspect_err(|_| self.cannot_write = true)?;
        if self.head.len() < Reader::HEAD_BYTES {
            self.head.extend(bytes.iter().take(Reader::HEAD_BYTES - self.head.len()));
            self.is_no_trace = self.head.len() == Reader::HEAD_BYTES && Format::of(&self.head, self.plugins).is_none();
        }
        if self.is_no_trace { Err(io::ErrorKind::InvalidData.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Spools {
    /// A regular file with the content of `path`, unpacked. `-` is stdin.
    pub fn open(
        &mut self,
        pool: &FilePool,
        path: &Path,
        plugins: &[Arc<ReaderPlugin>],
        damage: &mut Anomalies,
    ) -> Result<InputFile> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".into() } else { path.display().to_string() };
        let mut input: Box<dyn Read> =
            if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path).context(name.clone())?) };
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic).context(name.clone())?;
        let compression = Compression::recognize(&magic);
        if compression.is_none() && !is_stdin && path.is_file() {
            return Ok(pool.open(path)?);
        }

        let cannot_copy = || format!("{name}: cannot copy it to {}", std::env::temp_dir().display());
        let spool = self.new_path().with_context(cannot_copy)?;
        let file = File::create(&spool).with_context(cannot_copy)?;
        let allowance = &Cell::new(ANY_FILE_MAY_GIVE);
        let mut copy = Copy {
            allowance,
            plugins,
            is_too_large: false,
            file,
            head: Vec::new(),
            is_no_trace: false,
            cannot_write: false,
        };
        let mut input = BufReader::with_capacity(1 << 16, Metered(magic.chain(input), allowance));
        let copied = match compression {
            Some(compression) => compression.unpack(input, &mut copy),
            None => io::copy(&mut input, &mut copy).map(drop),
        };
        match copied {
            Err(_) if copy.is_too_large => bail!(
                "{name}: unpacked, it passes the limit of 256 MiB plus {MOST_GROWTH} times its size; unpack it yourself"
            ),
            Err(error) if copy.cannot_write => return Err(error).with_context(cannot_copy),
            Err(error) if !copy.is_no_trace => match (compression, Format::of(&copy.head, plugins)) {
                (Some(_), Some(_)) => damage.record(DAMAGED, 1, &name, Place::End),
                (Some(_), None) => bail!(CannotUnpack(name, error)),
                (None, _) => return Err(error).context(name),
            },
            _ => {}
        }
        Ok(pool.open_as(&spool, &name)?)
    }

    fn new_path(&mut self) -> io::Result<PathBuf> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(Scratch::new_in(&std::env::temp_dir())?),
        };
        self.count += 1;
        Ok(folder.path().join(self.count.to_string()))
    }
}
