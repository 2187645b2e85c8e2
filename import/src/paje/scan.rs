//! Reads a file: its definitions into the model, and its events into the steps of each process.

use super::links::Links;
use super::model::Model;
use super::step::{Action, Extras, Link, Message, Named, Step};
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use tracemill_formats::paje::syntax::{BAD_LINE, Field, Line, Lines, Verb};
use tracemill_formats::paje::time::TimeUnit;
use tracemill_formats::shared::buffer::shortened;
use tracemill_model::{Anomalies, Anomaly, InputFile, Place, ReadError, limits};
use tracemill_sdk::Value;
use tracemill_spill::{SortKey, Sortable, Sorter};

pub const UNKNOWN: Anomaly = Anomaly {
    kind: "unknown_container",
    advice: "A line names a container or a type that does not exist, or no longer does. It was skipped.",
};
const SPLIT_TRACE: Anomaly = Anomaly {
    kind: "split_trace",
    advice: "A container has its events in another file, which was not read. Append those files to this one.",
};

/// All that a file holds.
pub struct Content {
    pub model: Model,
    /// The stream of a step is the container of its process.
    pub steps: Sorter<Step>,
    /// By container, the key of the first step that destroys it.
    pub destroyed: FxHashMap<usize, SortKey>,
    /// The earliest and the latest time of any line, and the time of the last step.
    pub first: i64,
    pub last: i64,
    pub last_step: i64,
    /// The numbers of the links can be trusted. Their keys alone leave it open which ends of one instant belong together.
    pub links_are_numbered: bool,
    pub damage: Anomalies,
}

/// A file is read once, unless a line turns out to have needed a definition that comes after it.
pub fn read(file: &InputFile, unit: TimeUnit) -> Result<Content, ReadError> {
    let mut scan = Scan::new(file, unit, Model::new(), Anomalies::default());
    scan.read_lines(true)?;
    if scan.was_misled() {
        scan = Scan::new(file, unit, scan.content.model, scan.content.damage);
        scan.read_lines(false)?;
    }
    scan.finish()
}

struct Scan<'a> {
    file: &'a InputFile,
    unit: TimeUnit,
    /// Its damage is only that of definitions, until the end.
    content: Content,
    skipped_events: Anomalies,
    first_bad_time: Option<(u64, String)>,
    /// By container, the stream that its steps went to.
    streams: Vec<Option<usize>>,
    links: Links,
}

fn is_definition(verb: Verb) -> bool {
    matches!(
        verb,
        Verb::DefineContainerType | Verb::DefineStateType | Verb::DefineOtherType | Verb::DefineValue | Verb::Create
    )
}

fn extras(line: &Line) -> Extras {
    let mut extras = Vec::new();
    for (name, text, is_numeric) in line.extras() {
        let number = || text.parse().map(Value::Int).ok().or_else(|| text.parse().map(Value::Float).ok());
        extras.push((name.into(), is_numeric.then(number).flatten().unwrap_or_else(|| text.into())));
    }
    extras.into()
}

fn message(line: &Line) -> Option<Message> {
    let field = |wanted: &str| line.extras().find(|(name, ..)| *name == wanted).map(|(_, text, _)| text);
    Some(Message::Sent {
        to_rank: field("Receiver")?.parse().ok()?,
        tag: field("Tag")?.parse().ok()?,
        bytes: field("Size")?.parse().ok()?,
    })
}

impl<'a> Scan<'a> {
    fn new(file: &'a InputFile, unit: TimeUnit, model: Model, damage: Anomalies) -> Self {
        let content = Content {
            model,
            steps: Sorter::default(),
            destroyed: FxHashMap::default(),
            first: i64::MAX,
            last: i64::MIN,
            last_step: i64::MIN,
            links_are_numbered: false,
            damage,
        };
        Self {
            file,
            unit,
            content,
            skipped_events: Anomalies::default(),
            first_bad_time: None,
            streams: Vec::new(),
            links: Links::default(),
        }
    }

    fn read_lines(&mut self, takes_definitions: bool) -> Result<(), ReadError> {
        let mut lines = Lines::new(self.file);
        while let Some(line) = lines.next_line()? {
            let Some(line) = line else {
                self.skipped_events.record(BAD_LINE, 1, self.file.name(), Place::Line(lines.input.number));
                continue;
            };
            let time = self.time_of(&line);
            if !is_definition(line.verb) {
                match self.step(&line, time) {
                    Ok(step) if matches!(step.action, Action::Link(_)) => {
                        let complete = self.links.pair(step, line.file_has_messages);
                        complete.into_iter().flatten().try_for_each(|step| self.store(step))?
                    }
                    Ok(step) => self.store(step)?,
                    Err(anomaly) => self.skipped_events.record(anomaly, 1, self.file.name(), Place::Line(line.number)),
                }
            } else if takes_definitions {
                self.define(&line, time)?;
            }
        }
        self.content.links_are_numbered = !self.links.has_lost_count;
        self.links.take_unpaired().into_iter().try_for_each(|step| self.store(step))
    }

