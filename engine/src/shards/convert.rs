//! The second pass over each shard, and the putting together of what the shards made.

use super::Scanned;
use super::matching::MatchedRecords;
use super::ordered::{self, Interleaved};
use super::store::{Block, Buckets, Folder, Store};
use crate::output::NamedWriter;
use crate::pass::{self, Sinks, Unclaimed};
use crate::run::Run;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use tracemill_analysis::{ANALYSES, Options};
use tracemill_formats::OutputPart;
use tracemill_model::*;
use tracemill_sdk::{Location, Nanos, Table};
use tracemill_spill::budget::SHARD_WRITE_BYTES;
use tracemill_timeline::shards::{OpenCall, RunCatalog, Translation, unfinished_calls};
use tracemill_timeline::{Consumer, Matching, Pass};

/// What is left of one shard.
#[derive(Serialize, Deserialize)]
pub struct Converted {
    events: u64,
    end: Nanos,
    anomalies: Anomalies,
    unclaimed: Unclaimed,
    open_calls: Vec<OpenCall>,
    /// The saved result of each of the job's analyses.
    partials: Vec<Vec<u8>>,
    /// Its own records for the ordered stream, unless they were streamed.
    spooled: Vec<Block>,
}

/// Hands on a shard's records under the run's ids.
struct Translator<'a, F> {
    run: &'a RunCatalog,
    ids: Translation,
    take: F,
}

impl<F: FnMut(&mut Vec<Record>) -> Result<()>> Consumer for Translator<'_, F> {
    fn consume(&mut self, catalog: &Catalog, _: &[Location], records: &mut Vec<Record>) -> Result<()> {
        self.ids.extend(self.run, catalog)?;
        records.iter_mut().for_each(|record| self.ids.record(record));
        (self.take)(records)
    }
}

/// What every shard's conversion needs beside the scan.
struct Inputs<'a> {
    clocks: &'a [Clock],
    matched: &'a MatchedRecords,
    spool: &'a Store,
    parts: &'a Folder,
    pool: &'a FilePool,
    options: &'a Options,
}

fn part_path(parts: &Folder, shard: usize) -> Result<PathBuf> {
    Ok(parts.path()?.join(format!("part-{shard}")))
}

impl Scanned<'_> {
    /// Plays a shard. `take` gets its own records, without those of matching.
    pub(super) fn play(
        &self,
        shard: usize,
        clocks: &[Clock],
        take: impl FnMut(&mut Vec<Record>) -> Result<()>,
    ) -> Result<Converted> {
        let mut translator = Translator { run: &self.catalog, ids: self.translations[shard].for_next_pass(), take };
        let pass = Pass {
            wants: self.job.wants,
            consumer: Some(&mut translator),
            matching: Matching::Done,
            clocks: &clocks[self.shards.range(shard)],
            stripe: self.shards.stripe_of_shard(shard),
        };
        let (mut outcome, dispatched) = pass::play(self.shards.processes(shard), pass)?;
        outcome.open_calls.iter_mut().for_each(|call| translator.ids.open_call(call));
        let Summary { events, end, anomalies, .. } = outcome.summary;
        let open_calls = outcome.open_calls;
        let unclaimed = dispatched.unclaimed;
        Ok(Converted { events, end, anomalies, unclaimed, open_calls, partials: Vec::new(), spooled: Vec::new() })
    }

    fn sinks_of(&self, shard: usize, inputs: &Inputs) -> Result<Sinks<'static>> {
        let name = &self.job.output_name;
        let open = |format: &crate::output::PartFormat| {
            let path = &part_path(inputs.parts, shard)?;
            let part = OutputPart {
                path,
                index: shard,
                count: self.shards.count,
                pool: inputs.pool,
                compress: format.compress,
            };
            let sink = (format.writer()?.open)(part).with_context(|| format!("cannot write {name}"))?;
            anyhow::Ok(NamedWriter { sink, name: name.clone(), folder: None, parts: None })
        };
        let creators = self.job.analyses.iter().filter_map(|&position| ANALYSES.get(position)?.create);
        Ok(Sinks {
            writer: self.job.part_format.as_ref().map(open).transpose()?,
            analyses: creators.map(|create| create(inputs.options)).collect(),
            ..Sinks::default()
        })
    }

    /// Converts a shard into a part and partial tables, and spools what the sinks of the whole run need.
    fn convert_apart(&self, shard: usize, inputs: &Inputs) -> Result<Converted> {
        let catalog = &self.catalog.catalog;
        let mut sinks = self.sinks_of(shard, inputs)?;
        let mut interleaved = Interleaved::new(catalog, inputs.matched.of_shard(shard), &mut sinks)?;
        let mut buckets = Buckets::new(1);
        let mut spooled = Vec::new();
        let mut converted = self.play(shard, inputs.clocks, |records| {
            for record in records.drain(..) {
                if self.job.ordered.meet(Topics::of_one(&record)) {
                    buckets.add(0, &record)?;
                }
                interleaved.add(record)?;
            }
            if buckets.bytes >= SHARD_WRITE_BYTES {
                spooled.extend(inputs.spool.put(&mut buckets)?);
            }
            Ok(())
        })?;
        interleaved.finish()?;
        spooled.extend(inputs.spool.put(&mut buckets)?);
        converted.spooled = spooled.into_iter().map(|(_, block)| block).collect();
        for partial in sinks.analyses.iter_mut().filter_map(|analysis| analysis.as_partial()) {
            converted.partials.push(partial.save(catalog)?);
        }
        if let Some(NamedWriter { sink, name, .. }) = sinks.writer {
            let mut summary = Summary::default();
            sink.finish(catalog, &mut summary).with_context(|| format!("cannot write {name}"))?;
            converted.anomalies.absorb(summary.anomalies);
        }
        Ok(converted)
    }

    fn convert_all_apart(&self, run: &Run, inputs: &Inputs) -> Result<Vec<Converted>> {
        let team = run.options.team();
        run.with_progress("converting", || team.map(self.shards.count, |shard| self.convert_apart(shard, inputs)))
    }
}

