//! Sends, receives, probes and the calls that complete requests.

use super::*;

/// The call that a code posts or prepares a request for.
fn call_of_request(code: u64) -> Call {
    match code {
        MPI_ISEND => Call::Isend,
        MPI_IBSEND => Call::Ibsend,
        MPI_ISSEND => Call::Issend,
        MPI_IRSEND => Call::Irsend,
        MPI_IRECV => Call::Irecv,
        MPI_SEND_INIT => Call::SendInit,
        MPI_BSEND_INIT => Call::BsendInit,
        MPI_RSEND_INIT => Call::RsendInit,
        MPI_SSEND_INIT => Call::SsendInit,
        _ => Call::RecvInit,
    }
}

impl Mpi {
    /// Says whether there is a message.
    #[inline(always)]
    pub(super) fn send(&mut self, timeline: &mut dyn Timeline, event: &Event, bytes: u64, address: Address) -> bool {
        let Some(envelope) = self.communicators.envelope(timeline, event.process, address, false) else { return false };
        timeline.fact(event.at, Fact::Send { request: None, envelope, bytes: length(bytes), stamped_late: false });
        true
    }

    #[inline(always)]
    fn post_receive(&mut self, timeline: &mut dyn Timeline, event: &Event, address: Address) {
        if let Some(envelope) = self.communicators.envelope(timeline, event.process, address, true) {
            timeline.fact(event.at, Fact::Post { request: None, envelope: Some(envelope) });
        }
    }

    #[inline(always)]
    pub(super) fn blocking(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let call = match code {
            MPI_SEND_BEGIN | MPI_SEND_END => Call::Send,
            MPI_BSEND_BEGIN | MPI_BSEND_END => Call::Bsend,
            MPI_SSEND_BEGIN | MPI_SSEND_END => Call::Ssend,
            MPI_RSEND_BEGIN | MPI_RSEND_END => Call::Rsend,
            MPI_SENDRECV_BEGIN | MPI_SENDRECV_END => Call::Sendrecv,
            MPI_SENDRECV_REPLACE_BEGIN | MPI_SENDRECV_REPLACE_END => Call::SendrecvReplace,
            _ => Call::Recv,
        };
        if matches!(code, MPI_SEND_END | MPI_BSEND_END | MPI_SSEND_END | MPI_RSEND_END) {
            self.calls.leave(timeline, at, call);
            return Some(());
        } else if matches!(code, MPI_SENDRECV_END | MPI_SENDRECV_REPLACE_END | MPI_RECV_END) {
            timeline.fact(at, Fact::Complete { request: None, received: None });
            self.calls.leave(timeline, at, call);
            if matches!(code, MPI_SENDRECV_END | MPI_SENDRECV_REPLACE_END) {
                self.expect(event, Expected::Repeats(1));
            }
            return Some(());
        }
        self.calls.enter(timeline, at, call);
        let [bytes, peer, tag, handle] = event.words()?;
        if code <= MPI_RSEND_END {
            self.calls.add_bytes(call, length(bytes));
            if !self.send(timeline, event, bytes, Address { peer, tag, handle }) {
                // The call is then known to wait for nobody.
                timeline.fact(at, Fact::Complete { request: None, received: None });
            }
        } else {
            self.post_receive(timeline, event, Address { peer, tag, handle });
        }
        if matches!(code, MPI_SENDRECV_BEGIN | MPI_SENDRECV_REPLACE_BEGIN) {
            self.expect(event, Expected::SendHalf { handle });
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn non_blocking(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        match code {
            MPI_START => {
                self.calls.count(Call::Start);
                self.requests.start(timeline, event, event.params().word()?);
            }
            MPI_SEND_INIT..=MPI_RECV_INIT => {
                let [_, bytes, peer] = event.words()?;
                self.calls.count(call_of_request(code));
                let send_bytes = (code != MPI_RECV_INIT).then(|| length(bytes));
                self.expect(event, Expected::Persistent { peer, send_bytes });
            }
            _ => {
                let [bytes, peer, tag, request, handle] = event.words()?;
                let call = call_of_request(code);
                let send_bytes = (code != MPI_IRECV).then(|| length(bytes));
                self.calls.count(call);
                if let Some(bytes) = send_bytes {
                    self.calls.add_bytes(call, bytes);
                }
                let address = Address { peer, tag, handle };
                let envelope = self.communicators.envelope(timeline, event.process, address, send_bytes.is_none());
                self.requests.post(timeline, event, request, Post { envelope, send_bytes });
            }
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn completion(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let [first] = event.words()?;
        let call = if code < MPI_WAITALL_BEGIN { Call::Waitany } else { Call::Waitall };
        match code {
            MPI_WAIT_BEGIN => {
                self.calls.count(Call::Wait);
                if self.requests.is_pending(event.process, first)
                    && !std::mem::replace(&mut self.threads.of(at.location).waiting, true)
                {
                    timeline.push(at, self.calls.state(Call::Wait));
                }
            }
            MPI_WAIT_END => {
                self.requests.complete(timeline, event, first);
                if std::mem::take(&mut self.threads.of(at.location).waiting) {
                    self.calls.leave(timeline, at, Call::Wait);
                }
            }
            MPI_TEST_SUCCEEDED => {
                self.calls.count(Call::Test);
                self.requests.complete(timeline, event, first);
            }
            MPI_WAITANY_BEGIN | MPI_WAITALL_BEGIN => {
                self.calls.enter(timeline, at, call);
                self.expect(event, Expected::Repeats(count(first)));
            }
            _ if count(first) == 0 => self.calls.leave(timeline, at, call),
            MPI_WAITALL_END => self.expect(event, Expected::Requests { call, left: count(first), chosen: None }),
            _ => {
                // A negative index chooses none. Only Fortran, which counts from 1, reaches the size.
                let [_, index] = event.words()?;
                let chosen = if index as u32 == count(first) { index as u32 - 1 } else { index as u32 };
                self.expect(event, Expected::Requests { call, left: count(first), chosen: Some(chosen) });
            }
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn probe(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) {
        if code == MPI_PROBE_BEGIN {
            return self.calls.enter(timeline, event.at, Call::Probe);
        }
        let mut params = event.params();
        let [found @ .., source, tag, bytes] = self.probe_names;
        let values = [(); 3].map(|()| params.i32());
        let args = [(source, values[0].into()), (tag, values[1].into()), (bytes, values[2].into())];
        timeline.instant(event.at, found[(code - MPI_PROBE_END) as usize], &args[..values.iter().flatten().count()]);
        match code {
            MPI_PROBE_END => self.calls.leave(timeline, event.at, Call::Probe),
            MPI_IPROBE_FOUND => self.calls.count(Call::Iprobe),
            _ => {}
        }
    }
}
