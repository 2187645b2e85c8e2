//! Point-to-point messages, from their posts to their delivery.
//!
//! Both halves are kept, under a hold, until the receive is complete. Only then are the records
//! emitted, so sinks never see half a message.

mod never_matched;
mod probes;
mod queues;
mod receives;
mod requests;
mod sends;
mod unfinished;

pub use never_matched::NeverMatched;

use super::Constraints;
use crate::context::{Context, SourcePosition};
use crate::process::arrows;
use crate::process::waits::{self, WaitInterval};
use never_matched::Ordinal;
use probes::Probes;
use queues::{Channel, MatchQueues};
use receives::MOST_QUEUED;
use requests::{Request, Requests};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use tracemill_model::*;
use tracemill_sdk::*;

const GUESSED_SENDER: Anomaly = Anomaly {
    kind: "guessed_sender",
    advice: "A receive from any source does not record who sent, and was given the oldest message that fits. Its arrow may be wrong.",
};
const BACKWARD_MESSAGE: Anomaly = Anomaly {
    kind: "receive_before_send",
    advice: "A message arrives before it is sent, and is drawn as taking no time. The clocks disagree, or events were lost.",
};

/// Beyond a few for each process. More are open where a sender runs far ahead, or a clock is far off.
const HALVES_IN_MEMORY: usize = 1 << 14;
const HALVES_PER_PROCESS: usize = 16;

pub struct Outgoing {
    pub request: Option<u64>,
    pub envelope: Envelope,
    pub bytes: u64,
    pub stamped_late: bool,
}

/// What both halves have.
#[derive(Serialize, Deserialize)]
struct Half {
    ordinal: Ordinal,
    position: SourcePosition,
    hold: Option<Hold>,
    interval: Option<WaitInterval>,
}

#[derive(Serialize, Deserialize)]
struct Sending {
    half: Half,
    request: Option<u64>,
    at: At,
    entered: Nanos,
    channel: Channel,
    bytes: u64,
    stamped_late: bool,
    /// A blocking call that has not returned.
    blocked: bool,
    /// The post of its receive, once matched.
    receiver: Option<At>,
    settled: bool,
}

#[derive(Serialize, Deserialize)]
struct Receiving {
    half: Half,
    posted: At,
    channel: Option<Channel>,
    completed: Option<At>,
    send: Option<u64>,
    /// It waits its turn behind a receive whose source is not known yet.
    queued: bool,
    /// It will never be matched, or never be seen to complete.
    unmatchable: bool,
    abandoned: bool,
}

#[derive(Default)]
struct PostedReceives {
    ordinals: u64,
    queue: VecDeque<u64>,
    known_in_queue: usize,
}

pub struct Messages<'a> {
    queues: MatchQueues,
    probes: Probes,
    sends: SpillMap<u64, Sending>,
    receives: SpillMap<u64, Receiving>,
    requests: Requests,
    posted: PerLocation<PostedReceives>,
    /// After one guess, every later match at that receiver may be off by one.
    guessed_at: FxHashSet<(u32, Communicator)>,
    never_matched: &'a NeverMatched,
}

fn request_key(context: &Context, location: Location, request: Option<u64>) -> (Location, Option<u64>) {
    (if request.is_some() { context.locations.process_of(location) } else { location }, request)
}

impl<'a> Messages<'a> {
    pub fn new(never_matched: &'a NeverMatched, processes: usize) -> Self {
        let budget = HALVES_IN_MEMORY + HALVES_PER_PROCESS * processes;
        Self {
            probes: Probes::default(),
            queues: MatchQueues::new(budget),
            sends: SpillMap::new(budget),
            receives: SpillMap::new(budget),
            requests: Requests::default(),
            posted: PerLocation::default(),
            guessed_at: FxHashSet::default(),
            never_matched,
        }
    }

    fn half(&mut self, context: &mut Context, location: Location) -> Half {
        // Of a half, only its hold must stay in memory.
        let held = if context.stream.keeps_records() { self.sends.count().max(self.receives.count()) } else { 0 };
        let pending = held.max(self.requests.count());
        context.diagnostics.within_limit(pending, limits::OPEN_THINGS, "pending messages");
        let process = context.locations.process_of(location);
        let ordinals = &mut self.posted.of(process).ordinals;
        *ordinals += 1;
        Half { ordinal: (process, *ordinals), position: context.diagnostics.position(), hold: None, interval: None }
    }

    /// The latest post of a request owns it.
    fn replace_request(&mut self, context: &mut Context, at: At, request: Option<u64>, new: Request) {
        if let Some(Request::Receive { id }) = self.requests.insert(request_key(context, at.location, request), new)
            && let Some(receive) = self.receives.get(id)
        {
            receive.abandoned = true;
            if let Some(send) = receive.send {
                self.give_up_send(context, send);
            }
            if self
                .receives
                .get(id)
                .is_some_and(|receive| receive.send.is_some() || receive.unmatchable || receive.channel.is_none())
            {
                self.receives.remove(id);
            }
        }
    }

