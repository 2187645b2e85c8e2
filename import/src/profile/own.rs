//! The processes, slices and facts of timelines that we wrote.

use super::{Argument, Event, MpiCall, MpiCommunicator, Profiles, Role, Scope, TrackId, TrackKind, What, names};
use tracemill_formats::shared::{own_facts, own_names};
use tracemill_model::limits;
use tracemill_sdk::{Class, CollectivePart, Operation, Purpose};

/// What our Perfetto and JSON files do not hold.
pub const MISSING_FROM_OWN: &str =
    "the callers of a call, or who ended the waits of threads and those for NCCL's or Gloo's messages";

impl Profiles {
    /// One of our names also gives the rank.
    pub(crate) fn name_process(&mut self, process: usize, name: &str) {
        let info = &mut self.processes[process].info;
        info.rank = own_names::rank(name).filter(|_| name.starts_with("rank "));
        info.label = if own_names::is_process(name) { own_names::label(name) } else { name }.into();
    }

    fn mark_as_own(&mut self, track: TrackId) -> usize {
        let process = self.track(track).process;
        self.processes[process].is_own = true;
        process
    }

    /// `is_beside` says that it is in one of the lanes beside the location's own.
    pub(crate) fn own_slice(&mut self, track: TrackId, is_beside: bool, name: &str, category: &str) -> What {
        self.mark_as_own(track);
        match (self.track(track).kind, Class::from_name(category)) {
            _ if category == "arrow" => What::ArrowTip,
            (TrackKind::Queue { .. }, _) => What::Command(Default::default()),
            _ if is_beside => What::Span,
            (_, class) => What::Slice(own_role(name, class.unwrap_or(Class::Work))),
        }
    }

