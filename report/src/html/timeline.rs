//! The timeline as the page reads it: `Timeline` in `page/data.js`.

use super::overview::{FIRST_SPAN_LANE, INSTANT_LANE, Overview};
use super::pieces::{ArrowLabel, Label, Mark, Meaning};
use super::{Gathered, embedded, rows, shortened};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::hash::Hash;
use tracemill_analysis::explain::{Explanation, Segment};
use tracemill_model::Catalog;
use tracemill_model::units;
use tracemill_sdk::{Counter, Location, Nanos};

const MOST_ROWS: usize = 256;
const MOST_MARKS: usize = 200_000;
/// Below this, a timeline that is still too large loses rows as well as detail.
const FEW_MARKS: usize = 30_000;
const COUNTERS_IN_ROW: usize = 12;

/// The finest timeline that fits in `room` bytes.
pub fn within(room: usize, gathered: Gathered, explanation: &Explanation) -> String {
    let Gathered { mut overview, catalog, window } = gathered;
    let all = rows::all(&overview, &catalog);
    let path = critical_path(explanation);
    let counter_count = overview.levels.lists.len();
    let mut shown = all.clone();
    let mut most_rows = MOST_ROWS;
    let mut most_marks = MOST_MARKS;
    loop {
        shown = rows::choose(&shown, most_rows, &overview, explanation);
        let places: FxHashMap<Location, usize> = shown.iter().copied().zip(0..).collect();
        keep_only(&mut overview, &places, most_marks);
        let mut encoder = Encoder::new(&overview, &catalog);
        let rows: Vec<_> = shown
            .iter()
            .map(|&location| encoder.row(location, path.get(&location).map_or(&[], Vec::as_slice)))
            .collect();
        let arrows: Vec<_> = shown.iter().flat_map(|&location| encoder.arrows(location, &places)).collect();
        let mut timeline = json!({
            "begin": window.start, "end": window.end,
            "slice": overview.marks.slice(), "counterSlice": overview.levels.slice(),
            "rowCount": all.len(), "arrowCount": overview.arrow_count, "counterCount": counter_count,
            "lacksDetails": overview.lacks_details,
            "labels": Vec::from_iter(encoder.labels.items.iter().map(|&label| encoder.label(label))),
            "texts": encoder.texts.items,
        });
        timeline["rows"] = rows.into();
        timeline["arrows"] = arrows.into();
        let text = embedded(&timeline);
        if text.len() <= room || shown.is_empty() {
            return text;
        }
        most_marks = most_marks * 2 / 3;
        if most_marks < FEW_MARKS && (shown.len() > 1 || most_marks == 0) {
            most_rows = shown.len() / 2;
        }
    }
}

/// By location, the begin and the end of each of its stretches.
fn critical_path(explanation: &Explanation) -> FxHashMap<Location, Vec<[Nanos; 2]>> {
    let mut stretches = FxHashMap::<Location, Vec<_>>::default();
    for Segment { who, time } in &explanation.critical_segments {
        stretches.entry(who.location).or_default().push([time.start, time.end]);
    }
    stretches
}

fn keep_only(overview: &mut Overview, rows: &FxHashMap<Location, usize>, most_marks: usize) {
    let mut counters: Vec<_> = overview.levels.lists.keys().copied().filter(|key| rows.contains_key(&key.0)).collect();
    counters.sort();
    let by_row = counters.chunk_by(|a, b| a.0 == b.0);
    let counters: Vec<_> = by_row.flat_map(|row| row.iter().take(COUNTERS_IN_ROW).copied()).collect();
    overview.marks.retain(|key, _| rows.contains_key(&key.0));
    overview.levels.retain(|key, _| counters.binary_search(&key).is_ok());
    overview.arrows.retain(|key, arrows| {
        arrows.retain(|arrow| rows.contains_key(&arrow.to));
        rows.contains_key(&key.0)
    });
    overview.marks.shrink_to(most_marks, &overview.counts);
    overview.levels.shrink_to(most_marks / 8, &[]);
    overview.arrows.shrink_to(most_marks / 10, &[]);
}

