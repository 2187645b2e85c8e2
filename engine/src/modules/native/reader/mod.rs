//! A plugin that reads a format. A first reading finds the processes, and each pass then reads again.
//!
//! ```text
//! file ─► input ─► the plugin's `next` ─► items ─┬─► coded: batches of events, for the modules
//!                                                └─► described: the plugin's `play` ─► timeline
//! ```

mod coded;
mod described;
mod input;
mod items;

use super::{MOST_STATE_BYTES, name_and_summary};
use anyhow::{Result, ensure};
use items::Items;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracemill_import::Content;
use tracemill_model::{InputFile, Place, ReadError, limits};
use tracemill_sdk::abi::{self, RawReader};
use tracemill_sdk::{Container, Nanos};

pub struct ReaderPlugin {
    pub name: String,
    pub summary: String,
    /// The file that it came from.
    pub origin: String,
    /// Whose codes its items have, if they go to the modules.
    pub container: Option<Container>,
    raw: RawReader,
}

// SAFETY: the descriptor is never changed, and the header allows a reader to be called from any thread.
unsafe impl Send for ReaderPlugin {}
// SAFETY: as above.
unsafe impl Sync for ReaderPlugin {}

/// What the first reading finds of a process.
struct FoundProcess {
    key: u64,
    rank: Option<u32>,
    first_time: Nanos,
}

struct FoundThread {
    /// A position among the file's processes.
    process: usize,
    /// Its position among the file's threads, and that of its last item among the items.
    number: usize,
    last_item: u64,
}

#[derive(Default)]
struct Survey {
    processes: Vec<FoundProcess>,
    /// By the reader's numbers for the process and the thread.
    threads: FxHashMap<(u64, u64), FoundThread>,
}

impl ReaderPlugin {
    pub fn new(raw: RawReader, origin: &str) -> Result<Arc<Self>> {
        ensure!(
            raw.recognize.is_some() && raw.next.is_some(),
            "its reader lacks `recognize` or `next`, or has no size"
        );
        let container = abi::CONTAINER.get(raw.container.wrapping_sub(1) as usize).copied();
        ensure!(container.is_some() || raw.container == 0, "its reader's container is neither FxT nor LiTL");
        ensure!(container.is_some() || raw.play.is_some(), "its reader needs a container or a `play` function");
        ensure!(raw.thread_state_size <= MOST_STATE_BYTES, "its reader asks for more than the limit of 1 MiB of state");
        let (name, summary) = name_and_summary(raw.name, raw.summary)?;
        Ok(Arc::new(Self { name, summary, origin: origin.into(), container, raw }))
    }

    pub fn recognizes(&self, head: &[u8]) -> bool {
        // SAFETY: there are that many bytes.
        !head.is_empty() && self.raw.recognize.is_some_and(|test| unsafe { test(head.as_ptr(), head.len()) } != 0)
    }

    pub fn open(self: &Arc<Self>, file: &InputFile) -> Result<Content, ReadError> {
        file.pool().add_streams(1);
        let survey = self.survey(file)?;
        match self.container {
            Some(container) => coded::processes(self, file, container, survey).map(Content::Coded),
            None => Ok(Content::Described(described::importer(self, file, survey))),
        }
    }

    fn has_one_process(&self) -> bool {
        self.container.is_some() && self.raw.has_one_process != 0
    }

    fn survey(self: &Arc<Self>, file: &InputFile) -> Result<Survey, ReadError> {
        let mut items = Items::open(self, file)?;
        let mut survey = Survey::default();
        let mut positions = FxHashMap::default();
        let mut count = 0;
        let most_items = if self.has_one_process() { 1 } else { u64::MAX };
        while count < most_items
            && let Some(item) = items.next()?
        {
            let number = survey.threads.len();
            let thread = survey.threads.entry((item.process, item.thread)).or_insert_with(|| {
                let process = *positions.entry(item.process).or_insert_with(|| {
                    survey.processes.push(FoundProcess { key: item.process, rank: None, first_time: item.time });
                    survey.processes.len() - 1
                });
                FoundThread { process, number, last_item: 0 }
            });
            thread.last_item = count;
            count += 1;
            let process = &mut survey.processes[thread.process];
            process.rank = process.rank.or(item.rank);
            process.first_time = process.first_time.min(item.time);
            if number >= limits::LOCATIONS {
                let cause = format!("the file passes the limit of {} locations", limits::LOCATIONS);
                return Err(self.error(file, items.place(), cause));
            }
        }
        match items.damage().iter().next().filter(|_| count == 0) {
            Some((kind, found)) => {
                Err(self.error(file, Place::WholeFile, format!("it holds no events ({kind}: {})", found.advice)))
            }
            None if count == 0 => Err(self.error(file, Place::WholeFile, "it holds no events")),
            None => Ok(survey),
        }
    }

    fn error(&self, file: &InputFile, place: Place, cause: impl std::fmt::Display) -> ReadError {
        file.error(place, format!("reader {self}: {cause}"))
    }
}

impl std::fmt::Display for ReaderPlugin {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} ({})", self.name, self.origin)
    }
}
