//! The page of `tracemill view`, which holds only the names and asks for each view: see `page/server.js`.

use super::encoder::{self, Encoder, Numbered};
use super::figures::{self, Limits};
use super::index::{Index, LabelBits, Layers, Search, Searched, View};
use super::labels::{Label, Totals};
use super::rows::{self, Row};
use super::{Contents, Gathered, Gatherer, Origin, embedded, write_page};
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
    rows: Vec<Row>,
    places: FxHashMap<Location, usize>,
    /// In the order in which a search goes through what starts at one time, each with its row and its lane there.
    searched: Vec<(Searched, [usize; 2])>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Question {
    /// For the `Drawing` of some rows, in slices no shorter than `grain`.
    View {
        begin: Nanos,
        end: Nanos,
        grain: f64,
        rows: Vec<usize>,
        #[serde(flatten)]
        layers: Layers,
    },
    /// For the `Hit` with one of these labels that follows a place, or that precedes it.
    Find { labels: Vec<usize>, from: Option<Place>, backwards: bool },
}

/// Where a search stands. Of the matches that start together in one lane, it is at number `tie`.
#[derive(Clone, Copy, Deserialize)]
struct Place {
    start: Nanos,
    row: usize,
    lane: usize,
    tie: u64,
}

impl Indexing {
    /// The sink must have finished before [`Self::finish`].
    pub fn new() -> io::Result<(Self, Box<dyn Sink>)> {
        let (sink, gathered) = Gatherer::sink(Index::new()?);
        Ok((Self(gathered), sink))
    }

    pub fn finish(self, contents: Contents, origin: &Origin) -> io::Result<ServedRun> {
        let mut gathered = self.0.try_recv().map_err(io::Error::other)?;
        let figures::Report { json: mut report, rows: wanted } =
            figures::report(&contents, &gathered.catalog, origin, &LIMITS);
        report["sources"] = figures::sources(&contents, origin);
        gathered.add_trail(contents.trail)?;
        let Gathered { store: mut index, totals, catalog, window, mut lives } = gathered;
        let outline = index.finish(&totals.counts)?;
        let rows = rows::all(&outline, &catalog, &mut lives, &window, &wanted);
        let places = rows::places(&rows);
        let mut labels = Numbered::starting_with(Label::OTHERS);
        totals.labels().for_each(|label| _ = labels.number(label));

        let mut timeline = Encoder::new(&outline, &catalog, &mut labels).drawing(&Vec::from_iter(&rows), &places);
        timeline["names"] = rows.iter().map(|row| row.names(&catalog)).collect();
        timeline["labels"] = labels.items.iter().map(|&label| encoder::label(label, &catalog, &totals)).collect();
        timeline["begin"] = window.start.into();
        timeline["end"] = window.end.into();
        timeline["isServed"] = true.into();
        let mut page = Vec::new();
        write_page(&mut page, &embedded(&report), &embedded(&timeline), "'self'")?;

        let mut lanes = Vec::from_iter(outline.marks.lists.into_keys());
        lanes.sort_unstable();
        let mut searched = Vec::new();
        for (place, row) in rows.iter().enumerate() {
            for (lane_place, lane) in encoder::lanes_of(&lanes, row).into_iter().map(Some).chain([None]).enumerate() {
                let members = row.members.iter().map(|member| member.location);
                let has_lane =
                    |&member: &Location| lane.is_none_or(|lane| lanes.binary_search(&(member, lane)).is_ok());
                searched.extend(members.filter(has_lane).map(|member| ((member, lane), [place, lane_place])));
            }
        }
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
            Question::View { begin, end, grain, ref rows, layers } => {
                if end < begin || rows.len() > MOST_ROWS {
                    return Err(io::ErrorKind::InvalidInput.into());
                }
                let shift = (grain as Nanos).max((end - begin) / MOST_SLICES).checked_ilog2();
                // Whole slices, so that the sums at the edges are whole too.
                let low_bits = (1 << shift.unwrap_or(0)) - 1;
                let view = View { time: begin & !low_bits..=end | low_bits, shift };
                let rows = picked(&self.rows, rows)?;
                let locations = rows.iter().flat_map(|row| &row.members).map(|member| member.location).collect();
                let overview = self.index.view(&view, locations, layers, &self.totals.counts)?;
                Ok(Encoder::new(&overview, &self.catalog, &mut self.labels).drawing(&rows, &self.places))
            }
            Question::Find { ref labels, from, backwards } => {
                let mut labels = Vec::from_iter(picked(&self.labels.items, labels)?.into_iter().copied());
                labels.sort_unstable();
                self.find(&labels, from, backwards)
            }
        }
    }

    /// The match at one place, if there are that many ties. A `tie` beyond them all stands for the last, if `is_clamped`.
    fn hit_at(&self, labels: &[Label], place: Place, is_clamped: bool) -> io::Result<Option<Value>> {
        let Place { start, row, lane, tie } = place;
        for &(list, _) in self.searched.iter().filter(|(_, at)| *at == [row, lane]) {
            let (count, end) = self.index.ties(list, start, labels, tie)?;
            if count > tie || (count > 0 && is_clamped) {
                return Ok(Some(
                    json!({"row": row, "lane": lane, "start": start, "end": end, "tie": tie.min(count - 1)}),
                ));
            }
        }
        Ok(None)
    }

    fn find(&self, labels: &[Label], from: Option<Place>, is_backwards: bool) -> io::Result<Value> {
        if let Some(from) = from
            && let Some(tie) = from.tie.checked_add_signed(if is_backwards { -1 } else { 1 })
            && let Some(hit) = self.hit_at(labels, Place { tie, ..from }, false)?
        {
            return Ok(hit);
        }
        let mut bits = LabelBits::default();
        labels.iter().for_each(|&label| bits.add(label));
        let mut lists = Vec::from_iter(&self.searched);
        if is_backwards {
            lists.reverse();
        }
        let mut best = None;
        let mut better = 0..Nanos::MAX;
        for &(list, place @ [row, lane]) in lists {
            let starts = match from.map(|from| (from.start, [from.row, from.lane])) {
                None => better.clone(),
                Some((time, from)) if is_backwards => better.start..time.saturating_add((place < from).into()),
                Some((time, from)) => time.saturating_add((place <= from).into())..better.end,
            };
            let mut search = Search { starts, is_backwards, bits, labels };
            if let Some(start) = self.index.find(list, &mut search)? {
                better = search.starts;
                best = Some(Place { start, row, lane, tie: if is_backwards { u64::MAX } else { 0 } });
            }
        }
        best.map_or(Ok(None), |place| self.hit_at(labels, place, true)).map(Value::from)
    }
}

fn picked<'a, T>(items: &'a [T], numbers: &[usize]) -> io::Result<Vec<&'a T>> {
    numbers.iter().map(|&number| items.get(number).ok_or(io::ErrorKind::InvalidInput.into())).collect()
}
