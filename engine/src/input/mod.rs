//! Opens the files of a run.
//!
//! ```text
//! path ─► `search` ─► `spool` ─► `format` ─► reader
//!            ▲           │
//!            └ `bundle` ◄┘
//! ```

mod bundle;
mod format;
mod nsight_report;
mod profiles;
mod search;
mod source;
mod spool;

pub use search::NotATrace;

use crate::modules::ReaderPlugin;
use crate::observer::Observer;
use anyhow::{Result, bail};
use search::{Search, Trace};
use spool::Spools;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_import::{Content, ReadOptions, ReadProfile};
use tracemill_model::{Anomalies, CodedProcess, FilePool, Importer, InputFile, Note};

/// A folder of many other files gets one note for the rest of them.
const MOST_NOTES: usize = 32;

#[derive(Default)]
pub struct Inputs {
    pub pool: FilePool,
    pub coded: Vec<Arc<dyn CodedProcess>>,
    pub described: Vec<Box<dyn Importer>>,
    /// Every file that is read, which an output must not replace by accident.
    pub paths: Vec<PathBuf>,
    /// What was wrong with compressed files.
    pub damage: Anomalies,
    spools: Spools,
    /// They are read once all have been found.
    profiles: Vec<(ReadProfile, InputFile)>,
}

impl Inputs {
    pub fn open(
        paths: &[PathBuf],
        plugins: &[Arc<ReaderPlugin>],
        options: &ReadOptions,
        threads: usize,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let spools = Spools::new(plugins);
        let mut inputs = Self { pool: spools.pool.clone(), spools, ..Self::default() };
        for path in paths {
            let mut search = Search::new(&inputs.spools, threads, observer);
            let traces = search.traces_at(path)?;
            let Search { damage, skipped, .. } = search;
            inputs.damage.absorb(damage);
            // A bundle is an input too, beside the files that come out of it.
            inputs.paths.extend((path.is_file() && traces[0].source.path != *path).then(|| path.clone()));
            for trace in traces {
                inputs.add(trace, options)?;
            }
            note_skipped(skipped, observer);
        }
        inputs.described.extend(profiles::read_all(&std::mem::take(&mut inputs.profiles), threads)?);
        Ok(inputs)
    }

    fn add(&mut self, Trace { source, file, format, .. }: Trace, options: &ReadOptions) -> Result<()> {
        if format.archive().is_some() && file.path() != source.path {
            bail!(
                "{}: an {} archive has many files, so its anchor cannot be piped or compressed",
                file.name(),
                format.title()
            );
        }
        self.paths.push(source.path.clone());
        self.paths.extend(format.parts(&source.path));
        match format.open(&file, options)? {
            Content::Coded(processes) => self.coded.extend(processes.into_iter().map(Arc::from)),
            Content::Described(importer) => self.described.push(importer),
            Content::Profile(read) => self.profiles.push((read, file)),
        }
        Ok(())
    }
}

fn note_skipped(skipped: Vec<(PathBuf, &str)>, observer: &dyn Observer) {
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    for (name, reason) in skipped {
        let count = counts.entry(reason).or_default();
        *count += 1;
        let text = format!("skipped {}: {reason}", name.display());
        observer.note(if *count <= MOST_NOTES { Note::Remark(text) } else { Note::Detail(text) });
    }
    for (reason, count) in counts.into_iter().filter(|&(_, count)| count > MOST_NOTES) {
        observer.note(Note::Remark(format!("skipped {} more, which -v lists: {reason}", count - MOST_NOTES)));
    }
}

/// The title of the format of the trace that this file is, or holds.
pub fn format_within(path: &Path, plugins: &[Arc<ReaderPlugin>]) -> Option<String> {
    if nsight_report::is_report(&source::Source::given(path)) {
        return Some("Nsight Systems".into());
    }
    let spools = Spools::new(plugins);
    let traces = Search::new(&spools, 1, &crate::observer::Silence).traces_at(path).ok()?;
    Some(traces.first()?.format.title().into())
}
