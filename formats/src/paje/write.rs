//! Writes records as the lines of a Paje file.

use super::definitions::*;
use crate::shared::buffer::{Append, Milliseconds, Short, arguments_text, drain_if_full, hexadecimal, with_reserved};
use crate::shared::damage::report_changes;
use crate::shared::lanes::{Lanes, lane_name};
use crate::shared::own_facts::milestone_name;
use std::io::{self, Write};
use tracemill_model::{Anomaly, Args, ArrowTip, Catalog, Kind, Record, Sink, Summary, Topics};
use tracemill_sdk::{Location, Nanos, PerLocation};

const ALTERED: Anomaly = Anomaly {
    kind: "name_altered",
    advice: "Paje cannot hold double quotes, control characters, or empty or very long names, so these were changed. Other formats keep them.",
};

/// Every tool numbers the kinds of lines in its own way, so the first few definitions tell ours.
pub fn recognize_own(head: &[u8]) -> bool {
    const TELLING_BYTES: usize = 600;
    head.starts_with(&Definitions::new().text[..TELLING_BYTES])
}

/// A writer of Paje text.
pub fn writer(out: Box<dyn Write + Send>) -> Box<dyn Sink> {
    let file = Definitions::new();
    Box::new(Writer {
        out,
        file,
        clock: Milliseconds::default(),
        lanes: Lanes::default(),
        containers: PerLocation::default(),
        stacks: PerLocation::default(),
    })
}

#[derive(Clone, Copy)]
struct Container {
    alias: Alias,
    of_type: ContainerType,
    /// The fields that every push and pop has: the state type and the container.
    stack: Short<24>,
}

struct Writer {
    out: Box<dyn Write + Send>,
    file: Definitions,
    clock: Milliseconds,
    lanes: Lanes,
    /// By lane.
    containers: PerLocation<Vec<Container>>,
    /// The one of those that most lines are about, where it is found at once.
    stacks: PerLocation<Option<Container>>,
}

impl Writer {
    #[inline(always)]
    fn line(&mut self, event: &[u8; 2], time: Nanos) -> &mut Vec<u8> {
        with_reserved::<32>(&mut self.file.text, |room| self.clock.append(time, room.put(event)));
        &mut self.file.text
    }

    #[inline(always)]
    fn container(&mut self, catalog: &Catalog, record: &Record, lane: usize) -> Container {
        match self.containers.of(record.location).get(lane) {
            Some(&container) => container,
            None => self.create(catalog, record.location, lane, record.time),
        }
    }

    /// Creates the lanes of a location up to this one. They are its siblings, except for a process.
    #[cold]
    fn create(&mut self, catalog: &Catalog, location: Location, last: usize, time: Nanos) -> Container {
        let info = &catalog[location];
        for lane in self.containers.of(location).len()..=last {
            let parent = info.parent.or((lane > 0).then_some(location));
            let parent = parent.and_then(|parent| self.containers.of(parent).first().copied());
            let of_type = match lane {
                0 => self.file.type_of(catalog, location),
                _ => self.file.child_type(parent.map_or(ROOT_TYPE, |parent| parent.of_type), None),
            };
            let alias = self.file.new_alias();
            let state_type = self.file.state_type(of_type);
            let type_alias = self.file.types[of_type as usize];
            let parent_alias = parent.map_or(self.file.types[ROOT_TYPE as usize], |parent| parent.alias);
            self.line(CREATE_CONTAINER, time).short(&alias).short(&type_alias).short(&parent_alias);
            self.file.quote(&lane_name(&info.announced_name, lane));
            self.file.text.push(b'\n');
            let stack = Short::new(&[state_type.bytes(), alias.bytes()]);
            self.containers.of(location).push(Container { alias, of_type, stack });
        }
        self.containers.of(location)[last]
    }

    /// That of a location's stack of states.
    #[inline(always)]
    fn stack(&mut self, catalog: &Catalog, record: &Record) -> Container {
        self.stacks.of(record.location).unwrap_or_else(|| {
            let lane = self.lanes.of_stack(record.location);
            let container = self.container(catalog, record, lane);
            *self.stacks.of(record.location).insert(container)
        })
    }

    #[inline(always)]
    fn push(&mut self, catalog: &Catalog, record: &Record, container: Container, state: Drawn, args: &Args) {
        let value = self.file.state_value(catalog, container.of_type, state);
        let event = if args.is_some() { PUSH_WITH_ARGUMENTS } else { PUSH };
        with_reserved::<80>(
            &mut self.file.text,
            #[inline(always)]
            |line| {
                self.clock.append(record.time, line.put(event));
                line.short(&container.stack).short(&value).part(b"\n", args.is_none().into());
            },
        );
        if let Some(args) = args {
            self.file.quote(&arguments_text(catalog, args));
            self.file.text.push(b'\n');
        }
    }

