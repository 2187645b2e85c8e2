//! What each phase of an event means, and the habits of the writers other than PyTorch.

use super::read::{Ids, Reader, Row};
use crate::profile::{
    Argument, Closes, Command, Edge, Event, FlowStep, MOST_ARGUMENTS, Role, Text, TrackId, What, key_of, names,
};
use std::borrow::Cow;
use tracemill_formats::chrome::document::{BAD_EVENT, Fields};
use tracemill_formats::chrome::json::Raw;
use tracemill_formats::shared::{own_facts, own_names};
use tracemill_model::limits::LATEST_TIME;
use tracemill_model::{Anomaly, Place};
use tracemill_sdk::Purpose;

/// The names of templates can pass the limit on names.
const DETAIL_CHARACTERS: usize = 4096;

const UNREAD_PHASE: Anomaly = Anomaly {
    kind: "unread_phase",
    advice: "Events such as samples, objects and memory dumps have no place in a timeline here, and were skipped.",
};
const NO_DURATION: Anomaly = Anomaly {
    kind: "slice_without_duration",
    advice: "A complete event has no duration, or a negative one, and is shown as an instant.",
};

const DECIMAL_COMMA: Anomaly = Anomaly {
    kind: "decimal_comma",
    advice: "A time has a comma in it, which was taken for the decimal point. Run the profiled program with LC_NUMERIC=C.",
};

/// Where a slice goes, and as what.
pub struct Meaning {
    pub track: TrackId,
    pub name: Text,
    pub what: What,
}

/// The functions whose results [`Reader::roles`] keeps.
#[derive(Clone, Copy)]
pub enum Naming {
    Function,
    Operator,
    Call,
    Xla,
}