/// The work of a rank other than 0.
pub fn assist(run: &Run, mut scanned: Scanned, corrections: &[Clock], options: &Options) -> Result<()> {
    let clocks = &run.shifted_to_origin(corrections);
    let matched = &scanned.finish_matching(run.options.team(), clocks)?;
    let spool = &Store::new("records", &scanned.folder, run.options.team());
    let inputs = Inputs { clocks, matched, spool, parts: &scanned.folder, pool: &run.inputs.pool, options };
    scanned.convert_all_apart(run, &inputs).map(drop)
}

/// What a conversion leaves, whether it was in shards or whole.
pub struct Conversion {
    pub catalog: Catalog,
    pub summary: Summary,
    /// The modules' own.
    pub tables: Vec<Table>,
    /// Where the parts lie until the writer has finished.
    pub _parts: Option<Folder>,
}

pub fn convert(
    run: &Run,
    mut scanned: Scanned,
    corrections: &[Clock],
    sinks: &mut Sinks,
    options: &Options,
) -> Result<Conversion> {
    let clocks = &run.shifted_to_origin(corrections);
    let matched = scanned.finish_matching(run.options.team(), clocks)?;
    let threads = run.options.threads();
    let parts = Folder::new(scanned.job.folder.clone());
    sinks.takes_parts = scanned.job.has_sinks_in_shards();
    let shards = if scanned.job.is_streamed {
        let stream = |consumer: &mut dyn Consumer| ordered::stream(&scanned, clocks, &matched, threads, consumer);
        run.with_progress("converting", || pass::feed(sinks, threads, stream))?
    } else {
        let spool = &Store::new("records", &scanned.folder, run.options.team());
        let inputs = Inputs { clocks, matched: &matched, spool, parts: &parts, pool: &run.inputs.pool, options };
        let shards = scanned.convert_all_apart(run, &inputs)?;
        let spooled = Vec::from_iter(shards.iter().map(|shard| &shard.spooled[..]));
        let threads = if scanned.job.ordered == Topics::ALL { threads } else { 1 };
        pass::feed(sinks, threads, |consumer| {
            ordered::replay(&scanned.catalog.catalog, spool, &spooled, &matched, consumer)
        })?;
        shards
    };

    let mut summary = Summary::default();
    let mut unclaimed = Unclaimed::default();
    let mut open_calls = Vec::new();
    for (index, shard) in shards.into_iter().enumerate() {
        summary.events += shard.events;
        summary.end = summary.end.max(shard.end);
        summary.anomalies.absorb(shard.anomalies);
        unclaimed.merge(shard.unclaimed);
        open_calls.extend(shard.open_calls);
        let merging = sinks.analyses.iter_mut().filter_map(|analysis| analysis.as_partial());
        merging.zip(&shard.partials).try_for_each(|(analysis, saved)| analysis.merge_saved(saved))?;
        if let Some(NamedWriter { sink, name, .. }) =
            sinks.writer.as_mut().filter(|_| scanned.job.part_format.is_some())
        {
            sink.add_part(&part_path(&parts, index)?).with_context(|| format!("cannot write {name}"))?;
        }
    }
    unclaimed.report(&mut summary.anomalies);
    summary.unfinished_calls = unfinished_calls(open_calls, matched.absences, &run.members, &scanned.milestones);
    summary.anomalies.absorb(matched.anomalies);
    Ok(Conversion { catalog: scanned.catalog.catalog, summary, tables: scanned.tables, _parts: Some(parts) })
}
