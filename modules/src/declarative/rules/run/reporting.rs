//! Works out the fields of a fact from an event, and reports it.

use super::Actor;
use crate::declarative::rules::facts::{FactForm, Given, Values, WORLD};
use crate::declarative::rules::{Datum, FieldRule, Members, Operand, Template};
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use tracemill_sdk::*;

const MOST_RANKS: i128 = 1 << 20;

/// What the module has met so far in this pass.
#[derive(Default)]
pub struct Declared {
    processes: PerLocation<InProcess>,
    /// Devices and queues, by their parent and then their name.
    children: PerLocation<FxHashMap<String, Location>>,
    /// Kept for its memory.
    given: Vec<(&'static str, Given)>,
}

#[derive(Default)]
struct InProcess {
    first_thread: Option<Location>,
    threads: FxHashMap<u64, Location>,
    communicators: FxHashMap<String, Communicator>,
    /// Of those that were declared by their size, which is dear to do again.
    sizes: FxHashMap<String, u32>,
}

impl Declared {
    pub fn add_thread(&mut self, event: &Event) {
        let process = self.processes.of(event.process);
        process.first_thread.get_or_insert(event.at.location);
        process.threads.insert(event.tid, event.at.location);
    }

    fn child(&mut self, parent: Location, kind: LocationKind, name: &str, timeline: &mut dyn Timeline) -> Location {
        let children = self.children.of(parent);
        children
            .get(name)
            .copied()
            .unwrap_or_else(|| *children.entry(name.into()).or_insert(timeline.location(parent, kind, name)))
    }
}

fn count_undeclared(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "undeclared_subject",
        "An XML module's fact names a communicator or a thread that its process has not had yet, or a communicator has no valid ranks, so it was skipped. Put <rank> or <communicator> in an earlier event.",
    );
}

impl Actor {
    /// A string stands for its hash.
    fn whole(&self, operand: &Operand, event: &Event) -> Option<i128> {
        Some(match self.operand(operand, event)? {
            Datum::Whole(number) => number,
            Datum::Real(number) => number as i128,
            Datum::Text(text) => BuildHasherDefault::<DefaultHasher>::default().hash_one(text).into(),
        })
    }

    fn field(&mut self, rule: &FieldRule, event: &Event, timeline: &mut dyn Timeline) -> Option<Given> {
        let found = match rule {
            FieldRule::Constant(given) => Some(*given),
            FieldRule::Number(operand) => Some(Given::Number(self.whole(operand, event)?)),
            FieldRule::State(index) => Some(Given::State(self.state(*index, event, timeline)?)),
            FieldRule::Name(index) => Some(Given::Name(self.name(*index, event, timeline)?)),
            FieldRule::Stack(functions) => {
                self.render(functions, event)?;
                let mut stack = Stack::EMPTY;
                for function in self.text.split(';').map(str::trim).filter(|function| !function.is_empty()) {
                    let function = timeline.state(&StateSpec::new(function, Class::Work));
                    stack = timeline.stack(stack, function);
                }
                Some(Given::Stack(stack))
            }
            FieldRule::Communicator(name) => {
                self.render(name, event)?;
                self.declared
                    .processes
                    .of(event.process)
                    .communicators
                    .get(&self.text)
                    .copied()
                    .map(Given::Communicator)
            }
            FieldRule::Device(name) => {
                self.render(name, event)?;
                Some(Given::Location(self.declared.child(event.process, LocationKind::Device, &self.text, timeline)))
            }
            FieldRule::Queue(name) => {
                self.render(name, event)?;
                let &(_, Given::Location(device)) = self.declared.given.last()? else { return None };
                Some(Given::Location(self.declared.child(device, LocationKind::Queue, &self.text, timeline)))
            }
            FieldRule::Thread(tid) => {
                let tid = self.whole(tid, event)? as u64;
                self.declared.processes.of(event.process).threads.get(&tid).copied().map(Given::Location)
            }
        };
        if found.is_none() {
            count_undeclared(timeline);
        }
        found
    }

    #[inline(never)]
    pub(super) fn report(
        &mut self,
        form: &FactForm,
        fields: &[(&'static str, FieldRule)],
        event: &Event,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        self.declared.given.clear();
        for (name, rule) in fields {
            let given = self.field(rule, event, timeline)?;
            self.declared.given.push((name, given));
        }
        let process = self.declared.processes.of(event.process);
        let values = Values {
            given: &self.declared.given,
            time: event.at.time,
            world: process.communicators.get(WORLD).copied(),
            first_thread: process.first_thread.unwrap_or(event.at.location),
        };
        match (form.build)(&values) {
            Some(fact @ Fact::Command(_)) => timeline.fact(event.at.on(values.device()?), fact),
            Some(fact) => timeline.fact(event.at, fact),
            None => count_undeclared(timeline),
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn declare_communicator(
        &mut self,
        name: &Template,
        members: &Members,
        event: &Event,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        self.render(name, event)?;
        let valid = |number: i128| (0..=MOST_RANKS).contains(&number).then_some(number as u32);
        let ranks: Option<Vec<u32>> = match members {
            Members::First(size) => {
                let size = valid(self.whole(size, event)?).filter(|&size| size > 0);
                let sizes = &mut self.declared.processes.of(event.process).sizes;
                if size.is_some_and(|size| sizes.insert(self.text.clone(), size) == Some(size)) {
                    return Some(());
                }
                size.map(|size| (0..size).collect())
            }
            Members::Listed(ranks) => {
                self.declared.processes.of(event.process).sizes.remove(&self.text);
                let ranks: Vec<i128> = ranks.iter().map(|rank| self.whole(rank, event)).collect::<Option<_>>()?;
                ranks.into_iter().map(valid).collect()
            }
        };
        match ranks {
            Some(ranks) => {
                let communicator = timeline.communicator(&self.text, &ranks);
                self.declared.processes.of(event.process).communicators.insert(self.text.clone(), communicator);
            }
            None => count_undeclared(timeline),
        }
        Some(())
    }
}
