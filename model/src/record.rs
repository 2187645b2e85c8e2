//! What sinks receive: matched, balanced and in order of time.
//!
//! A location's records lie between its `Begin` and its `End`. A parent begins before its
//! children and ends after them. Every `Enter` has its `Leave`, and every begin of a span or an
//! arrow has its end, later in the stream.

use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use tracemill_sdk::*;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $raw);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A call path. Every path is [`PathId::ROOT`] unless a sink wants paths.
    PathId(u32);
    LockId(u32);
    /// A set of locations that others may wait for, such as those yet to reach a barrier.
    CulpritSet(u64);
}

impl PathId {
    /// The empty path.
    pub const ROOT: Self = Self(0);
}

/// Boxed twice to keep records small.
pub type Args = Option<Box<Vec<Arg>>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Since the earliest instant of the run, after clock repair.
    pub time: Nanos,
    pub location: Location,
    pub kind: Kind,
}

const _: () = assert!(size_of::<Record>() <= 48);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Begin,
    End,
    /// `path` holds recorded states only. `full_path` has the functions that led to them too, where those are known.
    /// `line` is that of the call, likewise.
    Enter {
        state: State,
        path: PathId,
        full_path: PathId,
        line: Option<SourceLine>,
        args: Args,
    },
    /// `inner` is the time spent in deeper frames; `recursive` says that an outer frame has the
    /// same state. A frame that recurs too often, or is too deep, is folded: its path is that of an
    /// outer frame. `folded_from` is then the path of its caller, and else [`PathId::ROOT`].
    Leave {
        state: State,
        path: PathId,
        start: Nanos,
        inner: Nanos,
        recursive: bool,
        folded_from: PathId,
    },
    /// Stands for a `Leave` where no sink reads [more of that](crate::Topics::LEFT_STATES) than its time and place.
    Pop,
    SpanBegin {
        id: Span,
        state: State,
        args: Args,
    },
    SpanEnd {
        id: Span,
        state: State,
        start: Nanos,
    },
    Instant {
        name: Name,
        args: Args,
    },
    Sample {
        counter: Counter,
        value: f64,
    },
    /// Ids are not 0, and are shared with messages.
    ArrowBegin {
        id: u64,
        name: Name,
        to: Location,
    },
    ArrowEnd {
        id: u64,
        name: Name,
        from: Location,
    },
    /// An arrow that crosses an edge of the window, and such a message. Only for sinks that want those.
    CutArrow {
        name: Name,
        start: Nanos,
        to: Location,
        end: Nanos,
    },
    CutMessage {
        bytes: u64,
        start: Nanos,
        to: Location,
        end: Nanos,
    },
    /// A matched message, which is an arrow too. On one channel they are sent in order of id or
    /// of time, but may be received in another order.
    Send {
        id: u64,
        to: Location,
        communicator: Communicator,
        tag: i32,
        bytes: u64,
    },
    Receive {
        id: u64,
        from: Location,
        communicator: Communicator,
        tag: i32,
        bytes: u64,
    },
    /// The time of a `Send`, on the location that will receive it. Only for the writer of a part that asks for it.
    Departure {
        id: u64,
    },
    /// A message that is not drawn: nobody in the run received it, or a filter hides its other end.
    /// `to` is a number as in [`crate::LocationInfo::process`].
    UndrawnSend {
        to: u32,
        bytes: u64,
        matched: bool,
    },
    /// The other end of such a message, if it was matched.
    UndrawnReceive {
        bytes: u64,
    },
    /// A send or a receive is complete: `total` since it was posted, `waited` of that in a call.
    RequestDone {
        send: bool,
        total: Nanos,
        waited: Nanos,
    },
    /// These two lie inside the state of the call. `root` is a rank of the run.
    CollectiveBegin {
        communicator: Communicator,
        operation: Operation,
        root: Option<u32>,
        bytes: u64,
    },
    CollectiveEnd {
        communicator: Communicator,
        operation: Operation,
        root: Option<u32>,
        start: Nanos,
        bytes: u64,
    },
    /// Depth is 1 for an outermost region.
    Fork {
        region: State,
        depth: u32,
    },
    Join {
        region: State,
        depth: u32,
        threads: u32,
        start: Nanos,
        imbalance: Nanos,
    },
    /// `contended` says that another location held it during the wait.
    LockAcquired {
        lock: LockId,
        waited: Nanos,
        contended: bool,
    },
    LockReleased {
        lock: LockId,
        held: Nanos,
    },
    /// Follows the `SpanBegin` of a command.
    Command(Box<CommandRecord>),
    Initialized,
    Finalizing,
    /// From now on the thread serves a language's runtime, as a compiler or a collector of garbage does.
    Serves,
    /// The thread completes its first send or receive. Only for sinks that want waits.
    Communicates,
    Stopwatch {
        running: bool,
    },
    /// These six are as the facts of the sdk, and only for sinks that want samples.
    StackSample {
        path: PathId,
        line: Option<SourceLine>,
    },
    Blocked {
        path: PathId,
        time: Nanos,
    },
    Usage(Box<Usage>),
    InKernel {
        path: PathId,
        time: Nanos,
        page_faults: u64,
    },
    AllowedCpus {
        list: Name,
    },
    PeakMemory {
        bytes: u64,
    },
    /// The thread begins a step of training.
    Step {
        number: u64,
        end: Nanos,
    },
    /// Until `end`, the location takes part in a collective of NCCL's or Gloo's kind. Only one with a root has its operation.
    Part {
        part: CollectivePart,
        rooted: Option<Operation>,
        end: Nanos,
    },
    /// The thread enqueues a command, and so precedes the set that the command will follow.
    Launch {
        number: u64,
        set: CulpritSet,
    },
    /// A queue starts a command, or a thread a collective on behalf of its process. Only for sinks that want waits.
    /// The command was launched at `launched`, as far as `launch` tells, and all that it depends on had ended by `ready`.
    CommandBegin {
        path: PathId,
        purpose: Purpose,
        launch: LaunchTime,
        launched: Nanos,
        ready: Nanos,
        end: Nanos,
    },
    /// Commands of one queue may overlap. The queue then counts as running the one that started last.
    CommandEnd {
        still_running: Option<(PathId, Purpose)>,
    },
    /// The collective that comes next only stood in line behind another. It was ready when this set was preceded.
    Queued {
        set: CulpritSet,
    },
    /// A command or a host's collective joins one that needs all its members.
    Arrival {
        is_last: bool,
    },

    /// Until its `WaitEnd`, the location waits for this culprit whenever its stack is `depth`
    /// frames high. One frame may have several at once. Only for sinks that want waits.
    WaitBegin {
        id: u64,
        depth: u32,
        kind: WaitKind,
        culprit: Culprit,
    },
    WaitEnd {
        id: u64,
    },
    /// The thread is blocked outside any state, in this path. A `Blocked` follows at the end.
    StallBegin {
        path: PathId,
    },
    StallEnd,
    /// The location joins a set of culprits. It is never in a set while it waits for that set. It may be in one before
    /// its `Begin`.
    JoinSet {
        set: CulpritSet,
    },
    LeaveSet {
        set: CulpritSet,
    },
    /// A dependency, whether or not it made anyone wait: what follows a set cannot come before what
    /// preceded it. A `LeaveSet` precedes its set too, and the end of a wait for a set follows it.
    /// `is_lasting` says that it may be followed much later, so it must be remembered until a [`Link::Only`] comes.
    Precede {
        set: CulpritSet,
        is_lasting: bool,
    },
    Follow {
        set: CulpritSet,
        link: Link,
    },
}

