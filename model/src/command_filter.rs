//! Which device commands the tables and the export show.

use crate::{Catalog, CommandRecord, Kind, Record};
use std::sync::Arc;

type Test = dyn Fn(&str, &str) -> bool + Send + Sync;

/// By default, all of them.
#[derive(Clone, Default)]
pub struct CommandFilter(Option<Arc<Test>>);

impl CommandFilter {
    /// `keeps` is given the names of the queue and of the command.
    pub fn new(keeps: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(keeps)))
    }

    /// The record's command, if it has one that is shown.
    #[inline]
    pub fn command<'a>(&self, catalog: &Catalog, record: &'a Record) -> Option<&'a CommandRecord> {
        let Kind::Command(command) = &record.kind else { return None };
        let kept = |keeps: &Arc<Test>| keeps(catalog[record.location].short_name(), &catalog[command.state].name);
        self.0.as_ref().is_none_or(kept).then_some(command)
    }
}

impl std::fmt::Debug for CommandFilter {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(if self.0.is_some() { "some commands" } else { "all commands" })
    }
}
