//! MPI as `tracemill record` sees it. The recorder writes raw handles, and we follow their lives.

mod communicators;
mod functions;
mod requests;

use super::damage::undefined;
use super::frames::{Frame, Frames};
use communicators::{Communicators, Description, Group};
use functions::{Function, Functions, operation_of};
use requests::{Active, Requests, Transfer, waits_for_nobody};
use std::rc::Rc;
use tracemill_codes::mpi::*;
use tracemill_sdk::*;

/// A call that a thread is in, and what its events have said so far.
struct Call {
    function: Function,
    /// Its blocking receive, with its id if a probe has posted it.
    receive: Option<(Transfer, Option<u64>)>,
    has_sent: bool,
    has_made_request: bool,
    /// It waits for requests, and has completed none so far.
    awaits_nothing: bool,
    /// The number of partitions of its transfer, if that has any.
    partitions: Option<u64>,
    has_blank_status: bool,
    probed: Option<Rc<Group>>,
    made: Description,
    /// For a collective that only the call's result tells the members of.
    hold: Option<Hold>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Polling {
    #[default]
    No,
    /// The state of the polls is open, and goes on into the next call.
    Running,
    Paused,
}

#[derive(Default)]
struct Thread {
    call: Option<Call>,
    polling: Polling,
}

#[derive(Default)]
pub struct Mpi {
    functions: Functions,
    communicators: Communicators,
    requests: PerLocation<Requests>,
    threads: PerLocation<Thread>,
}

impl Mpi {
    pub fn set_world(&mut self, process: Location, world: u64) {
        self.communicators.set_world(process, world);
    }

    /// `None` if the event is too short.
    pub fn event(&mut self, event: &Event, frames: &mut Frames, timeline: &mut dyn Timeline) -> Option<()> {
        match event.code as u32 {
            FUNCTION => self.functions.define(event, timeline)?,
            ENTER => self.enter(event, frames, timeline)?,
            LEAVE => self.leave(event.at, frames, timeline),
            POLLS => self.polls(event, frames, timeline)?,
            _ => {
                // With no call, its start was lost, which its end will count.
                let Some(mut call) = self.threads.of(event.at.location).call.take() else { return Some(()) };
                let whole = self.within_call(&mut call, event, timeline);
                self.threads.of(event.at.location).call = Some(call);
                whole?;
            }
        }
        Some(())
    }

    pub fn end_thread(&mut self, thread: Location, timeline: &mut dyn Timeline) {
        if let Some(hold) = std::mem::take(self.threads.of(thread)).call.and_then(|call| call.hold) {
            timeline.release(hold);
        }
    }

    pub fn end_process(&mut self, process: Location) {
        *self.requests.of(process) = Requests::default();
        self.communicators.end_process(process);
    }

    pub fn report(&self, timeline: &mut dyn Timeline) {
        if let Some(table) = self.functions.table() {
            timeline.table(table);
        }
    }

    fn enter(&mut self, event: &Event, frames: &mut Frames, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let mut params = event.params();
        let Some(function) = self.functions.called(event.process, params.word()?, 1) else {
            undefined(timeline);
            return Some(());
        };
        let continues_polls = self.resume_polling(at, frames, timeline);
        if let Some(bytes) = params.word() {
            self.functions.add_bytes(function.row, bytes);
            let argument = (timeline.name("bytes"), bytes.into());
            frames.note(Frame::Call, Some(function.state));
            frames.path.announce(timeline, at);
            timeline.push_with(at, function.state, &[argument]);
        } else if !continues_polls {
            frames.enter(timeline, at, Frame::Call, function.state);
        }
        self.threads.of(at.location).call = Some(Call {
            function,
            receive: None,
            has_sent: false,
            has_made_request: false,
            awaits_nothing: false,
            partitions: None,
            has_blank_status: false,
            probed: None,
            made: Description::default(),
            hold: (function.operation == operation::OVER_RESULT).then(|| timeline.hold(at)),
        });
        Some(())
    }

    fn leave(&mut self, at: At, frames: &mut Frames, timeline: &mut dyn Timeline) {
        if self.threads.of(at.location).call.as_ref().is_some_and(|call| call.awaits_nothing) {
            waits_for_nobody(at, timeline);
        }
        frames.leave(timeline, at, Frame::Call);
        self.end_thread(at.location, timeline);
    }

