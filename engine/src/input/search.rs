//! Finds the traces in what the user names: a file, a bundle or a folder.
//!
//! A folder's subfolders and bundles are only searched if it holds no trace itself.

use super::bundle::Bundle;
use super::format::{Distance, Format};
use super::nsight_report::{self, NoNsys};
use super::source::Source;
use super::spool::{CannotUnpack, Spools, Unpacked};
use crate::observer::Observer;
use crate::team::on_threads;
use anyhow::{Context, Result, bail};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use tracemill_import::{READERS, Reader};
use tracemill_model::{Anomalies, InputFile, limits};

const DEEPEST: usize = 8;
const NOT_A_TRACE: &str = "not a trace";
const NOT_SEARCHED: &str = "the folder holds a trace itself; name this to read it";

#[derive(Debug, thiserror::Error)]
#[error("{0}: not a trace in any format that tracemill reads ({1})")]
pub struct NotATrace(String, String);

pub struct Trace {
    pub source: Source,
    pub file: InputFile,
    pub format: Format,
    distance: Distance,
}

enum Kind {
    /// With what was wrong with its compression.
    Trace(Trace, Anomalies),
    Container(Container),
    Report(Source),
    Empty,
    Other,
}

enum Container {
    Folder(Source),
    Bundle(Bundle, Unpacked),
}

pub struct Search<'a> {
    spools: &'a Spools,
    threads: usize,
    observer: &'a dyn Observer,
    /// What was wrong with the compression of the traces.
    pub damage: Anomalies,
    /// Each with the reason.
    pub skipped: Vec<(PathBuf, &'static str)>,
    /// Links can lead to one folder by several ways.
    visited: HashSet<PathBuf>,
    entries: usize,
}

impl<'a> Search<'a> {
    pub fn new(spools: &'a Spools, threads: usize, observer: &'a dyn Observer) -> Self {
        let (damage, skipped, visited) = Default::default();
        // A plugin need not expect to be asked by two threads.
        let threads = if spools.plugins.is_empty() { threads } else { 1 };
        Self { spools, threads, observer, damage, skipped, visited, entries: 0 }
    }

    /// Gives at least one.
    pub fn traces_at(&mut self, path: &Path) -> Result<Vec<Trace>> {
        let source = Source::given(path);
        let name = source.name.display().to_string();
        let titles = Format::titles(&self.spools.plugins);
        match kind_of(source, self.spools)? {
            Kind::Trace(trace, damage) => {
                self.damage.absorb(damage);
                Ok(vec![trace])
            }
            Kind::Report(report) => Ok(vec![self.export(report)?]),
            Kind::Empty => bail!("{name}: the file is empty"),
            Kind::Other => bail!(NotATrace(name, titles)),
            Kind::Container(container) => {
                let what = if matches!(container, Container::Folder(_)) { "folder" } else { "archive" };
                let found = self.search(container, DEEPEST)?;
                if found.is_empty() {
                    bail!("{name}: the {what} holds no trace in any format that tracemill reads ({titles})");
                }
                Ok(self.choose(found))
            }
        }
    }

    fn export(&mut self, source: Source) -> Result<Trace> {
        let file = nsight_report::export(&source, self.spools, self.observer)?;
        let format = Format::of(&file, &[])?;
        let format = format.with_context(|| format!("{}: what `nsys export` made of it is no trace", file.name()))?;
        Ok(Trace { distance: format.distance_from_recording(&file)?, source, file, format })
    }

    fn search(&mut self, container: Container, depth: usize) -> Result<Vec<Trace>> {
        let folder = match container {
            Container::Folder(folder) => folder,
            Container::Bundle(bundle, unpacked) => {
                let extracted = bundle.extract(unpacked, self.spools)?;
                self.damage.absorb(extracted.damage);
                self.skipped.extend(extracted.skipped.into_iter().map(|name| (name, "not a plain file")));
                extracted.folder
            }
        };
        let mut found = Vec::new();
        let mut containers = Vec::new();
        let mut reports = Vec::new();
        let entries = self.entries_of(&folder)?;
        let spools = self.spools;
        let identify = |(): &mut (), entry: &Source| {
            let is_readable = entry.path.is_file() || entry.path.is_dir();
            match if is_readable && !is_replaced(entry) { kind_of(entry.clone(), spools) } else { Ok(Kind::Other) } {
                Err(error) if !error.is::<CannotUnpack>() => Err(error),
                kind => Ok(kind),
            }
        };
        for (kind, entry) in on_threads(self.threads, &entries, || (), identify)?.into_iter().zip(&entries) {
            let name = entry.name.clone();
            match kind {
                _ if is_replaced(entry) => {
                    self.skipped.push((name, "it is from an earlier run; name this file to read it"))
                }
                Ok(Kind::Trace(trace, damage)) => {
                    self.damage.absorb(damage);
                    found.push(trace);
                }
                Ok(Kind::Container(container)) => containers.push((name, container)),
                Ok(Kind::Report(report)) => reports.push(report),
                Ok(Kind::Empty | Kind::Other) => self.skipped.push((name, NOT_A_TRACE)),
                Err(error) => self.skip_if_unpackable(name, error)?,
            }
        }
        self.add_reports(reports, &mut found)?;
        // A timeline that we converted often lies above the files that it was made from.
        let has_original = found.iter().any(|trace| !trace.distance.is_converted);
        let archives = Vec::from_iter(found.iter().filter(|trace| trace.format.archive().is_some()));
        containers.retain(|(name, _)| !archives.iter().any(|trace| trace.source.name.with_extension("") == *name));
        for (name, container) in containers {
            if has_original || depth == 0 {
                self.skipped.push((name, if has_original { NOT_SEARCHED } else { "it lies too deep" }));
                continue;
            }
            match self.search(container, depth - 1) {
                Ok(inner) => found.extend(inner),
                Err(error) => self.skip_if_unpackable(name, error)?,
            }
        }
        Ok(found)
    }