/// Numbers things in order of first use.
struct Numbered<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn starting_with(first: T) -> Self {
        Self { items: vec![first.clone()], numbers: [(first, 0)].into_iter().collect() }
    }

    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

struct Encoder<'a> {
    overview: &'a Overview,
    catalog: &'a Catalog,
    details: FxHashMap<u32, &'a str>,
    labels: Numbered<Label>,
    texts: Numbered<String>,
}

impl<'a> Encoder<'a> {
    fn new(overview: &'a Overview, catalog: &'a Catalog) -> Self {
        let details = overview.details.iter().map(|(text, &number)| (number, text.as_str())).collect();
        let labels = Numbered::starting_with(Label::OTHERS);
        let texts = Numbered::starting_with(String::new());
        Self { overview, catalog, details, labels, texts }
    }

    fn row(&mut self, location: Location, path: &[[Nanos; 2]]) -> Value {
        let overview = self.overview;
        let catalog = self.catalog;
        let lanes = (0..=INSTANT_LANE).filter_map(|lane| Some((lane, overview.marks.lists.get(&(location, lane))?)));
        let lanes: Vec<_> = lanes.map(|(lane, marks)| self.lane(lane, marks)).collect();
        let mut counters: Vec<_> = overview.levels.lists.iter().filter(|(key, _)| key.0 == location).collect();
        counters.sort_by_key(|counter| counter.0);
        let counters = counters.into_iter().map(|(&(_, counter), levels)| {
            let info = &catalog[Counter(counter)];
            let levels = Vec::from_iter(levels.iter().map(|level| (level.start, level.least, level.most, level.last)));
            json!({"name": shortened(&info.name), "unit": shortened(&info.unit), "levels": levels})
        });
        let info = &catalog[location];
        let name = shortened(&info.name);
        let process = shortened(&catalog[info.process_location].name);
        let mut row = json!({"name": name, "process": process, "path": path, "counters": Vec::from_iter(counters)});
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
                1 => self.texts.number(self.details.get(&mark.detail).copied().unwrap_or("").into()) as u64,
                _ => mark.busy,
            };
            let gap = mark.start - std::mem::replace(&mut previous, mark.start);
            let label = self.labels.number(mark.label);
            numbers += &format!("{gap},{},{label},{},{extra},", mark.end - mark.start, mark.count);
        }
        let kind = match lane {
            ..FIRST_SPAN_LANE => "states",
            INSTANT_LANE => "instants",
            _ => "spans",
        };
        // As text, since a JSON value for each number would take far more memory.
        json!({"kind": kind, "marks": numbers.trim_end_matches(',')})
    }

    fn arrows(&mut self, from: Location, rows: &FxHashMap<Location, usize>) -> Vec<Value> {
        let arrows = self.overview.arrows.lists.get(&(from, 0)).into_iter().flatten();
        let encoded = arrows.map(|arrow| {
            let text = match arrow.label {
                ArrowLabel::Named(name) => shortened(&self.catalog[name]),
                ArrowLabel::Message { tag, bytes } => format!("Message of {}, tag {tag}", units::bytes(bytes as f64)),
            };
            json!([rows[&from], rows[&arrow.to], arrow.start, arrow.end - arrow.start, self.texts.number(text)])
        });
        encoded.collect()
    }

    fn label(&self, label: Label) -> Value {
        let (name, class, color, source) = match label.meaning() {
            Meaning::Others => ("others", "", None, None),
            Meaning::Instant(name) => (&self.catalog[name], "instant", None, None),
            Meaning::State(state) => {
                let info = &self.catalog[state];
                (&*info.name, info.class.name(), Some(info.color.0), info.source())
            }
        };
        let source = shortened(&source.unwrap_or_default());
        let count = self.overview.counts[label.0 as usize];
        json!({"name": shortened(name), "class": class, "color": color, "source": source, "count": count})
    }
}
