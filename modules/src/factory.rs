//! How the engine makes modules, whatever they are written in.

use std::marker::PhantomData;
use tracemill_sdk::{At, Description, Event, Module, Probe, Process, Timeline};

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
}

impl<M: Module> Handler for M {
    fn on_process_start(&mut self, process: &Process, timeline: &mut dyn Timeline) {
        self.process_start(process, timeline);
    }

    fn on_thread_start(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        self.thread_start(event, timeline);
    }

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