    /// Readies the thread for a call or a run of polls, and says whether that goes on in the state of earlier polls.
    fn resume_polling(&mut self, at: At, frames: &mut Frames, timeline: &mut dyn Timeline) -> bool {
        // An exception from one of the program's callbacks has left the last call.
        if self.threads.of(at.location).call.is_some() {
            self.leave(at, frames, timeline);
        }
        let polling = std::mem::take(&mut self.threads.of(at.location).polling);
        if polling == Polling::Paused {
            frames.leave(timeline, at, Frame::Pause);
        }
        polling != Polling::No
    }

    /// Runs of polls are one state up to the poll that succeeds. The pauses between them are work within it.
    fn polls(&mut self, event: &Event, frames: &mut Frames, timeline: &mut dyn Timeline) -> Option<()> {
        let [id, last_return, count, ending, fruitless] = event.words()?;
        let Some(function) = self.functions.called(event.process, id, count) else {
            undefined(timeline);
            return Some(());
        };
        if !self.resume_polling(event.at, frames, timeline) {
            let state = match fruitless {
                0 => function.state,
                _ => self.functions.fruitless_polls(function.row, timeline),
            };
            frames.enter(timeline, event.at, Frame::Call, state);
        }
        let end = event.at.when(last_return.max(event.at.time));
        self.threads.of(end.location).polling = match ending {
            ending::NEXT_CALL => Polling::Running,
            ending::PAUSE => {
                let pause = timeline.state(&StateSpec::new("between polls", Class::Work));
                frames.enter(timeline, end, Frame::Pause, pause);
                Polling::Paused
            }
            _ => {
                frames.leave(timeline, end, Frame::Call);
                Polling::No
            }
        };
        Some(())
    }

    fn within_call(&mut self, call: &mut Call, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let Event { at, process, .. } = *event;
        match event.code as u32 {
            INITIALIZED => {
                self.communicators.initialize(process, event.words()?, timeline);
                timeline.fact(at, Fact::Initialized);
            }
            FINALIZING => timeline.fact(at, Fact::Finalizing),
            SEND | RECEIVE => self.message(call, event, timeline)?,
            COLLECTIVE => self.collective(call, event, timeline)?,
            RECEIVED => {
                let [status, bytes] = event.words()?;
                if let Some((transfer, id)) = call.receive.take() {
                    transfer.complete(at, id, status, timeline);
                }
                // A call that also sends counts those bytes alone.
                if !call.has_sent && bytes != CANCELLED {
                    self.functions.add_bytes(call.function.row, bytes);
                }
            }
            PARTITIONED => call.partitions = Some(event.params().word()?),
            BLANK_STATUS => call.has_blank_status = true,
            PROBE => call.probed = self.communicators.find(process, event.params().word()?, timeline),
            FOUND | RECEIVE_FOUND => self.found(call, event, timeline)?,
            MEMBERS => {
                let [is_remote, first, count, stride] = event.words()?;
                call.made.members[usize::from(is_remote != 0)].add(first, count, stride);
            }
            NEIGHBOURS => {
                let [first, count, stride] = event.words()?;
                call.made.neighbours.add(first, count, stride);
            }
            COMMUNICATOR => {
                let group =
                    self.communicators.create(process, event.words()?, std::mem::take(&mut call.made), timeline);
                if let Some(group) = group.filter(|_| call.hold.is_some()) {
                    let communicator = group.communicator;
                    timeline
                        .fact(at, Fact::Collective { communicator, operation: Operation::Other, root: None, bytes: 0 });
                }
            }
            FREE_COMMUNICATOR => self.communicators.free(process, event.params().word()?),
            _ => self.on_request(call, event, timeline)?,
        }
        Some(())
    }

    fn on_request(&mut self, call: &mut Call, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let requests = self.requests.of(event.process);
        let mut params = event.params();
        match event.code as u32 {
            START => {
                if let Some(bytes) = requests.start(at, params.word()?, call.function.row, timeline) {
                    self.functions.add_bytes(call.function.row, bytes);
                }
            }
            REPLACED => requests.replace(params.word()?, params.word()?),
            CANCEL => requests.cancel(params.word()?),
            FREE_REQUEST => requests.free(at, params.word()?, timeline),
            AWAITS => call.awaits_nothing = true,
            READY => requests.mark_ready(at, params.word()?, params.word()?, timeline),
            ARRIVED => requests.note_arrival(at, params.word()?, timeline),
            code => {
                call.awaits_nothing = false;
                let completion @ [_, _, bytes] = event.words()?;
                if let Some(row) = requests.complete(at, completion, code == OBSERVED, timeline) {
                    self.functions.add_bytes(row, bytes);
                }
            }
        }
        Some(())
    }

