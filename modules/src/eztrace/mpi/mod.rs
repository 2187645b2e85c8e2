//! The codes of EZTrace 0.8's `mpi` module.
//!
//! A handler gives `None` for an event that is too short.

mod calls;
mod communicators;
mod follow_ups;
mod point_to_point;
mod requests;
mod spawn;

use super::codes::*;
use calls::{COLLECTIVES, Call, Calls};
use communicators::{Address, Communicators};
use follow_ups::Expected;
use requests::{Post, Requests};
use spawn::Spawns;
use tracemill_sdk::*;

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
    /// For any event but a follow-up.
    #[inline(always)]
    fn call(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        match event.code {
            code @ (MPI_SEND_BEGIN..=MPI_SENDRECV_REPLACE_END | MPI_RECV_BEGIN | MPI_RECV_END) => {
                self.blocking(code, event, timeline)
            }
            code @ MPI_BCAST_BEGIN..=MPI_BARRIER_END => self.collective(code, event, timeline),
            code @ (MPI_ISEND..=MPI_IRSEND | MPI_IRECV | MPI_SEND_INIT..=MPI_START) => {
                self.non_blocking(code, event, timeline)
            }
            code @ MPI_PUT_BEGIN..=MPI_GET_END => self.one_sided(code, event, timeline),
            code @ MPI_PROBE_BEGIN..=MPI_IPROBE_FOUND_NOTHING => {
                self.probe(code, event, timeline);
                Some(())
            }
            code @ MPI_WAIT_BEGIN..=MPI_WAITALL_END => self.completion(code, event, timeline),
            code => self.setup(code, event, timeline),
        }
    }

    #[inline(never)]
    fn one_sided(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let call = if code <= MPI_PUT_END { Call::Put } else { Call::Get };
        if matches!(code, MPI_PUT_BEGIN | MPI_GET_BEGIN) {
            self.calls.enter(timeline, event.at, call)
        } else {
            self.calls.leave(timeline, event.at, call)
        }
        if matches!(code, MPI_PUT_BEGIN | MPI_GET_END) {
            self.calls.add_bytes(call, length(event.params().word()?));
        }
        Some(())
    }

    #[inline(always)]
    fn collective(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let ends = code >= MPI_BCAST_END;
        let first = if ends { MPI_BCAST_END } else { MPI_BCAST_BEGIN };
        let (call, operation) = COLLECTIVES[(code - first) as usize];
        if ends {
            self.calls.leave(timeline, at, call);
            return Some(());
        }
        self.calls.enter(timeline, at, call);
        let (bytes, root) = match code {
            MPI_BCAST_BEGIN..=MPI_SCATTERV_BEGIN => {
                event.words().map(|[_, _, _, bytes, root]| (Some(length(bytes)), Some(root as i32)))?
            }
            MPI_ALLGATHER_BEGIN | MPI_ALLGATHERV_BEGIN => {
                event.words().map(|[_, _, _, bytes]| (Some(length(bytes)), None))?
            }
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

    #[inline(never)]
    fn setup(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        match code {
            MPI_INIT => {
                self.communicators.initialize(event.process, event.words()?);
                timeline.fact(event.at, Fact::Initialized);
            }
            MPI_PREDEFINED_COMMUNICATORS => self.communicators.predefine(timeline, event.process, event.words()?),
            MPI_NEW_COMMUNICATOR => {
                let [handle, size] = event.words()?;
                if count(size) > 0 {
                    self.expect(event, Expected::Members { handle, size: count(size) as usize, ranks: Vec::new() });
                }
            }
            MPI_SPAWNED => {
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
        let codes = [
            MPI_SEND_BEGIN..=MPI_RSEND_END,
            MPI_SENDRECV_BEGIN..=MPI_SENDRECV_REPLACE_END,
            MPI_INIT..=MPI_COMMUNICATOR_MEMBER,
            MPI_ISEND..=MPI_ISEND,
            MPI_IBSEND..=MPI_IBSEND,
            MPI_ISSEND..=MPI_ISSEND,
            MPI_IRSEND..=MPI_IRSEND,
            MPI_PUT_BEGIN..=MPI_GET_END,
            MPI_RECV_BEGIN..=MPI_IRECV,
            MPI_WAIT_BEGIN..=MPI_WAITALL_END,
            MPI_BCAST_BEGIN..=MPI_BARRIER_BEGIN,
            MPI_BCAST_END..=MPI_BARRIER_END,
            MPI_SPAWN..=MPI_SPAWNED,
            MPI_SEND_INIT..=MPI_SSEND_INIT,
            MPI_RECV_INIT..=MPI_RECV_INIT,
            MPI_START..=MPI_START,
            MPI_FOLLOW_UP..=MPI_FOLLOW_UP,
        ];
        super::description("mpi", "MPI messages, requests and collectives, from EZTrace", codes)
    }

    fn probe(event: &Event, probe: &mut Probe) {
        match (event.code, event.params().i32()) {
            (MPI_INIT, Some(rank @ 0..)) if probe.rank.is_none() => {
                probe.rank = Some(rank as u32);
                probe.sync_time = Some(event.at.time);
            }
            (MPI_SPAWNED, Some(parent)) => probe.group = u64::from(parent as u32) + 1,
            _ => {}
        }
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let names = ["MPI_Probe found", "MPI_Iprobe found", "MPI_Iprobe found nothing", "source", "tag", "bytes"];
        let probe_names = names.map(|name| timeline.name(name));
        Self {
            calls: Calls::new(timeline),
            requests: Requests::new(timeline),
            communicators: Default::default(),
            spawns: Default::default(),
            probe_names,
            threads: Default::default(),
        }
    }

    #[inline(always)]
    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let is_follow_up = matches!(event.code, MPI_COMMUNICATOR_MEMBER | MPI_FOLLOW_UP);
        let whole = if is_follow_up || self.threads.of(event.at.location).expected.is_some() {
            self.where_follow_up_is_due(event, timeline)
        } else {
            self.call(event, timeline)
        };
        whole.unwrap_or_else(|| timeline.short_event());
        self.spawns.draw_arrow(timeline, event.at.on(event.process));
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.spawns.end_process(timeline, at);
    }

    fn finish(&mut self, timeline: &mut dyn Timeline) {
        timeline.table(self.calls.table());
    }
}
