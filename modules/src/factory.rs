//! How the engine makes modules, whatever they are written in.

use std::marker::PhantomData;
use tracemill_model::{CodedProcess, EventBatch, ImportTimeline, Place, RawEvent};
use tracemill_sdk::{At, Description, Event, Location, Module, Probe, Process, Timeline};
use tracemill_timeline::Builder;

pub trait ModuleFactory: Sync {
    fn describe(&self) -> Description;
    fn probe(&self, _event: &Event, _probe: &mut Probe) {}
    /// A fresh module for one pass.
    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn Handler>;
}

/// What is left of a [`Module`] once it is made, so that one can also be made from a file.
#[allow(unused_variables)]
pub trait Handler {
    fn on_process_start(&mut self, process: &Process, timeline: &mut dyn Timeline);
    fn on_thread_start(&mut self, event: &Event, timeline: &mut dyn Timeline) {}
    fn on_event(&mut self, event: &Event, timeline: &mut dyn Timeline);
    fn on_process_end(&mut self, at: At, timeline: &mut dyn Timeline) {}
    fn on_finish(&mut self, timeline: &mut dyn Timeline) {}
    fn found_run_indivisible(&self) -> bool {
        false
    }

    /// Plays events for as long as their threads live, and says how many. The first has a thread, and the timeline
    /// has been told of it.
    ///
    /// Each module gets its own copy of this loop, in which the calls to the timeline need not be looked up.
    fn on_events(&mut self, events: &Events, timeline: &mut Builder) -> usize {
        for (played, raw) in events.all.iter().enumerate() {
            let Some(thread) = events.thread(raw) else { return played };
            if played > 0 {
                if timeline.has_ended(thread) {
                    return played;
                }
                timeline.tick(raw.time, Place::Byte(raw.offset));
            }
            self.on_event(&events.event(raw, thread), timeline);
            if timeline.has_failed() {
                return played + 1;
            }
        }
        events.all.len()
    }
}

/// Successive events of one process, which one module claims.
pub struct Events<'a> {
    pub all: &'a [RawEvent],
    pub batch: &'a EventBatch,
    pub source: &'a dyn CodedProcess,
    pub process: Location,
    /// By the reader's number for them.
    pub threads: &'a mut Vec<Option<Location>>,
}

impl Events<'_> {
    #[inline(always)]
    pub fn thread(&self, raw: &RawEvent) -> Option<Location> {
        *self.threads.get(raw.thread as usize)?
    }

    #[inline(always)]
    pub fn event(&self, raw: &RawEvent, thread: Location) -> Event<'_> {
        Event::new(At { location: thread, time: raw.time }, self.process, raw.code, raw.tid, self.batch.payload(raw))
    }
}

impl<M: Module> Handler for M {
    fn on_process_start(&mut self, process: &Process, timeline: &mut dyn Timeline) {
        self.process_start(process, timeline);
    }

    fn on_thread_start(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        self.thread_start(event, timeline);
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        self.event(event, timeline).unwrap_or_else(|cause| timeline.fail(&cause.to_string()));
    }

    fn on_process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.process_end(at, timeline);
    }

    fn on_finish(&mut self, timeline: &mut dyn Timeline) {
        self.finish(timeline);
    }

    fn found_run_indivisible(&self) -> bool {
        self.needs_whole_run()
    }
}

/// The factory of a module that is a Rust type.
pub struct BuiltIn<M>(PhantomData<fn() -> M>);

impl<M: Module + 'static> BuiltIn<M> {
    pub fn factory() -> Box<dyn ModuleFactory> {
        Box::new(Self(PhantomData))
    }
}

impl<M: Module + 'static> ModuleFactory for BuiltIn<M> {
    fn describe(&self) -> Description {
        M::describe()
    }

    fn probe(&self, event: &Event, probe: &mut Probe) {
        M::probe(event, probe);
    }

    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn Handler> {
        Box::new(M::new(timeline))
    }
}