    fn pair(&mut self, context: &mut Context, constraints: &mut Constraints, send_id: u64, receive_id: u64) {
        let (Some(send), Some(receive)) = (self.sends.get(send_id), self.receives.get(receive_id)) else {
            return;
        };
        send.receiver = Some(receive.posted);
        receive.send = Some(send_id);
        // The request may outlast all else that is kept of the send.
        if context.wants.waits
            && let Some(request) = send.request
            && let Some(Request::Send { id, receiver, .. }) = self.requests.get((send.half.ordinal.0, Some(request)))
            && *id == send_id
        {
            *receiver = send.receiver;
        }
        if receive.channel.is_some_and(|channel| channel.from.is_none()) {
            context.diagnostics.count_at(GUESSED_SENDER, &receive.half.position);
            self.guessed_at.insert((send.channel.to, send.channel.communicator));
        }
        if receive.abandoned {
            self.receives.remove(receive_id);
            self.give_up_send(context, send_id);
        } else if receive.completed.is_some() {
            self.deliver(context, constraints, receive_id);
        }
    }

    fn deliver(&mut self, context: &mut Context, constraints: &mut Constraints, receive_id: u64) {
        let Some(Receiving { half, completed: Some(mut to), send: Some(send_id), .. }) =
            self.receives.remove(receive_id)
        else {
            return;
        };
        let Some(send) = self.sends.get(send_id) else { return };
        let Sending { at: mut from, bytes, channel: Channel { to: receiver, communicator, tag, .. }, .. } = *send;
        if !send.stamped_late && !self.guessed_at.contains(&(receiver, communicator)) {
            constraints.observe(context, from, to, false);
        }
        self.probes.resolve(context, send.channel, receive_id, Some(from.when(send.entered)));
        if let Some(interval) = half.interval {
            if send.entered <= interval.from {
                waits::depend(context, from, interval.start(), Link::Only);
            }
            waits::close_interval(
                context,
                interval,
                send.entered,
                WaitKind::LateSender,
                Culprit::Location(from.location),
            );
        } else {
            waits::depend(context, from, to, Link::Only);
        }
        if to.time < from.time && !send.stamped_late {
            context.diagnostics.count_at(BACKWARD_MESSAGE, &half.position);
        }
        let drawable = from.time <= to.time || arrows::make_instantaneous(context, &mut from, &mut to);
        if drawable && arrows::is_shown(context, from, to) {
            let id = context.ids.fresh_arrow();
            let tag = tag.unwrap_or(0);
            context.stream.emit(from.time, from.location, || Kind::Send {
                id,
                to: to.location,
                communicator,
                tag,
                bytes,
            });
            context.stream.emit(to.time, to.location, || Kind::Receive {
                id,
                from: from.location,
                communicator,
                tag,
                bytes,
            });
        } else {
            arrows::draw_cut(context, None, from, to);
            context.stream.emit(from.time, from.location, || Kind::UndrawnSend { to: receiver, bytes, matched: true });
            context.stream.emit(to.time, to.location, || Kind::UndrawnReceive { bytes });
        }
        self.settle_send(context, send_id);
        context.stream.holds.release(half.hold);
    }

    pub fn found(&mut self, context: &mut Context, at: At, envelope: Envelope) {
        self.probes.found(context, at, envelope);
    }

    pub fn cancel(&mut self, context: &mut Context, constraints: &mut Constraints, at: At, request: u64) {
        match self.requests.remove(request_key(context, at.location, Some(request))) {
            Some(Request::Send { id, .. }) => {
                let was_waiting = self.sends.get(id).is_some_and(|send| self.queues.withdraw_send(send.channel, id));
                if was_waiting {
                    self.settle_send(context, id);
                }
            }
            Some(Request::Receive { id }) => {
                let Some(receive) = self.receives.remove(id) else { return };
                let process = receive.half.ordinal.0;
                match (receive.channel, receive.send) {
                    (_, Some(send)) => self.offer_again(context, constraints, send),
                    (Some(_), _) if receive.queued => self.posted.of(process).known_in_queue -= 1,
                    (Some(channel), _) => _ = self.queues.withdraw_receive(channel, id),
                    (None, _) => {}
                }
                self.admit(context, constraints, process, MOST_QUEUED);
            }
            None => {}
        }
    }

    pub fn end_process(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location) {
        self.admit(context, constraints, process, 0);
    }

    pub fn finish(&mut self, context: &mut Context) -> NeverMatched {
        self.probes.finish(context);
        let mut never_matched = self.never_matched.clone();
        // Where a sender was guessed, another pass may guess otherwise.
        let guessed_at = std::mem::take(&mut self.guessed_at);
        let mut note = |half: &Half, channel: Option<Channel>| {
            if channel.is_none_or(|channel| !guessed_at.contains(&(channel.to, channel.communicator))) {
                never_matched.insert(half.ordinal);
            }
        };
        let mut next = 0;
        while let Some(id) = self.sends.first_from(next).into_iter().chain(self.receives.first_from(next)).min() {
            if let Some(send) = self.sends.get(id).filter(|send| !send.settled) {
                note(&send.half, Some(send.channel));
            } else if let Some(receive) = self.receives.get(id) {
                note(&receive.half, receive.channel);
            }
            self.give_up_send(context, id);
            self.give_up_receive(context, id);
            context.bound_memory();
            next = id + 1;
        }
        let error = self.sends.take_error().or(self.receives.take_error()).or(self.queues.take_error());
        context.diagnostics.check_spill(error);
        never_matched
    }
}
