//! A receive, from its post to its completion.

use super::*;

const UNMATCHED_RECEIVE: Anomaly = Anomaly {
    kind: "unmatched_receive",
    advice: "A message is received that is not seen to leave, so the wait for it is unattributed. Give the files of all ranks.",
};

/// How many later receives wait for the source of an earlier one before they overtake it.
pub const PATIENCE: usize = 1024;

fn channel_into(ledger: &mut Ledger, location: Location, envelope: Envelope) -> Option<Channel> {
    let Envelope { communicator, peer, tag } = envelope;
    let from = peer.map(|peer| ledger.number_of_rank(location, peer));
    ledger.knows_communicator(communicator).then(|| Channel {
        to: ledger.member_of(location).number,
        communicator,
        from,
        tag,
    })
}

impl Messages<'_> {
    pub fn post(
        &mut self,
        ledger: &mut Ledger,
        witness: &mut Testimony,
        at: At,
        request: Option<u64>,
        envelope: Option<Envelope>,
    ) {
        let (id, half) = (ledger.fresh_id(), self.half(ledger, at.location));
        let (process, hopeless) = (half.ordinal.0, self.never_matched.0.contains(&half.ordinal));
        let channel = envelope.and_then(|envelope| channel_into(ledger, at.location, envelope));
        let posted = at.when(ledger.call_start(at));
        let receive = Receiving {
            half,
            posted,
            channel,
            completed: None,
            send: None,
            queued: !hopeless,
            hopeless,
            abandoned: false,
        };
        self.receives.insert(id, receive);
        self.replace_request(ledger, at, request, Request::Receive { id });
        if !hopeless {
            let poster = self.posters.of(process);
            poster.queue.push_back(id);
            poster.known_in_queue += usize::from(channel.is_some());
            self.admit(ledger, witness, process, PATIENCE);
        }
    }

    /// Lets a process's receives into the mailbox in the order of their posts.
    pub(super) fn admit(&mut self, ledger: &mut Ledger, witness: &mut Testimony, process: Location, patience: usize) {
        while let Some(&id) = self.posters.of(process).queue.front() {
            let poster = self.posters.of(process);
            let receive = self.receives.get_mut(&id);
            if receive.as_ref().is_some_and(|receive| receive.channel.is_none()) && poster.known_in_queue < patience {
                return;
            }
            poster.queue.pop_front();
            if let Some(receive) = receive {
                receive.queued = false;
                poster.known_in_queue -= usize::from(receive.channel.is_some());
                self.seek_send(ledger, witness, id);
            }
        }
    }

    fn seek_send(&mut self, ledger: &mut Ledger, witness: &mut Testimony, id: u64) {
        let Some(receive) = self.receives.get_mut(&id) else { return };
        let Some(channel) = receive.channel else { return };
        match self.mailbox.oldest_send_for(channel) {
            Some(send) => {
                if let Some(sending) = self.sends.get(&send) {
                    self.mailbox.withdraw_send(sending.channel, send);
                }
                self.pair(ledger, witness, send, id);
            }
            None if channel.from.is_none_or(|from| ledger.live_process(from).is_some()) => {
                self.mailbox.file_receive(channel, id)
            }
            None if receive.completed.is_some() || receive.abandoned => self.lose_receive(ledger, id),
            None => receive.hopeless = true,
        }
    }

    pub fn complete(
        &mut self,
        ledger: &mut Ledger,
        witness: &mut Testimony,
        at: At,
        request: Option<u64>,
        received: Option<Envelope>,
    ) {
        let key = request_key(ledger, at.location, request);
        if received.is_some() && !self.requests.contains_key(&key) {
            self.post(ledger, witness, at, request, received);
        }
        let done = |ledger: &mut Ledger, send, posted: Nanos| {
            let waited = at.time.saturating_sub(ledger.call_start(at).max(posted));
            ledger.stream.emit(at.time, at.location, || Kind::RequestDone {
                send,
                total: at.time.saturating_sub(posted),
                waited,
            });
        };
        let window = ledger.window(at);
        let (id, receive) = match self.requests.remove(&key) {
            Some(Request::Receive { id }) => (id, self.receives.get_mut(&id)),
            Some(Request::Send { id, posted }) => {
                done(ledger, true, posted);
                (id, None)
            }
            None => (0, None),
        };
        let Some(receive) = receive else { return ledger.drop_window(window) };
        done(ledger, false, receive.posted.time);
        (receive.completed, receive.half.window) = (Some(at), window);
        receive.half.hold = Some(ledger.stream.hold(at.time));
        let (process, was_blind) = (receive.half.ordinal.0, receive.channel.is_none());
        if was_blind {
            receive.channel = received.and_then(|envelope| channel_into(ledger, at.location, envelope));
        }
        if receive.hopeless || receive.channel.is_none() {
            self.lose_receive(ledger, id);
        } else if receive.send.is_some() {
            self.deliver(ledger, witness, id);
        } else if was_blind && receive.queued {
            self.posters.of(process).known_in_queue += 1;
        } else if was_blind {
            self.seek_send(ledger, witness, id);
        }
        self.admit(ledger, witness, process, PATIENCE);
    }

    pub(super) fn lose_receive(&mut self, ledger: &mut Ledger, id: u64) {
        let Some(receive) = self.receives.remove(&id) else { return };
        if receive.completed.is_some() {
            ledger.log.count_at(UNMATCHED_RECEIVE, &receive.half.bookmark);
        }
        if let Some(window) = receive.half.window {
            ledger.close_window(window, Nanos::MAX, WaitKind::LateSender, Culprit::Unknown);
        }
        ledger.release(receive.half.hold);
    }
}
