//! The states, stacks and counters that a trace's numbers stand for.

use super::Trace;
use super::step::Pair;
use crate::profile::{TrackKind, track_kind};
use crate::roles::{self, Role};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tracemill_formats::paraver::codes::*;
use tracemill_formats::shared::own_names;
use tracemill_model::ImportTimeline;
use tracemill_sdk::{Class, Counter, LocationKind, Operation, Stack, State, StateSpec};

pub const IDLE_WORKER: &str = "OpenMP idle";
/// The type under which the states of records are kept among the frames.
pub const STATE_RECORD: u32 = 0;

#[derive(Clone, Copy)]
pub struct Frame {
    pub of_type: u32,
    pub state: State,
    pub class: Class,
    pub role: Role,
    /// That of a collective which blocks.
    pub operation: Option<Operation>,
    pub is_immediate_send: bool,
    pub is_idleness: bool,
}

#[derive(Default)]
pub struct Declared {
    frames: FxHashMap<Pair, Frame>,
    counters: FxHashMap<u32, Counter>,
}

impl Trace {
    /// In our own files a row may stand for a queue, a device or the whole process.
    pub fn kind_of(&self, row: usize) -> LocationKind {
        match self.labels.threads.get(row).filter(|_| self.is_own).map(|name| track_kind(name)) {
            Some(TrackKind::Thread) | None => LocationKind::Thread,
            Some(TrackKind::Process) => LocationKind::Process,
            Some(TrackKind::Device) => LocationKind::Device,
            Some(TrackKind::Queue { .. }) => LocationKind::Queue,
        }
    }

    pub fn label_of(&self, row: usize) -> &str {
        match self.labels.threads.get(row) {
            Some(name) if self.is_own => own_names::label(name),
            // Extrae's own name only repeats the numbers.
            Some(name) if !name.starts_with("THREAD ") => name,
            _ => "",
        }
    }

    /// Extrae shortens a long function, and gives it whole in brackets.
    fn function(&self, (of_type, value): Pair) -> Option<&str> {
        let name = self.labels.value_name(of_type, value)?;
        let whole =
            name.strip_suffix(']').and_then(|name| name.split_once(" [")).filter(|(short, _)| short.contains(".."));
        Some(whole.filter(|_| !self.is_own).map_or(name, |(_, whole)| whole))
    }

    fn name_and_class(&self, (of_type, value): Pair) -> (Cow<'_, str>, Class) {
        let named = self.function((of_type, value)).map(Cow::from);
        let by_number = || {
            let title = self.labels.type_name(of_type).map_or(format!("event {of_type}"), String::from);
            Cow::from(format!("{title} {value}"))
        };
        let of_lane = if (SPANS..COUNTERS).contains(&of_type) { SPANS } else { of_type };
        if let Some(&class) = self.classes.get(&(of_lane, value)).filter(|_| self.is_own && of_type != STATE_RECORD) {
            return (named.unwrap_or_else(by_number), class);
        }
        match of_type {
            STATE_RECORD => {
                let usual = STATES.get(value as usize).copied();
                let name = self.labels.states.get(&value).map(String::as_str).or(usual);
                let class = match u32::try_from(value) {
                    Ok(number) if WAITING_STATES.contains(&number) => Class::Wait,
                    Ok(..=LAST_STATE) => Class::Runtime,
                    _ => Class::Work,
                };
                (name.map_or(format!("state {value}").into(), Cow::from), class)
            }
            _ if MPI.contains(&of_type) => {
                let usual = MPI_CALLS.iter().find(|call| call.value == value).map(|call| call.name.into());
                let name = named.or(usual).unwrap_or_else(|| format!("MPI_{value}").into());
                let (class, _) = roles::by_name(&name);
                (name, if class == Class::Work { Class::Runtime } else { class })
            }
            TRACER_STARTS => ("Extrae starts".into(), Class::Runtime),
            TRACER_FLUSHES => ("Extrae flushes its buffer".into(), Class::Runtime),
            END_OF_WORKSHARING if value == DOES_NOT_WAIT => ("OpenMP end of worksharing".into(), Class::Runtime),
            END_OF_WORKSHARING => ("OpenMP implicit barrier".into(), Class::Wait),
            BARRIER => ("OpenMP barrier".into(), Class::Wait),
            TASK_WAIT => ("OpenMP task wait".into(), Class::Wait),
            PARALLEL_FUNCTION | USER_FUNCTION | THREAD_FUNCTION | TASK_FUNCTION => {
                (named.unwrap_or_else(by_number), Class::Work)
            }
            // A value such as `Begin` says nothing alone.
            _ => {
                let title = self.labels.type_name(of_type).unwrap_or_default();
                (named.map_or_else(by_number, |name| format!("{title}: {name}").into()), Class::Work)
            }
        }
    }
}

impl Declared {
    pub fn frame(&mut self, trace: &Trace, pair: Pair, timeline: &mut dyn ImportTimeline) -> Frame {
        *self.frames.entry(pair).or_insert_with(|| {
            let (name, class) = trace.name_and_class(pair);
            let call = roles::mpi_call(&name).unwrap_or_default();
            let role = roles::by_name(&name).1;
            let operation = roles::collective_of_call(&call).or((role == Role::Collective).then_some(Operation::Other));
            Frame {
                of_type: pair.0,
                state: timeline.state(&StateSpec::new(&name, class)),
                class,
                role,
                operation: operation.filter(|_| class == Class::Wait),
                is_immediate_send: call.starts_with('i') && call.ends_with("send"),
                is_idleness: name == IDLE_WORKER,
            }
        })
    }

    /// The innermost function is first.
    pub fn stack(&mut self, trace: &Trace, functions: &[Pair], timeline: &mut dyn ImportTimeline) -> Stack {
        let mut stack = Stack::EMPTY;
        for &pair in functions.iter().rev() {
            if let Some(name) = trace.function(pair).filter(|name| !matches!(*name, "Unresolved" | "_NOT_Found")) {
                let function = timeline.state(&StateSpec::new(name, Class::Work));
                stack = timeline.stack(stack, function);
            }
        }
        stack
    }

    pub fn counter(&mut self, trace: &Trace, of_type: u32, timeline: &mut dyn ImportTimeline) -> Counter {
        *self.counters.entry(of_type).or_insert_with(|| {
            timeline.counter(&trace.labels.type_name(of_type).map_or(format!("event {of_type}"), String::from), "")
        })
    }
}