    fn message(&mut self, call: &mut Call, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let mut params = event.params();
        let handle = params.word()?;
        let envelope = params.word()?;
        let sent = if event.code == SEND.into() { Some(known_bytes(params.word()?)) } else { None };
        let request = params.word()?;
        if handle == FAILED {
            waits_for_nobody(event.at, timeline);
            return Some(());
        }
        let mut group = self.communicators.find(event.process, handle, timeline);
        if call.partitions.is_some() {
            let sends = sent.is_some();
            group = group
                .and_then(|group| self.communicators.partitioned(event.process, &group, envelope, sends, timeline));
        }
        let trusts_status = !call.has_blank_status;
        let transfer = group.map_or(Transfer::Unmatched, |group| match (group.envelope(envelope), sent) {
            (None, _) => Transfer::Void,
            (Some(envelope), Some(bytes)) => Transfer::Send { envelope, bytes },
            (Some(envelope), None) => Transfer::Receive { group, envelope, trusts_status },
        });
        if sent.is_none() && call.function.mode == mode::BLOCKING {
            call.receive = Some((transfer.clone(), None));
        }
        self.begin(call, event, transfer, request, timeline);
        call.has_sent |= sent.is_some();
        Some(())
    }

    fn collective(&mut self, call: &mut Call, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let [handle, root, bytes, request] = event.words()?;
        if handle == FAILED {
            waits_for_nobody(event.at, timeline);
            return Some(());
        }
        let mut group = self.communicators.find(event.process, handle, timeline);
        if call.function.mode == mode::PERSISTENT {
            // Members may start their persistent collectives in different orders, so each has a sequence of its own.
            group = group.and_then(|group| self.communicators.copy(event.process, &group, timeline));
        }
        let transfer = group.map_or(Transfer::Unmatched, |group| {
            let operation = operation_of(call.function.operation);
            // The members of these do not all depend on each other as the operation's name suggests.
            let operation =
                if group.is_inter() || (bytes == 0 && needs_data(operation)) { Operation::Other } else { operation };
            let root = group.peer(root as u32).filter(|_| operation != Operation::Other);
            let is_among_neighbours = call.function.operation == operation::AMONG_NEIGHBOURS;
            Transfer::Collective { group, operation, root, bytes: known_bytes(bytes), is_among_neighbours }
        });
        self.begin(call, event, transfer, request, timeline);
        Some(())
    }

    /// Does what the call's mode says with a transfer.
    fn begin(&mut self, call: &mut Call, event: &Event, transfer: Transfer, handle: u64, timeline: &mut dyn Timeline) {
        let Function { mode, row, .. } = call.function;
        let requests = self.requests.of(event.process);
        if let Some(bytes) = transfer.bytes().filter(|_| mode != mode::PERSISTENT) {
            self.functions.add_bytes(row, bytes);
        }
        match mode {
            mode::BLOCKING => transfer.begin(event.at, None, timeline),
            mode::PERSISTENT => requests.add_persistent(handle, transfer, call.partitions),
            _ => {
                let active = requests.begin(event.at, transfer, row, timeline);
                match std::mem::replace(&mut call.has_made_request, true) {
                    true => requests.add_to_latest(handle, active),
                    false => requests.add(handle, active),
                }
            }
        }
    }

    /// A probe that takes its message posts the receive for it: that fixes its place in the order.
    fn found(&mut self, call: &mut Call, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let row = call.function.row;
        let requests = self.requests.of(event.process);
        if event.code == RECEIVE_FOUND.into() {
            let [message, handle] = event.words()?;
            match requests.claim_taken(message) {
                Some(active) if call.function.mode == mode::BLOCKING => {
                    call.receive = Some((active.transfer, Some(active.id)))
                }
                Some(active) => requests.add(handle, Active { row, ..active }),
                None => waits_for_nobody(at, timeline),
            }
            return Some(());
        }
        let [status, message] = event.words()?;
        let Some(group) = call.probed.take() else { return Some(()) };
        let Some(envelope) = group.envelope(status) else {
            waits_for_nobody(at, timeline);
            return Some(());
        };
        timeline.fact(at, Fact::Found { envelope });
        if message != 0 {
            let active = requests.begin(at, Transfer::Receive { group, envelope, trusts_status: true }, row, timeline);
            requests.keep_taken(message, active);
        }
        Some(())
    }
}

fn known_bytes(word: u64) -> u64 {
    if word == UNKNOWN_BYTES { 0 } else { word }
}

/// With no data, all members of such an operation may leave at once.
fn needs_data(operation: Operation) -> bool {
    use Operation::*;
    matches!(operation, Allreduce | Reduce | Scan | Exscan | Alltoall | ReduceScatter | ReduceScatterBlock)
}