/// What kind of dependency is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    /// The location is a thread that starts.
    Creation,
    /// It is a worker in its first outermost region.
    FirstRegion,
    /// It starts or resumes a task. Nothing else will follow the set.
    Task,
    /// Nothing else will follow the set.
    Only,
    /// It is the last to reach a barrier, and so does not wait there.
    Barrier,
    OneOfMany,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRecord {
    pub state: State,
    pub kind: Option<Name>,
    pub queued: Option<Nanos>,
    pub submit: Option<Nanos>,
    /// Never before the start.
    pub end: Nanos,
    pub bytes: Option<u64>,
    pub device_start: Option<Nanos>,
    pub purpose: Option<Purpose>,
    pub launch: Option<u64>,
    pub part: Option<CollectivePart>,
}

/// What the trace tells of the time at which a command was launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaunchTime {
    Known,
    BeforeTrace,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Culprit {
    Location(Location),
    /// Whoever is in the set. While it is empty, the time is overhead.
    Set(CulpritSet),
    /// No fact names anyone, or the culprit has no trace.
    Unknown,
}

/// Why a location waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WaitKind {
    Barrier,
    AllToAll,
    AllToOne,
    OneToAll,
    Scan,
    RegionEnd,
    ThreadJoin,
    TaskWait,
    SerialIdleness,
    LateSender,
    LateReceiver,
    Lock,
    Signal,
    Device,
    /// A command, or a host's collective, waits for the members that have not started theirs.
    LateToCollective,
    /// A queue waits for its next command to be launched, and no other queue of its device runs anything.
    IdleDevice,
    /// Any other wait of a queue for a launch.
    Launch,
    /// A thread waits for another that works in its place, as PyTorch's autograd thread does.
    HandOff,
    /// It sleeps, and is no member of a team.
    Sleep,
    /// It spins, or yields its core again and again.
    Polling,
    /// It is off its core outside any recorded call.
    Blocked,
    /// One of the cores that the program uses has nothing to run.
    IdleCore,
    Unknown,
}