    #[inline(always)]
    fn pop(&mut self, record: &Record, container: Container) {
        with_reserved::<64>(
            &mut self.file.text,
            #[inline(always)]
            |line| {
                self.clock.append(record.time, line.put(POP));
                line.short(&container.stack).put(b"\n");
            },
        );
    }

    fn link(&mut self, catalog: &Catalog, record: &Record, tip: ArrowTip) {
        let kind = self.file.link(catalog, tip.from, tip.to, tip.name);
        let container = self.container(catalog, record, 0).alias;
        let event = match record.kind {
            Kind::Send { .. } => START_MESSAGE,
            _ if tip.begins => START_LINK,
            _ => END_LINK,
        };
        with_reserved::<96>(
            &mut self.file.text,
            #[inline(always)]
            |line| {
                self.clock.append(record.time, line.put(event));
                let (key, length) = hexadecimal(tip.id);
                line.short(&kind).short(&container).put(b" ").part(&key, length);
            },
        );
        if let Kind::Send { to, bytes, tag, .. } = record.kind {
            self.file.text.text(" ").decimal(bytes).text(" ").decimal(tag).text(" ").decimal(catalog[to].process);
        }
        self.file.text.push(b'\n');
    }

    #[inline(always)]
    fn record(&mut self, catalog: &Catalog, record: &Record) {
        let Record { time, location, .. } = *record;
        match &record.kind {
            Kind::Enter { state, args, .. } => {
                let container = self.stack(catalog, record);
                self.push(catalog, record, container, (*state, false), args);
            }
            Kind::Leave { .. } | Kind::Pop => {
                let container = self.stack(catalog, record);
                self.pop(record, container);
            }
            Kind::SpanBegin { id, state, args } => {
                let lane = self.lanes.begin(catalog, location, *id);
                let container = self.container(catalog, record, lane);
                self.push(catalog, record, container, (*state, true), args);
            }
            Kind::SpanEnd { .. } => {
                let lane = self.lanes.leave(record);
                let container = self.container(catalog, record, lane);
                self.pop(record, container);
            }
            Kind::Instant { name, args } => {
                let container = self.container(catalog, record, 0);
                let event_type = self.file.event_type(container.of_type);
                let value = args.is_none().then(|| self.file.event_value(catalog, container.of_type, *name));
                self.line(NEW_EVENT, time).short(&event_type).short(&container.alias).short(&value.unwrap_or_default());
                if let Some(args) = args {
                    self.file.quote(&format!("{} {}", &catalog[*name], arguments_text(catalog, args)));
                }
                self.file.text.push(b'\n');
            }
            Kind::Sample { counter, value } => {
                let container = self.container(catalog, record, 0);
                let variable = self.file.variable(catalog, container.of_type, *counter);
                self.line(SET_VARIABLE, time)
                    .short(&variable)
                    .short(&container.alias)
                    .text(" ")
                    .real(*value)
                    .push(b'\n');
            }
            Kind::Initialized | Kind::Finalizing => {
                let container = self.container(catalog, record, 0);
                let event_type = self.file.event_type(container.of_type);
                self.line(NEW_EVENT, time).short(&event_type).short(&container.alias);
                self.file.quote(milestone_name(&record.kind).unwrap_or_default());
                self.file.text.push(b'\n');
            }
            Kind::Begin => drop(self.container(catalog, record, 0)),
            Kind::End => {
                for container in std::mem::take(self.containers.of(location)).iter().rev() {
                    let type_alias = self.file.types[container.of_type as usize];
                    self.line(DESTROY_CONTAINER, time).short(&type_alias).short(&container.alias).push(b'\n');
                }
            }
            _ => {
                if let Some(tip) = record.arrow() {
                    self.link(catalog, record, tip);
                }
            }
        }
    }
}

impl Sink for Writer {
    fn topics(&self) -> Topics {
        Topics::DRAWN.without(Topics::LEFT_STATES)
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        for record in records {
            self.record(catalog, record);
            drain_if_full(&mut self.file.text, &mut self.out)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        report_changes(summary, &[(ALTERED, self.file.altered)]);
        self.out.write_all(&self.file.text)?;
        self.out.flush()
    }
}
