//! The page of `tracemill view`, which holds only the names and asks for each view: see `page/server.js`.

use super::encoder::{self, Encoder, Numbered};
use super::figures::{self, Limits};
use super::index::{Index, LabelBits, Search, Searched, View};
use super::labels::{Label, Totals};
use super::{Contents, Gathered, Gatherer, Origin, embedded, rows, write_page};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use std::io;
use std::sync::mpsc::Receiver;
use tracemill_model::{Catalog, Sink};
use tracemill_sdk::{Location, Nanos};

const LIMITS: Limits = Limits { table_rows: 10_000, table_bytes: 30_000_000, thread_bars: 4096 };
/// No screen shows more.
const MOST_SLICES: u64 = 8192;
const MOST_ROWS: usize = 512;

/// A run that is being indexed.
pub struct Indexing(Receiver<Gathered<Index>>);

pub struct ServedRun {
    page: Vec<u8>,
    index: Index,
    catalog: Catalog,
    totals: Totals,
    labels: Numbered<Label>,
    rows: Vec<Location>,
    places: FxHashMap<Location, usize>,
    /// In the order in which a search goes through what starts at one time, each with its row and its lane there.
    searched: Vec<(Searched, [usize; 2])>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Question {
    /// For the `Drawing` of some rows, in slices no shorter than `grain`.
    View { begin: Nanos, end: Nanos, grain: f64, rows: Vec<usize>, arrows: bool },
    /// For the `Hit` with one of these labels that follows a start, a row and a lane, or that precedes them.
    Find { labels: Vec<usize>, from: Option<(Nanos, [usize; 2])>, backwards: bool },
}

impl Indexing {
    /// The sink must have finished before [`Self::finish`].
    pub fn new() -> io::Result<(Self, Box<dyn Sink>)> {
        let (sink, gathered) = Gatherer::sink(Index::new()?);
        Ok((Self(gathered), sink))
    }

    pub fn finish(self, contents: &Contents, origin: &Origin) -> io::Result<ServedRun> {
        let Gathered { store: mut index, totals, catalog, window } = self.0.try_recv().map_err(io::Error::other)?;
        let outline = index.finish(&totals.counts)?;
        let rows = rows::all(&outline, &catalog);
        let places: FxHashMap<Location, usize> = rows.iter().copied().zip(0..).collect();
        let mut labels = Numbered::starting_with(Label::OTHERS);
        totals.labels().for_each(|label| _ = labels.number(label));

        let mut timeline = Encoder::new(&outline, &catalog, &mut labels).drawing(&rows, &places);
        timeline["labels"] = labels.items.iter().map(|&label| encoder::label(label, &catalog, &totals)).collect();
        timeline["path"] = encoder::critical_path(contents.explanation, &places).into();
        timeline["begin"] = window.start.into();
        timeline["end"] = window.end.into();
        timeline["isServed"] = true.into();
        let mut report = figures::report(contents, &catalog, origin, &LIMITS).json;
        report["sources"] = figures::sources(contents, origin);
        let mut page = Vec::new();
        write_page(&mut page, &embedded(&report), &embedded(&timeline), "'self'")?;

        let mut lanes = Vec::from_iter(outline.marks.lists.into_keys());
        lanes.sort_unstable();
        let searched = rows.iter().enumerate().flat_map(|(row, &location)| {
            let lanes = encoder::keys_of(&lanes, location).iter().map(|key| Some(key.1)).chain([None]);
            lanes.enumerate().map(move |(place, lane)| ((location, lane), [row, place]))
        });
        let searched = searched.collect();
        Ok(ServedRun { page, index, catalog, totals, labels, rows, places, searched })
    }
}

impl ServedRun {
    pub fn page(&self) -> &[u8] {
        &self.page
    }

    /// Both are JSON. An error of kind `InvalidInput` is the question's fault.
    pub fn answer(&mut self, question: &[u8]) -> io::Result<String> {
        let question = serde_json::from_slice(question);
        let question = question.map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        Ok(self.answer_to(&question)?.to_string())
    }

    fn answer_to(&mut self, question: &Question) -> io::Result<Value> {
        match *question {
            Question::View { begin, end, grain, ref rows, arrows } => {
                if end < begin || rows.len() > MOST_ROWS {
                    return Err(io::ErrorKind::InvalidInput.into());
                }
                let shift = (grain as Nanos).max((end - begin) / MOST_SLICES).checked_ilog2();
                // Whole slices, so that the sums at the edges are whole too.
                let low_bits = (1 << shift.unwrap_or(0)) - 1;
                let view = View { time: begin & !low_bits..=end | low_bits, shift };
                let rows = picked(&self.rows, rows)?;
                let overview = self.index.view(&view, &rows, arrows, &self.totals.counts)?;
                Ok(Encoder::new(&overview, &self.catalog, &mut self.labels).drawing(&rows, &self.places))
            }
            Question::Find { ref labels, from, backwards } => {
                let mut labels = picked(&self.labels.items, labels)?;
                labels.sort_unstable();
                self.find(&labels, from, backwards)
            }
        }
    }

    fn find(&self, labels: &[Label], from: Option<(Nanos, [usize; 2])>, is_backwards: bool) -> io::Result<Value> {
        let mut bits = LabelBits::default();
        labels.iter().for_each(|&label| bits.add(label));
        let mut lists = Vec::from_iter(&self.searched);
        if is_backwards {
            lists.reverse();
        }
        let mut best = Value::Null;
        let mut better = 0..Nanos::MAX;
        for &(list, place) in lists {
            let starts = match from {
                None => better.clone(),
                Some((time, from)) if is_backwards => better.start..time.saturating_add((place < from).into()),
                Some((time, from)) => time.saturating_add((place <= from).into())..better.end,
            };
            let mut search = Search { starts, is_backwards, bits, labels };
            if let Some(found) = self.index.find(list, &mut search)? {
                better = search.starts;
                best = json!({"row": place[0], "lane": place[1], "start": found.start, "end": found.end});
            }
        }
        Ok(best)
    }
}

fn picked<T: Copy>(items: &[T], numbers: &[usize]) -> io::Result<Vec<T>> {
    numbers.iter().map(|&number| items.get(number).copied().ok_or(io::ErrorKind::InvalidInput.into())).collect()
}
