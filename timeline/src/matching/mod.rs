//! What happens between processes. Each side is reported on its own, and is kept here until the
//! other is known. Times in here are the timeline's.
//!
//! ```text
//!            entered    Send
//! rank 0 ──── work ─[MPI_Send]───────────►     The receive is posted, and finds no send. The send
//!                        ╲                     comes and takes the oldest receive that fits. At
//! rank 1 ─[ MPI_Recv ═════╲══]───────────►     `Complete` both ends are known, and out come:
//!         Post       ▲    Complete
//!         └── wait ──┘                         Send, Receive, and a wait for rank 0 until it entered
//! ```
//!
//! A match also says that one clock's reading came before another's, which is all that [`clocks`] needs.

pub mod clocks;
mod collectives;
mod commands;
mod constraints;
mod instance;
mod keyed_arrows;
mod messages;
mod unfinished;
mod wakes;

pub use unfinished::{Absence, unfinished_calls};

use crate::context::Context;
use crate::process::communication::{Awaiting, Entry};
use clocks::Evidence;
use collectives::{Collectives, InstanceId};
use commands::CommandCollectives;
use constraints::Constraints;
use keyed_arrows::KeyedArrows;
use messages::{Messages, Ordinal};
use serde::{Deserialize, Serialize};
use std::mem::take;
use tracemill_model::Anomalies;
use tracemill_sdk::Location;
use wakes::Wakes;

/// Takes the entries of all processes that have something to do with each other, about in order of time.
pub struct Matcher<'a> {
    messages: Messages,
    collectives: Collectives,
    commands: CommandCollectives,
    arrows: KeyedArrows,
    wakes: Wakes,
    constraints: Constraints<'a>,
    absences: Vec<Absence>,
}

/// What a matching leaves beside its records and its evidence.
#[derive(Serialize, Deserialize)]
pub struct Matched {
    pub anomalies: Anomalies,
    pub absences: Vec<Absence>,
    /// As in [`Constraints`].
    pub depends_on_clocks: bool,
}

impl Matched {
    /// For when other clocks have been found that satisfy all its evidence.
    pub fn forget_contradictions(&mut self) {
        [messages::BACKWARD_MESSAGE, instance::LEFT_EARLY]
            .iter()
            .for_each(|anomaly| self.anomalies.forget(anomaly.kind));
    }
}

impl<'a> Matcher<'a> {
    /// `processes` is how many it should have room for in memory.
    pub fn new(evidence: Option<&'a mut Evidence>, processes: usize) -> Self {
        Self {
            messages: Messages::new(processes),
            collectives: Collectives::new(processes),
            commands: CommandCollectives::new(processes),
            arrows: KeyedArrows::default(),
            wakes: Wakes::default(),
            constraints: Constraints::new(evidence),
            absences: Vec::new(),
        }
    }

    pub fn end_process(&mut self, context: &mut Context, process: Location) {
        self.messages.end_process(context, &mut self.constraints, process);
        self.collectives.end_process(context, &mut self.constraints, process);
    }

    pub fn refutes_clocks(&self) -> bool {
        self.constraints.are_broken()
    }

    /// Whether the end of a process could still settle anything.
    pub fn awaits_ends(&self) -> bool {
        self.messages.has_queued_receives() || self.collectives.has_open()
    }

    /// Gives up on some of what is left unmatched, and says whether there may be more.
    pub fn give_up_next(&mut self, context: &mut Context) -> bool {
        self.messages.give_up_next(context)
    }

    pub fn finish(&mut self, context: &mut Context) -> Matched {
        self.arrows.finish(context);
        self.commands.finish(context);
        context.diagnostics.check_spill(self.collectives.take_error());
        self.absences.append(&mut self.collectives.absences);
        self.messages.finish(context);
        self.constraints.finish();
        let (anomalies, absences) = (take(&mut context.diagnostics.anomalies), take(&mut self.absences));
        Matched { anomalies, absences, depends_on_clocks: self.constraints.depends_on_clocks }
    }

    fn note_stuck(&mut self, process: Location, thread: Location, on: Awaiting) {
        let other_side = match on {
            Awaiting::Collective { communicator, index } => {
                return self.collectives.note_stuck(thread, communicator, index);
            }
            Awaiting::Send { ordinal, to } => {
                self.messages.lacks_receive(Ordinal::of(process, ordinal)).then_some(Some(to))
            }
            Awaiting::Receive { ordinal } => self.messages.awaited_sender(Ordinal::of(process, ordinal)),
        };
        self.absences.extend(other_side.map(|number| Absence {
            threads: vec![thread],
            processes: Vec::from_iter(number),
            any_source: number.is_none(),
        }));
    }
}

impl Matcher<'_> {
    #[inline(always)]
    pub fn take(&mut self, context: &mut Context, process: Location, entry: Entry) {
        let Self { messages, constraints, .. } = self;
        let key = |ordinal| Ordinal::of(process, ordinal);
        match entry {
            Entry::Send(sent) => messages.send(context, constraints, key(sent.ordinal), sent),
            Entry::SendEnds { ordinal, interval, .. } => messages.end_send(context, key(ordinal), interval),
            Entry::CancelSend { ordinal, .. } => messages.cancel_send(context, constraints, key(ordinal)),
            Entry::Post { ordinal, posted, channel } => {
                messages.post(context, constraints, key(ordinal), posted, channel)
            }
            Entry::Complete { ordinal, posted, at, channel, interval } => {
                let completion = messages::Completion { at, interval };
                match posted.zip(channel) {
                    Some(post) => messages.receive(context, constraints, key(ordinal), post, completion),
                    None => messages.complete(context, constraints, key(ordinal), completion, channel),
                }
            }
            Entry::CancelReceive { ordinal } => messages.cancel_receive(context, constraints, key(ordinal)),
            Entry::Abandon { ordinal } => messages.abandon(context, key(ordinal)),
            Entry::Found { ordinal, channel, interval } => messages.probes.found(context, channel, ordinal, interval),
            Entry::Collective(contribution) => self.collectives.add(context, constraints, process, contribution),
            Entry::Neighbour { communicator, index, number } => {
                constraints.note_dependence();
                self.collectives.add_neighbour(context, InstanceId { communicator, index }, process, number)
            }
            Entry::Command(command) => self.commands.add(context, constraints, command),
            Entry::Arrow(tip) => {
                constraints.note_dependence();
                self.arrows.add(context, tip)
            }
            Entry::Wake(wake) => self.wakes.wake(wake),
            Entry::Woken(woken) => self.wakes.woken(context, woken),
            Entry::Stuck { thread, on } => self.note_stuck(process, thread, on),
        }
    }
}
