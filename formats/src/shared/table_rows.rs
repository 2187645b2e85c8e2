//! The schema, and the making of rows. A row is written when what it describes has ended.

use crate::shared::buffer::arguments_json;
use crate::shared::damage::{TIME_TOO_LARGE, report_changes};
use rustc_hash::FxHashMap;
use std::io;
use std::path::Path;
use tracemill_model::{Args, Catalog, CounterInfo, Kind, Record, Sink, Summary, Topics, Wants};
use tracemill_sdk::{Arg, Location, LocationKind, Nanos, PerLocation, Span, State, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Text,
    Integer,
    Real,
}

/// New columns go at the end.
pub const COLUMNS: [(&str, Type); 20] = {
    use Type::*;
    [
        ("kind", Text),
        ("name", Text),
        ("process", Integer),
        ("thread", Integer),
        ("location", Text),
        ("start_ns", Integer),
        ("end_ns", Integer),
        ("duration_ns", Integer),
        ("self_ns", Integer),
        ("depth", Integer),
        ("class", Text),
        ("file", Text),
        ("line", Integer),
        ("value", Real),
        ("unit", Text),
        ("to_process", Integer),
        ("to_thread", Integer),
        ("bytes", Integer),
        ("tag", Integer),
        ("args", Text),
    ]
};

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Integer(i64),
    Real(f64),
}

pub trait Encoder: Send {
    fn row(&mut self, catalog: &Catalog, row: Row) -> io::Result<()>;
    fn add_part(&mut self, _part: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    fn finish(self, catalog: &Catalog) -> io::Result<()>;
}

/// A record that ends something, with what earlier ones said of it.
pub struct Row {
    record: Record,
    /// That of a state, or the time at which a message was sent.
    depth_or_start: u64,
    args: Args,
}

#[derive(Default)]
struct Fields<'a> {
    kind: &'a str,
    name: &'a str,
    start: Nanos,
    end: Option<Nanos>,
    inner: Option<Nanos>,
    depth: Option<u64>,
    state: Option<State>,
    value: Option<f64>,
    unit: &'a str,
    to_process: Option<u64>,
    to_thread: Option<u64>,
    bytes: Option<u64>,
    tag: Option<i32>,
}

pub struct Rows<E> {
    encoder: E,
    /// The arguments of what is open.
    stacks: PerLocation<Vec<Args>>,
    spans: FxHashMap<Span, Args>,
    sent: FxHashMap<u64, Nanos>,
    /// What it sees sent may be received in another part.
    is_part: bool,
    clamped: u64,
}

fn thread_number(catalog: &Catalog, location: Location) -> Option<u64> {
    (catalog[location].kind == LocationKind::Thread).then_some(catalog[location].number.into())
}

impl<E: Encoder> Rows<E> {
    pub fn new(encoder: E) -> Self {
        Self {
            encoder,
            stacks: PerLocation::default(),
            spans: FxHashMap::default(),
            sent: FxHashMap::default(),
            is_part: false,
            clamped: 0,
        }
    }

    pub fn of_part(encoder: E) -> Self {
        Self { is_part: true, ..Self::new(encoder) }
    }

    fn row_of(&mut self, record: &Record) -> Option<Row> {
        let (depth_or_start, args) = match &record.kind {
            Kind::Leave { .. } => {
                let stack = self.stacks.of(record.location);
                let args = stack.pop().flatten();
                (stack.len() as u64, args)
            }
            Kind::SpanEnd { id, .. } => (0, self.spans.remove(id).flatten()),
            Kind::Instant { args, .. } => (0, args.clone()),
            Kind::Receive { id, .. } => (self.sent.remove(id).unwrap_or(record.time), None),
            Kind::Sample { .. } | Kind::UndrawnSend { matched: false, .. } => (0, None),
            _ => {
                self.remember(record);
                return None;
            }
        };
        self.clamped += u64::from(record.time > i64::MAX as u64);
        Some(Row { record: record.clone(), depth_or_start, args })
    }

    fn remember(&mut self, record: &Record) {
        match &record.kind {
            Kind::Enter { args, .. } => self.stacks.of(record.location).push(args.clone()),
            Kind::SpanBegin { id, args: args @ Some(_), .. } => drop(self.spans.insert(*id, args.clone())),
            Kind::Send { .. } if self.is_part => {}
            Kind::Send { id, .. } | Kind::Departure { id } => drop(self.sent.insert(*id, record.time)),
            _ => {}
        }
    }
}

