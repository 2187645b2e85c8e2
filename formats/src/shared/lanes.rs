//! Lanes, for formats in which things can only nest: spans that overlap go side by side.
//!
//! ```text
//! lane 0   the location itself: its stack of states, or the first spans of a queue
//! lane 1   ├─ 0..5 ─┤   ├─ 6..9 ─┤
//! lane 2        ├─ 3..7 ─┤
//! ```

use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use tracemill_model::{Catalog, Kind, Record};
use tracemill_sdk::{Location, LocationKind, PerLocation, Span};

#[derive(Default)]
pub struct Lanes {
    locations: PerLocation<OfLocation>,
    open: FxHashMap<Span, usize>,
}

#[derive(Default)]
struct OfLocation {
    count: usize,
    stack: Option<usize>,
    free: BinaryHeap<Reverse<usize>>,
}

impl OfLocation {
    fn add(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }
}

impl Lanes {
    /// The lane of a location's states.
    #[inline]
    pub fn of_stack(&mut self, location: Location) -> usize {
        let lanes = self.locations.of(location);
        lanes.stack.unwrap_or_else(|| {
            let lane = lanes.add();
            *lanes.stack.insert(lane)
        })
    }

    /// Gives a span the lowest free lane. Lanes come into use in order.
    pub fn begin(&mut self, catalog: &Catalog, location: Location, span: Span) -> usize {
        if catalog[location].kind != LocationKind::Queue {
            self.of_stack(location);
        }
        let lanes = self.locations.of(location);
        let lane = lanes.free.pop().map_or_else(|| lanes.add(), |free| free.0);
        self.open.insert(span, lane);
        lane
    }

    /// The lane of a state or a span that ends.
    #[inline]
    pub fn leave(&mut self, record: &Record) -> usize {
        match record.kind {
            Kind::SpanEnd { id, .. } => self.end(record.location, id).unwrap_or(0),
            _ => self.of_stack(record.location),
        }
    }

    /// Frees a span's lane, and returns it.
    fn end(&mut self, location: Location, span: Span) -> Option<usize> {
        let lane = self.open.remove(&span)?;
        self.locations.of(location).free.push(Reverse(lane));
        Some(lane)
    }
}

/// The name of a lane of a location.
pub fn lane_name(location: &str, lane: usize) -> String {
    if lane == 0 { location.into() } else { format!("{location} lane {lane}") }
}
