//! Puts together what the shards and the shares have made.

use super::Scanned;
use super::keeper::{OWN_PART, WHOLE_RUN};
use super::matching::Matches;
use super::store::Folder;
use crate::output::NamedWriter;
use crate::pass::{self, Sinks, Unclaimed};
use crate::run::Run;
use anyhow::{Context, Result};
use std::path::PathBuf;
use tracemill_formats::OutputPart;
use tracemill_model::*;
use tracemill_sdk::Table;
use tracemill_timeline::Consumer;
use tracemill_timeline::shards::{OpenCall, RunCatalog, unfinished_calls};
use tracemill_timeline::stored::{Input, Merged, Retiming, StoredStream};

/// What a conversion leaves.
pub struct Conversion {
    pub catalog: Catalog,
    pub summary: Summary,
    /// The modules' own.
    pub tables: Vec<Table>,
    /// Where the parts lie until the writer has finished.
    pub _parts: Option<Folder>,
}

/// A run whose clocks are known and whose messages are matched.
struct Stored<'a> {
    scanned: &'a Scanned<'a>,
    matches: &'a Matches,
    /// By process.
    retimings: Vec<Retiming>,
    /// By reader.
    matched: Vec<Vec<&'a StoredStream>>,
    unchanged: Renumbering,
}

fn part_path(parts: &Folder, shard: usize) -> Result<PathBuf> {
    Ok(parts.path()?.join(format!("part-{shard}")))
}

impl<'a> Stored<'a> {
    fn new(scanned: &'a Scanned, matches: &'a Matches, clocks: &[Clock]) -> Self {
        let mut matched = vec![Vec::new(); scanned.division.shards + 1];
        for stream in matches.shares.iter().flat_map(|share| &share.records) {
            matched[stream.address.reader as usize].push(stream);
        }
        let unchanged = Renumbering::unchanged(&scanned.catalog.catalog);
        Self { scanned, matches, retimings: scanned.retimings(clocks), matched, unchanged }
    }

    /// Plays the records of one shard or of the whole run: by time, and then by process.
    fn play(&self, shard: Option<usize>, consumer: &mut dyn Consumer) -> Result<()> {
        let Scanned { division, shards, ids, records, .. } = self.scanned;
        let (range, reader) = shard.map_or((0..shards.len(), WHOLE_RUN), |one| (one..one + 1, OWN_PART));
        let mut inputs = Vec::new();
        for shard in range {
            for stream in shards[shard].records.iter().filter(|stream| stream.address.reader == reader) {
                let retiming = &self.retimings[division.range(shard)][stream.address.source as usize];
                inputs.push(Input { store: records, stream, ids: &ids[shard], retiming });
            }
        }
        let retiming = &Retiming::between(Clock::default(), Clock::default());
        for stream in &self.matched[reader as usize + shard.unwrap_or(0)] {
            inputs.push(Input { store: &self.matches.store, stream, ids: &self.unchanged, retiming });
        }
        let mut records = Merged::new(inputs.into_iter());
        let mut batch = Vec::new();
        while records.take_records(&mut batch)? {
            consumer.consume(&self.scanned.catalog.catalog, &[], &mut batch)?;
        }
        Ok(())
    }

    /// Returns what each part's writer had to change.
    fn write_parts(&self, run: &Run, parts: &Folder) -> Result<Vec<Anomalies>> {
        let Scanned { job, division, team, records, catalog, .. } = self.scanned;
        let Some(format) = &job.part_format else { return Ok(Vec::new()) };
        let pool = &run.inputs.pool;
        let cannot_write = || format!("cannot write {}", job.output_name);
        let write_one = |index| {
            let path = &part_path(parts, index)?;
            let part = OutputPart { path, index, count: division.shards, pool, compress: format.compress };
            let sink = (format.writer()?.open)(part).with_context(cannot_write)?;
            let writer = NamedWriter { sink, name: job.output_name.clone(), folder: None, parts: None };
            let mut sinks = Sinks { writer: Some(writer), ..Sinks::default() };
            self.play(Some(index), &mut sinks)?;
            let mut summary = Summary::default();
            if let Some(writer) = sinks.writer {
                writer.sink.finish(&catalog.catalog, &mut summary).with_context(cannot_write)?;
            }
            Ok(summary.anomalies)
        };
        run.with_progress("writing", records.pool(), || team.map(division.shards, write_one))
    }
}

/// The work of a rank other than 0.
pub fn write_parts(run: &Run, mut scanned: Scanned, clocks: &[Clock]) -> Result<()> {
    let matches = scanned.finish_matching(&run.options.timeline, clocks)?;
    Stored::new(&scanned, &matches, clocks).write_parts(run, &scanned.folder).map(drop)
}

pub fn merge(run: &Run, mut scanned: Scanned, clocks: &[Clock], sinks: &mut Sinks) -> Result<Conversion> {
    let matches = scanned.finish_matching(&run.options.timeline, clocks)?;
    let stored = Stored::new(&scanned, &matches, clocks);
    let parts = Folder::new(scanned.job.folder.clone());
    let of_parts = stored.write_parts(run, &parts)?;
    if scanned.job.ordered != Topics::NONE {
        let has_spare_thread = scanned.job.ordered.meet(Topics::STATES) && run.options.threads() > 1;
        let play = || pass::feed(sinks, has_spare_thread, |consumer| stored.play(None, consumer));
        run.with_progress("converting", scanned.records.pool(), play)?;
    }
    let Stored { retimings, unchanged, .. } = stored;

    let mut summary = Summary::default();
    let mut unclaimed = Unclaimed::default();
    let mut open_calls = Vec::new();
    let RunCatalog { catalog, lives, .. } = scanned.catalog;
    for (shard, ids) in scanned.shards.into_iter().zip(&scanned.ids) {
        summary.events += shard.outcome.events;
        summary.anomalies.absorb(shard.outcome.anomalies);
        unclaimed.merge(shard.dispatched.unclaimed);
        sinks.merge_saved(Topics::ALL, &shard.sums, ids)?;
        for OpenCall { call, awaits_finalize } in shard.outcome.open_calls {
            let location = ids[call.location];
            let since = retimings[catalog[location].process_location.index()].apply(call.since);
            let call = UnfinishedCall { location, path: ids[call.path], since, ..call };
            open_calls.push(OpenCall { call, awaits_finalize });
        }
    }
    let ends = retimings.iter().zip(&lives).filter_map(|(retiming, &[_, end])| Some(retiming.apply(end?)));
    summary.end = ends.max().unwrap_or(0);
    unclaimed.report(&mut summary.anomalies);
    for (index, anomalies) in of_parts.into_iter().enumerate() {
        summary.anomalies.absorb(anomalies);
        if let Some(NamedWriter { sink, name, .. }) = &mut sinks.writer {
            sink.add_part(&part_path(&parts, index)?).with_context(|| format!("cannot write {name}"))?;
        }
    }
    let mut absences = Vec::new();
    for share in matches.shares {
        summary.anomalies.absorb(share.matched.anomalies);
        absences.extend(share.matched.absences);
        sinks.merge_saved(Topics::MESSAGES, &share.sums, &unchanged)?;
    }
    summary.unfinished_calls = unfinished_calls(open_calls, absences, &run.members, &scanned.milestones);
    Ok(Conversion { catalog, summary, tables: scanned.tables, _parts: Some(parts) })
}
