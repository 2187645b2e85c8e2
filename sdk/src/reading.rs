//! A reader of a whole format. [`export_reader!`](crate::export_reader) makes it a plugin.

use crate::timeline::Sealed;
use crate::{Container, Encoding, Event, Nanos, Outcome, Timeline};
use std::borrow::Cow;

/// An error ends the run. Damage in a file is no error: count it with [`Input::anomaly`].
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Reads one file, once.
///
/// A file is read several times, each with a fresh reader. The first time only [`next`](Self::next)
/// is called, to learn the processes.
#[allow(unused_variables)]
pub trait Reader: Sized + Send {
    /// What messages and `--disable` call it.
    const NAME: &str;
    /// One line on what it is for.
    const SUMMARY: &str;
    /// With a container, each item goes to the module that claims its code there, and not to [`play`](Self::play).
    const CODES: Option<Container> = None;
    /// With [`CODES`](Self::CODES): all items are of one process, whose rank is the first item's. That saves a reading.
    const HAS_ONE_PROCESS: bool = false;

    /// Whether a file that starts with these bytes is in this format. It gets 4,096, or a whole file.
    fn recognize(head: &[u8]) -> bool;

    /// Begins at the start of the file.
    fn open(input: &mut dyn Input) -> Result<Self>;

    /// The next item in order of time, or `None` after the last.
    fn next(&mut self, input: &mut dyn Input) -> Result<Option<Item<'_>>>;

    /// Comes before the first [`play`](Self::play). Declare states and counters here.
    fn start(&mut self, timeline: &mut dyn Timeline) {}

    /// Says what the last item means. A thread begins with its first item. It ends with its last, or
    /// with the file if a state is still open.
    fn play(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        Err("the reader has neither CODES nor a play of its own".into())
    }

    /// Comes after the last [`play`](Self::play) of the run. Add tables here.
    fn finish(&mut self, timeline: &mut dyn Timeline) {}
}

/// One file, already unpacked. If it cannot be read, it seems to end, and the run fails.
pub trait Input: Sealed + std::io::Read {
    /// What messages call it.
    fn name(&self) -> Cow<'_, str>;
    /// Its size in bytes.
    fn length(&self) -> u64;
    /// The next line, of up to 1 MiB. It has no LF or CRLF, and the first has no byte-order mark.
    fn line(&mut self) -> Option<Cow<'_, str>>;
    /// Goes on from this byte.
    fn seek(&mut self, offset: u64);
    /// As [`Timeline::anomaly`], at the line or the byte that was last asked for.
    fn anomaly(&mut self, kind: &str, advice: &str);
}

/// Something that a thread did.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Item<'a> {
    /// The processes of one file share a clock.
    pub time: Nanos,
    /// Any number that tells the file's processes apart.
    pub process: u64,
    /// And that process's threads.
    pub thread: u64,
    /// Of the process. One item that says so is enough.
    pub rank: Option<u32>,
    /// It becomes [`Event::code`].
    pub code: u64,
    /// The parameters, in this machine's byte order and with words of 8 bytes.
    pub bytes: &'a [u8],
    /// How the numbers in `bytes` are stored.
    pub encoding: Encoding,
}

impl Item<'_> {
    /// In process 0, with code 0 and no parameters.
    pub fn new(time: Nanos, thread: u64) -> Self {
        Self { time, process: 0, thread, rank: None, code: 0, bytes: &[], encoding: Encoding::Packed }
    }
}
