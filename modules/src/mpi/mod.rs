//! The codes of EZTrace 0.8's `mpi` module.
//!
//! A record has at most five parameters. The rest comes in follow-ups: the same thread's next
//! records of this module, whatever else lies between.

mod calls;
mod communicators;
mod requests;
mod spawn;

use calls::{COLLECTIVES, Call, Calls};
use communicators::{Address, Communicators};
use requests::{Post, Requests};
use spawn::Spawns;
use tracemill_sdk::*;

const MODULE: u64 = 0x04_0000;
const INIT: u64 = 0x0010;
const PREDEFINED: u64 = 0x0011;
const MEMBER: u64 = 0x0013;
const SPAWNED: u64 = 0x4002;
const INFO: u64 = 0x9999;

const SENDS: [Call; 4] = [Call::Send, Call::Bsend, Call::Ssend, Call::Rsend];
const ISENDS: [Call; 4] = [Call::Isend, Call::Ibsend, Call::Issend, Call::Irsend];
const SEND_INITS: [Call; 4] = [Call::SendInit, Call::BsendInit, Call::RsendInit, Call::SsendInit];

/// What a thread's follow-ups are for.
enum Expected {
    Members {
        handle: u64,
        size: usize,
        ranks: Vec<u32>,
    },
    SendHalf {
        handle: u64,
    },
    Persistent {
        peer: u64,
        send_bytes: Option<u64>,
    },
    /// They add nothing to what is known.
    Repeats(u32),
    /// The requests of a call that has returned: all are complete, or the one `chosen` places on.
    Requests {
        call: Call,
        left: u32,
        chosen: Option<u32>,
    },
}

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

fn lost_follow_up(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "broken_mpi_record",
        "Part of an MPI call's record is missing, so that call is not matched. Events were lost.",
    );
}

impl Mpi {
    fn send(&mut self, timeline: &mut dyn Timeline, event: &Event, bytes: u64, address: Address) {
        if let Some(envelope) = self.communicators.envelope(timeline, event.process, address, false) {
            timeline.fact(event.at, Fact::Send { request: None, envelope, bytes: length(bytes), stamped_late: false });
        }
    }

    fn post_receive(&mut self, timeline: &mut dyn Timeline, event: &Event, address: Address) {
        if let Some(envelope) = self.communicators.envelope(timeline, event.process, address, true) {
            timeline.fact(event.at, Fact::Post { request: None, envelope: Some(envelope) });
        }
    }

    fn expect(&mut self, event: &Event, expected: Expected) {
        self.threads.of(event.at.location).expected =
            Some(expected).filter(|expected| !matches!(expected, Expected::Repeats(0)));
    }

    /// These give `None` for an event that is too short.
    fn blocking(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let call = match number {
            0x01..=0x08 => SENDS[(number as usize - 1) / 2],
            0x0a | 0x0b => Call::Sendrecv,
            0x0c | 0x0d => Call::SendrecvReplace,
            _ => Call::Recv,
        };
        if matches!(number, 0x02 | 0x04 | 0x06 | 0x08 | 0x0b | 0x0d | 0x1004) {
            timeline.fact(at, Fact::Complete { request: None, received: None });
            self.calls.leave(timeline, at, call);
            self.expect(event, Expected::Repeats(matches!(number, 0x0b | 0x0d).into()));
            return Some(());
        }
        self.calls.enter(timeline, at, call);
        let [bytes, peer, tag, handle] = event.words()?;
        if number <= 0x08 {
            self.calls.add_bytes(call, length(bytes));
            self.send(timeline, event, bytes, Address { peer, tag, handle });
        } else {
            self.post_receive(timeline, event, Address { peer, tag, handle });
        }
        if matches!(number, 0x0a | 0x0c) {
            self.expect(event, Expected::SendHalf { handle });
        }
        Some(())
    }

    fn non_blocking(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        match number {
            0x5100 => {
                self.calls.count(Call::Start);
                self.requests.start(timeline, event, event.params().word()?);
            }
            0x5001.. => {
                let [_, bytes, peer] = event.words()?;
                let send = SEND_INITS.get(number as usize - 0x5001);
                self.calls.count(*send.unwrap_or(&Call::RecvInit));
                self.expect(event, Expected::Persistent { peer, send_bytes: send.map(|_| length(bytes)) });
            }
            _ => {
                let [bytes, peer, tag, request, handle] = event.words()?;
                let send = ISENDS.get((number as usize - 0x101) / 2);
                self.calls.count(*send.unwrap_or(&Call::Irecv));
                send.into_iter().for_each(|&call| self.calls.add_bytes(call, length(bytes)));
                let envelope =
                    self.communicators.envelope(timeline, event.process, Address { peer, tag, handle }, send.is_none());
                self.requests.post(
                    timeline,
                    event,
                    request,
                    Post { envelope, send_bytes: send.map(|_| length(bytes)) },
                );
            }
        }
        Some(())
    }