impl WaitKind {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::AllToAll => "all_to_all",
            Self::AllToOne => "all_to_one",
            Self::OneToAll => "one_to_all",
            Self::Scan => "scan",
            Self::RegionEnd => "region_end",
            Self::ThreadJoin => "thread_join",
            Self::TaskWait => "task_wait",
            Self::SerialIdleness => "serial_idleness",
            Self::LateSender => "late_sender",
            Self::LateReceiver => "late_receiver",
            Self::Lock => "lock",
            Self::Signal => "signal",
            Self::Device => "device",
            Self::LateToCollective => "late_to_collective",
            Self::IdleDevice => "idle_device",
            Self::Launch => "launch",
            Self::HandOff => "hand_off",
            Self::Sleep => "sleep",
            Self::Polling => "polling",
            Self::Blocked => "blocked",
            Self::IdleCore => "idle_core",
            Self::Unknown => "unknown",
        }
    }

    /// Whether it is a wait in a collective or for a message.
    pub fn is_communication(self) -> bool {
        use WaitKind::*;
        matches!(self, Barrier | AllToAll | AllToOne | OneToAll | Scan | LateSender | LateReceiver | LateToCollective)
    }
}

/// One end of an arrow or of a message.
#[derive(Clone, Copy, Debug)]
pub struct ArrowTip {
    pub id: u64,
    pub begins: bool,
    /// `None` for a message.
    pub name: Option<Name>,
    pub from: Location,
    pub to: Location,
}

impl Record {
    /// Adds a record that is made in its place, once there is room. `push` would make it elsewhere and copy it, which stalls
    /// the processor: it cannot read in one piece what it has just written in several.
    #[inline(always)]
    pub fn append(records: &mut Vec<Self>, time: Nanos, location: Location) -> impl FnOnce(Kind) {
        let place = records.len();
        records.extend(std::iter::once_with(|| Self { time, location, kind: Kind::Begin }));
        let place = &mut records[place].kind;
        #[inline(always)]
        move |kind| std::mem::forget(std::mem::replace(place, kind))
    }

    pub fn owns_memory(&self) -> bool {
        self.arguments().is_some() || matches!(self.kind, Kind::Command(_) | Kind::Usage(_))
    }

    #[inline]
    pub fn arguments(&self) -> Option<&Vec<Arg>> {
        match &self.kind {
            Kind::Enter { args, .. } | Kind::SpanBegin { args, .. } | Kind::Instant { args, .. } => args.as_deref(),
            _ => None,
        }
    }

    #[inline]
    pub fn arguments_mut(&mut self) -> Option<&mut Vec<Arg>> {
        match &mut self.kind {
            Kind::Enter { args, .. } | Kind::SpanBegin { args, .. } | Kind::Instant { args, .. } => args.as_deref_mut(),
            _ => None,
        }
    }

    #[inline]
    pub fn arrow(&self) -> Option<ArrowTip> {
        let here = self.location;
        let (id, begins, name, from, to) = match self.kind {
            Kind::ArrowBegin { id, name, to } => (id, true, Some(name), here, to),
            Kind::ArrowEnd { id, name, from } => (id, false, Some(name), from, here),
            Kind::Send { id, to, .. } => (id, true, None, here, to),
            Kind::Receive { id, from, .. } => (id, false, None, from, here),
            _ => return None,
        };
        Some(ArrowTip { id, begins, name, from, to })
    }
}

/// Where a sample or a call was in the innermost function of the program's own, or failing that of a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: Name,
    pub number: NonZeroU32,
}

impl crate::Timed for Record {
    #[inline]
    fn time(&self) -> Nanos {
        self.time
    }
}
