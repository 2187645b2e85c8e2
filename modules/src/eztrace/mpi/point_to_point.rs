//! Sends, receives, probes and the calls that complete requests.

use super::*;

const SENDS: [Call; 4] = [Call::Send, Call::Bsend, Call::Ssend, Call::Rsend];
const ISENDS: [Call; 4] = [Call::Isend, Call::Ibsend, Call::Issend, Call::Irsend];
const SEND_INITS: [Call; 4] = [Call::SendInit, Call::BsendInit, Call::RsendInit, Call::SsendInit];

impl Mpi {
    pub(super) fn send(&mut self, timeline: &mut dyn Timeline, event: &Event, bytes: u64, address: Address) {
        if let Some(envelope) = self.communicators.envelope(timeline, event.process, address, false) {
            timeline.fact(event.at, Fact::Send { request: None, envelope, bytes: length(bytes), stamped_late: false });
        }
    }

    fn post_receive(&mut self, timeline: &mut dyn Timeline, event: &Event, address: Address) {
        if let Some(envelope) = self.communicators.envelope(timeline, event.process, address, true) {
            timeline.fact(event.at, Fact::Post { request: None, envelope: Some(envelope) });
        }
    }

    pub(super) fn blocking(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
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

    pub(super) fn non_blocking(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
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

    pub(super) fn completion(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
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

    pub(super) fn probe(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) {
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
}