    fn argument<'a>(&self, event: &'a Event, name: &str) -> Option<&'a Argument> {
        let found = event.arguments.iter().find(|(own, _)| &*self.texts[own.0 as usize] == name);
        found.map(|(_, value)| value)
    }

    pub(crate) fn number_argument(&self, event: &Event, name: &str) -> Option<u64> {
        self.argument(event, name)?.number()
    }

    pub(crate) fn text_argument<'a>(&self, event: &'a Event, name: &str) -> Option<&'a str> {
        if let Argument::Text(text) = self.argument(event, name)? { Some(text) } else { None }
    }

    /// A command gets its arguments with its end.
    pub(super) fn restore_command(&self, event: &mut Event) {
        let What::Command(mut command) = event.what else { return };
        let number = |name| self.number_argument(event, name);
        let is_command = number("no_command").is_none();
        let purpose = self.text_argument(event, "purpose");
        command.purpose = Purpose::ALL.iter().copied().find(|known| Some(known.name()) == purpose);
        command.launch = number("launch");
        command.bytes = number("bytes");
        command.queued_before_end = number("queued_ns_before_end");
        event.arguments.clear();
        event.what = if is_command { What::Command(command) } else { What::Span };
    }

    /// Takes an instant of the category of facts.
    pub(crate) fn add_own_fact(&mut self, instant: Event) {
        let process = self.mark_as_own(instant.track);
        let number = |name| self.number_argument(&instant, name);
        let end = instant.time.saturating_add_unsigned(number("length_ns").unwrap_or(0)).min(limits::LATEST_TIME);
        let what = match &*self.spelling(instant.name) {
            own_facts::BEGINS => Some(What::Begins),
            own_facts::ENDS => (self.tracks[instant.track.0 as usize].kind == TrackKind::Thread).then_some(What::Ends),
            own_facts::INITIALIZED => Some(What::Initialized),
            own_facts::FINALIZING => Some(What::Finalizing),
            own_facts::LAUNCH => number("launch").map(What::Launch),
            own_facts::STEP => number("number").map(What::Step),
            own_facts::PART => number("instance").zip(number("members")).map(|(instance, members)| What::Part {
                part: CollectivePart { instance, members: members.try_into().unwrap_or(u32::MAX) },
                rooted: self.operation_argument(&instant),
            }),
            own_facts::COLLECTIVE => self.own_collective(process, &instant).map(What::Mpi),
            own_facts::PARTLY_TRACED => {
                self.processes[process].info.has_untraced_time = true;
                Some(What::Begins)
            }
            _ => None,
        };
        // All else that a thread does at its last instant comes first.
        let position = if matches!(what, Some(What::Ends)) { u64::MAX >> 1 } else { instant.position };
        what.into_iter().for_each(|what| self.add(Event { end, position, ..instant.point(what) }));
    }

    fn operation_argument(&self, instant: &Event) -> Option<Operation> {
        let name = self.text_argument(instant, "operation")?;
        Operation::ALL.iter().copied().find(|known| known.name() == name)
    }

    fn own_collective(&mut self, process: usize, instant: &Event) -> Option<MpiCall> {
        let small_number = |name| self.number_argument(instant, name).and_then(|number| u32::try_from(number).ok());
        let (size, root) = (small_number("members"), small_number("root"));
        let handle = self.number_argument(instant, "id")?;
        let bytes = self.number_argument(instant, "bytes")?;
        let operation = self.operation_argument(instant)?;
        let name = self.text_argument(instant, "communicator")?;
        let name = Some(self.text(name));
        let communicators = &mut self.processes[process].communicators;
        communicators.insert(handle, MpiCommunicator { identity: Some(handle), local_rank: None, size, name });
        let count = communicators.len();
        self.limit(count, limits::NAMES, "communicators");
        Some(MpiCall::Collective { handle, operation, root, bytes, request: None })
    }

    /// Makes an arrow between two ranks the message that it was. Says whether the timeline will draw it again, as it does
    /// for those and for the arrows of collectives.
    pub(super) fn restore_arrow(&mut self, from: &Event, to: &Event) -> bool {
        let [sender, receiver] = [from, to].map(|tip| &self.processes[self.tracks[tip.track.0 as usize].process]);
        let is_on_threads = [from, to].iter().all(|tip| self.tracks[tip.track.0 as usize].kind == TrackKind::Thread);
        let ranks = sender.info.rank.zip(receiver.info.rank).filter(|_| sender.is_own && is_on_threads);
        let name = &*self.texts[from.name.0 as usize];
        if ranks.is_some_and(|(from, to)| from != to) && Operation::ALL.iter().any(|operation| operation.name() == name)
        {
            return true;
        }
        let tag = match self.argument(from, "tag") {
            Some(&Argument::Int(tag)) => i32::try_from(tag).ok(),
            tag => tag.and_then(Argument::number).and_then(|tag| i32::try_from(tag).ok()),
        };
        let Some((((sender, receiver), tag), bytes)) = ranks.zip(tag).zip(self.number_argument(from, "bytes")) else {
            return false;
        };
        self.add(from.point(What::Mpi(MpiCall::Sent { to: receiver, tag, bytes })));
        // A call often ends at the instant at which its message arrives, so this must come before.
        let time = to.time - 1;
        self.add(Event { time, end: time, ..to.point(What::Mpi(MpiCall::ReceivesNext { from: sender, tag })) });
        true
    }
}

/// What a location of this name is, when it is read back.
pub fn track_kind(name: &str) -> TrackKind {
    match name.split(" (").next().unwrap_or(name).rsplit(' ').nth(1) {
        Some("queue") => TrackKind::Queue { device: None },
        Some("device") => TrackKind::Device,
        Some("thread") => TrackKind::Thread,
        _ => TrackKind::Process,
    }
}

/// The name says what a slice does, unless that would change its class.
fn own_role(name: &str, class: Class) -> Role {
    let of_name = match class {
        Class::Wait => match names::role_of_call(name, None) {
            Role::DeviceWait { .. } if name.contains("Memcpy") => Role::DeviceWait { call: None, scope: Scope::Stream },
            role => role,
        },
        Class::Runtime if name.contains("StreamWaitEvent") => Role::StreamWaitsForEvent { call: 0 },
        _ if name.starts_with("<built-in ") => names::role_of_python_function(name),
        _ if name.starts_with("aten::") => Role::Operator,
        _ => names::role_of_operator(name),
    };
    match of_name {
        _ if of_name.class() != class => names::role_of_class(class),
        // Its fact is in the file.
        Role::Step(_) => Role::Step(None),
        role => role,
    }
}
