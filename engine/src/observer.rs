//! How the engine reports to whoever runs it.

use tracemill_model::{FilePool, Note};

pub trait Observer {
    fn note(&self, note: Note);

    /// A pass over the run begins. The pool knows how much of the files has been read.
    fn pass_begins(&self, activity: &'static str, files: &FilePool);

    /// Called whether or not the pass succeeded.
    fn pass_ends(&self);
}

/// For work that the user need not hear of.
pub struct Silence;

impl Observer for Silence {
    fn note(&self, _: Note) {}
    fn pass_begins(&self, _: &'static str, _: &FilePool) {}
    fn pass_ends(&self) {}
}