    fn completion(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let (at, [first]) = (event.at, event.words()?);
        let call = if number < 0x200a { Call::Waitany } else { Call::Waitall };
        match number {
            0x2001 => {
                self.calls.count(Call::Wait);
                if self.requests.is_pending(event.process, first)
                    && !std::mem::replace(&mut self.threads.of(at.location).waiting, true)
                {
                    timeline.push(at, self.calls.state(Call::Wait));
                }
            }
            0x2002 => {
                self.requests.complete(timeline, event, first);
                if std::mem::take(&mut self.threads.of(at.location).waiting) {
                    self.calls.leave(timeline, at, Call::Wait);
                }
            }
            0x2003 => {
                self.calls.count(Call::Test);
                self.requests.complete(timeline, event, first);
            }
            0x2008 | 0x200a => {
                self.calls.enter(timeline, at, call);
                self.expect(event, Expected::Repeats(count(first)));
            }
            _ if count(first) == 0 => self.calls.leave(timeline, at, call),
            0x200b => self.expect(event, Expected::Requests { call, left: count(first), chosen: None }),
            _ => {
                // A negative index chooses none. Only Fortran, which counts from 1, reaches the size.
                let [_, index] = event.words()?;
                let chosen = if index as u32 == count(first) { index as u32 - 1 } else { index as u32 };
                self.expect(event, Expected::Requests { call, left: count(first), chosen: Some(chosen) });
            }
        }
        Some(())
    }

    fn probe(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) {
        if number == 0x2004 {
            return self.calls.enter(timeline, event.at, Call::Probe);
        }
        let (mut params, [found @ .., source, tag, bytes]) = (event.params(), self.probe_names);
        let values = [(); 3].map(|()| params.i32());
        let args = [(source, values[0].into()), (tag, values[1].into()), (bytes, values[2].into())];
        timeline.instant(event.at, found[number as usize - 0x2005], &args[..values.iter().flatten().count()]);
        match number {
            0x2005 => self.calls.leave(timeline, event.at, Call::Probe),
            0x2006 => self.calls.count(Call::Iprobe),
            _ => {}
        }
    }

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

    fn follow_up(&mut self, expected: Expected, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        match expected {
            Expected::Members { handle, size, mut ranks } => {
                ranks.push(event.params().u32()?);
                if ranks.len() < size.min(communicators::MOST_RANKS as usize) {
                    self.expect(event, Expected::Members { handle, size, ranks });
                } else {
                    self.communicators.define(timeline, event.process, handle, ranks);
                }
            }
            Expected::SendHalf { handle } => {
                let [bytes, peer, tag] = event.words()?;
                self.send(timeline, event, bytes, Address { peer, tag, handle });
            }
            Expected::Persistent { peer, send_bytes } => {
                let [tag, handle, request] = event.words()?;
                let envelope = self.communicators.envelope(
                    timeline,
                    event.process,
                    Address { peer, tag, handle },
                    send_bytes.is_none(),
                );
                self.requests.remember(event.process, request, Post { envelope, send_bytes });
            }
            Expected::Repeats(left) => self.expect(event, Expected::Repeats(left - 1)),
            Expected::Requests { call, left, chosen } => {
                if left > 1 {
                    self.expect(
                        event,
                        Expected::Requests {
                            call,
                            left: left - 1,
                            chosen: chosen.map(|chosen| chosen.wrapping_sub(1)),
                        },
                    );
                }
                let request = event.params().word();
                request
                    .filter(|_| chosen.unwrap_or(0) == 0)
                    .into_iter()
                    .for_each(|request| self.requests.complete(timeline, event, request));
                if left == 1 {
                    self.calls.leave(timeline, event.at, call);
                }
                request?;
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
        crate::eztrace_description("mpi", "MPI messages, requests and collectives, from EZTrace", MODULE, &numbers)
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
