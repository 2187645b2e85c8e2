//! A send, from its call until its fate is known.

use super::*;

const UNMATCHED_SEND: Anomaly = Anomaly {
    kind: "unmatched_send",
    advice: "A message is not seen to arrive, and has no arrow. Give the files of all ranks; some recorders also miss receives.",
};

impl Messages {
    #[inline(always)]
    pub fn send(&mut self, context: &mut Context, constraints: &mut Constraints, id: Ordinal, sent: Sent) {
        let channel = sent.channel;
        let age = context.ids.fresh();
        let position = context.diagnostics.position();
        self.sends.insert(
            id,
            Sending { sent, age, position, interval: None, receiver: None, receiving: None, settled: false },
        );
        match self.queues.take_receive_for(channel) {
            Some(receive) => self.pair(context, constraints, id, receive),
            None if context.locations.live_process(channel.to).is_none() => self.give_up_send(context, id),
            None => self.queues.file_send(channel, (age, id)),
        }
    }

    /// A receive that was cancelled in time never had the message that it seemed to match.
    pub(super) fn offer_again(&mut self, context: &mut Context, constraints: &mut Constraints, id: Ordinal) {
        let Some(send) = self.sends.get(id) else { return };
        send.receiver = None;
        match self.queues.take_receive_for(send.sent.channel) {
            Some(receive) => self.pair(context, constraints, id, receive),
            None => self.queues.file_send(send.sent.channel, (send.age, id)),
        }
    }

    /// The call that ends a send waited for its receiver, if that posted meanwhile.
    #[inline(always)]
    pub fn end_send(&mut self, context: &mut Context, id: Ordinal, interval: Option<WaitInterval>) {
        let Some(send) = self.sends.get(id) else { return };
        send.sent.is_open = false;
        send.interval = interval;
        if send.settled {
            self.forget_send(context, id);
        }
    }

    pub fn cancel_send(&mut self, context: &mut Context, constraints: &mut Constraints, id: Ordinal) {
        constraints.note_dependence();
        self.end_send(context, id, None);
        if self.sends.get(id).is_some_and(|send| self.queues.withdraw_send(send.sent.channel, (send.age, id))) {
            self.settle_send(context, id);
        }
    }

    pub fn lacks_receive(&mut self, id: Ordinal) -> bool {
        self.sends.get(id).is_some_and(|send| send.receiver.is_none())
    }

    /// Drops a send that has ended and whose fate is known.
    #[inline(always)]
    pub(super) fn forget_send(&mut self, context: &mut Context, id: Ordinal) {
        if context.wants.waits
            && let Some(send) = self.sends.get(id)
        {
            Self::end_waits_of(context, send);
        }
        self.sends.remove(id);
    }

    fn end_waits_of(context: &mut Context, &Sending { sent, interval, receiver, receiving, .. }: &Sending) {
        if let Some(receiving) = receiving {
            let ending_call = interval.map(|interval| interval.start());
            let sender = stalls::awaited(sent.bytes, sent.at.when(sent.entered), ending_call, &receiving);
            waits::close_interval(
                context,
                receiving,
                sender.time,
                WaitKind::LateSender,
                Culprit::Location(sender.location),
            );
        }
        let Some(interval) = interval else { return };
        let receiver = receiver.map(|other| stalls::awaited(sent.bytes, other.posted, other.ending_call, &interval));
        if let Some(post) = receiver.filter(|post| post.time <= interval.until) {
            let culprit = Culprit::Location(post.location);
            waits::close_interval(context, interval, post.time, WaitKind::LateReceiver, culprit);
        }
    }

    #[inline(always)]
    pub(super) fn settle_send(&mut self, context: &mut Context, id: Ordinal) {
        let Some(send) = self.sends.get(id).filter(|send| !send.settled) else { return };
        send.settled = true;
        if !send.sent.is_open {
            self.forget_send(context, id);
        }
    }

    pub(super) fn give_up_send(&mut self, context: &mut Context, id: Ordinal) {
        if let Some(send) = self.sends.get(id).filter(|send| !send.settled) {
            let Sent { at, channel: Channel { to, .. }, bytes, .. } = send.sent;
            context.diagnostics.count_at(UNMATCHED_SEND, &send.position);
            context.stream.emit(at.time, at.location, || Kind::UndrawnSend { to, bytes, matched: false });
            self.settle_send(context, id);
        }
    }
}
