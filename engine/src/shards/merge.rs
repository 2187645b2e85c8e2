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
use tracemill_timeline::stored::{Input, Merged, Retiming};

/// What a conversion leaves.
pub struct Conversion {
    pub catalog: Catalog,
    pub summary: Summary,
    /// The modules' own.
    pub tables: Vec<Table>,
    /// Where the parts lie until the writer has finished.
    pub parts: Folder,
}

fn part_path(parts: &Folder, shard: usize) -> Result<PathBuf> {
    Ok(parts.path()?.join(format!("part-{shard}")))
}

impl Scanned<'_> {
    /// Plays the records of one shard or of the whole run: by time, and then by process.
    fn play(
        &self,
        matches: &Matches,
        retimings: &[Retiming],
        shard: Option<usize>,
        to: &mut dyn Consumer,
    ) -> Result<()> {
        let (range, reader) = shard.map_or((0..self.shards.len(), WHOLE_RUN), |one| (one..one + 1, OWN_PART));
        let mut inputs = Vec::new();
        for shard in range {
            for stream in self.shards[shard].records.iter().filter(|stream| stream.address.reader == reader) {
                let retiming = &retimings[self.division.range(shard)][stream.address.source as usize];
                inputs.push(Input { store: &self.records, stream, ids: &self.ids[shard], retiming });
            }
        }
        let retiming = &Retiming::between(Clock::default(), Clock::default());
        for stream in &matches.records[reader as usize + shard.unwrap_or(0)] {
            inputs.push(Input { store: &matches.store, stream, ids: &matches.ids, retiming });
        }
        let (mut records, mut batch) = (Merged::new(inputs.into_iter()), Vec::new());
        while records.take_records(&mut batch)? {
            to.consume(&self.catalog.catalog, &[], &mut batch)?;
        }
        Ok(())
    }

    /// The last work that all ranks share. With the matches comes what the writer of each part had to change.
    pub fn write_parts(&mut self, run: &Run, clocks: &[Clock], parts: &Folder) -> Result<(Matches, Vec<Anomalies>)> {
        let matches = self.finish_matching(clocks)?;
        let Some(format) = &self.job.part_format else { return Ok((matches, Vec::new())) };
        let (pool, retimings, name) = (&run.inputs.pool, self.retimings(clocks), &self.job.output_name);
        let write_one = |index| {
            let path = &part_path(parts, index)?;
            let part = OutputPart { path, index, count: self.shards.len(), pool, compress: format.compress };
            let sink = (format.writer()?.open)(part).with_context(|| format!("cannot write {name}"))?;
            let writer = Some(NamedWriter { sink, name: name.clone(), folder: None, parts: None });
            let (mut sinks, mut summary) = (Sinks { writer, ..Sinks::default() }, Summary::default());
            self.play(&matches, &retimings, Some(index), &mut sinks)?;
            sinks.finish_writer(&self.catalog.catalog, &mut summary).map(|()| summary.anomalies)
        };
        let changes =
            run.with_progress("writing", &self.records.pool, || self.team.map(self.shards.len(), write_one))?;
        Ok((matches, changes))
    }

    pub fn merge(mut self, run: &Run, clocks: &[Clock], sinks: &mut Sinks) -> Result<Conversion> {
        let parts = Folder::new(self.job.folder.clone());
        let (matches, of_parts) = self.write_parts(run, clocks, &parts)?;
        let (retimings, milestones) = (self.retimings(clocks), self.milestones());
        if self.job.ordered != Topics::NONE {
            let has_spare_thread = self.job.ordered.meet(Topics::STATES) && run.options.threads() > 1;
            let play =
                || pass::feed(sinks, has_spare_thread, |consumer| self.play(&matches, &retimings, None, consumer));
            run.with_progress("converting", &self.records.pool, play)?;
        }

        let (mut summary, mut unclaimed, mut open_calls) = (Summary::default(), Unclaimed::default(), Vec::new());
        let tables = std::mem::take(&mut self.shards[0].outcome.tables);
        let RunCatalog { catalog, lives, .. } = self.catalog;
        for (shard, ids) in self.shards.into_iter().zip(&self.ids) {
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
            sinks.merge_saved(Topics::MESSAGES, &share.sums, &matches.ids)?;
        }
        summary.unfinished_calls = unfinished_calls(open_calls, absences, &run.members, &milestones);
        Ok(Conversion { catalog, summary, tables, parts })
    }
}
