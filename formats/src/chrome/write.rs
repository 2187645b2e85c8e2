//! Writes records as Chrome's trace events, in JSON.
//!
//! Ids of processes and threads are made up, from 1: Perfetto takes 0 for the idle task.

use crate::shared::buffer::{Append, Short, arguments_json, microseconds};
use crate::shared::damage::report_changes;
use crate::shared::lanes::{Lanes, lane_name};
use crate::shared::own_facts::{self, Arguments, Facts};
use crate::shared::perfetto_limits::Limits;
use crate::shared::slices::Slices;
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};
use std::io::{self, Write};
use std::ops::Range;
use tracemill_model::{Anomaly, Args, ArrowTip, Catalog, Kind, Record, Sink, Summary, Wants};
use tracemill_sdk::{Location, LocationKind, Name, Nanos, PerLocation, State, Value};

/// Above every pid, since a thread whose id is a pid counts as the main thread of that process.
const FIRST_TID: u32 = 10_000_000;

const MOST_WAITING_BYTES: usize = 1 << 20;

/// An event opens the list, so that every later one can start with a comma.
pub const OPENING: &[u8] = br#"{"displayTimeUnit":"ns","traceEvents":[
{"ph":"M","pid":1,"name":"process_sort_index","args":{"sort_index":0}}"#;

const NOT_FINITE: Anomaly = Anomaly {
    kind: "sample_not_finite",
    advice: "JSON cannot hold a counter's value that is infinite or not a number, so it was left out. Other formats keep it.",
};

/// A writer of Chrome JSON.
pub fn writer(out: Box<dyn Write + Send>, threads: usize) -> Box<dyn Sink> {
    Box::new(Writer {
        lines: Slices::new(out, threads),
        text: OPENING.to_vec(),
        placed: 0,
        limits: Default::default(),
        lanes: Default::default(),
        threads: Default::default(),
        titles: Default::default(),
        facts: Facts::default(),
        last_tid: FIRST_TID,
        not_finite: 0,
    })
}

/// Events that another thread can encode, and the text that comes before them.
struct Line {
    before: Range<usize>,
    time: Nanos,
    /// The `pid` and `tid` members.
    ids: Short<40>,
    events: Events,
}

enum Events {
    None,
    Begin(State),
    End,
    Arrow { id: u64, begins: bool, name: Option<Name>, tag_and_bytes: Option<(i32, u64)> },
}

/// The `name` and `cat` members of each state, and of the arrows of each name.
#[derive(Default)]
struct Titles {
    states: FxHashMap<State, String>,
    arrows: FxHashMap<Name, String>,
}

impl Titles {
    fn of_state(&mut self, catalog: &Catalog, state: State) -> &str {
        self.states.entry(state).or_insert_with(|| title(&catalog[state].name, catalog[state].class.name()))
    }
}

struct Writer {
    lines: Slices<Line>,
    /// All but the commonest events are encoded at once, here. So much of that has been given its place among the lines.
    text: Vec<u8>,
    placed: usize,
    limits: Limits,
    lanes: Lanes,
    /// The `pid` and `tid` members of each lane.
    threads: PerLocation<Vec<Short<40>>>,
    titles: Titles,
    facts: Facts,
    last_tid: u32,
    not_finite: u64,
}

fn title(name: &str, category: &str) -> String {
    // Perfetto takes an empty name for none.
    format!(r#","name":{},"cat":"{category}""#, Json::from(if name.is_empty() { " " } else { name }))
}

/// Opens an event, and leaves it open for more members.
#[inline(always)]
fn open_event<'a>(phase: &str, time: Nanos, ids: &Short<40>, out: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
    microseconds(time, out.text(",\n{\"ph\":\"").text(phase).text("\",\"ts\":")).short(ids)
}

