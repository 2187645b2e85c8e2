//! Gathers the timeline from the records, in memory that does not grow with the run's length.

use super::pieces::{Arrow, ArrowLabel, Label, Level, Mark};
use super::shortened;
use super::slices::Slices;
use rustc_hash::FxHashMap;
use tracemill_model::{Args, Catalog, Kind, Record};
use tracemill_sdk::{Location, Nanos, PerLocation, Span};

/// A location's lanes are its stack by depth, then its spans, then its instants. What is deeper,
/// or overlaps more, shares the last lane of its sort.
pub const FIRST_SPAN_LANE: u32 = 24;
pub const INSTANT_LANE: u32 = FIRST_SPAN_LANE + 16;
const DETAIL_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Open {
    /// The detail of each frame.
    stack: Vec<u32>,
    /// A bit for each lane that a span is in.
    span_lanes: u32,
}

pub struct Overview {
    pub marks: Slices<Mark>,
    pub levels: Slices<Level>,
    pub arrows: Slices<Arrow>,
    /// By label.
    pub counts: Vec<u64>,
    pub arrow_count: u64,
    /// The texts of arguments, each with its number.
    pub details: FxHashMap<String, u32>,
    pub lacks_details: bool,
    detail_bytes: usize,
    open: PerLocation<Open>,
    /// The lane and the detail of each.
    open_spans: FxHashMap<Span, (u32, u32)>,
    open_arrows: FxHashMap<u64, Nanos>,
}

impl Overview {
    pub fn new() -> Self {
        Self {
            marks: Slices::new(400_000),
            levels: Slices::new(100_000),
            arrows: Slices::new(100_000),
            counts: vec![0],
            arrow_count: 0,
            details: FxHashMap::default(),
            lacks_details: false,
            detail_bytes: 0,
            open: PerLocation::default(),
            open_spans: FxHashMap::default(),
            open_arrows: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, catalog: &Catalog, record: &Record) {
        let &Record { time, location, ref kind } = record;
        match *kind {
            Kind::Enter { ref args, .. } => {
                let detail = self.detail(catalog, args);
                self.open.of(location).stack.push(detail);
            }
            Kind::Leave { state, start, .. } => {
                let stack = &mut self.open.of(location).stack;
                let detail = stack.pop().unwrap_or(0);
                let lane = (stack.len() as u32).min(FIRST_SPAN_LANE - 1);
                self.mark(record, lane, start, Label::state(state), detail);
            }
            Kind::SpanBegin { id, ref args, .. } => {
                let taken = &mut self.open.of(location).span_lanes;
                let lane = taken.trailing_ones().min(INSTANT_LANE - FIRST_SPAN_LANE - 1);
                *taken |= 1 << lane;
                let detail = self.detail(catalog, args);
                self.open_spans.insert(id, (lane, detail));
            }
            Kind::SpanEnd { id, state, start } => {
                let (lane, detail) = self.open_spans.remove(&id).unwrap_or_default();
                self.open.of(location).span_lanes &= !(1 << lane);
                self.mark(record, FIRST_SPAN_LANE + lane, start, Label::state(state), detail);
            }
            Kind::Instant { name, ref args } => {
                let detail = self.detail(catalog, args);
                self.mark(record, INSTANT_LANE, time, Label::instant(name), detail);
            }
            Kind::Sample { counter, value } if value.is_finite() => {
                self.levels.push(
                    (location, counter.0),
                    Level { start: time, least: value, most: value, last: value },
                    &[],
                );
            }
            Kind::ArrowBegin { id, .. } | Kind::Send { id, .. } => _ = self.open_arrows.insert(id, time),
            Kind::ArrowEnd { id, name, from } => self.arrow(record, id, from, ArrowLabel::Named(name)),
            Kind::Receive { id, from, tag, bytes, .. } => {
                self.arrow(record, id, from, ArrowLabel::Message { tag, bytes })
            }
            _ => {}
        }
    }

    fn mark(&mut self, record: &Record, lane: u32, start: Nanos, label: Label, detail: u32) {
        let index = label.0 as usize;
        self.counts.resize(self.counts.len().max(index + 1), 0);
        self.counts[index] += 1;
        let mark = Mark { start, end: record.time, busy: record.time - start, count: 1, label, detail };
        self.marks.push((record.location, lane), mark, &self.counts);
    }

    fn arrow(&mut self, record: &Record, id: u64, from: Location, label: ArrowLabel) {
        if let Some(start) = self.open_arrows.remove(&id) {
            self.arrow_count += 1;
            self.arrows.push((from, 0), Arrow { start, end: record.time, to: record.location, label }, &[]);
        }
    }

    fn detail(&mut self, catalog: &Catalog, args: &Args) -> u32 {
        let Some(args) = args else { return 0 };
        if self.detail_bytes > DETAIL_BYTES {
            self.lacks_details = true;
            return 0;
        }
        let pairs: Vec<_> = args.iter().map(|(name, value)| format!("{} = {value}", &catalog[*name])).collect();
        let next = self.details.len() as u32 + 1;
        *self.details.entry(shortened(&pairs.join(", "))).or_insert_with_key(|text| {
            self.detail_bytes += text.len() + size_of::<String>();
            next
        })
    }
}
