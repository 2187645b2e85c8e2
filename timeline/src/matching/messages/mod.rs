//! Point-to-point messages, from their posts to their delivery.
//!
//! Both halves are kept until the receive is complete. Only then are the records
//! emitted, so sinks never see half a message.

mod ordinal;
mod probes;
mod queues;
mod receives;
mod sends;
mod stalls;

pub use ordinal::Ordinal;

use super::Constraints;
use crate::context::{Context, SourcePosition};
use crate::process::arrows;
use crate::process::communication::{Channel, Sent};
use crate::process::waits::{self, WaitInterval};
use probes::Probes;
use queues::MatchQueues;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::SpillMap;
use tracemill_spill::budget::{OPEN_HALVES, OPEN_HALVES_PER_PROCESS};

const GUESSED_SENDER: Anomaly = Anomaly {
    kind: "guessed_sender",
    advice: "A receive from any source does not record who sent, and was given the oldest message that fits. Its arrow may be wrong.",
};
pub const BACKWARD_MESSAGE: Anomaly = Anomaly {
    kind: "receive_before_send",
    advice: "A message arrives before it is sent, and is drawn as taking no time. The clocks disagree, or events were lost.",
};

#[derive(Serialize, Deserialize)]
struct Sending {
    sent: Sent,
    age: u64,
    position: SourcePosition,
    /// That of the call in which it ended.
    interval: Option<WaitInterval>,
    /// Once it is matched.
    receiver: Option<Receiver>,
    /// Once it is delivered, if it may have stalled: the call in which its receive ended, whose wait is yet to be told.
    receiving: Option<WaitInterval>,
    /// Its records are out, or it was cancelled.
    settled: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Receiver {
    posted: At,
    /// The start of the call in which the receive ended, if the message needed it.
    ending_call: Option<At>,
}

#[derive(Serialize, Deserialize)]
pub struct Completion {
    pub at: At,
    pub interval: Option<WaitInterval>,
}

#[derive(Serialize, Deserialize)]
struct Receiving {
    position: SourcePosition,
    posted: At,
    channel: Option<Channel>,
    completed: Option<Completion>,
    send: Option<Ordinal>,
    /// It waits its turn behind a receive whose source is not known yet.
    queued: bool,
    /// It will never be matched, or never be seen to complete.
    unmatchable: bool,
    abandoned: bool,
}

/// A receive that is complete, and whose send is known.
struct Delivery {
    id: Ordinal,
    /// That of its post, unless it is the current one.
    position: Option<SourcePosition>,
    posted: At,
    completion: Completion,
}

#[derive(Default)]
struct PostedReceives {
    queue: VecDeque<u64>,
    known_in_queue: usize,
}

pub struct Messages {
    pub probes: Probes,
    queues: MatchQueues,
    sends: SpillMap<Ordinal, Sending>,
    receives: SpillMap<Ordinal, Receiving>,
    /// Only of the processes that have some, which is rare.
    posted: FxHashMap<Location, PostedReceives>,
    /// After one guess, every later match at that receiver may be off by one.
    guessed_at: FxHashSet<(u32, Communicator)>,
}

impl Messages {
    pub fn new(processes: usize) -> Self {
        let budget = OPEN_HALVES + OPEN_HALVES_PER_PROCESS * processes;
        Self {
            probes: Probes::default(),
            queues: MatchQueues::new(budget),
            sends: SpillMap::new(budget),
            receives: SpillMap::new(budget),
            posted: FxHashMap::default(),
            guessed_at: FxHashSet::default(),
        }
    }

    #[inline(always)]
    fn pair(&mut self, context: &mut Context, constraints: &mut Constraints, send_id: Ordinal, receive_id: Ordinal) {
        let (Some(send), Some(receive)) = (self.sends.get(send_id), self.receives.get(receive_id)) else {
            return;
        };
        send.receiver = Some(Receiver { posted: receive.posted, ending_call: None });
        receive.send = Some(send_id);
        if receive.channel.is_some_and(|channel| channel.from.is_none()) {
            context.diagnostics.count_at(GUESSED_SENDER, &receive.position);
            constraints.note_dependence();
            self.guessed_at.insert((send.sent.channel.to, send.sent.channel.communicator));
        }
        if receive.abandoned {
            self.receives.remove(receive_id);
            self.give_up_send(context, send_id);
        } else if receive.completed.is_some() {
            self.deliver_kept(context, constraints, receive_id);
        }
    }

