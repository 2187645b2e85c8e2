//! How the engine makes modules, whatever they are written in.

use crate::{Description, Event, Module, Probe, Timeline};
use std::marker::PhantomData;

pub trait ModuleFactory {
    fn describe(&self) -> Description;
    fn probe(&self, _event: &Event, _probe: &mut Probe) {}
    /// A fresh module for one pass.
    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn Module>;
}

/// The factory of a module that is a Rust type.
pub struct BuiltIn<M>(PhantomData<M>);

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

    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn Module> {
        Box::new(M::new(timeline))
    }
}