impl Line {
    fn encode(&self, text: &[u8], titles: &Titles, out: &mut Vec<u8>) {
        let Self { time, ref ids, .. } = *self;
        out.text(&text[self.before.clone()]);
        match self.events {
            Events::None => {}
            Events::Begin(state) => open_event("B", time, ids, out).text(&titles.states[&state]).push(b'}'),
            Events::End => open_event("E", time, ids, out).push(b'}'),
            // A flow takes its direction from the starts of the slices round its ends, so each gets one of its own.
            Events::Arrow { id, begins, name, tag_and_bytes } => {
                let describe = |of_message: &str, out: &mut Vec<u8>| {
                    match name {
                        Some(name) => out.text(&titles.arrows[&name]),
                        None => out.text(",\"name\":\"").text(of_message).text("\",\"cat\":\"arrow\""),
                    };
                    if let Some((tag, bytes)) = tag_and_bytes {
                        out.text(",\"args\":{\"bytes\":").decimal(bytes).text(",\"tag\":").decimal(tag).push(b'}');
                    }
                };
                describe(if begins { "send" } else { "receive" }, open_event("B", time, ids, out));
                out.push(b'}');
                describe("message", open_event(if begins { "s" } else { "f" }, time, ids, out));
                out.text(",\"id\":").decimal(id).text(if begins { "}" } else { ",\"bp\":\"e\"}" });
                open_event("E", time, ids, out).push(b'}');
            }
        }
    }
}

impl Writer {
    fn metadata(&mut self, ids: &str, name: &str, args: Json) {
        self.text.text(format!(",\n{{\"ph\":\"M\"{ids},\"name\":\"{name}\",\"args\":{args}}}"));
    }

