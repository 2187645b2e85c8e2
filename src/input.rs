//! Finds the files of a run, and tells their formats from their content.

use crate::terminal;
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_formats::{fxt, litl};
use tracemill_sdk::internal::{CodedProcess, FilePool, Importer, InputFile};

const HEAD_BYTES: usize = 4096;

#[derive(Default)]
pub struct Inputs {
    pub pool: FilePool,
    pub coded: Vec<Arc<dyn CodedProcess>>,
    pub described: Vec<Box<dyn Importer>>,
    /// Every file that is read, which no output may replace.
    pub paths: Vec<PathBuf>,
}

impl Inputs {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            if path.is_dir() {
                inputs.add_folder(path)?;
                continue;
            }
            let file = inputs.pool.open(path)?;
            if file.size() == 0 {
                bail!("{}: the file is empty", file.name());
            } else if !inputs.add(&file)? {
                bail!("{}: not a trace in any format that tracemill reads", file.name());
            }
        }
        Ok(inputs)
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.with_context(|| folder.display().to_string())?;
        paths.sort();
        let before = self.paths.len();
        let mut skipped = Vec::new();
        for path in paths {
            if !path.is_file() || !self.add(&self.pool.open(&path)?)? {
                skipped.push(path);
            }
        }
        if self.paths.len() == before {
            bail!("{}: the folder holds no trace", folder.display());
        }
        skipped.iter().for_each(|path| terminal::note(format_args!("skipped {}: not a trace", path.display())));
        Ok(())
    }

    /// Says whether the file is a trace.
    fn add(&mut self, file: &InputFile) -> Result<bool> {
        let head = file.bytes_at(0, HEAD_BYTES)?;
        let processes = match () {
            () if fxt::recognize(&head) => fxt::open(file)?,
            () if litl::recognize(&head) => litl::open(file)?,
            () => return Ok(false),
        };
        self.coded.extend(processes.into_iter().map(Arc::from));
        self.paths.push(file.path().into());
        Ok(true)
    }
}
