//! A recorded process among the others: its name, its birth and its end, and its waits for them.

use super::frames::{Frame, Frames};
use std::hash::BuildHasher;
use tracemill_codes::channels::*;
use tracemill_codes::process;
use tracemill_codes::sampling::BLOCKING_FUNCTIONS;
use tracemill_sdk::*;

/// The kinds of things that processes share. With an id on one host, each makes a number for the whole run.
#[derive(Clone, Copy, Hash)]
pub enum Shared {
    /// A semaphore or a futex.
    Memory,
    /// These three are of a channel.
    Data,
    Room,
    End,
    /// These are of a process: its children's births, its own end, and the end of any of its children.
    Births,
    Exit,
    ChildExits,
}

#[derive(Default)]
pub struct Lineage {
    pub host: u64,
    pub id: u64,
    parent: u64,
    bits: u64,
    /// The state that its threads are always in, if its call paths start with its name.
    root: Option<State>,
}

/// The words and the texts of a [`tracemill_codes::PROCESS`].
pub struct Definition {
    pub parent: u64,
    pub cores: u64,
    bits: u64,
    pub command: String,
    file: String,
}

impl Definition {
    pub fn read(mut params: Params) -> Option<Self> {
        let [parent, cores, bits] = [params.word()?, params.word()?, params.word()?];
        let [command, file] = [(); 2].map(|()| params.text().into_owned());
        Some(Self { parent, cores, bits, command, file })
    }
}

impl Lineage {
    pub fn object(&self, kind: Shared, id: u64) -> u64 {
        rustc_hash::FxBuildHasher.hash_one((self.host, kind, id))
    }

    pub fn is_sampled(&self) -> bool {
        self.bits & process::IS_SAMPLED != 0
    }

    pub fn define(&mut self, Definition { parent, bits, command, file, .. }: Definition, timeline: &mut dyn Timeline) {
        self.parent = parent;
        self.bits = bits;
        let (name, nature) = match () {
            // We do not see what a launcher does, and it is never a worker.
            () if bits & process::LAUNCHES_RANKS != 0 => (command, Nature::Sleeps),
            () if bits & process::NAMES_ITS_PATHS == 0 || command.is_empty() => return,
            () if file.is_empty() => (command, Nature::Command),
            () => (format!("{command} {file}"), Nature::OutlyingCommand),
        };
        // The object keeps it apart from a function of the same name.
        let spec = StateSpec::new(&name, Class::Work).background().nature(nature);
        self.root = Some(timeline.state(&spec.object(if nature == Nature::Sleeps { "launcher" } else { "command" })));
    }

    /// For a thread's first event.
    pub fn begin_thread(&self, at: At, frames: &mut Frames, timeline: &mut dyn Timeline) {
        if frames.heard_at.replace(at.time).is_none()
            && let Some(root) = self.root
        {
            timeline.push(at, root);
            frames.path.start_at(timeline.stack(Stack::EMPTY, root));
        }
    }

    pub fn begin(&self, at: At, timeline: &mut dyn Timeline) {
        let parent = if self.bits & process::FOLLOWS_EXEC != 0 { self.id } else { self.parent };
        if parent != 0 {
            timeline.fact(at, Fact::ProcessBegin { parent: self.object(Shared::Births, parent) });
        }
    }

    /// `at` is on the thread that was last heard of.
    pub fn end(&self, at: At, timeline: &mut dyn Timeline) {
        if self.bits & process::ENDS_IN_EXEC != 0 {
            timeline.fact(at, Fact::ProcessCreate { parent: self.object(Shared::Births, self.id) });
        } else if self.parent != 0 {
            for object in [self.object(Shared::Exit, self.id), self.object(Shared::ChildExits, self.parent)] {
                timeline.fact(at, Fact::SharedSignal { object, until: at.time });
            }
        }
    }

    /// What a call reports when it returns. Room and ends come bit by bit, so the last one ends the wait.
    fn woken(&self, what: u64, whom: u64) -> Fact {
        let (object, by_latest) = match (what, whom) {
            (awaited::DATA, _) => (self.object(Shared::Data, whom), false),
            (awaited::ROOM, _) => (self.object(Shared::Room, whom), true),
            (awaited::END, _) => (self.object(Shared::End, whom), true),
            (awaited::CHILD, 0) => (self.object(Shared::ChildExits, self.id), true),
            (awaited::CHILD, _) => (self.object(Shared::Exit, whom), true),
            // Nobody gives this signal.
            _ => (0, false),
        };
        Fact::SharedWoken { object, by_latest }
    }

    /// `None` if the event is too short, or names a function that we do not know.
    pub fn event(&self, event: &Event, frames: &mut Frames, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let signal = |kind, channel, until| Fact::SharedSignal { object: self.object(kind, channel), until };
        match event.code as u32 {
            WRITE => {
                let [channel, until] = event.words()?;
                timeline.fact(at, signal(Shared::Data, channel, until));
            }
            READ => {
                let [channel, until] = event.words()?;
                timeline.fact(at, signal(Shared::Room, channel, until));
                // Another thread that waits for this channel is not woken by what was written so far.
                if frames.awaited.is_none() {
                    timeline.fact(at, self.woken(awaited::DATA, channel));
                }
            }
            CLOSE => timeline.fact(at, signal(Shared::End, event.params().word()?, at.time)),
            AWAIT => {
                let [function, what, whom] = event.words()?;
                let spec = StateSpec::new(BLOCKING_FUNCTIONS.get(function as usize)?, Class::Wait).object("libc.so.6");
                let polls = what == awaited::TURN;
                let state = timeline.state(&if polls { spec.nature(Nature::Polls) } else { spec });
                frames.enter(timeline, at, Frame::Blocked, state);
                frames.awaited = (!polls).then(|| self.woken(what, whom));
            }
            AWAIT_END => {
                frames.awaited.take().into_iter().for_each(|woken| timeline.fact(at, woken));
                frames.leave(timeline, at, Frame::Blocked);
            }
            _ => timeline.fact(at, Fact::ProcessCreate { parent: self.object(Shared::Births, self.id) }),
        }
        Some(())
    }
}
