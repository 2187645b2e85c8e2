//! A send, from its call until its fate is known.

use super::*;

const UNMATCHED_SEND: Anomaly = Anomaly {
    kind: "unmatched_send",
    advice: "A message is not seen to arrive, and has no arrow. Give the files of all ranks; some recorders also miss receives.",
};

impl Messages<'_> {
    /// Returns the id of a send that blocks until its frame ends.
    pub fn send(&mut self, ledger: &mut Ledger, witness: &mut Testimony, at: At, send: Outgoing) -> Option<u64> {
        let Outgoing { request, envelope: Envelope { communicator, peer, tag }, bytes, stamped_late } = send;
        let to = ledger.number_of_rank(at.location, peer?);
        if !ledger.knows_communicator(communicator) {
            return None;
        }
        let channel =
            Channel { to, communicator, from: Some(ledger.member_of(at.location).number), tag: tag.or(Some(0)) };
        let (id, entered) = (ledger.fresh_id(), ledger.call_start(at));
        let half = Half { hold: Some(ledger.stream.hold(at.time)), ..self.half(ledger, at.location) };
        let hopeless = self.never_matched.0.contains(&half.ordinal);
        let blocked = request.is_none() && ledger.open_call(at.location).is_some();
        if request.is_some() {
            self.replace_request(ledger, at, request, Request::Send { id, posted: entered });
        } else if !blocked {
            ledger.stream.emit(at.time, at.location, || Kind::RequestDone { send: true, total: 0, waited: 0 });
        }
        let sending =
            Sending { half, at, entered, channel, bytes, stamped_late, blocked, receiver: None, settled: false };
        self.sends.insert(id, sending);
        match (!hopeless).then(|| self.mailbox.take_receive_for(channel)).flatten() {
            Some(receive) => self.pair(ledger, witness, id, receive),
            None if hopeless || ledger.live_process(to).is_none() => self.lose_send(ledger, id),
            None => self.mailbox.file_send(channel, id),
        }
        blocked.then_some(id)
    }

    pub fn send_returns(&mut self, ledger: &mut Ledger, at: At, id: u64) {
        let Some(send) = self.sends.get_mut(&id) else { return };
        (send.blocked, send.half.window) = (false, ledger.window(at));
        let total = at.time.saturating_sub(send.entered);
        ledger.stream.emit(at.time, at.location, || Kind::RequestDone { send: true, total, waited: total });
        self.forget_send(ledger, id);
    }

    /// Drops a send that has returned and whose fate is known.
    fn forget_send(&mut self, ledger: &mut Ledger, id: u64) {
        if self.sends.get(&id).is_some_and(|send| send.settled && !send.blocked)
            && let Some(Sending { half: Half { window: Some(window), .. }, receiver, .. }) = self.sends.remove(&id)
        {
            match receiver.filter(|post| post.time <= window.until) {
                Some(post) => {
                    ledger.close_window(window, post.time, WaitKind::LateReceiver, Culprit::Location(post.location))
                }
                None => ledger.drop_window(Some(window)),
            }
        }
    }

    pub(super) fn settle_send(&mut self, ledger: &mut Ledger, id: u64) {
        if let Some(send) = self.sends.get_mut(&id) {
            send.settled = true;
            ledger.release(send.half.hold.take());
            self.forget_send(ledger, id);
        }
    }

    pub(super) fn lose_send(&mut self, ledger: &mut Ledger, id: u64) {
        if let Some(send) = self.sends.get(&id).filter(|send| !send.settled) {
            ledger.log.count_at(UNMATCHED_SEND, &send.half.bookmark);
            ledger.stream.emit(send.at.time, send.at.location, || Kind::UndrawnSend {
                to: send.channel.to,
                bytes: send.bytes,
                matched: false,
            });
            self.settle_send(ledger, id);
        }
    }
}