impl Row {
    /// About how long its texts are.
    #[inline]
    pub fn text_bytes(&self, catalog: &Catalog) -> usize {
        let (location, fields) = self.fields(catalog);
        let argument =
            |(name, value): &Arg| catalog[*name].len() + if let Value::Text(text) = value { text.len() } else { 0 };
        let arguments: usize = self.args.iter().flat_map(|args| args.iter().map(argument)).sum();
        let file = fields.state.map_or(0, |state| catalog[state].file.len());
        fields.name.len() + fields.unit.len() + file + catalog[location].announced_name.len() + arguments
    }

    #[inline(always)]
    fn fields<'a>(&self, catalog: &'a Catalog) -> (Location, Fields<'a>) {
        let Record { time, location, ref kind } = self.record;
        let point = Fields { start: time, end: Some(time), ..Fields::default() };
        let fields = match *kind {
            Kind::Leave { state, start, inner, .. } => {
                let (inner, depth) = (Some(inner), Some(self.depth_or_start));
                Fields { kind: "state", name: &catalog[state].name, state: Some(state), start, inner, depth, ..point }
            }
            Kind::SpanEnd { state, start, .. } => {
                Fields { kind: "span", name: &catalog[state].name, state: Some(state), start, ..point }
            }
            Kind::Instant { name, .. } => Fields { kind: "instant", name: &catalog[name], ..point },
            Kind::Sample { counter, value } => {
                let CounterInfo { name, unit } = &catalog[counter];
                Fields { kind: "counter", name, unit, value: Some(value), ..point }
            }
            Kind::Receive { from, communicator, tag, bytes, .. } => {
                let message = Fields {
                    kind: "message",
                    name: &catalog[communicator].name,
                    start: self.depth_or_start,
                    to_process: Some(catalog[location].process.into()),
                    to_thread: thread_number(catalog, location),
                    bytes: Some(bytes),
                    tag: Some(tag),
                    ..point
                };
                return (from, message);
            }
            Kind::UndrawnSend { to, bytes, .. } => {
                Fields { kind: "unmatched_send", end: None, to_process: Some(to.into()), bytes: Some(bytes), ..point }
            }
            _ => point,
        };
        (location, fields)
    }

    pub fn with_cells<R>(&self, catalog: &Catalog, take: impl FnOnce(&[Cell; COLUMNS.len()]) -> R) -> R {
        fn text(text: &str) -> Cell<'_> {
            if text.is_empty() { Cell::Null } else { Cell::Text(text) }
        }
        let integer =
            |number: Option<u64>| number.map_or(Cell::Null, |number| Cell::Integer(number.min(i64::MAX as u64) as i64));
        let (location, row) = self.fields(catalog);
        let place = &catalog[location];
        let state = row.state.map(|state| &catalog[state]);
        let duration = row.end.map(|end| end.saturating_sub(row.start));
        let args = self.args.as_ref().map(|args| arguments_json(catalog, args).to_string()).unwrap_or_default();
        take(&[
            text(row.kind),
            text(row.name),
            integer(Some(place.process.into())),
            integer(thread_number(catalog, location)),
            text(&place.announced_name),
            integer(Some(row.start)),
            integer(row.end),
            integer(duration),
            integer(duration.zip(row.inner).map(|(duration, inner)| duration.saturating_sub(inner))),
            integer(row.depth),
            text(state.map_or("", |state| state.class.name())),
            text(state.map_or("", |state| &state.file)),
            integer(state.map(|state| state.line.into()).filter(|&line| line > 0)),
            row.value.map_or(Cell::Null, Cell::Real),
            text(row.unit),
            integer(row.to_process),
            integer(row.to_thread),
            integer(row.bytes),
            row.tag.map_or(Cell::Null, |tag| Cell::Integer(tag.into())),
            text(&args),
        ])
    }
}

impl<E: Encoder> Sink for Rows<E> {
    fn wants(&self) -> Wants {
        Wants::NOTHING
    }

    fn topics(&self) -> Topics {
        Topics::DRAWN
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        for record in records {
            if let Some(row) = self.row_of(record) {
                self.encoder.row(catalog, row)?;
            }
        }
        Ok(())
    }

    fn add_part(&mut self, part: &Path) -> io::Result<()> {
        self.encoder.add_part(part)
    }

    fn finish(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        report_changes(summary, &[(TIME_TOO_LARGE, self.clamped)]);
        self.encoder.finish(catalog)
    }
}
