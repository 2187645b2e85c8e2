//! An output that is written beside its final name, and renamed when it is whole.

use super::{PartFormat, permissions};
use crate::scratch::Scratch;
use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tracemill_formats::shared::terminal::guarded;
use tracemill_model::Sink;

/// Lists the files that exist of the archive with this main file.
pub type FilesOf = fn(&Path) -> Vec<PathBuf>;

pub struct Destination {
    /// What messages call it.
    pub name: String,
    /// A device or a pipe has none, and is written directly.
    staging: Option<Staging>,
    pub(super) parts: Option<PartFormat>,
}

pub struct NamedWriter {
    pub sink: Box<dyn Sink>,
    /// What messages call its output.
    pub name: String,
    /// A temporary folder beside the output, if that is a file.
    pub folder: Option<PathBuf>,
    /// If the format can be written in parts.
    pub parts: Option<PartFormat>,
}

struct Staging {
    scratch: Scratch,
    target: PathBuf,
    archive: Option<FilesOf>,
}

/// Whether it is stdout, a device or a pipe.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

impl Destination {
    pub fn file(path: &Path) -> Result<(Self, Box<dyn Write + Send>)> {
        if path == Path::new("-") {
            return Ok((Self { name: "stdout".into(), staging: None, parts: None }, guarded(io::stdout())));
        }
        let (destination, file) = if is_stream(path) {
            (
                Self { name: path.display().to_string(), staging: None, parts: None },
                File::options().write(true).open(path),
            )
        } else {
            let (destination, staged) = Self::stage(path, None)?;
            (destination, File::create(staged))
        };
        let file = file.with_context(|| destination.cannot_write())?;
        Ok((destination, guarded(file)))
    }

    /// Also returns where the archive's main file is to be written meanwhile.
    pub fn archive(path: &Path, files_of: FilesOf) -> Result<(Self, PathBuf)> {
        Self::stage(path, Some(files_of))
    }

    fn stage(path: &Path, archive: Option<FilesOf>) -> Result<(Self, PathBuf)> {
        let name = path.display().to_string();
        let cannot_write = || format!("cannot write {name}");
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).with_context(cannot_write)?;
        if target.is_dir() {
            bail!("cannot write {name}: it is a folder");
        }
        let scratch = Scratch::new_in(target.parent().unwrap_or(&target)).with_context(cannot_write)?;
        let staging = Staging { scratch, target, archive };
        fs::create_dir(staging.folder()).with_context(cannot_write)?;
        let staged = staging.main_file();
        Ok((Self { name, staging: Some(staging), parts: None }, staged))
    }

    /// The sink that fills it, with what the engine must know of it.
    pub fn filled_by(&self, sink: Box<dyn Sink>) -> NamedWriter {
        let folder = self.staging.as_ref().map(|staging| staging.scratch.path().into());
        NamedWriter { sink, name: self.name.clone(), folder, parts: self.parts.clone() }
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write {}", self.name)
    }

    pub fn commit(self) -> Result<()> {
        let Some(staging) = &self.staging else { return Ok(()) };
        let committed = staging.scratch.uninterrupted(|| match staging.archive {
            None => {
                permissions::carry_over(&staging.target, &staging.main_file());
                Ok(fs::rename(staging.main_file(), &staging.target)?)
            }
            Some(files_of) => staging.replace_archive(files_of),
        });
        committed.with_context(|| self.cannot_write())
    }
}

impl Staging {
    fn folder(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    fn main_file(&self) -> PathBuf {
        self.folder().join(self.target.file_name().unwrap_or_default())
    }

    /// Moves the old archive out and the new one in. A failure puts everything back.
    fn replace_archive(&self, files_of: FilesOf) -> Result<()> {
        let mut old = files_of(&self.target);
        if self.target.exists() && !old.contains(&self.target) {
            old.push(self.target.clone());
        }
        let mut moves: Vec<_> =
            (0..).zip(old).map(|(index, path)| (path, self.scratch.path().join(format!("old-{index}")))).collect();
        let old_count = moves.len();
        plan_moves(&self.folder(), self.target.parent().unwrap_or(&self.target), &mut moves)?;
        for (staged, name) in moves[old_count..].iter().filter(|(staged, _)| staged.is_file()) {
            // A part that the old archive lacked is as private as its main file was.
            permissions::carry_over(if name.exists() { name } else { &self.target }, staged);
        }
        for (done, (from, to)) in moves.iter().enumerate() {
            let moved = match to.symlink_metadata() {
                Ok(_) => Err(anyhow::anyhow!(
                    "{} is in the way, and is no part of an archive; choose another name",
                    to.display()
                )),
                Err(_) => fs::rename(from, to).with_context(|| to.display().to_string()),
            };
            if moved.is_err() {
                moves[..done].iter().rev().for_each(|(from, to)| drop(fs::rename(to, from)));
                return moved;
            }
        }
        Ok(())
    }
}

/// What goes where, for one folder to be merged into another.
fn plan_moves(from: &Path, into: &Path, moves: &mut Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    for entry in from.read_dir()? {
        let entry = entry?;
        let to = into.join(entry.file_name());
        if entry.path().is_dir() && to.is_dir() {
            plan_moves(&entry.path(), &to, moves)?;
        } else {
            moves.push((entry.path(), to));
        }
    }
    Ok(())
}
