//! Rows, arrows and labels as the page reads them: see `page/data.js`.

use super::labels::{Label, Meaning, Totals};
use super::lanes::{FUNCTION_LANE, INSTANT_LANE};
use super::overview::Overview;
use super::pieces::{Arrow, Mark};
use super::rows::Row;
use super::slices::{Key, Piece, Slices};
use super::{NAME_LENGTH, shortened, shortened_to};
use crate::text::inner_frames;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::hash::Hash;
use tracemill_formats::shared::units;
use tracemill_model::Catalog;
use tracemill_sdk::{Counter, Location};

/// A search finds a name by any part of it, up to this length.
const SEARCHED_LENGTH: usize = 8000;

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

/// Those that any member of a row has, among some sorted keys.
pub fn lanes_of(keys: &[Key], row: &Row) -> BTreeSet<u32> {
    row.members.iter().flat_map(|member| keys_of(keys, member.location)).map(|&(_, lane)| lane).collect()
}

fn pieces_of<T: Piece>(slices: &Slices<T>, row: &Row, list: u32) -> Vec<T> {
    row.members.iter().filter_map(|member| slices.lists.get(&(member.location, list))).flatten().copied().collect()
}

impl<'a> Encoder<'a> {
    pub fn new(overview: &'a Overview, catalog: &'a Catalog, labels: &'a mut Numbered<Label>) -> Self {
        let lanes = sorted_keys(&overview.marks);
        let counters = sorted_keys(&overview.levels);
        Self { overview, catalog, labels, texts: Numbered::starting_with(String::new()), lanes, counters }
    }

    /// What is drawn in these rows: `Drawing`. `places` numbers all the rows that the page has.
    pub fn drawing(mut self, rows: &[&Row], places: &FxHashMap<Location, usize>) -> Value {
        let overview = self.overview;
        let rows = Vec::from_iter(rows.iter().map(|row| self.row(row, places)));
        let arrows = sorted_keys(&overview.arrows).into_iter().flat_map(|key| &overview.arrows.lists[&key]);
        let arrows = Vec::from_iter(arrows.map(|arrow| self.arrow(arrow, places)));
        let mut drawing = json!({
            "slice": overview.marks.slice(), "counterSlice": overview.levels.slice(), "texts": self.texts.items,
        });
        drawing["rows"] = rows.into();
        drawing["arrows"] = arrows.into();
        drawing
    }

    fn row(&mut self, row: &Row, places: &FxHashMap<Location, usize>) -> Value {
        let overview = self.overview;
        let mut lanes = Vec::new();
        for lane in lanes_of(&self.lanes, row) {
            let kind = match lane {
                ..FUNCTION_LANE => "states",
                FUNCTION_LANE => "functions",
                INSTANT_LANE => "instants",
                _ => "spans",
            };
            lanes.push(json!({"kind": kind, "marks": self.marks(pieces_of(&overview.marks, row, lane))}));
        }
        let counters = row.members.iter().flat_map(|member| keys_of(&self.counters, member.location)).map(|key| {
            let info = &self.catalog[Counter(key.1)];
            let levels = overview.levels.lists[key].iter();
            let levels = Vec::from_iter(levels.map(|level| (level.start, level.least, level.most, level.last)));
            json!({"name": shortened(&info.name), "unit": shortened(&info.unit), "levels": levels})
        });
        let mut encoded = json!({"counters": Vec::from_iter(counters)});
        encoded["path"] = self.marks(pieces_of(&overview.critical_path, row, 0)).into();
        encoded["jumps"] = self.jumps(row, places).into();
        encoded["lanes"] = lanes.into();
        encoded
    }

    /// As text, like marks. One to a row that the page does not have leads to row -1.
    fn jumps(&mut self, row: &Row, places: &FxHashMap<Location, usize>) -> String {
        let mut jumps = pieces_of(&self.overview.jumps, row, 0);
        jumps.sort_by_key(|jump| jump.start);
        let mut numbers = String::new();
        let mut previous = 0;
        for jump in jumps {
            let gap = jump.start - std::mem::replace(&mut previous, jump.start);
            let to = places.get(&jump.to).map_or(-1, |&place| place as i64);
            let ahead = i128::from(jump.to_time) - i128::from(jump.start);
            let path = self.texts.number(shortened(&inner_frames(&self.catalog[jump.path].names, NAME_LENGTH)));
            _ = write!(numbers, "{gap},{},{},{to},{ahead},{path},", jump.end - jump.start, jump.kind as u8);
        }
        numbers.pop();
        numbers
    }

    /// As text, since a JSON value for each number would take far more memory.
    fn marks(&mut self, mut marks: Vec<Mark>) -> String {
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
        numbers.pop();
        numbers
    }

    fn arrow(&mut self, arrow: &Arrow, places: &FxHashMap<Location, usize>) -> Value {
        let tag = arrow.tag.map_or(String::new(), |tag| format!(", tag {tag}"));
        let text = arrow.bytes.map(|bytes| units::bytes(bytes as f64) + &tag);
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
    let whole_name = Some(shortened_to(name, SEARCHED_LENGTH)).filter(|whole| *whole != shortened(name));
    json!({
        "name": shortened(name), "wholeName": whole_name, "class": class, "callers": callers, "color": state.map(|state| state.color.0),
        "source": shortened(&state.and_then(|state| state.source()).unwrap_or_default()),
        "count": totals.counts[label.index()], "busy": totals.busy[label.index()] as f64,
    })
}
