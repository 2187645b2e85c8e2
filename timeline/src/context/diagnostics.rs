//! Where in the input the timeline is, and what went wrong there.

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::sync::Arc;
use tracemill_model::{Anomalies, Anomaly, Place};

#[derive(Default)]
pub struct Diagnostics {
    pub anomalies: Anomalies,
    pub place: Place,
    /// The file of each process, then those that importers add; and the one being read.
    pub files: Vec<Arc<str>>,
    pub file: usize,
    failure: Option<anyhow::Error>,
    /// The failure, while it is a module's and the module has not been named.
    misuse: Option<String>,
}

/// A place to report later, once it turns out that something there has no counterpart.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SourcePosition {
    pub file: usize,
    pub place: Place,
}

impl Diagnostics {
    pub fn new(files: Vec<Arc<str>>) -> Self {
        Self { files, ..Self::default() }
    }

    pub fn at_end(&mut self) {
        self.place = Place::End;
    }

    pub fn position(&self) -> SourcePosition {
        SourcePosition { file: self.file, place: self.place }
    }

    #[inline]
    pub fn go_to(&mut self, position: SourcePosition) {
        SourcePosition { file: self.file, place: self.place } = position;
    }

    #[cold]
    pub fn count(&mut self, anomaly: Anomaly) {
        self.count_at(anomaly, &self.position());
    }

    #[cold]
    pub fn count_at(&mut self, anomaly: Anomaly, position: &SourcePosition) {
        self.anomalies.record(anomaly, 1, &self.files[position.file], position.place);
    }

    #[cold]
    pub fn fail(&mut self, cause: impl Display) {
        self.fail_with(anyhow!("{}: {cause}", self.place.within(&self.files[self.file])));
    }

    #[cold]
    pub fn fail_with(&mut self, error: anyhow::Error) {
        self.failure.get_or_insert(error);
    }

    /// Fails the run if a temporary file of open things did.
    pub fn check_spill(&mut self, error: Option<std::io::Error>) {
        if let Some(error) = error {
            self.fail_with(error.into());
        }
    }

    /// Fails the run if `count` has reached a limit, and says whether there is still room.
    #[inline]
    pub fn within_limit(&mut self, count: usize, limit: usize, what: &str) -> bool {
        if count >= limit {
            self.fail(format_args!("the trace passes the limit of {limit} {what}"));
        }
        count < limit
    }

    #[cold]
    pub fn bad_id(&mut self, what: &str) {
        self.module_fails(&format!("passed a {what} id that the timeline did not give it"));
    }

    pub fn module_fails(&mut self, cause: &str) {
        if self.failure.is_none() {
            self.misuse = Some(cause.into());
            self.fail(cause);
        }
    }

    pub fn blame_plugin(&mut self, role: &str, name: impl Display) {
        if let Some(cause) = self.misuse.take() {
            self.failure = None;
            self.fail(format_args!("{role} {name}: {cause}"));
        }
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    #[inline]
    pub fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}
