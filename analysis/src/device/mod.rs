//! The statistics of device commands.

mod commands;
mod listing;
mod overlaps;
mod time;

use crate::Options;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracemill_model::*;

pub fn commands(options: &Options) -> Box<dyn Analysis> {
    Box::new(commands::Commands::new(options))
}

pub fn overlaps(options: &Options) -> Box<dyn Analysis> {
    Box::new(overlaps::Overlaps::new(options))
}

pub fn time(options: &Options) -> Box<dyn Analysis> {
    Box::new(time::DeviceTime::new(options))
}

pub fn list(options: &Options) -> Box<dyn Analysis> {
    Box::new(listing::Listing::new(options, listing::list))
}

pub fn instants(options: &Options) -> Box<dyn Analysis> {
    Box::new(listing::Listing::new(options, listing::instants))
}

/// Numbers the names under which commands are summed: their own, or their types'.
#[derive(Default)]
struct Groups {
    by_type: bool,
    of_state: Vec<Option<u32>>,
    by_name: FxHashMap<Arc<str>, u32>,
    names: Vec<Arc<str>>,
}

impl Groups {
    fn new(options: &Options) -> Self {
        Self { by_type: options.commands_by_type, ..Self::default() }
    }

    /// An imported command has no type, and stays under its name.
    #[inline]
    fn of(&mut self, catalog: &Catalog, command: &CommandRecord) -> u32 {
        let mut number = |name: &Arc<str>| {
            *self.by_name.entry(name.clone()).or_insert_with(|| {
                self.names.push(name.clone());
                self.names.len() as u32 - 1
            })
        };
        match command.kind.filter(|_| self.by_type) {
            Some(kind) => number(&catalog.names[kind.index()]),
            None => *slot(&mut self.of_state, command.state.index())
                .get_or_insert_with(|| number(&catalog[command.state].name)),
        }
    }
}
