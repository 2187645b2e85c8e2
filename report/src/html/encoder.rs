//! Rows, arrows and labels as the page reads them: see `page/data.js`.

use super::labels::{Label, Meaning, Totals};
use super::lanes::{FUNCTION_LANE, INSTANT_LANE};
use super::overview::Overview;
use super::pieces::{Arrow, Mark};
use super::slices::{Key, Piece, Slices};
use super::{NAME_LENGTH, shortened};
use crate::text::inner_frames;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::fmt::Write;
use std::hash::Hash;
use tracemill_analysis::explain::Explanation;
use tracemill_formats::shared::units;
use tracemill_model::Catalog;
use tracemill_sdk::{Counter, Location, Nanos};

/// Numbers things in order of first use.
pub struct Numbered<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn starting_with(first: T) -> Self {
        Self { items: vec![first.clone()], numbers: [(first, 0)].into_iter().collect() }
    }

    pub fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

pub struct Encoder<'a> {
    overview: &'a Overview,
    catalog: &'a Catalog,
    labels: &'a mut Numbered<Label>,
    texts: Numbered<String>,
    /// Sorted.
    lanes: Vec<Key>,
    counters: Vec<Key>,
}

fn sorted_keys<T: Piece>(slices: &Slices<T>) -> Vec<Key> {
    let mut keys = Vec::from_iter(slices.lists.keys().copied());
    keys.sort_unstable();
    keys
}

/// Those of some sorted keys that a location has.
pub fn keys_of(keys: &[Key], location: Location) -> &[Key] {
    &keys[keys.partition_point(|key| key.0 < location)..keys.partition_point(|key| key.0 <= location)]
}

impl<'a> Encoder<'a> {
    pub fn new(overview: &'a Overview, catalog: &'a Catalog, labels: &'a mut Numbered<Label>) -> Self {
        let lanes = sorted_keys(&overview.marks);
        let counters = sorted_keys(&overview.levels);
        Self { overview, catalog, labels, texts: Numbered::starting_with(String::new()), lanes, counters }
    }

    /// What is drawn in these rows: `Drawing`. `places` numbers all the rows that the page has.
    pub fn drawing(mut self, rows: &[Location], places: &FxHashMap<Location, usize>) -> Value {
        let overview = self.overview;
        let rows = Vec::from_iter(rows.iter().map(|&location| self.row(location)));
        let arrows = sorted_keys(&overview.arrows).into_iter().flat_map(|key| &overview.arrows.lists[&key]);
        let arrows = Vec::from_iter(arrows.map(|arrow| self.arrow(arrow, places)));
        let mut drawing = json!({
            "slice": overview.marks.slice(), "counterSlice": overview.levels.slice(), "texts": self.texts.items,
        });
        drawing["rows"] = rows.into();
        drawing["arrows"] = arrows.into();
        drawing
    }

    fn row(&mut self, location: Location) -> Value {
        let overview = self.overview;
        let catalog = self.catalog;
        let lanes = Vec::from(keys_of(&self.lanes, location));
        let lanes = Vec::from_iter(lanes.iter().map(|key| self.lane(key.1, &overview.marks.lists[key])));
        let counters = keys_of(&self.counters, location).iter().map(|key| {
            let info = &catalog[Counter(key.1)];
            let levels = overview.levels.lists[key].iter();
            let levels = Vec::from_iter(levels.map(|level| (level.start, level.least, level.most, level.last)));
            json!({"name": shortened(&info.name), "unit": shortened(&info.unit), "levels": levels})
        });
        let info = &catalog[location];
        let process = shortened(&catalog[info.process_location].name);
        let mut row = json!({"name": shortened(&info.name), "process": process, "counters": Vec::from_iter(counters)});
        row["lanes"] = lanes.into();
        row
    }

    fn lane(&mut self, lane: u32, marks: &[Mark]) -> Value {
        let mut marks = marks.to_vec();
        marks.sort_by_key(|mark| (mark.start, std::cmp::Reverse(mark.end)));
        let mut numbers = String::new();
        let mut previous = 0;
        for mark in marks {
            let extra = match mark.count {
                1 => self.overview.details.get(&mark.detail).map_or(0, |text| self.texts.number(text.clone()) as u64),
                _ => mark.busy,
            };
            let gap = mark.start - std::mem::replace(&mut previous, mark.start);
            let label = self.labels.number(mark.label);
            _ = write!(numbers, "{gap},{},{label},{},{extra},", mark.end - mark.start, mark.count);
        }
        let kind = match lane {
            ..FUNCTION_LANE => "states",
            FUNCTION_LANE => "functions",
            INSTANT_LANE => "instants",
            _ => "spans",
        };
        // As text, since a JSON value for each number would take far more memory.
        json!({"kind": kind, "marks": numbers.trim_end_matches(',')})
    }

    fn arrow(&mut self, arrow: &Arrow, places: &FxHashMap<Location, usize>) -> Value {
        let text = arrow.contents.map(|(tag, bytes)| format!("{}, tag {tag}", units::bytes(bytes as f64)));
        let text = self.texts.number(text.unwrap_or_default());
        let label = self.labels.number(arrow.label);
        json!([places[&arrow.from], places[&arrow.to], arrow.start, arrow.end - arrow.start, label, text])
    }
}

pub fn label(label: Label, catalog: &Catalog, totals: &Totals) -> Value {
    let mut callers = String::new();
    let (name, class, state) = match label.meaning() {
        Meaning::Others => ("others", "", None),
        Meaning::Message => ("Message", "arrow", None),
        Meaning::Arrow(name) => (&catalog[name], "arrow", None),
        Meaning::Instant(name) => (&catalog[name], "instant", None),
        Meaning::State(state) => (&*catalog[state].name, catalog[state].class.name(), Some(state)),
        Meaning::Function(path) => {
            callers = shortened(&inner_frames(&catalog[catalog[path].parent].names, NAME_LENGTH));
            (catalog[path].names.outwards().next().unwrap_or(""), "sampled", catalog[path].state)
        }
    };
    let state = state.map(|state| &catalog[state]);
    json!({
        "name": shortened(name), "class": class, "callers": callers, "color": state.map(|state| state.color.0),
        "source": shortened(&state.and_then(|state| state.source()).unwrap_or_default()),
        "count": totals.counts[label.index()], "busy": totals.busy[label.index()] as f64,
    })
}

/// For each row, the begin and the end of each of its stretches of the critical path.
pub fn critical_path(explanation: &Explanation, places: &FxHashMap<Location, usize>) -> Vec<Vec<[Nanos; 2]>> {
    let mut stretches = vec![Vec::new(); places.len()];
    for segment in &explanation.critical_segments {
        if let Some(&place) = places.get(&segment.who.location) {
            stretches[place].push([segment.time.start, segment.time.end]);
        }
    }
    stretches
}
