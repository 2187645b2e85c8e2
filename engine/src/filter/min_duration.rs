//! Drops states and spans that are too short. A beginning is kept aside until it is old enough,
//! and everything else waits that long in a queue.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::Reorder;

pub struct MinDuration {
    least: Nanos,
    /// What a window cut at these times may have been longer, and stays.
    edges: Range<Nanos>,
    queue: Reorder<Record>,
    /// The innermost frames of each location that are not known to be long enough.
    frames: BTreeMap<Location, Vec<Record>>,
    spans: BTreeMap<Span, Record>,
    /// A command follows the beginning of its span.
    last_span: Option<Span>,
    pub kept: u64,
}

impl MinDuration {
    pub fn new(least: Nanos, edges: Range<Nanos>) -> Self {
        let (queue, frames, spans) = Default::default();
        Self { least, edges, queue, frames, spans, last_span: None, kept: 0 }
    }

    fn stays(&self, start: Nanos, end: Nanos) -> bool {
        end - start >= self.least
            || (end > start && ((start > 0 && start == self.edges.start) || end == self.edges.end))
    }

    pub fn apply(
        &mut self,
        records: &mut Vec<Record>,
        at_end: bool,
        mut out: impl FnMut(&[Record]) -> io::Result<()>,
    ) -> io::Result<()> {
        let now = if at_end { Nanos::MAX } else { records.last().map_or(0, |last| last.time) };
        records.drain(..).for_each(|record| self.add(record));
        let Some(old_enough) = now.checked_sub(self.least) else { return self.queue.trim() };
        for young in self.frames.values_mut() {
            young
                .drain(..young.partition_point(|frame| frame.time <= old_enough))
                .for_each(|frame| self.queue.push(frame));
        }
        self.frames.retain(|_, young| !young.is_empty());
        let old: Vec<Span> =
            self.spans.iter().filter(|(_, begin)| begin.time <= old_enough).map(|(&id, _)| id).collect();
        old.iter().filter_map(|id| self.spans.remove(id)).for_each(|begin| self.queue.push(begin));
        while self.queue.release(if at_end { now } else { old_enough }, records)? {
            out(records)?;
        }
        self.queue.trim()
    }

    fn add(&mut self, record: Record) {
        match &record.kind {
            Kind::Enter { .. } => return self.frames.entry(record.location).or_default().push(record),
            &Kind::Leave { start, .. } => {
                let stays = self.stays(start, record.time);
                let young = self.frames.entry(record.location).or_default();
                if !stays && young.pop().is_some() {
                    return;
                }
                young.drain(..).for_each(|frame| self.queue.push(frame));
                self.kept += 1;
            }
            &Kind::SpanBegin { id, .. } => {
                self.last_span = Some(id);
                self.spans.insert(id, record);
                return;
            }
            Kind::Command(command) if !self.stays(record.time, command.end) => return,
            Kind::Command(_) => self
                .last_span
                .and_then(|id| self.spans.remove(&id))
                .into_iter()
                .for_each(|begin| self.queue.push(begin)),
            &Kind::SpanEnd { id, start, .. } => {
                match self.spans.remove(&id) {
                    Some(_) if !self.stays(start, record.time) => return,
                    begin => begin.into_iter().for_each(|begin| self.queue.push(begin)),
                }
                self.kept += 1;
            }
            _ => {}
        }
        self.queue.push(record);
    }
}
