//! Pipes and compressed files are copied to a temporary file, since a run is read more than once.

use super::{Format, HEAD_BYTES};
use crate::scratch::Scratch;
use anyhow::{Context, Result, anyhow};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use tracemill_formats::compression::Compression;
use tracemill_sdk::internal::{Anomalies, Anomaly, FilePool, InputFile, Place};

const DAMAGED: Anomaly = Anomaly {
    kind: "damaged_compression",
    advice: "A compressed file is cut short or damaged. What could be unpacked was read, and may itself be damaged. Copy the file again.",
};

#[derive(Default)]
pub struct Spools {
    folder: Option<Scratch>,
    count: usize,
}

/// Stops a copy as soon as it is seen to be no trace, since a pipe may never end.
struct Copy {
    file: File,
    head: Vec<u8>,
    is_no_trace: bool,
    cannot_write: bool,
}

impl Write for Copy {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).inspect_err(|_| self.cannot_write = true)?;
        if self.head.len() < HEAD_BYTES {
            self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
            self.is_no_trace = self.head.len() == HEAD_BYTES && Format::recognize(&self.head).is_none();
        }
        if self.is_no_trace { Err(io::ErrorKind::InvalidData.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Spools {
    /// A regular file with the content of `path`, unpacked. `-` is stdin.
    pub fn open(&mut self, pool: &FilePool, path: &Path, damage: &mut Anomalies) -> Result<InputFile> {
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
        let mut copy = Copy { file, head: Vec::new(), is_no_trace: false, cannot_write: false };
        let mut input = BufReader::with_capacity(1 << 16, magic.chain(input));
        let copied = match compression {
            Some(compression) => compression.unpack(input, &mut copy),
            None => io::copy(&mut input, &mut copy).map(drop),
        };
        match copied {
            Err(error) if copy.cannot_write => return Err(error).with_context(cannot_copy),
            Err(error) if !copy.is_no_trace => match (compression, Format::recognize(&copy.head)) {
                (Some(_), Some(_)) => damage.record(DAMAGED, 1, &name, Place::End),
                (Some(_), None) => return Err(anyhow!("{name}: cannot unpack it: {error}")),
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
