//! The codes of EZTrace 0.8's `mpi` module.
//!
//! A handler gives `None` for an event that is too short.

mod calls;
mod communicators;
mod follow_ups;
mod point_to_point;
mod requests;
mod spawn;

use calls::{COLLECTIVES, Call, Calls};
use communicators::{Address, Communicators};
use follow_ups::{Expected, lost_follow_up};
use requests::{Post, Requests};
use spawn::Spawns;
use tracemill_sdk::*;

const MODULE: u64 = 0x04_0000;
const INIT: u64 = 0x0010;
const PREDEFINED: u64 = 0x0011;
const MEMBER: u64 = 0x0013;
const SPAWNED: u64 = 0x4002;
const INFO: u64 = 0x9999;

#[derive(Default)]
struct Thread {
    expected: Option<Expected>,
    /// `MPI_Waitsome` begins a wait for each of its requests.
    waiting: bool,
}

pub struct Mpi {
    calls: Calls,
    communicators: Communicators,
    requests: Requests,
    spawns: Spawns,
    /// Of the instant of each probe, then of its arguments.
    probe_names: [Name; 6],
    threads: PerLocation<Thread>,
}

/// A length is an `int`, which a message of 2 to 4 GiB has wrapped.
fn length(word: u64) -> u64 {
    (word as u32).into()
}

fn count(word: u64) -> u32 {
    (word as i32).max(0) as u32
}

impl Mpi {
    fn one_sided(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let call = if number <= 0x202 { Call::Put } else { Call::Get };
        if number & 1 == 1 {
            self.calls.enter(timeline, event.at, call)
        } else {
            self.calls.leave(timeline, event.at, call)
        }
        if matches!(number, 0x201 | 0x204) {
            self.calls.add_bytes(call, length(event.params().word()?));
        }
        Some(())
    }

    fn collective(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let (at, (call, operation)) = (event.at, COLLECTIVES[(number & 0xf) as usize - 1]);
        if number & 0x10 != 0 {
            self.calls.leave(timeline, at, call);
            return Some(());
        }
        self.calls.enter(timeline, at, call);
        let (bytes, root) = match number {
            ..=0x3005 => event.words().map(|[_, _, _, bytes, root]| (Some(length(bytes)), Some(root as i32)))?,
            0x3006 | 0x3007 => event.words().map(|[_, _, _, bytes]| (Some(length(bytes)), None))?,
            _ => (None, None),
        };
        bytes.into_iter().for_each(|bytes| self.calls.add_bytes(call, bytes));
        if let Some((communicator, root)) =
            self.communicators.member(timeline, event.process, event.params().word()?, root)
        {
            timeline.fact(at, Fact::Collective { communicator, operation, root, bytes: bytes.unwrap_or(0) });
        }
        Some(())
    }

    fn setup(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        match number {
            INIT => {
                self.communicators.initialize(event.process, event.words()?);
                timeline.fact(event.at, Fact::Initialized);
            }
            PREDEFINED => self.communicators.predefine(timeline, event.process, event.words()?),
            0x0012 => {
                let [handle, size] = event.words()?;
                if count(size) > 0 {
                    self.expect(event, Expected::Members { handle, size: count(size) as usize, ranks: Vec::new() });
                }
            }
            SPAWNED => {
                let parent = event.params().word()?;
                self.communicators.spawned(event.process, parent);
                self.spawns.child(event.process, parent);
            }
            _ => {
                self.calls.count(Call::Spawn);
                self.spawns.parent(timeline, event, event.words()?);
            }
        }
        Some(())
    }
}

impl Module for Mpi {
    fn describe() -> Description {
        let numbers = [
            (0x0001, 0x0008),
            (0x000a, 0x000d),
            (INIT, MEMBER),
            (0x0101, 0x0101),
            (0x0103, 0x0103),
            (0x0105, 0x0105),
            (0x0107, 0x0107),
            (0x0201, 0x0204),
            (0x1003, 0x1005),
            (0x2001, 0x200b),
            (0x3001, 0x300e),
            (0x3011, 0x301e),
            (0x4001, SPAWNED),
            (0x5001, 0x5004),
            (0x5010, 0x5010),
            (0x5100, 0x5100),
            (INFO, INFO),
        ];
        super::description("mpi", "MPI messages, requests and collectives, from EZTrace", MODULE, &numbers)
    }

    fn probe(event: &Event, probe: &mut Probe) {
        match (event.code - MODULE, event.params().i32()) {
            (INIT, Some(rank @ 0..)) if probe.rank.is_none() => {
                (probe.rank, probe.sync_time) = (Some(rank as u32), Some(event.at.time))
            }
            (SPAWNED, Some(parent)) => probe.group = u64::from(parent as u32) + 1,
            _ => {}
        }
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let (communicators, spawns, threads) = Default::default();
        let names = ["MPI_Probe found", "MPI_Iprobe found", "MPI_Iprobe found nothing", "source", "tag", "bytes"];
        let probe_names = names.map(|name| timeline.name(name));
        Self {
            calls: Calls::new(timeline),
            requests: Requests::new(timeline),
            communicators,
            spawns,
            probe_names,
            threads,
        }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let number = event.code - MODULE;
        let expected = self.threads.of(event.at.location).expected.take();
        let follows =
            expected.as_ref().map(|expected| if matches!(expected, Expected::Members { .. }) { MEMBER } else { INFO });
        if follows != Some(number) && (follows.is_some() || matches!(number, MEMBER | INFO)) {
            lost_follow_up(timeline);
        }
        let whole = match (expected, number) {
            (Some(expected), _) if follows == Some(number) => self.follow_up(expected, event, timeline),
            (expected, _) => {
                if let Some(Expected::Requests { call, .. }) = expected {
                    self.calls.leave(timeline, event.at, call);
                }
                match number {
                    MEMBER | INFO => Some(()),
                    ..=0x000d | 0x1003 | 0x1004 => self.blocking(number, event, timeline),
                    0x0101..=0x0107 | 0x1005 | 0x5001.. => self.non_blocking(number, event, timeline),
                    0x0201..=0x0204 => self.one_sided(number, event, timeline),
                    0x2004..=0x2007 => {
                        self.probe(number, event, timeline);
                        Some(())
                    }
                    0x2001..=0x200b => self.completion(number, event, timeline),
                    0x3001..=0x301e => self.collective(number, event, timeline),
                    _ => self.setup(number, event, timeline),
                }
            }
        };
        whole.unwrap_or_else(|| timeline.short_event());
        self.spawns.adopt(timeline, event.at.on(event.process));
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.spawns.end_process(timeline, at);
    }

    fn finish(&mut self, timeline: &mut dyn Timeline) {
        timeline.table(self.calls.table());
    }
}
