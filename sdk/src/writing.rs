//! A writer of a whole format. [`export_writer!`](crate::export_writer) makes it a plugin.

use crate::reading::Result;
use crate::timeline::Sealed;
use crate::{Class, Location, LocationKind, Nanos, Outcome};
use std::borrow::Cow;

/// Gets the records of the whole run once, filtered and in order of time. Whatever begins also ends.
///
/// An error ends the run, with no output file.
#[allow(unused_variables)]
pub trait Writer: Sized + Send {
    /// The value of `-t`.
    const NAME: &str;
    /// One line on what it is for.
    const SUMMARY: &str;
    /// With no dot.
    const EXTENSION: &str;
    /// A binary output is kept off a terminal.
    const IS_BINARY: bool = false;
    /// Else every path is empty, and there are no samples.
    const WANTS_PATHS: bool = false;

    /// Begins the output.
    fn new(output: &mut dyn Output) -> Result<Self>;

    /// Takes the next record.
    fn record(&mut self, record: &Record, output: &mut dyn Output) -> Outcome;

    /// Comes after the last record, if all went well.
    fn finish(&mut self, output: &mut dyn Output) -> Outcome {
        Ok(())
    }
}

/// The file, which is buffered, and what the ids in records stand for.
pub trait Output: Sealed + std::io::Write {
    /// `None` for an id that the run does not have.
    fn location(&mut self, location: Location) -> Option<LocationInfo>;
    /// The innermost frame of a path, unless that is empty.
    fn frame(&mut self, path: Path) -> Option<Frame>;
}

/// A call path. Paths are numbered from 1, each after its caller, and 0 is the empty one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub u32);

/// Each kind lists the fields of its [`Record`] that mean something, beside the time and the location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// The location appears, after its parent.
    Begin = 1,
    /// It ends.
    End,
    /// `name`, `class`, `path`.
    Enter,
    /// `name`, `class`, `path`, `start`, `own_time`.
    Leave,
    /// `name`, `class`, `id`. A device's command is a span.
    SpanBegin,
    /// `name`, `class`, `id`, `start`.
    SpanEnd,
    /// `name`.
    Instant,
    /// `name`, `value`.
    Counter,
    /// `name`, `id`, `peer`.
    ArrowBegin,
    /// `name`, `id`, `peer`.
    ArrowEnd,
    /// `id`, `peer`, `bytes`.
    Send,
    /// `id`, `peer`, `bytes`.
    Receive,
    /// `path`.
    Sample,
}

/// One step of the timeline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Which of the other fields count.
    pub kind: Kind,
    /// Since the start of the run, after clock repair.
    pub time: Nanos,
    /// Where it happens.
    pub location: Location,
    /// The other end of an arrow or a message.
    pub peer: Location,
    /// Of the state, instant, counter or arrow.
    pub name: Cow<'a, str>,
    /// Of the state.
    pub class: Class,
    /// Of the state, or of the sample.
    pub path: Path,
    /// The same at both ends.
    pub id: u64,
    /// When what ends here began.
    pub start: Nanos,
    /// The part of the state that was in no deeper one.
    pub own_time: Nanos,
    /// Of the message.
    pub bytes: u64,
    /// Of the counter.
    pub value: f64,
}

/// A process, thread, device or queue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LocationInfo {
    /// Which of those it is.
    pub kind: LocationKind,
    /// Itself, for a process.
    pub parent: Location,
    /// The number of its process in tables.
    pub process: u32,
    /// Its own number there.
    pub number: u32,
    /// Unique in the run.
    pub name: String,
}

/// A state or a function in a call path.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// The path without it.
    pub caller: Path,
    /// Its name.
    pub name: String,
    /// Its class.
    pub class: Class,
}
