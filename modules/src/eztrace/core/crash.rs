//! A fatal signal and its backtrace, as one instant.
//!
//! The stock recorder loses the signal's record, so a run of frames alone is a crash too.

use std::collections::BTreeMap;
use tracemill_sdk::*;

const MOST_FRAMES: usize = 1000;

struct Crash {
    /// Its latest record.
    at: At,
    hold: Hold,
    signal: Option<i32>,
    announced: usize,
    frames: Vec<String>,
}

pub struct Crashes {
    name: Name,
    /// By process and thread.
    open: BTreeMap<(Location, Location), Crash>,
}

impl Crashes {
    pub fn new(timeline: &mut dyn Timeline) -> Self {
        let name = if timeline.setting("eztrace-names").is_some() { "SIGNAL Received" } else { "Crash" };
        Self { name: timeline.name(name), open: BTreeMap::new() }
    }

    fn of(&mut self, event: &Event, timeline: &mut dyn Timeline) -> &mut Crash {
        self.open.entry((event.process, event.at.location)).or_insert_with(|| {
            timeline.anomaly(
                "crashed_run",
                "The program died of a signal, so its trace stops there. The timeline has the backtrace.",
            );
            Crash {
                at: event.at,
                hold: timeline.hold(event.at),
                signal: None,
                announced: MOST_FRAMES,
                frames: Vec::new(),
            }
        })
    }

    pub fn signal(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let crash = self.of(event, timeline);
        let mut params = event.params();
        crash.signal = params.i32();
        crash.announced = params.u32().map_or(MOST_FRAMES, |count| MOST_FRAMES.min(count as usize));
    }

    pub fn frame(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let crash = self.of(event, timeline);
        crash.at = event.at;
        crash.frames.push(format!("[{}] {}", crash.frames.len(), event.params().text()));
        if crash.frames.len() >= crash.announced {
            self.conclude(event.process, event.at.location, timeline);
        }
    }

    #[inline]
    pub fn conclude(&mut self, process: Location, thread: Location, timeline: &mut dyn Timeline) {
        let Some(crash) = self.open.remove(&(process, thread)) else { return };
        let mut args = Vec::from_iter(crash.signal.map(|signal| (timeline.name("signal"), signal.into())));
        args.push((timeline.name("backtrace"), crash.frames.join(" ").into()));
        timeline.instant(crash.at, self.name, &args);
        timeline.release(crash.hold);
    }

    pub fn conclude_all(&mut self, process: Location, timeline: &mut dyn Timeline) {
        while let Some((&(_, thread), _)) =
            self.open.range((process, process)..).next().filter(|crash| crash.0.0 == process)
        {
            self.conclude(process, thread, timeline);
        }
    }
}
