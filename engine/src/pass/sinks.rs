//! Gives each batch of records to the writer and the analyses.

use crate::filter::Filter;
use crate::output::NamedWriter;
use anyhow::{Context, Result};
use std::cell::LazyCell;
use std::io;
use tracemill_analysis::explain::Explain;
use tracemill_model::*;
use tracemill_sdk::Location;
use tracemill_timeline::Consumer;

#[derive(Default)]
pub struct Sinks<'a> {
    pub filter: Option<Filter<'a>>,
    pub writer: Option<NamedWriter>,
    pub analyses: Vec<Box<dyn Analysis>>,
    /// It alone sees the run ahead of the filter.
    pub explain: Option<Explain>,
    /// The analyses that merge get the shards' results instead of records.
    pub takes_sums: bool,
}

impl Sinks<'_> {
    /// The result of each analysis that merges.
    pub fn save(&mut self, catalog: &Catalog) -> io::Result<Vec<Vec<u8>>> {
        self.analyses.iter_mut().filter_map(|analysis| analysis.as_partial()).map(|sum| sum.save(catalog)).collect()
    }

    /// Adds what other sinks have saved, which had only the analyses of these topics.
    pub fn merge_saved(&mut self, topics: Topics, saved: &[Vec<u8>], ids: &Renumbering) -> io::Result<()> {
        let concerned = self.analyses.iter_mut().filter(|analysis| analysis.topics().meet(topics));
        let mut sums = concerned.filter_map(|analysis| analysis.as_partial()).zip(saved);
        sums.try_for_each(|(sum, saved)| sum.merge_saved(saved, ids))
    }

    pub fn finish_writer(&mut self, catalog: &Catalog, summary: &mut Summary) -> Result<()> {
        let Some(NamedWriter { sink, name, .. }) = self.writer.take() else { return Ok(()) };
        sink.finish(catalog, summary).with_context(|| format!("cannot write {name}"))
    }

    /// `present` has the topics of the records, if the caller knows them. No records mean the end, and empty the filter.
    pub fn take(&mut self, catalog: &Catalog, records: &[Record], present: Option<Topics>) -> Result<()> {
        if let Some(explain) = &mut self.explain {
            explain.add(catalog, records);
        }
        let mut show = |records: &[Record]| {
            let present = LazyCell::new(|| present.unwrap_or_else(|| Topics::of(records)));
            for analysis in &mut self.analyses {
                let is_merged = self.takes_sums && analysis.as_partial().is_some();
                if !is_merged && (analysis.topics().meet(Topics::STATES) || analysis.topics().meet(*present)) {
                    analysis.add(catalog, records);
                }
            }
            let writer = self.writer.as_mut().filter(|writer| writer.parts.is_none());
            writer.map_or(Ok(()), |writer| writer.sink.write(catalog, records))
        };
        let shown = match &mut self.filter {
            Some(filter) => filter.apply(catalog, records, show),
            None => show(records),
        };
        match &self.writer {
            Some(writer) => shown.with_context(|| format!("cannot write {}", writer.name)),
            None => Ok(shown?),
        }
    }
}

impl Consumer for Sinks<'_> {
    fn consume(&mut self, catalog: &Catalog, _: &[Location], records: &mut Vec<Record>) -> Result<()> {
        self.take(catalog, records, None).map(|()| clear(catalog, records))
    }
}

/// In many runs no record owns anything, and a call to drop each would cost as much as its analysis.
pub fn clear(catalog: &Catalog, records: &mut Vec<Record>) {
    if !catalog.has_boxes {
        debug_assert!(!records.iter().any(Record::owns_memory));
        std::mem::forget(records.drain(..));
    }
    records.clear();
}
