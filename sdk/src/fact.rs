//! What modules report about synchronisation. The timeline matches the two sides.

use crate::{Communicator, Location, Name, Nanos, Stack, State};

/// A step of a synchronisation, tied to the state on top of the location's stack.
///
/// Requests, teams, tasks, threads, locks and objects are numbers of the module's choice. They
/// mean something within one process. Ranks are those of the whole run (`MPI_COMM_WORLD`).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fact {
    /// The process has finished initialising MPI.
    Initialized,
    /// The process begins to finalize MPI.
    Finalizing,
    /// A message leaves. Without a request the send blocks until its state ends.
    /// `stamped_late` says that the time was read after the call had returned.
    Send { request: Option<u64>, envelope: Envelope, bytes: u64, stamped_late: bool },
    /// A receive is posted: without a request, a blocking one. The envelope may have to wait for
    /// [`Fact::Complete`].
    Post { request: Option<u64>, envelope: Option<Envelope> },
    /// A request, or the thread's blocking receive, is done. The state waited for its other side. `received` is what really came, if
    /// that is known. A blocking receive that was not posted counts from the start of the state.
    Complete { request: Option<u64>, received: Option<Envelope> },
    /// A request is given up.
    Cancel { request: u64 },
    /// The state is this rank's part in the next collective of the communicator. Report it when
    /// the state begins, or keep a hold from then.
    Collective { communicator: Communicator, operation: Operation, root: Option<u32>, bytes: u64 },
    /// The primary thread starts a parallel region, which `region` names.
    Fork { team: u64, region: State },
    /// A member, the primary thread too, begins the body. `size` is 0 if it is not known.
    /// Report it just before pushing the body's state, whose path then continues from the fork.
    TeamBegin { team: u64, size: u32 },
    /// A member has finished the body, and waits in this state for the others.
    TeamEnd { team: u64 },
    /// The primary thread leaves the region.
    Join { team: u64 },
    /// The state is the next barrier of the team.
    TeamBarrier { team: u64 },
    /// A pool thread has nothing to do until this state ends, because of the primary thread.
    Idle { primary: Location },
    /// The state is an arrival at a barrier whose members are not known in advance: those who
    /// are inside it when the first one leaves met there.
    Barrier { object: u64 },
    /// The location starts a thread.
    ThreadCreate { thread: u64 },
    /// The location is that thread.
    ThreadBegin { thread: u64 },
    /// The state waited for that thread to end. Report it just before the state ends.
    ThreadJoin { thread: u64 },
    /// The location's current task, or its part of the region, creates a task.
    TaskCreate { task: u64 },
    /// The location starts or resumes a task.
    TaskBegin { task: u64 },
    /// The location suspends its current task, or finishes it.
    TaskEnd { finished: bool },
    /// The state waits for the children of the current task, or for all its descendants.
    TaskWait { descendants: bool },
    /// The state waits for a lock.
    LockWait { lock: u64, kind: LockKind },
    /// The location holds the lock. After a wait, report it before the waiting state ends.
    LockAcquire { lock: u64, kind: LockKind },
    /// The location lets go of the lock.
    LockRelease { lock: u64, kind: LockKind },
    /// What tables call a lock, instead of its number.
    LockName { lock: u64, kind: LockKind, name: Name },
    /// A condition or semaphore is signalled, for one waiter or for all.
    Signal { object: u64, broadcast: bool },
    /// The state waited for a signal, and got it. Report it just before the state ends.
    Woken { object: u64 },
    /// A command starts on this queue. The timeline draws it as a span.
    Command(Command),
    /// The state waits for the commands that run on a device, or on one queue.
    DeviceWait { device: Location },
    /// The stopwatch starts or stops. Where there is one, it sets the time of which devices get a share.
    Stopwatch { running: bool },
    /// The rank enters the next collective of the communicator without waiting for it. It waits in
    /// the state that reports [`Fact::Complete`] for the request.
    CollectiveStart { request: u64, communicator: Communicator, operation: Operation, root: Option<u32>, bytes: u64 },
    /// A sample found the thread running here. Samples in a state that is not work stand for nothing.
    Sample { stack: Stack },
    /// The next state that the thread enters, or its next fork, is reached through these functions.
    CalledFrom { stack: Stack },
    /// Since its last sample, the thread was blocked for this long somewhere in these functions,
    /// outside any state that says so.
    Blocked { stack: Stack, time: Nanos },
    /// What the thread has used since it last reported this.
    Usage(Usage),
    /// The state waited for a message and found it, but leaves it to the next receive that is posted for
    /// it. Report it just before the state ends.
    Found { envelope: Envelope },
    /// Like [`Fact::LockWait`], from a recorder that sees a lock only while it is contended. Acquiring
    /// such a lock ends the wait, and [`Fact::LockHeld`] says who was in the way.
    LockContended { lock: u64, kind: LockKind },
    /// The location has held a contended lock until now, since the previous such fact or since the waiting began.
    LockHeld { lock: u64, kind: LockKind },
    /// The thread enqueues the commands, or the [`Fact::HostCollective`], that will carry this number.
    /// Numbers grow in the order of the process's launches.
    Launch { launch: u64 },
    /// From now until `end`, the thread runs a communication on behalf of its process, as Gloo's threads do.
    HostCollective { end: Nanos, launch: Option<u64>, part: Option<CollectivePart> },
    /// The thread begins a step of training, which lasts until `end`.
    Step { number: u64, end: Nanos },
    /// The commands of `launch` cannot start until those of the launch `after` have ended. A launch may have
    /// several, which come before its commands start. The order within a queue needs none.
    Dependency { launch: u64, after: u64 },
    /// Like [`Fact::Signal`], for an object that has this number in every process of the run, such as a pipe. The call that
    /// gives the signal is under way until `until`, and a wait that begins meanwhile is overhead.
    SharedSignal { object: u64, until: Nanos },
    /// The state waited for such a signal: the first that nobody has taken, or with `by_latest` the last. Report it just
    /// before the state ends. Outside a wait, it takes all the signals so far.
    SharedWoken { object: u64, by_latest: bool },
    /// The thread starts a process. `parent` stands for its own process, in the whole run.
    ProcessCreate { parent: u64 },
    /// The thread is the first of a process, and goes on from the latest [`Fact::ProcessCreate`] of that parent.
    ProcessBegin { parent: u64 },
    /// In its next collective on the communicator, the process waits only for the ranks that are named so before it.
    Neighbour { communicator: Communicator, rank: u32 },
    /// The thread's next [`Fact::Sample`], or the call that is its next state, is at this line of the program's source.
    AtLine { file: Name, line: u32 },
    /// In these functions, the thread has spent this long in the kernel, and has taken so many page faults.
    InKernel { stack: Stack, time: Nanos, page_faults: u64 },
    /// From now on the thread may run on these CPUs, listed as in `0-3,8`.
    AllowedCpus { list: Name },
    /// The most memory that the process has had so far.
    PeakMemory { bytes: u64 },
}