    #[cold]
    fn add_lanes(&mut self, catalog: &Catalog, location: Location, last: usize) {
        let info = &catalog[location];
        for lane in self.threads.of(location).len()..=last {
            self.last_tid += 1;
            let ids = format!(r#","pid":{},"tid":{}"#, info.process_location.0 + 1, self.last_tid);
            self.metadata(&ids, "thread_name", json!({ "name": lane_name(&info.announced_name, lane) }));
            self.metadata(&ids, "thread_sort_index", json!({ "sort_index": (info.kind as u32) << 22 | info.number }));
            self.threads.of(location).push(Short::new(&[ids.as_bytes()]));
        }
    }

    #[inline]
    fn ids(&mut self, catalog: &Catalog, (location, lane): (Location, usize)) -> Short<40> {
        if self.threads.of(location).len() <= lane {
            self.add_lanes(catalog, location, lane);
        }
        self.threads.of(location)[lane]
    }

    fn event(&mut self, catalog: &Catalog, phase: &str, place: (Location, usize), time: Nanos) -> &mut Vec<u8> {
        open_event(phase, time, &self.ids(catalog, place), &mut self.text)
    }

    #[inline(always)]
    fn line(&mut self, catalog: &Catalog, place: (Location, usize), time: Nanos, events: Events) {
        let ids = self.ids(catalog, place);
        let before = std::mem::replace(&mut self.placed, self.text.len())..self.text.len();
        let text_bytes = match events {
            Events::Begin(state) => catalog[state].name.len(),
            Events::Arrow { name: Some(name), .. } => 2 * catalog[name].len(),
            _ => 0,
        };
        self.lines.push(Line { before, time, ids, events }, text_bytes);
    }

    fn drain(&mut self) -> io::Result<()> {
        let Self { lines, text, titles, .. } = self;
        let before = std::mem::take(&mut self.placed)..text.len();
        lines.push(Line { before, time: 0, ids: Short::default(), events: Events::None }, 0);
        lines.drain(|lines, out| lines.iter().for_each(|line| line.encode(text, titles, out)))?;
        text.clear();
        Ok(())
    }

    fn close_with(&mut self, catalog: &Catalog, args: &Args) {
        if let Some(args) = args {
            self.text.text(",\"args\":").text(arguments_json(catalog, args).to_string());
        }
        self.text.push(b'}');
    }

    fn close_with_facts(&mut self, arguments: Arguments) {
        for (position, (name, value)) in arguments.iter().enumerate() {
            self.text.text(if position == 0 { ",\"args\":{\"" } else { ",\"" }).text(name).text("\":");
            match value {
                &Value::Uint(number) => self.text.decimal(number),
                other => self.text.text(Json::from(other.to_string()).to_string()),
            };
        }
        self.text.text(if arguments.is_empty() { "}" } else { "}}" });
    }

    fn fact(&mut self, catalog: &Catalog, record: &Record, time: Nanos) {
        if let Some((name, arguments)) = self.facts.of(catalog, record) {
            // A process gets no row of its own for these.
            let text = match catalog[record.location].parent {
                Some(_) => self.event(catalog, "i", (record.location, 0), time).text(",\"s\":\"t\""),
                None => {
                    let text = microseconds(time, self.text.text(",\n{\"ph\":\"i\",\"ts\":"));
                    text.text(",\"pid\":").decimal(record.location.0 + 1).text(",\"s\":\"p\"")
                }
            };
            text.text(",\"name\":\"").text(name).text("\",\"cat\":\"").text(own_facts::CATEGORY).text("\"");
            self.close_with_facts(arguments);
        }
    }

    fn begin(&mut self, catalog: &Catalog, place: (Location, usize), time: Nanos, state: State, args: &Args) {
        if args.is_none() {
            self.titles.of_state(catalog, state);
            return self.line(catalog, place, time, Events::Begin(state));
        }
        self.event(catalog, "B", place, time);
        self.text.text(self.titles.of_state(catalog, state));
        self.close_with(catalog, args);
    }

    fn record(&mut self, catalog: &Catalog, record: &Record, time: Nanos) {
        let location = record.location;
        let here = &catalog[record.location];
        let own = (location, 0);
        let pid = here.process_location.0 + 1;
        match &record.kind {
            Kind::Enter { state, args, .. } => {
                let lane = self.lanes.of_stack(location);
                self.begin(catalog, (location, lane), time, *state, args);
            }
            Kind::SpanBegin { id, state, args } => {
                let lane = self.lanes.begin(catalog, location, *id);
                self.facts.span_begins(location, *id);
                self.begin(catalog, (location, lane), time, *state, args);
            }
            Kind::Leave { .. } => {
                let lane = self.lanes.leave(record);
                self.line(catalog, (location, lane), time, Events::End);
            }
            Kind::SpanEnd { id, .. } => {
                let lane = self.lanes.leave(record);
                self.event(catalog, "E", (location, lane), time);
                let arguments = self.facts.span_ends(catalog, record, *id);
                self.close_with_facts(arguments);
            }
            Kind::Instant { name, args } => {
                self.event(catalog, "i", own, time).text(title(&catalog[*name], "instant")).text(",\"s\":\"t\"");
                self.close_with(catalog, args);
            }
            Kind::Sample { value, .. } if !value.is_finite() => self.not_finite += 1,
            // Counters belong to processes, so one of a thread says which in its name.
            Kind::Sample { counter, value } => {
                let name = &catalog[*counter].name;
                let name =
                    if here.parent.is_some() { format!("{name} ({})", here.announced_name) } else { name.to_string() };
                microseconds(time, self.text.text(",\n{\"ph\":\"C\",\"ts\":")).text(",\"pid\":").decimal(pid);
                self.text.text(title(&name, "counter")).text(",\"args\":{\"value\":").real(*value).text("}}");
            }
            Kind::Begin if here.kind == LocationKind::Process => {
                self.metadata(&format!(",\"pid\":{pid}"), "process_name", json!({ "name": &*here.announced_name }));
                self.metadata(&format!(",\"pid\":{pid}"), "process_sort_index", json!({ "sort_index": location.0 }));
                self.fact(catalog, record, time);
            }
            // A queue's own name does not say which device it is of.
            Kind::Begin if here.kind == LocationKind::Queue => {
                if let Some(device) = here.parent.filter(|&parent| catalog[parent].kind == LocationKind::Device) {
                    let args = json!({ "queue": &*here.announced_name, "name": &*catalog[device].announced_name });
                    self.metadata(&format!(",\"pid\":{pid}"), "process_device", args);
                }
            }
            _ => {
                let Some(ArrowTip { id, begins, name, .. }) = record.arrow() else {
                    return self.fact(catalog, record, time);
                };
                if let Some(name) = name {
                    self.titles.arrows.entry(name).or_insert_with(|| title(&catalog[name], "arrow"));
                }
                let tag_and_bytes = match record.kind {
                    Kind::Send { tag, bytes, .. } | Kind::Receive { tag, bytes, .. } => Some((tag, bytes)),
                    _ => None,
                };
                self.line(catalog, own, time, Events::Arrow { id, begins, name, tag_and_bytes });
            }
        }
    }
}

impl Sink for Writer {
    fn wants(&self) -> Wants {
        Wants { launches: true, ..Wants::ARROWS }
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        records.iter().try_for_each(|record| {
            self.limits.admit(record).inspect(|&time| self.record(catalog, record, time));
            if self.lines.is_full() || self.text.len() >= MOST_WAITING_BYTES { self.drain() } else { Ok(()) }
        })
    }

    fn finish(mut self: Box<Self>, _catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        self.limits.report(summary);
        report_changes(summary, &[(NOT_FINITE, self.not_finite)]);
        self.text.text("\n]}\n");
        self.drain()?;
        self.lines.finish()
    }
}
