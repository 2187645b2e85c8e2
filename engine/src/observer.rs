//! How the engine reports to whoever runs it.

use tracemill_model::{FilePool, Note};

pub trait Observer {
    fn note(&self, note: Note);

    /// A pass over the run begins. The pool knows how much of the files has been read.
    fn pass_begins(&self, activity: &'static str, files: &FilePool);

    /// Called whether or not the pass succeeded.
    fn pass_ends(&self);
}
