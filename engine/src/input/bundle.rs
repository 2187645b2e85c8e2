//! tar and zip files, which are unpacked into a temporary folder and then read as that folder.

use super::source::{Allowance, Source};
use super::spool::{CannotUnpack, Copy, DAMAGED, Spools, TooLarge, Unpacked, cannot_copy};
use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use tracemill_model::{Anomalies, Place};

/// What a file or a folder takes on a disk, even if it is empty.
const ENTRY_BYTES: u64 = 4096;
const TAR_MAGIC_OFFSET: usize = 257;

#[derive(Clone, Copy)]
pub enum Bundle {
    Tar,
    Zip,
}

pub struct Extracted {
    pub folder: Source,
    /// The names of the members that are links or devices.
    pub skipped: Vec<PathBuf>,
    pub damage: Anomalies,
}

struct Extraction<'a> {
    name: &'a str,
    allowance: &'a Allowance,
    extracted: Extracted,
    files: usize,
    /// The first thing that was wrong with the bundle itself.
    failure: Option<io::Error>,
}

impl Bundle {
    pub fn recognize(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"PK\x03\x04") {
            return Some(Self::Zip);
        }
        head.get(TAR_MAGIC_OFFSET..)?.starts_with(b"ustar").then_some(Self::Tar)
    }

    pub fn extract(self, bundle: Unpacked, spools: &Spools) -> Result<Extracted> {
        let Unpacked { file, allowance, damage } = bundle;
        let name = &**file.name();
        let folder = Source { path: spools.new_path(name)?, name: name.into(), allowance: Some(allowance.clone()) };
        fs::create_dir(&folder.path).with_context(|| cannot_copy(name))?;
        let extracted = Extracted { folder, skipped: Vec::new(), damage };
        let mut extraction = Extraction { name, allowance: &allowance, extracted, files: 0, failure: None };
        let input = BufReader::with_capacity(1 << 16, File::open(file.path()).context(name.to_owned())?);
        match self {
            Self::Tar => extraction.tar(input)?,
            Self::Zip => extraction.zip(input)?,
        }
        let Extraction { mut extracted, files, failure, .. } = extraction;
        match failure {
            Some(error) if files == 0 => bail!(CannotUnpack(name.into(), error)),
            Some(_) if extracted.damage.is_empty() => extracted.damage.record(DAMAGED, 1, name, Place::End),
            _ => {}
        }
        Ok(extracted)
    }
}

impl Extraction<'_> {
    /// The value, or `None` if the bundle is damaged here.
    fn intact<T>(&mut self, outcome: Result<T, impl Into<io::Error>>) -> Option<T> {
        outcome.map_err(|error| _ = self.failure.get_or_insert(error.into())).ok()
    }

    fn tar(&mut self, input: impl Read) -> Result<()> {
        let mut archive = tar::Archive::new(input);
        let Some(entries) = self.intact(archive.entries()) else { return Ok(()) };
        for entry in entries {
            let Some(mut entry) = self.intact(entry) else { break };
            let Some(member) = self.intact(entry.path().map(PathBuf::from)) else { continue };
            match entry.header().entry_type() {
                tar::EntryType::Regular | tar::EntryType::GNUSparse => self.add_file(&member, &mut entry)?,
                tar::EntryType::Directory | tar::EntryType::XGlobalHeader => {}
                _ => self.skip(&member)?,
            }
        }
        Ok(())
    }

    fn zip(&mut self, input: BufReader<File>) -> Result<()> {
        let Some(mut archive) = self.intact(zip::ZipArchive::new(input)) else { return Ok(()) };
        for index in 0..archive.len() {
            let Some(mut entry) = self.intact(archive.by_index(index)) else { continue };
            let member = PathBuf::from(String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"));
            if entry.is_symlink() {
                self.skip(&member)?;
            } else if !entry.is_dir() {
                self.add_file(&member, &mut entry)?;
            }
        }
        Ok(())
    }

    fn spend(&self, entries: usize) -> Result<()> {
        if !self.allowance.spend(ENTRY_BYTES * entries as u64) {
            bail!(TooLarge(self.name.into()));
        }
        Ok(())
    }

    fn skip(&mut self, member: &Path) -> Result<()> {
        self.extracted.skipped.push(self.extracted.folder.name.join(inside(member)));
        self.spend(1)
    }

    fn add_file(&mut self, member: &Path, content: &mut impl Read) -> Result<()> {
        let member = inside(member);
        let path = self.extracted.folder.path.join(&member);
        let new_folders = path.ancestors().skip(1).take_while(|folder| !folder.exists()).count();
        self.spend(1 + new_folders)?;
        let name = self.extracted.folder.name.join(&member).display().to_string();
        path.parent().map_or(Ok(()), fs::create_dir_all).with_context(|| cannot_copy(&name))?;
        let mut copy = Copy::create(&path, &name, self.allowance)?;
        let outcome = io::copy(content, &mut copy).map(drop);
        self.files += 1;
        if let Some(error) = copy.finish(self.name, outcome)? {
            self.failure.get_or_insert(error);
        }
        Ok(())
    }
}

/// A member's path without any root or `..`, so that it stays inside the folder.
fn inside(member: &Path) -> PathBuf {
    member.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}
