//! A reader plugin that speaks to the timeline itself.

use super::items::{Item, Items, WORD_SIZE};
use super::{FoundThread, ReaderPlugin, Survey};
use crate::modules::native::host::HostFunctions;
use crate::modules::native::instance::{States, raw_event};
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::abi::{Host, RawEvent};
use tracemill_sdk::*;

struct Described {
    plugin: Arc<ReaderPlugin>,
    file: InputFile,
    processes: Vec<ProcessInfo>,
    threads: FxHashMap<(u64, u64), FoundThread>,
}

pub fn importer(plugin: &Arc<ReaderPlugin>, file: &InputFile, survey: Survey) -> Box<dyn Importer> {
    let processes = survey.processes.iter().map(|process| ProcessInfo {
        file: file.name().clone(),
        rank: process.rank,
        first_time: process.first_time,
        may_have_samples: true,
        ..ProcessInfo::default()
    });
    Box::new(Described {
        plugin: plugin.clone(),
        file: file.clone(),
        processes: processes.collect(),
        threads: survey.threads,
    })
}

impl Importer for Described {
    fn processes(&self) -> &[ProcessInfo] {
        &self.processes
    }

    fn single_stream(&self) -> bool {
        self.processes.len() > 1
    }

    fn start(
        &self,
        processes: &[(usize, Location)],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        let mut playing = Playing {
            source: self,
            items: Items::open(&self.plugin, &self.file)?,
            pending: None,
            played: 0,
            processes: processes.iter().map(|&(_, location)| location).collect(),
            threads: vec![None; self.threads.len()],
            functions: HostFunctions::new(),
            states: States::default(),
        };
        playing.call(self.plugin.raw.start, timeline);
        Ok(Box::new(playing))
    }
}

struct Playing<'a> {
    source: &'a Described,
    items: Items,
    /// The item that has been read, and is not yet due.
    pending: Option<Item>,
    played: u64,
    processes: Vec<Location>,
    threads: Vec<Option<Location>>,
    functions: HostFunctions,
    states: States,
}

impl Playing<'_> {
    fn call(
        &mut self,
        callback: Option<unsafe extern "C" fn(*mut c_void, *const Host)>,
        timeline: &mut dyn ImportTimeline,
    ) {
        if let Some(callback) = callback {
            // SAFETY: `own` came from this plugin's `open`, and the host is valid for the call.
            self.functions.lend(timeline, |host| unsafe { callback(self.items.own, host) });
            timeline.blame_reader(&self.source.plugin);
        }
    }

    fn play_item(&mut self, item: Item, timeline: &mut dyn ImportTimeline) -> Result<(), ReadError> {
        let plugin = &self.source.plugin;
        let Some(thread) = self.source.threads.get(&(item.process, item.thread)) else {
            return Err(self.items.error("it gave other items the first time; a reader must keep nothing in globals"));
        };
        let process = self.processes[thread.process];
        let location = *self.threads[thread.number].get_or_insert_with(|| {
            let location = timeline.location(process, LocationKind::Thread, "");
            timeline.begin_location(At { location, time: item.time });
            location
        });
        let at = At { location, time: item.time };
        let payload = Payload::new(self.items.parameters(), item.encoding, WORD_SIZE, cfg!(target_endian = "big"));
        let event = RawEvent {
            thread_state: self.states.of(location, plugin.raw.thread_state_size),
            ..raw_event(&Event::new(at, process, item.code, item.thread, payload))
        };
        if let Some(play) = plugin.raw.play {
            // SAFETY: `own` came from this plugin's `open`, and the rest is valid for the call.
            self.functions.lend(timeline, |host| unsafe { play(self.items.own, host, &event) });
        }
        timeline.blame_reader(plugin);
        if thread.last_item == self.played && timeline.top(location).is_none() {
            timeline.end_location(at);
        }
        self.played += 1;
        Ok(())
    }
}

impl Player for Playing<'_> {
    fn play(&mut self, _: usize, until: Nanos, timeline: &mut dyn ImportTimeline) -> Result<Option<Nanos>, ReadError> {
        loop {
            let item = match self.pending.take() {
                Some(item) => item,
                None => match self.items.next()? {
                    Some(item) => item,
                    None => break,
                },
            };
            if item.time > until || !timeline.tick(item.time, self.items.place()) {
                self.pending = Some(item);
                return Ok(Some(item.time));
            }
            self.play_item(item, timeline)?;
        }
        timeline.anomalies().absorb(std::mem::take(self.items.damage()));
        Ok(None)
    }

    fn finish(&mut self, timeline: &mut dyn ImportTimeline) {
        self.call(self.source.plugin.raw.finish, timeline);
    }
}
