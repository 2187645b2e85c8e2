//! Finds the files of a run, and tells their formats from their content.

mod format;
mod spool;

pub use format::Format;

use crate::modules::ReaderPlugin;
use crate::observer::Observer;
use anyhow::{Context, Result, bail};
use spool::{CannotUnpack, Spools};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_import::{Content, Profiles, READERS, ReadOptions, Reader};
use tracemill_model::{Anomalies, CodedProcess, FilePool, Importer, InputFile, Note};

#[derive(Debug, thiserror::Error)]
#[error("{0}: not a trace in any format that tracemill reads ({1})")]
pub struct NotATrace(Arc<str>, String);

#[derive(Default)]
pub struct Inputs {
    pub pool: FilePool,
    pub coded: Vec<Arc<dyn CodedProcess>>,
    pub described: Vec<Box<dyn Importer>>,
    plugins: Vec<Arc<ReaderPlugin>>,
    /// Every file that is read, which an output must not replace by accident.
    pub paths: Vec<PathBuf>,
    /// What was wrong with compressed files.
    pub damage: Anomalies,
    spools: Spools,
    profiles: Profiles,
}

impl Inputs {
    pub fn open(
        paths: &[PathBuf],
        plugins: &[Arc<ReaderPlugin>],
        options: &ReadOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let mut inputs = Self { plugins: plugins.to_vec(), ..Self::default() };
        for path in paths {
            if path.is_dir() && path != Path::new("-") {
                inputs.add_folder(path, options, observer)?;
                continue;
            }
            match inputs.identify(path)? {
                (file, Some(reader)) => inputs.add(path, &file, &reader, options)?,
                (file, None) if file.size() == 0 => bail!("{}: the file is empty", file.name()),
                (_, None) if is_nsight_report(path) => bail!(export_advice(path)),
                (file, None) => bail!(NotATrace(file.name().clone(), Format::titles(plugins))),
            }
        }
        inputs.described.extend(std::mem::take(&mut inputs.profiles).into_importer()?);
        Ok(inputs)
    }

    fn identify(&mut self, path: &Path) -> Result<(InputFile, Option<Format>)> {
        let file = self.spools.open(&self.pool, path, &self.plugins, &mut self.damage)?;
        let reader = Format::of(&file.bytes_at(0, Reader::HEAD_BYTES)?, &self.plugins);
        Ok((file, reader))
    }

    fn add_folder(&mut self, folder: &Path, options: &ReadOptions, observer: &dyn Observer) -> Result<()> {
        let mut found = Vec::new();
        let mut skipped = Vec::new();
        for path in candidates_in(folder).with_context(|| folder.display().to_string())? {
            if path.to_string_lossy().ends_with(tracemill_codes::REPLACED_SUFFIX) {
                skipped.push((path, "it is from an earlier run; name this file to read it"));
                continue;
            }
            match path.is_file().then(|| self.identify(&path)).transpose() {
                Ok(Some((file, Some(reader)))) => found.push((path, file, reader)),
                Ok(_) => skipped.push((path, "not a trace")),
                Err(error) if error.is::<CannotUnpack>() => skipped.push((path, "too little of it can be unpacked")),
                Err(error) => return Err(error),
            }
        }
        let Some(nearest) = found.iter().map(|(.., reader)| reader.distance_from_recording()).min() else {
            if let Some((report, _)) = skipped.iter().find(|(path, _)| is_nsight_report(path)) {
                bail!(export_advice(report));
            }
            bail!(
                "{}: the folder holds no trace in any format that tracemill reads ({})",
                folder.display(),
                Format::titles(&self.plugins)
            );
        };
        for (path, file, reader) in found {
            if reader.distance_from_recording() > nearest {
                skipped.push((path, "the folder also holds a recording; name this file to read it"));
                continue;
            }
            match self.add(&path, &file, &reader, options) {
                Err(error) if error.is::<NotATrace>() => skipped.push((path.clone(), "not a trace")),
                outcome => outcome?,
            }
            if reader.archive().is_some() {
                let is_part = |other: &Path| other.file_stem() == path.file_stem() || other.parent() != path.parent();
                skipped.retain(|(other, _)| !is_part(other));
            }
        }
        for (path, reason) in skipped {
            observer.note(Note::Remark(format!("skipped {}: {reason}", path.display())));
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, file: &InputFile, reader: &Format, options: &ReadOptions) -> Result<()> {
        self.paths.push(path.into());
        if let Some(archive) = reader.archive() {
            if file.path() != path {
                bail!(
                    "{}: an {} archive has many files, so its anchor cannot be piped or compressed",
                    file.name(),
                    reader.title()
                );
            }
            self.paths.extend((archive.files)(path));
        }
        match reader.open(file, options)? {
            Content::Coded(processes) => self.coded.extend(processes.into_iter().map(Arc::from)),
            Content::Described(importer) => self.described.push(importer),
            Content::Profile(read) => read(file, &mut self.profiles)?,
            Content::NoTrace => bail!(NotATrace(file.name().clone(), Format::titles(&self.plugins))),
        }
        Ok(())
    }
}

fn is_nsight_report(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["nsys-rep", "qdrep"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn export_advice(report: &Path) -> String {
    format!(
        "{0}: only Nsight Systems reads its reports; run `nsys export --type sqlite {0}`, and give the .sqlite file",
        report.display()
    )
}

/// The entries of a folder, in order. The folder of an archive's parts also stands for its main file.
fn candidates_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    for archive in READERS.iter().filter_map(|reader| reader.archive.as_ref()) {
        if paths.iter().any(|path| path.extension().is_some_and(|extension| extension == archive.part_extension)) {
            let mut main_file = folder.canonicalize()?.into_os_string();
            main_file.push(format!(".{}", archive.main_extension));
            paths.extend(Some(PathBuf::from(main_file)).filter(|path| path.is_file()));
        }
    }
    Ok(paths)
}
