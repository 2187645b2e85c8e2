//! Sends and receives, from their posts to their completion.

use super::entry::{Awaiting, Channel, Entry, EntrySink, Sent};
use super::requests::{Key, Request, Requests};
use crate::context::{Context, SyncRole};
use crate::process::waits;
use tracemill_model::{Kind, Topics, limits};
use tracemill_sdk::*;

pub struct Outgoing {
    pub request: Option<u64>,
    pub envelope: Envelope,
    pub bytes: u64,
    pub stamped_late: bool,
}

#[derive(Default)]
struct InProcess {
    last_ordinal: u64,
    /// The latest probe, until a receive is posted. Another on its channel finds the same message.
    probed: Option<Channel>,
    /// The latest post, if it blocks and the matcher is yet to hear of it. Its completion mostly comes next, and then tells both.
    untold: Option<(u64, At, Channel)>,
}

#[derive(Default)]
pub struct OwnMessages {
    requests: Requests,
    processes: PerLocation<InProcess>,
}

fn request_key(process: Location, thread: Location, request: Option<u64>) -> Key {
    (if request.is_some() { process } else { thread }, request)
}

#[inline(always)]
fn channel_into(context: &mut Context, location: Location, envelope: Envelope) -> Option<Channel> {
    let Envelope { communicator, peer, tag } = envelope;
    let from = peer.map(|peer| context.locations.number_of_rank(location, peer));
    let to = context.locations.member_of(location).number;
    context.knows_communicator(communicator).then_some(Channel { to, communicator, from, tag })
}

#[inline(always)]
fn emit_done(context: &mut Context, at: At, send: bool, posted: Nanos) {
    if context.wants.waits && !std::mem::replace(&mut context.locations[at.location].has_communicated, true) {
        context.stream.emit(at.time, at.location, || Kind::Communicates);
    }
    if !context.topics.meet(if send { Topics::ENDED_SENDS } else { Topics::ENDED_RECEIVES }) {
        return;
    }
    let total = at.time.saturating_sub(posted);
    let waited = at.time.saturating_sub(context.locations.call_start(at).max(posted));
    context.stream.emit(at.time, at.location, || Kind::RequestDone { send, total, waited });
}

impl OwnMessages {
    #[inline(always)]
    fn next_ordinal(&mut self, process: Location) -> u64 {
        let own = self.processes.of(process);
        own.last_ordinal += 1;
        own.last_ordinal
    }

    /// The latest post of a request owns it.
    #[inline(always)]
    fn open_request(&mut self, context: &mut Context, out: &mut impl EntrySink, key: Key, new: Request) {
        context.diagnostics.within_limit(self.requests.count(), limits::OPEN_THINGS, "pending messages");
        if let Some(replaced) = self.requests.insert(key, new) {
            Self::lose_request(context, out, context.locations.process_of(key.0), replaced);
        }
    }

    #[cold]
    fn lose_request(context: &mut Context, out: &mut impl EntrySink, process: Location, replaced: Request) {
        match replaced {
            Request::Receive { ordinal, .. } => out.take(context, process, Entry::Abandon { ordinal }),
            Request::Send { ordinal, to, .. } if context.wants.waits => {
                out.take(context, process, Entry::SendEnds { ordinal, to, interval: None })
            }
            Request::Send { .. } => {}
        }
    }

    /// Returns the role of a call that blocks until its frame ends.
    #[inline(always)]
    pub fn send(
        &mut self,
        context: &mut Context,
        out: &mut impl EntrySink,
        at: At,
        send: Outgoing,
    ) -> Option<SyncRole> {
        let Outgoing { request, envelope: Envelope { communicator, peer, tag }, bytes, stamped_late } = send;
        let to = context.locations.number_of_rank(at.location, peer?);
        if !context.knows_communicator(communicator) {
            return None;
        }
        let process = context.locations.process_of(at.location);
        let from = Some(context.locations.member_of(process).number);
        let channel = Channel { to, communicator, from, tag: tag.or(Some(0)) };
        let ordinal = self.next_ordinal(process);
        let entered = context.locations.call_start(at);
        let blocks = request.is_none() && context.locations.open_call(at.location).is_some();
        if request.is_some() {
            self.open_request(context, out, (process, request), Request::Send { ordinal, posted: entered, to });
        } else if !blocks {
            emit_done(context, at, true, at.time);
        }
        let is_open = context.wants.waits && (blocks || request.is_some());
        let sent = Sent { ordinal, at, entered, channel, bytes, stamped_late, is_open };
        out.take(context, process, Entry::Send(sent));
        let is_end_wanted = is_open || context.topics.meet(Topics::ENDED_SENDS);
        blocks.then_some(if is_end_wanted { SyncRole::BlockingSend { ordinal, to } } else { SyncRole::None })
    }

