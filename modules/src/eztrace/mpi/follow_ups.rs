//! A record has at most five parameters. The rest comes in follow-ups: the same thread's next
//! records of this module, whatever else lies between.

use super::*;

/// What a thread's follow-ups are for.
pub enum Expected {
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

fn lost_follow_up(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "broken_mpi_record",
        "Part of an MPI call's record is missing, so that call is not matched. Events were lost.",
    );
}

impl Mpi {
    pub(super) fn expect(&mut self, event: &Event, expected: Expected) {
        self.threads.of(event.at.location).expected =
            Some(expected).filter(|expected| !matches!(expected, Expected::Repeats(0)));
    }

    /// For an event that is a follow-up, or that stands where one should.
    #[inline(never)]
    pub(super) fn where_follow_up_is_due(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let expected = self.threads.of(event.at.location).expected.take();
        let due = if let Some(Expected::Members { .. }) = expected { MPI_COMMUNICATOR_MEMBER } else { MPI_FOLLOW_UP };
        match expected {
            Some(expected) if event.code == due => return self.follow_up(expected, event, timeline),
            _ => lost_follow_up(timeline),
        }
        if let Some(Expected::Requests { call, .. }) = expected {
            self.calls.leave(timeline, event.at, call);
        }
        if matches!(event.code, MPI_COMMUNICATOR_MEMBER | MPI_FOLLOW_UP) {
            Some(())
        } else {
            self.call(event, timeline)
        }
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
