//! The schema, and the making of rows. A row is written when what it describes has ended.

use crate::shared::buffer::arguments_json;
use crate::shared::damage::{TIME_TOO_LARGE, report_changes};
use rustc_hash::FxHashMap;
use std::io;
use std::path::Path;
use tracemill_model::{Args, Catalog, Kind, Record, Sink, Summary, Topics, Wants};
use tracemill_sdk::{Location, LocationKind, Nanos, PerLocation, Span, State};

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
    fn row(&mut self, cells: &[Cell; COLUMNS.len()]) -> io::Result<()>;
    fn add_part(&mut self, _part: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    fn finish(self) -> io::Result<()>;
}

#[derive(Default)]
struct Row<'a> {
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
    args: Args,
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

    fn row_of<'a>(&mut self, catalog: &'a Catalog, record: &Record) -> Option<(Location, Row<'a>)> {
        let location = record.location;
        let time = record.time;
        let point = Row { start: time, end: Some(time), ..Row::default() };
        let row = match record.kind {
            Kind::Leave { state, start, inner, .. } => {
                let stack = self.stacks.of(location);
                let args = stack.pop().flatten();
                let depth = Some(stack.len() as u64);
                Row {
                    kind: "state",
                    name: &catalog[state].name,
                    state: Some(state),
                    start,
                    inner: Some(inner),
                    depth,
                    args,
                    ..point
                }
            }
            Kind::SpanEnd { id, state, start } => Row {
                kind: "span",
                name: &catalog[state].name,
                state: Some(state),
                start,
                args: self.spans.remove(&id).flatten(),
                ..point
            },
            Kind::Instant { name, ref args } => {
                Row { kind: "instant", name: &catalog[name], args: args.clone(), ..point }
            }
            Kind::Sample { counter, value } => Row {
                kind: "counter",
                name: &catalog[counter].name,
                unit: &catalog[counter].unit,
                value: Some(value),
                ..point
            },
            Kind::Receive { id, from, communicator, tag, bytes } => {
                let to_process = Some(catalog[location].process.into());
                let to_thread = thread_number(catalog, location);
                let name = &*catalog[communicator].name;
                let start = self.sent.remove(&id).unwrap_or(time);
                return Some((
                    from,
                    Row {
                        kind: "message",
                        name,
                        start,
                        to_process,
                        to_thread,
                        bytes: Some(bytes),
                        tag: Some(tag),
                        ..point
                    },
                ));
            }
            Kind::UndrawnSend { to, bytes, matched: false } => {
                Row { kind: "unmatched_send", end: None, to_process: Some(to.into()), bytes: Some(bytes), ..point }
            }
            _ => {
                self.remember(record);
                return None;
            }
        };
        Some((location, row))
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

    fn encode(&mut self, catalog: &Catalog, location: Location, row: Row) -> io::Result<()> {
        fn text(text: &str) -> Cell<'_> {
            if text.is_empty() { Cell::Null } else { Cell::Text(text) }
        }
        let integer =
            |number: Option<u64>| number.map_or(Cell::Null, |number| Cell::Integer(number.min(i64::MAX as u64) as i64));
        self.clamped += u64::from(row.end.unwrap_or(row.start) > i64::MAX as u64);
        let place = &catalog[location];
        let state = row.state.map(|state| &catalog[state]);
        let duration = row.end.map(|end| end.saturating_sub(row.start));
        let args = row.args.map(|args| arguments_json(catalog, &args).to_string()).unwrap_or_default();
        self.encoder.row(&[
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
            if let Some((location, row)) = self.row_of(catalog, record) {
                self.encode(catalog, location, row)?;
            }
        }
        Ok(())
    }

    fn add_part(&mut self, part: &Path) -> io::Result<()> {
        self.encoder.add_part(part)
    }

    fn finish(self: Box<Self>, _catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        report_changes(summary, &[(TIME_TOO_LARGE, self.clamped)]);
        self.encoder.finish()
    }
}