    /// A send that was posted at this time is complete.
    #[inline(always)]
    pub fn end_send(context: &mut Context, out: &mut impl EntrySink, at: At, (ordinal, to): (u64, u32), posted: Nanos) {
        let interval = waits::interval(context, at);
        emit_done(context, at, true, posted);
        if context.wants.waits {
            out.take(context, context.locations.process_of(at.location), Entry::SendEnds { ordinal, to, interval });
        }
    }

    #[inline(never)]
    pub fn post(
        &mut self,
        context: &mut Context,
        out: &mut impl EntrySink,
        at: At,
        request: Option<u64>,
        envelope: &Option<Envelope>,
    ) {
        let process = context.locations.process_of(at.location);
        self.tell_post(context, out, process);
        let ordinal = self.next_ordinal(process);
        self.processes.of(process).probed = None;
        let channel = envelope.and_then(|envelope| channel_into(context, at.location, envelope));
        let posted = at.when(context.locations.call_start(at));
        let new = Request::Receive { ordinal, posted: posted.time, has_channel: channel.is_some() };
        self.open_request(context, out, request_key(process, at.location, request), new);
        match channel.filter(|_| request.is_none()) {
            Some(channel) => self.processes.of(process).untold = Some((ordinal, posted, channel)),
            None => out.take(context, process, Entry::Post { ordinal, posted, channel }),
        }
    }

    /// Precedes whatever depends on the posts so far.
    #[inline(always)]
    pub fn tell_post(&mut self, context: &mut Context, out: &mut impl EntrySink, process: Location) {
        #[cold]
        fn tell(context: &mut Context, out: &mut impl EntrySink, process: Location, post: (u64, At, Channel)) {
            let (ordinal, posted, channel) = post;
            out.take(context, process, Entry::Post { ordinal, posted, channel: Some(channel) });
        }
        if let Some(post) = self.processes.of(process).untold.take() {
            tell(context, out, process, post);
        }
    }

    #[inline(never)]
    pub fn complete(
        &mut self,
        context: &mut Context,
        out: &mut impl EntrySink,
        at: At,
        request: Option<u64>,
        received: &Option<Envelope>,
    ) {
        let process = context.locations.process_of(at.location);
        let key = request_key(process, at.location, request);
        if received.is_some() && self.requests.get(key).is_none() {
            self.post(context, out, at, request, received);
        }
        match self.requests.remove(key) {
            Some(Request::Send { ordinal, posted, to }) => Self::end_send(context, out, at, (ordinal, to), posted),
            Some(Request::Receive { ordinal, posted, has_channel }) => {
                let interval = waits::interval(context, at);
                emit_done(context, at, false, posted);
                let envelope = received.filter(|_| !has_channel);
                let channel = envelope.and_then(|envelope| channel_into(context, at.location, envelope));
                let untold = self.processes.of(process).untold.take_if(|&mut (own, ..)| own == ordinal);
                let (posted, channel) =
                    untold.map_or((None, channel), |(_, posted, channel)| (Some(posted), Some(channel)));
                out.take(context, process, Entry::Complete { ordinal, posted, at, channel, interval });
            }
            None => {
                let interval = waits::interval(context, at);
                waits::drop_interval(context, interval);
            }
        }
    }

    pub fn cancel(&mut self, context: &mut Context, out: &mut impl EntrySink, at: At, request: u64) {
        let process = context.locations.process_of(at.location);
        match self.requests.remove((process, Some(request))) {
            Some(Request::Send { ordinal, to, .. }) => out.take(context, process, Entry::CancelSend { ordinal, to }),
            Some(Request::Receive { ordinal, .. }) => out.take(context, process, Entry::CancelReceive { ordinal }),
            None => {}
        }
    }

    pub fn found(&mut self, context: &mut Context, out: &mut impl EntrySink, at: At, envelope: Envelope) {
        let Some(interval) = waits::interval(context, at) else { return };
        let process = context.locations.process_of(at.location);
        let own = self.processes.of(process);
        match channel_into(context, at.location, envelope) {
            Some(channel) if own.probed.replace(channel) != Some(channel) => {
                out.take(context, process, Entry::Found { ordinal: own.last_ordinal, channel, interval })
            }
            _ => waits::drop_interval(context, Some(interval)),
        }
    }

    pub fn blocking_receive(&mut self, thread: Location) -> Option<Awaiting> {
        self.requests.get((thread, None)).map(|request| awaiting(*request))
    }

    pub fn open_requests(&mut self, process: Location) -> impl Iterator<Item = Awaiting> {
        self.requests.all_of(process).into_iter().map(awaiting)
    }
}

fn awaiting(request: Request) -> Awaiting {
    match request {
        Request::Send { ordinal, to, .. } => Awaiting::Send { ordinal, to },
        Request::Receive { ordinal, .. } => Awaiting::Receive { ordinal },
    }
}
