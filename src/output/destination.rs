//! An output that is written beside its final name, and renamed when it is whole.

use crate::scratch::Scratch;
use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const STAGED: &str = "output";

pub struct Destination {
    /// What messages call it.
    pub name: String,
    /// Where it is written, and where it goes then. A device or a pipe is written directly.
    staging: Option<(Scratch, PathBuf)>,
}

impl Destination {
    pub fn open(path: &Path, extension: &str, inputs: &[PathBuf]) -> Result<(Self, Box<dyn Write + Send>)> {
        if path == Path::new("-") {
            return Ok((Self { name: "stdout".into(), staging: None }, Box::new(io::stdout())));
        }
        let is_stream = |path: &Path| path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
        let path =
            if path.extension().is_none() && !is_stream(path) { path.with_extension(extension) } else { path.into() };
        let name = path.display().to_string();
        let cannot_write = || format!("cannot write {name}");
        if is_stream(&path) {
            let stream = File::options().write(true).open(&path).with_context(cannot_write)?;
            return Ok((Self { name, staging: None }, Box::new(stream)));
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(&path)).with_context(cannot_write)?;
        if target.is_dir() {
            bail!("cannot write {name}: it is a folder");
        } else if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
            bail!("cannot write {name}: it is one of the inputs");
        }
        let scratch = Scratch::new_in(target.parent().unwrap_or(&target)).with_context(cannot_write)?;
        let file = File::create(scratch.path().join(STAGED)).with_context(cannot_write)?;
        Ok((Self { name, staging: Some((scratch, target)) }, Box::new(file)))
    }

    pub fn commit(self) -> Result<()> {
        let Some((scratch, target)) = &self.staging else { return Ok(()) };
        let renamed = scratch.uninterrupted(|| fs::rename(scratch.path().join(STAGED), target));
        renamed.with_context(|| format!("cannot write {}", self.name))
    }
}
