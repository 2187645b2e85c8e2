//! Turns records into the pieces of the timeline, each in its lane.

use super::functions::{Functions, OwnFunctions};
use super::labels::{Label, Meaning, Totals};
use super::pieces::{Arrow, Level, Mark};
use super::shortened;
use super::slices::Key;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_analysis::explain::Jump;
use tracemill_model::{Args, Catalog, Kind, Record};
use tracemill_sdk::{Location, Nanos, PerLocation, Span};

/// A location's lanes are its stack by depth, its sampled functions, its spans, and its instants.
pub const FUNCTION_LANE: u32 = 256;
pub const FIRST_SPAN_LANE: u32 = FUNCTION_LANE + 1;
pub const INSTANT_LANE: u32 = FIRST_SPAN_LANE + u128::BITS;

/// Where the pieces go. `counts` tells how often each label has occurred so far.
pub trait Store: Send + 'static {
    /// What is deeper, or overlaps more, shares the last lane of its sort.
    const STATE_LANES: u32;
    const SPAN_LANES: u32;

    fn mark(&mut self, key: Key, mark: Mark, counts: &[u64]);
    fn level(&mut self, key: Key, level: Level);
    fn arrow(&mut self, arrow: Arrow);
    fn jump(&mut self, from: Location, jump: Jump);
    /// A stretch of the critical path.
    fn critical(&mut self, location: Location, mark: Mark);
    /// A number for the text of some arguments, or 0 if it is not kept.
    fn detail(&mut self, text: impl FnOnce() -> String) -> u64;
}

#[derive(Default)]
struct Open {
    /// The detail of each frame.
    stack: Vec<u64>,
    /// A bit for each lane that a span is in.
    span_lanes: u128,
    functions: Functions,
}

pub struct Lanes<S> {
    pub store: S,
    pub totals: Totals,
    pub lives: PerLocation<Range<Nanos>>,
    own_functions: OwnFunctions,
    open: PerLocation<Open>,
    /// The lane and the detail of each.
    open_spans: FxHashMap<Span, (u32, u64)>,
    open_arrows: FxHashMap<u64, Nanos>,
}

impl<S: Store> Lanes<S> {
    pub fn new(store: S) -> Self {
        let (lives, own_functions, open, open_spans, open_arrows) = Default::default();
        Self { store, totals: Totals::new(), lives, own_functions, open, open_spans, open_arrows }
    }

    pub fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        self.own_functions.catch_up(catalog);
        for record in records {
            self.add_function(catalog, record);
            self.add_recorded(catalog, record);
        }
    }

    fn add_function(&mut self, catalog: &Catalog, &Record { time, location, ref kind }: &Record) {
        let functions = &mut self.open.of(location).functions;
        let ended = match *kind {
            Kind::Begin | Kind::End => functions.end_at(time),
            Kind::Enter { state, full_path, .. } => {
                functions.enter(catalog, &self.own_functions, time, state, full_path)
            }
            Kind::Leave { .. } => functions.leave(time),
            Kind::StackSample { path, .. } | Kind::Blocked { path, .. } => {
                functions.sample(&self.own_functions, time, path)
            }
            _ => None,
        };
        if let Some(mark) = ended {
            self.mark((location, FUNCTION_LANE), mark);
        }
    }

    fn add_recorded(&mut self, catalog: &Catalog, &Record { time, location, ref kind }: &Record) {
        match *kind {
            Kind::Begin => *self.lives.of(location) = time..Nanos::MAX,
            Kind::End => self.lives.of(location).end = time,
            Kind::Enter { ref args, .. } => {
                let detail = self.detail(catalog, args);
                self.open.of(location).stack.push(detail);
            }
            Kind::Leave { state, start, .. } => {
                let stack = &mut self.open.of(location).stack;
                let detail = stack.pop().unwrap_or(0);
                let lane = (stack.len() as u32).min(S::STATE_LANES - 1);
                self.mark((location, lane), Mark::new(start, time, Label::of(Meaning::State(state)), detail));
            }
            Kind::SpanBegin { id, ref args, .. } => {
                let taken = &mut self.open.of(location).span_lanes;
                let lane = taken.trailing_ones().min(S::SPAN_LANES - 1);
                *taken |= 1 << lane;
                let detail = self.detail(catalog, args);
                self.open_spans.insert(id, (lane, detail));
            }
            Kind::SpanEnd { id, state, start } => {
                let (lane, detail) = self.open_spans.remove(&id).unwrap_or_default();
                self.open.of(location).span_lanes &= !(1 << lane);
                let mark = Mark::new(start, time, Label::of(Meaning::State(state)), detail);
                self.mark((location, FIRST_SPAN_LANE + lane), mark);
            }
            Kind::Instant { name, ref args } => {
                let detail = self.detail(catalog, args);
                self.mark((location, INSTANT_LANE), Mark::new(time, time, Label::of(Meaning::Instant(name)), detail));
            }
            Kind::Sample { counter, value } if value.is_finite() => {
                self.store.level((location, counter.0), Level { start: time, least: value, most: value, last: value });
            }
            Kind::ArrowBegin { id, .. } | Kind::Send { id, .. } => _ = self.open_arrows.insert(id, time),
            Kind::ArrowEnd { id, name, from } => {
                self.end_arrow(id, [from, location], time, Label::of(Meaning::Arrow(name)), None);
            }
            Kind::Receive { id, from, tag, bytes, .. } => {
                self.end_arrow(id, [from, location], time, Label::MESSAGE, Some((tag, bytes)));
            }
            Kind::CutArrow { name, start, to, end } => {
                let label = Label::of(Meaning::Arrow(name));
                self.arrow(Arrow { start, end, from: location, to, label, bytes: None, tag: None });
            }
            Kind::CutMessage { bytes, start, to, end } => {
                self.arrow(Arrow {
                    start,
                    end,
                    from: location,
                    to,
                    label: Label::MESSAGE,
                    bytes: Some(bytes),
                    tag: None,
                });
            }
            _ => {}
        }
    }

    fn mark(&mut self, key: Key, mark: Mark) {
        self.totals.add(mark.label, mark.busy);
        self.store.mark(key, mark, &self.totals.counts);
    }

    fn end_arrow(
        &mut self,
        id: u64,
        [from, to]: [Location; 2],
        end: Nanos,
        label: Label,
        contents: Option<(i32, u64)>,
    ) {
        if let Some(start) = self.open_arrows.remove(&id) {
            let (tag, bytes) = contents.unzip();
            self.arrow(Arrow { start, end, from, to, label, bytes, tag });
        }
    }

    fn arrow(&mut self, arrow: Arrow) {
        self.totals.add(arrow.label, 0);
        self.store.arrow(arrow);
    }

    fn detail(&mut self, catalog: &Catalog, args: &Args) -> u64 {
        let Some(args) = args else { return 0 };
        self.store.detail(|| {
            let pairs = Vec::from_iter(args.iter().map(|(name, value)| format!("{} = {value}", &catalog[*name])));
            shortened(&pairs.join(", "))
        })
    }
}