/// A thread's use of the machine. Start from `Usage::default()`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Usage {
    /// Time on a core, in the kernel too.
    pub cpu: Nanos,
    /// The part of that in the kernel.
    pub system: Nanos,
    /// Time in which it could have run, but had no core.
    pub preempted: Nanos,
    /// Time in which it could not run.
    pub blocked: Nanos,
    /// Minor and major ones.
    pub page_faults: u64,
}

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// Where it travels.
    pub communicator: Communicator,
    /// The rank at the other end; `None` is a receive from any source.
    pub peer: Option<u32>,
    /// `None` is a receive of any tag.
    pub tag: Option<i32>,
}

/// A process's part in a collective that no member can finish before all have started it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
pub struct CollectivePart {
    /// The same for all members, and different for each collective of the run.
    pub instance: u64,
    /// How many parts the trace holds.
    pub members: u32,
}

/// A command of a device. It starts at the time of its fact.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Command {
    /// Its name: a kernel's function, say.
    pub state: State,
    /// When it ends.
    pub end: Nanos,
    /// Its type, such as `READ_BUFFER`.
    pub kind: Option<Name>,
    /// When the host enqueued it.
    pub queued: Option<Nanos>,
    /// When it was handed to the device.
    pub submit: Option<Nanos>,
    /// What a transfer moves.
    pub bytes: Option<u64>,
    /// Its start on the device's own clock.
    pub device_start: Option<Nanos>,
    /// What its time counts as.
    pub purpose: Option<Purpose>,
    /// The number of its [`Fact::Launch`], which may have come before the trace began.
    pub launch: Option<u64>,
    /// The collective that it takes part in.
    pub part: Option<CollectivePart>,
}

impl Command {
    /// A command of which only the name and the end are known.
    pub fn new(state: State, end: Nanos) -> Self {
        Self {
            state,
            end,
            kind: None,
            queued: None,
            submit: None,
            bytes: None,
            device_start: None,
            purpose: None,
            launch: None,
            part: None,
        }
    }
}

/// An enum whose variants have a name for people, and their position as a number for C.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $text] $variant,)*
        }

        impl $name {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in tables.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

named! {
    /// A collective operation.
    Operation {
        Barrier = "barrier",
        Broadcast = "broadcast",
        Gather = "gather",
        Gatherv = "gatherv",
        Scatter = "scatter",
        Scatterv = "scatterv",
        Allgather = "allgather",
        Allgatherv = "allgatherv",
        Alltoall = "alltoall",
        Alltoallv = "alltoallv",
        Alltoallw = "alltoallw",
        Allreduce = "allreduce",
        Reduce = "reduce",
        ReduceScatter = "reduce_scatter",
        Scan = "scan",
        Exscan = "exscan",
        ReduceScatterBlock = "reduce_scatter_block",
        Other = "other",
    }
}

named! {
    /// What is locked. A semaphore, a condition and a barrier are passed and not held: acquiring one
    /// only counts the wait. `Reading` is a `ReadWrite` lock that is taken for reading.
    LockKind {
        Critical = "critical",
        Atomic = "atomic",
        Ordered = "ordered",
        Lock = "lock",
        NestedLock = "nested_lock",
        Mutex = "mutex",
        Spinlock = "spinlock",
        ReadWrite = "rwlock",
        Semaphore = "semaphore",
        Condition = "condition",
        Barrier = "barrier",
        Reading = "rwlock",
    }
}

named! {
    /// What a command is for.
    Purpose {
        Compute = "compute",
        Communication = "communication",
        Copy = "copy",
    }
}

impl LockKind {
    #[doc(hidden)]
    pub fn is_held(self) -> bool {
        !matches!(self, Self::Semaphore | Self::Condition | Self::Barrier)
    }
}
