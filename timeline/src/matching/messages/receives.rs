//! A receive, from its post to its completion.

use super::*;

const UNMATCHED_RECEIVE: Anomaly = Anomaly {
    kind: "unmatched_receive",
    advice: "A message is received that is not seen to leave, so the wait for it is unattributed. Give the files of all ranks.",
};

/// How many later receives wait for the source of an earlier one before they overtake it.
pub const MOST_QUEUED: usize = 1024;

pub fn channel_into(context: &mut Context, location: Location, envelope: Envelope) -> Option<Channel> {
    let Envelope { communicator, peer, tag } = envelope;
    let from = peer.map(|peer| context.locations.number_of_rank(location, peer));
    context.knows_communicator(communicator).then(|| Channel {
        to: context.locations.member_of(location).number,
        communicator,
        from,
        tag,
    })
}

impl Messages<'_> {
    pub fn post(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        at: At,
        request: Option<u64>,
        envelope: Option<Envelope>,
    ) {
        let id = context.ids.fresh();
        let half = self.half(context, at.location);
        let process = half.ordinal.0;
        let unmatchable = self.never_matched.contains(half.ordinal);
        let channel = envelope.and_then(|envelope| channel_into(context, at.location, envelope));
        let posted = at.when(context.locations.call_start(at));
        let receive = Receiving {
            half,
            posted,
            channel,
            completed: None,
            send: None,
            queued: !unmatchable,
            unmatchable,
            abandoned: false,
        };
        self.receives.insert(id, receive);
        self.probes.receive_posted();
        self.replace_request(context, at, request, Request::Receive { id });
        if !unmatchable {
            let posted = self.posted.of(process);
            posted.queue.push_back(id);
            posted.known_in_queue += usize::from(channel.is_some());
            self.admit(context, constraints, process, MOST_QUEUED);
        }
    }

    /// Lets a process's receives into the queues in the order of their posts.
    pub(super) fn admit(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        process: Location,
        most_queued: usize,
    ) {
        while let Some(&id) = self.posted.of(process).queue.front() {
            let posted = self.posted.of(process);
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

    fn seek_send(&mut self, context: &mut Context, constraints: &mut Constraints, id: u64) {
        let Some(receive) = self.receives.get(id) else { return };
        let Some(channel) = receive.channel else { return };
        match self.queues.oldest_send_for(channel) {
            Some(send) => {
                if let Some(sending) = self.sends.get(send) {
                    self.queues.withdraw_send(sending.channel, send);
                }
                self.pair(context, constraints, send, id);
            }
            None if channel.from.is_none_or(|from| context.locations.live_process(from).is_some()) => {
                self.queues.file_receive(channel, id)
            }
            None if receive.completed.is_some() || receive.abandoned => self.give_up_receive(context, id),
            None => receive.unmatchable = true,
        }
    }

    pub fn complete(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        at: At,
        request: Option<u64>,
        received: Option<Envelope>,
    ) {
        let key = request_key(context, at.location, request);
        if received.is_some() && self.requests.get(key).is_none() {
            self.post(context, constraints, at, request, received);
        }
        let done = |context: &mut Context, send, posted: Nanos| {
            let waited = at.time.saturating_sub(context.locations.call_start(at).max(posted));
            context.stream.emit(at.time, at.location, || Kind::RequestDone {
                send,
                total: at.time.saturating_sub(posted),
                waited,
            });
        };
        let interval = waits::interval(context, at);
        let (id, receive) = match self.requests.remove(key) {
            Some(Request::Receive { id }) => (id, self.receives.get(id)),
            Some(Request::Send { id, posted, receiver, .. }) => {
                done(context, true, posted);
                return interval.into_iter().for_each(|interval| self.send_completes(context, id, receiver, interval));
            }
            None => (0, None),
        };
        let Some(receive) = receive else { return waits::drop_interval(context, interval) };
        done(context, false, receive.posted.time);
        receive.completed = Some(at);
        receive.half.interval = interval;
        receive.half.hold = Some(context.stream.holds.take(at.time));
        let process = receive.half.ordinal.0;
        let lacked_envelope = receive.channel.is_none();
        if lacked_envelope {
            receive.channel = received.and_then(|envelope| channel_into(context, at.location, envelope));
        }
        if receive.unmatchable || receive.channel.is_none() {
            self.give_up_receive(context, id);
        } else if receive.send.is_some() {
            self.deliver(context, constraints, id);
        } else if lacked_envelope && receive.queued {
            self.posted.of(process).known_in_queue += 1;
        } else if lacked_envelope {
            self.seek_send(context, constraints, id);
        }
        self.admit(context, constraints, process, MOST_QUEUED);
    }

    pub(super) fn give_up_receive(&mut self, context: &mut Context, id: u64) {
        let Some(receive) = self.receives.remove(id) else { return };
        if let Some(channel) = receive.channel {
            self.probes.resolve(context, channel, id, None);
        }
        if receive.completed.is_some() {
            context.diagnostics.count_at(UNMATCHED_RECEIVE, &receive.half.position);
        }
        if let Some(interval) = receive.half.interval {
            waits::close_interval(context, interval, Nanos::MAX, WaitKind::LateSender, Culprit::Unknown);
        }
        context.stream.holds.release(receive.half.hold);
    }
}