    fn skip_if_unpackable(&mut self, name: PathBuf, error: anyhow::Error) -> Result<()> {
        error.downcast::<CannotUnpack>().map(|_| self.skipped.push((name, "too little of it can be unpacked")))
    }

    /// In order. The folder of an archive's parts also stands for its main file.
    fn entries_of(&mut self, folder: &Source) -> Result<Vec<Source>> {
        let name = || folder.name.display().to_string();
        let real_path = folder.path.canonicalize().with_context(name)?;
        if !self.visited.insert(real_path.clone()) {
            return Ok(Vec::new());
        }
        let mut entries = Vec::new();
        for entry in folder.path.read_dir().with_context(name)? {
            entries.push(folder.child(entry.with_context(name)?.file_name()));
            self.entries += 1;
            if self.entries > limits::LOCATIONS {
                bail!("{}: the search passes the limit of {} files", name(), limits::LOCATIONS);
            }
        }
        entries.sort_by(|one, other| one.path.cmp(&other.path));
        for archive in READERS.iter().filter_map(|reader| reader.archive.as_ref()) {
            let mut main_file = real_path.clone().into_os_string();
            main_file.push(format!(".{}", archive.main_extension));
            let main_file = Source::given(Path::new(&main_file));
            if main_file.path.is_file() && entries.iter().any(|entry| entry.has_extension(archive.part_extension)) {
                return Ok(vec![main_file]);
            }
        }
        Ok(entries)
    }

    /// Exporting takes long, so a report whose export lies beside it is left alone.
    fn add_reports(&mut self, reports: Vec<Source>, found: &mut Vec<Trace>) -> Result<()> {
        let stem = |source: &Source| {
            let name = source.name.file_name().unwrap_or_default().to_string_lossy().into_owned();
            name.split_once(".sqlite")
                .map_or_else(|| source.name.with_extension(""), |(stem, _)| source.name.with_file_name(stem))
        };
        let originals = found.iter().filter(|trace| !trace.distance.is_converted);
        let exported = HashSet::<PathBuf>::from_iter(originals.map(|trace| stem(&trace.source)));
        for report in reports {
            let name = report.name.clone();
            if exported.contains(&stem(&report)) {
                self.skipped.push((name, "its export is read instead"));
                continue;
            }
            match self.export(report) {
                Ok(trace) => found.push(trace),
                Err(error) if error.is::<NoNsys>() && !found.is_empty() => {
                    self.skipped.push((name, "only Nsight Systems reads it, and nsys is not on the path"))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Keeps the files of one run, in the format that is nearest to what was recorded.
    fn choose(&mut self, mut found: Vec<Trace>) -> Vec<Trace> {
        let nearest = found.iter().map(|trace| trace.distance).min();
        for trace in found.extract_if(.., |trace| Some(trace.distance) != nearest) {
            self.skipped.push((trace.source.name, "the folder also holds a recording; name this file to read it"));
        }
        // Profilers name such folders by the date, so the last is the latest.
        let folder_of = |trace: &Trace| trace.source.name.parent().map(Path::to_owned);
        let last = found.iter().filter(|trace| trace.format.has_folder_per_run()).map(folder_of).max();
        for trace in found.extract_if(.., |trace| last.as_ref().is_some_and(|last| *last != folder_of(trace))) {
            self.skipped.push((trace.source.name, "it is another run; name this file to read it"));
        }
        // The files that belong with a trace have its name, up to the first dot.
        let stem = |name: &Path| Some(name.with_file_name(name.file_name()?.to_str()?.split('.').next()?));
        let with_parts = found.iter().filter(|trace| trace.format.has_parts());
        let stems = HashSet::<PathBuf>::from_iter(with_parts.filter_map(|trace| stem(&trace.source.name)));
        self.skipped
            .retain(|(name, reason)| *reason != NOT_A_TRACE || stem(name).is_none_or(|own| !stems.contains(&own)));
        found
    }
}

fn kind_of(source: Source, spools: &Spools) -> Result<Kind> {
    if source.path.is_dir() && !source.is_stdin() {
        return Ok(Kind::Container(Container::Folder(source)));
    }
    let unpacked = spools.open(&source)?;
    if let Some(bundle) = Bundle::recognize(&unpacked.file.bytes_at(0, Reader::HEAD_BYTES)?) {
        return Ok(Kind::Container(Container::Bundle(bundle, unpacked)));
    }
    let Unpacked { file, damage, .. } = unpacked;
    Ok(match Format::of(&file, &spools.plugins)? {
        Some(format) => {
            Kind::Trace(Trace { distance: format.distance_from_recording(&file)?, source, file, format }, damage)
        }
        None if file.size() == 0 => Kind::Empty,
        None if nsight_report::is_report(&source) => Kind::Report(source),
        None => Kind::Other,
    })
}

fn is_replaced(entry: &Source) -> bool {
    entry.name.to_string_lossy().ends_with(tracemill_codes::REPLACED_SUFFIX)
}