impl Reader<'_> {
    pub fn role(&mut self, name: Text, naming: Naming, find: impl FnOnce() -> Role) -> Role {
        *self.roles.entry((name, naming as u8)).or_insert_with(find)
    }

    pub fn timed_event(&mut self, fields: &Fields, position: u64) {
        let place = Place::Byte(position);
        let phase = fields.phase.bare();
        if !fields.has_members || super::kineto::is_left_out(fields) {
            return;
        }
        let Some(time) = fields.time.nanos() else { return self.profiles.count(BAD_EVENT, self.file, place) };
        if fields.time.has_comma() || fields.duration.has_comma() {
            self.profiles.count(DECIMAL_COMMA, self.file, place);
        }
        let ids = self.ids(fields);
        if !fields.flow.is_absent() {
            self.bind_flow(fields, ids, time, position);
        }
        let event =
            |Meaning { track, name, what }, end, arguments| Event { track, time, end, position, name, what, arguments };
        let length = fields.duration.nanos().filter(|&length| (0..=LATEST_TIME - time.max(0)).contains(&length));
        match (phase, length) {
            (b"X", _) if fields.category.bare() == b"cuda_sync" => {
                let meaning = self.synchronization(fields, ids);
                meaning.into_iter().for_each(|meaning| self.profiles.add(event(meaning, time, Vec::new())));
            }
            (b"X", Some(length)) => {
                if let Some(meaning) = self.kineto_slice(fields, ids) {
                    if matches!(meaning.what, What::Command(_)) {
                        self.hosts.latest_command = self.hosts.latest_command.max(Some(time));
                    }
                    self.profiles.add(event(meaning, time + length, Vec::new()));
                } else if let Some(meaning) = self.slice(fields, ids) {
                    let arguments = self.arguments(fields);
                    self.profiles.add(event(meaning, time + length, arguments));
                }
            }
            (b"B", _) => {
                let Some(meaning) = self.slice(fields, ids) else { return };
                let begin = event(meaning, time, self.arguments(fields));
                self.profiles.add_half(begin, key_of(ids), Edge::Begin);
            }
            (b"E", _) => {
                let closes = if fields.name.bare().is_empty() { Closes::Innermost } else { Closes::ItsName };
                let end = event(self.point(fields, ids, What::ArrowTip), time, self.arguments(fields));
                self.profiles.add_half(end, key_of(ids), Edge::End(closes));
            }
            (b"i" | b"I", _) if fields.name.bare() == b"[memory]" => {
                let meanings = self.memory_counters(fields, ids);
                meanings.into_iter().for_each(|meaning| self.profiles.add(event(meaning, time, Vec::new())));
            }
            (b"i", _)
                if fields.category.bare() == own_facts::CATEGORY.as_bytes()
                    && own_names::is_process(self.label((ids.0, None))) =>
            {
                let instant = event(self.point(fields, ids, What::Instant), time, self.arguments(fields));
                self.profiles.add_own_fact(instant);
            }
            (b"i" | b"I" | b"n" | b"R" | b"X", _) => {
                self.profiles.anomalies.record(NO_DURATION, (phase == b"X").into(), self.file.name(), place);
                let instant = event(self.point(fields, ids, What::Instant), time, self.arguments(fields));
                self.profiles.add(instant);
            }
            (b"C", _) => fields.args.for_each_member(|key, value| match self.counter(fields, ids, key, value) {
                Some(meaning) => self.profiles.add(event(meaning, time, Vec::new())),
                None => self.profiles.count(BAD_EVENT, self.file, place),
            }),
            (b"b" | b"e" | b"S" | b"F" | b"s" | b"t" | b"f", _) => {
                let edge = match phase {
                    b"b" | b"S" => Edge::Begin,
                    b"e" | b"F" => Edge::End(Closes::ItsNameOrInnermost),
                    b"s" => Edge::Flow(FlowStep::Start),
                    b"t" => Edge::Flow(FlowStep::Through),
                    _ => Edge::Flow(FlowStep::Finish),
                };
                let half = event(self.point(fields, ids, What::Span), time, self.arguments(fields));
                self.profiles.add_half(half, pairing_key(fields, matches!(edge, Edge::Flow(_))), edge);
            }
            _ => self.profiles.count(UNREAD_PHASE, self.file, place),
        }
    }

    /// A slice may itself be a point of a flow.
    fn bind_flow(&mut self, fields: &Fields, ids: Ids, time: i64, position: u64) {
        let step = match [fields.flow_in, fields.flow_out].map(|flag| flag.bare() == b"true") {
            [false, true] => FlowStep::Start,
            [true, true] => FlowStep::Through,
            [true, false] => FlowStep::Finish,
            [false, false] => return,
        };
        let Meaning { track, name, what } = self.point(fields, ids, What::ArrowTip);
        let point = Event { track, time, end: time, position, name, what, arguments: Vec::new() };
        self.profiles.add_half(point, key_of(("bound", fields.flow.id())), Edge::Flow(step));
    }

    fn arguments(&mut self, fields: &Fields) -> Vec<(Text, Argument)> {
        let mut arguments = Vec::new();
        fields.args.for_each_member(|key, value| {
            if arguments.len() < MOST_ARGUMENTS && !value.is_absent() {
                arguments.push((self.profiles.text(&String::from_utf8_lossy(key)), argument(value)));
            }
        });
        arguments
    }

    fn counter(&mut self, fields: &Fields, ids: Ids, series: &[u8], value: Raw) -> Option<Meaning> {
        let what = What::Counter { value: value.number()?, unit: None };
        let name = match (fields.category.bare(), series) {
            (b"counter", b"value") => fields.name.text(),
            _ if fields.id.is_absent() => format!("{} {}", fields.name.text(), String::from_utf8_lossy(series)).into(),
            _ => format!("{} id: {} {}", fields.name.text(), fields.id.id(), String::from_utf8_lossy(series)).into(),
        };
        Some(Meaning { track: self.track(fields, ids, Row::Process), name: self.profiles.text(&name), what })
    }

    fn point(&mut self, fields: &Fields, ids: Ids, what: What) -> Meaning {
        let track = match fields.reach.bare() {
            b"p" | b"g" => self.track(fields, ids, Row::Process),
            _ if self.is_own(ids) => self.own_track(ids).0,
            _ if self.is_device(ids) => self.track(fields, ids, Row::Stream),
            _ if self.is_known_device(ids.0) => self.track(fields, ids, Row::Device),
            _ => self.track(fields, ids, Row::Thread),
        };
        Meaning { track, name: self.profiles.text(&with_detail(fields)), what }
    }

    /// `None` for one that is left out.
    fn slice(&mut self, fields: &Fields, ids: Ids) -> Option<Meaning> {
        if self.is_own(ids) {
            let (track, is_lane) = self.own_track(ids);
            let text = fields.name.text();
            let what = self.profiles.own_slice(track, is_lane, &text, &fields.category.text());
            return Some(Meaning { track, name: self.profiles.text(&text), what });
        } else if fields.name.bare().starts_with(b"Total ") && !fields.args.members(["avg ms"])[0].is_absent() {
            // One of clang's sums, on a thread that it made up.
            return None;
        }
        let text = with_detail(fields);
        let name = self.profiles.text(&text);
        let [step, correlation] = fields.args.members(["step_num", "correlation_id"]).map(Raw::number);
        let device = self.label((ids.0, None));
        let is_xlas_host = device.starts_with("/host:");
        if device.starts_with("/device:GPU") && !self.label(ids).starts_with("Stream") {
            // The other rows of XLA's devices repeat the time of the streams.
            return Some(Meaning { track: self.track(fields, ids, Row::Device), name, what: What::Span });
        } else if self.is_device(ids) {
            let is_copy = device == "COPY";
            let track = self.track(fields, ids, Row::Stream);
            let copy = What::Command(Command { purpose: Some(Purpose::Copy), ..Command::default() });
            let what = if is_copy {
                copy
            } else {
                self.profiles.command(track, text.trim_end_matches(".kd"), correlation, None)
            };
            return Some(Meaning { track, name, what });
        }
        let role = match (step, correlation) {
            (Some(number), _) => Role::Step(Some(number)),
            (_, Some(call)) if is_xlas_host => names::role_of_xla_call(&text, call),
            _ if is_xlas_host => self.role(name, Naming::Xla, || names::role_of_xla_event(&text)),
            _ => self.role(name, Naming::Function, || names::role_of_function(&text)),
        };
        Some(Meaning { track: self.track(fields, ids, Row::Thread), name, what: What::Slice(role) })
    }
}

