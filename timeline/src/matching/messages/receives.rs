//! A receive, from its post to its completion.

use super::*;

const UNMATCHED_RECEIVE: Anomaly = Anomaly {
    kind: "unmatched_receive",
    advice: "A message is received that is not seen to leave, so the wait for it is unattributed. Give the files of all ranks.",
};

/// How many later receives wait for the source of an earlier one before they overtake it.
const MOST_QUEUED: usize = 1024;

impl Messages {
    #[inline(always)]
    pub fn post(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        id: Ordinal,
        posted: At,
        channel: Option<Channel>,
    ) {
        let queued = channel.is_none() || (self.has_queued_receives() && self.posted.contains_key(&id.process));
        let position = context.diagnostics.position();
        let receive = Receiving {
            position,
            posted,
            channel,
            completed: None,
            send: None,
            queued,
            unmatchable: false,
            abandoned: false,
        };
        self.receives.insert(id, receive);
        if queued {
            let in_line = self.posted.entry(id.process).or_default();
            in_line.queue.push_back(id.position);
            in_line.known_in_queue += usize::from(channel.is_some());
            self.admit(context, constraints, id.process, MOST_QUEUED);
        } else {
            self.seek_send(context, constraints, id);
        }
    }

    /// A post and its completion at once. Its send has mostly come, and it then need not be kept.
    #[inline(always)]
    pub fn receive(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        id: Ordinal,
        (posted, channel): (At, Channel),
        completion: Completion,
    ) {
        let is_plain = channel.from.is_some() && !self.has_queued_receives();
        match if is_plain { self.take_send_for(channel) } else { None } {
            Some(send) => self.deliver(context, constraints, send, Delivery { id, position: None, posted, completion }),
            None => self.keep_receive(context, constraints, id, (posted, channel), completion),
        }
    }

    #[inline(never)]
    fn keep_receive(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        id: Ordinal,
        (posted, channel): (At, Channel),
        completion: Completion,
    ) {
        self.post(context, constraints, id, posted, Some(channel));
        self.complete(context, constraints, id, completion, None);
    }

    #[inline(always)]
    fn take_send_for(&mut self, channel: Channel) -> Option<Ordinal> {
        self.queues.take_send_for(channel, |send| Some(self.sends.get(send)?.sent.channel))
    }

    /// Lets a process's receives into the queues in the order of their posts.
    pub(super) fn admit(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        process: Location,
        most_queued: usize,
    ) {
        while let Some(posted) = self.posted.get_mut(&process) {
            let Some(&position) = posted.queue.front() else {
                self.posted.remove(&process);
                return;
            };
            let id = Ordinal::of(process, position);
            let receive = self.receives.get(id);
            if receive.as_ref().is_some_and(|receive| receive.channel.is_none()) && posted.known_in_queue < most_queued
            {
                return;
            }
            posted.queue.pop_front();
            if let Some(receive) = receive {
                receive.queued = false;
                posted.known_in_queue -= usize::from(receive.channel.is_some());
                self.seek_send(context, constraints, id);
            }
        }
    }

    #[inline(always)]
    fn seek_send(&mut self, context: &mut Context, constraints: &mut Constraints, id: Ordinal) {
        let Some(receive) = self.receives.get(id) else { return };
        let Some(channel) = receive.channel else { return };
        let is_over = receive.completed.is_some() || receive.abandoned;
        match self.take_send_for(channel) {
            Some(send) => self.pair(context, constraints, send, id),
            None if channel.from.is_none_or(|from| context.locations.live_process(from).is_some()) => {
                self.queues.file_receive(channel, id)
            }
            None if is_over => self.give_up_receive(context, id),
            None => self.receives.get(id).into_iter().for_each(|receive| receive.unmatchable = true),
        }
    }

    /// `channel` is what a receive turns out to be, if its post did not say.
    #[inline(always)]
    pub fn complete(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        id: Ordinal,
        completion: Completion,
        channel: Option<Channel>,
    ) {
        let Some(receive) = self.receives.get(id) else { return };
        receive.completed = Some(completion);
        let lacked_envelope = receive.channel.is_none();
        receive.channel = receive.channel.or(channel);
        if receive.unmatchable || receive.channel.is_none() {
            self.give_up_receive(context, id);
        } else if receive.send.is_some() {
            self.deliver_kept(context, constraints, id);
        } else if lacked_envelope && receive.queued {
            self.posted.entry(id.process).or_default().known_in_queue += 1;
        } else if lacked_envelope {
            self.seek_send(context, constraints, id);
        }
        if self.has_queued_receives() {
            self.admit(context, constraints, id.process, MOST_QUEUED);
        }
    }

    pub fn abandon(&mut self, context: &mut Context, id: Ordinal) {
        let Some(receive) = self.receives.get(id) else { return };
        receive.abandoned = true;
        let send = receive.send;
        if send.is_some() || receive.unmatchable || receive.channel.is_none() {
            self.receives.remove(id);
        }
        send.into_iter().for_each(|send| self.give_up_send(context, send));
    }

    pub fn cancel_receive(&mut self, context: &mut Context, constraints: &mut Constraints, id: Ordinal) {
        constraints.note_dependence();
        let Some(receive) = self.receives.remove(id) else { return };
        match (receive.channel, receive.send) {
            (_, Some(send)) => self.offer_again(context, constraints, send),
            (Some(_), _) if receive.queued => self.posted.entry(id.process).or_default().known_in_queue -= 1,
            (Some(channel), _) => _ = self.queues.withdraw_receive(channel, id),
            (None, _) => {}
        }
        self.admit(context, constraints, id.process, MOST_QUEUED);
    }

    /// For a receive that has no message: the number of the process that it asks for, if it names one.
    pub fn awaited_sender(&mut self, id: Ordinal) -> Option<Option<u32>> {
        let receive = self.receives.get(id).filter(|receive| receive.send.is_none())?;
        Some(receive.channel.and_then(|channel| channel.from))
    }

    pub(super) fn give_up_receive(&mut self, context: &mut Context, id: Ordinal) {
        let Some(receive) = self.receives.remove(id) else { return };
        if let Some(channel) = receive.channel {
            self.probes.resolve(context, channel, id, None);
        }
        let Some(Completion { interval, .. }) = receive.completed else { return };
        context.diagnostics.count_at(UNMATCHED_RECEIVE, &receive.position);
        if let Some(interval) = interval {
            waits::close_interval(context, interval, Nanos::MAX, WaitKind::LateSender, Culprit::Unknown);
        }
    }
}
