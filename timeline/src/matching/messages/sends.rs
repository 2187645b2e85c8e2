//! A send, from its call until its fate is known.

use super::*;

const UNMATCHED_SEND: Anomaly = Anomaly {
    kind: "unmatched_send",
    advice: "A message is not seen to arrive, and has no arrow. Give the files of all ranks; some recorders also miss receives.",
};

impl Messages<'_> {
    /// Returns the id of a send that blocks until its frame ends.
    pub fn send(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        at: At,
        send: Outgoing,
    ) -> Option<u64> {
        let Outgoing { request, envelope: Envelope { communicator, peer, tag }, bytes, stamped_late } = send;
        let to = context.locations.number_of_rank(at.location, peer?);
        if !context.knows_communicator(communicator) {
            return None;
        }
        let channel = Channel {
            to,
            communicator,
            from: Some(context.locations.member_of(at.location).number),
            tag: tag.or(Some(0)),
        };
        let id = context.ids.fresh();
        let entered = context.locations.call_start(at);
        let half = Half { hold: Some(context.stream.holds.take(at.time)), ..self.half(context, at.location) };
        let unmatchable = self.never_matched.contains(half.ordinal);
        let blocked = request.is_none() && context.locations.open_call(at.location).is_some();
        if request.is_some() {
            self.replace_request(context, at, request, Request::Send { id, posted: entered, to, receiver: None });
        } else if !blocked {
            context.stream.emit(at.time, at.location, || Kind::RequestDone { send: true, total: 0, waited: 0 });
        }
        let sending = Sending {
            half,
            request,
            at,
            entered,
            channel,
            bytes,
            stamped_late,
            blocked,
            receiver: None,
            settled: false,
        };
        self.sends.insert(id, sending);
        match (!unmatchable).then(|| self.queues.take_receive_for(channel)).flatten() {
            Some(receive) => self.pair(context, constraints, id, receive),
            None if unmatchable || context.locations.live_process(to).is_none() => self.give_up_send(context, id),
            None => self.queues.file_send(channel, id),
        }
        blocked.then_some(id)
    }

    /// A receive that was cancelled in time never had the message that it seemed to match.
    pub(super) fn offer_again(&mut self, context: &mut Context, constraints: &mut Constraints, id: u64) {
        let Some(send) = self.sends.get(id) else { return };
        send.receiver = None;
        match self.queues.take_receive_for(send.channel) {
            Some(receive) => self.pair(context, constraints, id, receive),
            None => self.queues.file_send(send.channel, id),
        }
    }

    pub fn send_returns(&mut self, context: &mut Context, at: At, id: u64) {
        let Some(send) = self.sends.get(id) else { return };
        send.blocked = false;
        send.half.interval = waits::interval(context, at);
        let total = at.time.saturating_sub(send.entered);
        context.stream.emit(at.time, at.location, || Kind::RequestDone { send: true, total, waited: total });
        self.forget_send(context, id);
    }

    /// Drops a send that has returned and whose fate is known.
    fn forget_send(&mut self, context: &mut Context, id: u64) {
        if self.sends.get(id).is_some_and(|send| send.settled && !send.blocked)
            && let Some(Sending { half: Half { interval: Some(interval), .. }, receiver, .. }) = self.sends.remove(id)
        {
            wait_for_receiver(context, interval, receiver);
        }
    }

    /// The call that completes the request of a send waited for its receiver, if that posted meanwhile.
    pub(super) fn send_completes(
        &mut self,
        context: &mut Context,
        id: u64,
        receiver: Option<At>,
        interval: WaitInterval,
    ) {
        match self.sends.get(id).filter(|_| receiver.is_none()) {
            Some(unpaired) => unpaired.half.interval = Some(interval),
            None => wait_for_receiver(context, interval, receiver),
        }
    }

    pub(super) fn settle_send(&mut self, context: &mut Context, id: u64) {
        if let Some(send) = self.sends.get(id) {
            send.settled = true;
            context.stream.holds.release(send.half.hold.take());
            self.forget_send(context, id);
        }
    }

    pub(super) fn give_up_send(&mut self, context: &mut Context, id: u64) {
        if let Some(send) = self.sends.get(id).filter(|send| !send.settled) {
            context.diagnostics.count_at(UNMATCHED_SEND, &send.half.position);
            context.stream.emit(send.at.time, send.at.location, || Kind::UndrawnSend {
                to: send.channel.to,
                bytes: send.bytes,
                matched: false,
            });
            self.settle_send(context, id);
        }
    }
}

fn wait_for_receiver(context: &mut Context, interval: WaitInterval, post: Option<At>) {
    match post.filter(|post| post.time <= interval.until) {
        Some(post) => {
            waits::close_interval(
                context,
                interval,
                post.time,
                WaitKind::LateReceiver,
                Culprit::Location(post.location),
            );
        }
        None => waits::drop_interval(context, Some(interval)),
    }
}