/// As in Perfetto, an id holds for all processes unless it says that it is local, and a flow is also known by its name.
fn pairing_key(fields: &Fields, is_flow: bool) -> u64 {
    let [local, global] = fields.id2.members(["local", "global"]);
    let id = [fields.id, global, local].into_iter().find(|id| !id.is_absent()).unwrap_or_default();
    let owner = (!local.is_absent()).then(|| fields.pid.id());
    key_of((is_flow.then(|| fields.name.bare()), fields.category.bare(), id.id(), fields.scope.0, owner))
}

/// clang says in an argument which file, class or function it was working on.
fn with_detail<'a>(fields: &Fields<'a>) -> Cow<'a, str> {
    match fields.args.members(["detail"]) {
        // An `E` must give the same name as its `B`, and clang writes neither.
        [detail] if detail.bare().is_empty() || matches!(fields.phase.bare(), b"B" | b"E") => fields.name.text(),
        [detail] => {
            let detail = String::from_iter(detail.text().chars().take(DETAIL_CHARACTERS));
            format!("{} {detail}", fields.name.text()).into()
        }
    }
}

fn argument(value: Raw) -> Argument {
    if value.0.starts_with(b"\"") {
        return Argument::text(&value.text());
    }
    let number = value.number().map(Argument::Uint).or_else(|| value.number().map(Argument::Int));
    number.or_else(|| value.number().map(Argument::Float)).unwrap_or_else(|| Argument::text(&value.text()))
}