    fn time_of(&mut self, line: &Line) -> Option<i64> {
        let text = line.get(Field::Time)?;
        let Some(time) = self.unit.nanos(text) else {
            self.first_bad_time.get_or_insert_with(|| (line.number, shortened(text, 40).to_owned()));
            return None;
        };
        self.content.first = self.content.first.min(time);
        self.content.last = self.content.last.max(time);
        Some(time)
    }

    fn define(&mut self, line: &Line, time: Option<i64>) -> Result<(), ReadError> {
        let Content { model, damage, .. } = &mut self.content;
        let place = Place::Line(line.number);
        if model.define(line, time.unwrap_or(i64::MAX)).is_none() {
            damage.record(BAD_LINE, 1, self.file.name(), place);
        }
        let names_a_file =
            |(field, text, _): (&str, &str, bool)| field.eq_ignore_ascii_case("FileName") && !text.is_empty();
        if line.verb == Verb::Create && line.extras().any(names_a_file) {
            damage.record(SPLIT_TRACE, 1, self.file.name(), place);
        }
        if model.containers.len() > limits::LOCATIONS {
            Err(self.file.error(place, format!("more than {} containers", limits::LOCATIONS)))
        } else if model.types.len() + model.values.len() > limits::NAMES {
            Err(self.file.error(place, format!("more than {} definitions", limits::NAMES)))
        } else {
            Ok(())
        }
    }

    fn step(&mut self, line: &Line, time: Option<i64>) -> Result<Step, Anomaly<'static>> {
        let model = &mut self.content.model;
        let time = time.ok_or(BAD_LINE)?;
        let container = model.subject(line).ok_or(UNKNOWN)?;
        model.containers[container].used |= matches!(line.verb, Verb::SetState | Verb::PushState);
        let of_type = if line.verb == Verb::Destroy { 0 } else { model.type_of(line).ok_or(UNKNOWN)? };
        let field = |field| line.get(field).ok_or(BAD_LINE);
        let value = |model: &Model| {
            let word = field(Field::Value)?;
            let defined = model.value_with_alias(of_type, word, line.number);
            Ok(defined.map_or_else(|| Named::Text(word.into()), |value| Named::Defined(value as u32)))
        };
        let amount = || field(Field::Value)?.parse::<f64>().map_err(|_| BAD_LINE);
        let action = match line.verb {
            Verb::SetState | Verb::PushState => {
                Action::Push { value: value(model)?, set: line.verb == Verb::SetState, extras: extras(line) }
            }
            Verb::PopState => Action::Pop,
            Verb::ResetState => Action::Reset,
            Verb::NewEvent => Action::Event { value: value(model)?, extras: extras(line) },
            Verb::StartLink | Verb::EndLink => {
                let within = model.container(line, Field::Container);
                let value = value(model)?;
                let name = match &value {
                    Named::Defined(value) => &model.values[*value as usize].name[..],
                    Named::Text(text) => text,
                };
                // Free text may differ between the two ends.
                let pairing = (of_type, within, field(Field::Key)?, Some(name).filter(|name| !name.contains('=')));
                let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(pairing);
                Action::Link(Link {
                    value,
                    key,
                    number: 0,
                    starts: line.verb == Verb::StartLink,
                    message: message(line),
                })
            }
            Verb::SetVariable => Action::Set(amount()?),
            Verb::AddVariable => Action::Add(amount()?),
            Verb::SubVariable => Action::Add(-amount()?),
            _ => Action::Destroy,
        };
        Ok(Step { time, line: line.number, container: container as u32, of_type: of_type as u32, action })
    }

    fn store(&mut self, step: Step) -> Result<(), ReadError> {
        let Content { model, steps, destroyed, last_step, .. } = &mut self.content;
        let container = step.container as usize;
        self.streams.resize(model.containers.len(), None);
        let stream = *self.streams[container].get_or_insert_with(|| model.played_in(container));
        if matches!(step.action, Action::Destroy) {
            destroyed.entry(container).and_modify(|first| *first = step.key().min(*first)).or_insert(step.key());
        }
        *last_step = step.time.max(*last_step);
        steps.push(stream, step).map_err(|error| self.file.error(Place::WholeFile, error))
    }

    fn was_misled(&self) -> bool {
        let model = &self.content.model;
        let has_moved = |(container, stream): (usize, &Option<usize>)| {
            stream.is_some_and(|stream| stream != model.played_in(container))
        };
        model.was_defined_late() || self.streams.iter().enumerate().any(has_moved)
    }

    fn finish(mut self) -> Result<Content, ReadError> {
        if self.content.first > self.content.last {
            return Err(match self.first_bad_time {
                Some((line, text)) => self
                    .file
                    .error(Place::Line(line), format!("no time can be read; write {text} as a number like 1.5")),
                None => self.file.error(Place::End, "this Paje file has no events"),
            });
        }
        self.content.steps.finish().map_err(|error| self.file.error(Place::WholeFile, error))?;
        self.content.damage.absorb(self.skipped_events);
        Ok(self.content)
    }
}