    #[inline(never)]
    fn deliver_kept(&mut self, context: &mut Context, constraints: &mut Constraints, id: Ordinal) {
        if let Some(Receiving { position, posted, completed: Some(completion), send: Some(send), .. }) =
            self.receives.remove(id)
        {
            self.deliver(context, constraints, send, Delivery { id, position: Some(position), posted, completion });
        }
    }

    #[inline(always)]
    fn deliver(&mut self, context: &mut Context, constraints: &mut Constraints, send_id: Ordinal, delivery: Delivery) {
        let Delivery { id: receive_id, position, posted, completion } = delivery;
        let Some(Sending { sent, receiving, receiver, .. }) = self.sends.get(send_id) else { return };
        *receiver = Some(Receiver { posted, ending_call: None });
        let Sent { at: from, entered, channel, stamped_late, bytes, .. } = *sent;
        let to = completion.at;
        if !stamped_late
            && (self.guessed_at.is_empty() || !self.guessed_at.contains(&(channel.to, channel.communicator)))
        {
            constraints.observe(context, from, to, false);
        }
        self.probes.resolve(context, channel, receive_id, Some(from.when(entered)));
        match completion.interval {
            Some(interval) => {
                if entered <= interval.from {
                    waits::depend(context, from, interval.start(), Link::Only);
                }
                if stalls::needs_both_sides(bytes) {
                    *receiver = receiver.map(|receiver| Receiver { ending_call: Some(interval.start()), ..receiver });
                }
                if stalls::may_have_stalled(bytes, entered, &interval) {
                    *receiving = Some(interval);
                } else {
                    waits::close_interval(
                        context,
                        interval,
                        entered,
                        WaitKind::LateSender,
                        Culprit::Location(from.location),
                    );
                }
            }
            None => waits::depend(context, from, to, Link::Only),
        }
        if to.time < from.time && !stamped_late {
            context.diagnostics.count_at(BACKWARD_MESSAGE, &position.unwrap_or(context.diagnostics.position()));
        }
        draw(context, sent, to);
        self.settle_send(context, send_id);
    }

    pub fn end_process(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location) {
        self.admit(context, constraints, process, 0);
    }

    pub fn has_queued_receives(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Gives up on the oldest half that is left, and says whether there was one.
    pub fn give_up_next(&mut self, context: &mut Context) -> bool {
        let oldest = [self.sends.first_from(Ordinal::FIRST), self.receives.first_from(Ordinal::FIRST)];
        let Some(id) = oldest.into_iter().flatten().min() else { return false };
        self.give_up_send(context, id);
        self.forget_send(context, id);
        self.give_up_receive(context, id);
        let error = self.sends.take_error().or(self.receives.take_error());
        context.diagnostics.check_spill(error);
        !context.diagnostics.has_failed()
    }

    /// Follows the last [`Self::give_up_next`].
    pub fn finish(&mut self, context: &mut Context) {
        self.probes.finish(context);
        let error = self.sends.take_error().or(self.receives.take_error()).or(self.queues.take_error());
        context.diagnostics.check_spill(error);
    }
}

#[inline(always)]
fn draw(context: &mut Context, sent: &Sent, mut to: At) {
    if !context.topics.meet(Topics::MESSAGES) && sent.at.time <= to.time {
        return;
    }
    let Sent { at: mut from, bytes, channel: Channel { to: receiver, communicator, tag, .. }, .. } = *sent;
    let drawable = from.time <= to.time || arrows::make_instantaneous(context, &mut from, &mut to);
    if drawable && arrows::is_shown(context, from, to) {
        let id = context.ids.fresh_arrow();
        let tag = tag.unwrap_or(0);
        context.stream.emit(from.time, from.location, || Kind::Send { id, to: to.location, communicator, tag, bytes });
        let from = from.location;
        if context.topics.meet(Topics::RECEIVES) {
            context.stream.emit(to.time, to.location, || Kind::Receive { id, from, communicator, tag, bytes });
        }
    } else {
        arrows::draw_cut(
            context,
            from,
            to,
            Kind::CutMessage { bytes, start: from.time, to: to.location, end: to.time },
        );
        context.stream.emit(from.time, from.location, || Kind::UndrawnSend { to: receiver, bytes, matched: true });
        context.stream.emit(to.time, to.location, || Kind::UndrawnReceive { bytes });
    }
}
