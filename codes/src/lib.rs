//! The events of a recording. `docs/contributing/recording-format.md` describes the file around them.
//!
//! An event is a list of 64-bit words, given here in order. One that has *text* is a packed event:
//! its words, then its strings, each closed by a NUL. *Definitions* stand at the start of their
//! process, whenever they were made.

#![no_std]

pub mod channels;
pub mod libraries;
pub mod mpi;
pub mod mpi_abi;
pub mod sampling;
pub mod threads;

/// The version of this format. It changes only when an older reader would misread a recording.
pub const FORMAT_VERSION: u64 = 2;

/// Is added to the name of an earlier recording when a later run takes its place. A folder is read without it.
pub const REPLACED_SUFFIX: &str = ".replaced";

/// The codes that are the recorder's own. EZTrace's end at 24 bits.
pub const RESERVED: core::ops::RangeInclusive<u32> = 0x544d_0000..=0x544d_ffff;

/// The first event of every process: the format's version, process id, MPI rank or [`NO_RANK`].
pub const VERSION: u32 = 0x544d_0000;
/// The rank of a process that no MPI launcher started.
pub const NO_RANK: u64 = u64::MAX;
/// Definition of a code address: site, line or 0; text: name, source file, object file.
pub const SITE: u32 = 0x544d_0001;
/// Definition: a reason from [`loss`], and how often it applied.
pub const LOSS: u32 = 0x544d_0002;
/// The thread ends.
pub const THREAD_END: u32 = 0x544d_0003;
/// The process exits in good order.
pub const PROCESS_END: u32 = 0x544d_0004;
/// The first event of a process's first thread, dated when the process started.
pub const PROCESS_START: u32 = 0x544d_0005;
/// Definition, after [`VERSION`]: run or 0, host, MPI world, the world's size or 0, then the recorder's
/// clock and the wall clock at the start of the recording, and both at its end.
pub const RUN: u32 = 0x544d_0006;
/// The process did not exit in good order, and was gone by this time. It is the last event of the
/// thread that holds the definitions.
pub const PROCESS_GONE: u32 = 0x544d_0007;
/// Definition: the process will exit in good order.
pub const EXITS: u32 = 0x544d_0008;
/// Definition, in every process: how the recorded program ended, from [`ending`]; its status, or the signal that the
/// ending names; and for the endings of its processes, its status.
pub const ENDING: u32 = 0x544d_0009;
/// Definition: a construct from [`counted`], its site or 0, and how many of them have no events.
pub const COUNTED: u32 = 0x544d_000a;
/// Definition: roughly how many nanoseconds the process spent on being recorded; and how many it spent in waits
/// for counted locks, which have no events. In a file's first process, the CPU time of the programs that ran unrecorded may
/// follow.
pub const COST: u32 = 0x544d_000b;
/// Definition: the parent's process id, how many cores the run may use, and bits from [`process`]; text: the command's
/// name, and that of its first file if it works far longer than others of that command do.
pub const PROCESS: u32 = 0x544d_000c;
/// Definition: how many cores the machine has; and in bytes, the most memory that the process had, what it read from files
/// and what it wrote to them. Each of those three may be [`UNKNOWN`].
pub const RESOURCES: u32 = 0x544d_000d;
/// In the place of an amount that was not measured.
pub const UNKNOWN: u64 = u64::MAX;
/// In the place of the first word of a construct's start: it was counted after all, and has no end. A sample fell
/// into it, which stands for the time of all those that were counted around it.
pub const VOID: u64 = u64::MAX;
/// A function is entered: site, or [`VOID`].
pub const FUNCTION_ENTER: u32 = 0x544d_0010;
/// The innermost function is left, by return, exception or `longjmp`.
pub const FUNCTION_EXIT: u32 = 0x544d_0011;

const fn is_same(first: &[u8], second: &[u8]) -> bool {
    match (first, second) {
        ([one, first @ ..], [other, second @ ..]) => *one == *other && is_same(first, second),
        _ => first.len() == second.len(),
    }
}

/// What is known of a process, as bits.
pub mod process {
    /// It goes on, after `exec`, from an earlier one that has the same id.
    pub const FOLLOWS_EXEC: u64 = 1;
    /// A later one goes on from it.
    pub const ENDS_IN_EXEC: u64 = 1 << 1;
    /// It starts MPI's ranks, and what it does meanwhile is not recorded.
    pub const LAUNCHES_RANKS: u64 = 1 << 2;
    /// All its threads are sampled, so one with no samples is not running.
    pub const IS_SAMPLED: u64 = 1 << 3;
    /// Other programs work in the run too, so its call paths start with its name.
    pub const NAMES_ITS_PATHS: u64 = 1 << 4;
}

/// Why a recording lacks events.
pub mod loss {
    /// A signal handler made them while its thread was recording another.
    pub const INTERRUPTED: u64 = 1;
    /// An annotation had an argument that cannot be recorded.
    pub const BAD_ANNOTATION: u64 = 2;
    /// Recording stopped before the process did, for none of the reasons below.
    pub const STOPPED: u64 = 3;
    /// The recording reached its largest size.
    pub const SIZE_LIMIT: u64 = 4;
    /// The disk was nearly full, or the process's limit on a file's size was near.
    pub const NO_ROOM: u64 = 5;
    /// The process entered a sandbox, or put itself under another limit that recording could have broken.
    pub const CONFINED: u64 = 6;
    /// The process was still running when the program ended.
    pub const OUTLIVED: u64 = 7;
}

/// How the program ended.
pub mod ending {
    /// With a status.
    pub const EXITED: u64 = 1;
    /// By a signal.
    pub const KILLED: u64 = 2;
    /// With a status, after one of its processes had crashed by a signal.
    pub const CHILD_CRASHED: u64 = 3;
    /// With a status, after one of its processes had started MPI and ended without finalising it. The signal is 0.
    pub const UNFINALIZED: u64 = 4;
    /// With a status, after a signal had killed one of its processes, which may have been meant.
    pub const CHILD_KILLED: u64 = 5;
}

/// What is counted once it fires too often to be recorded. The kinds of locks in [`openmp`] are among these.
pub mod counted {
    /// A task, with the site of its body.
    pub const TASK: u64 = 16;
    /// A wait for tasks or for dependences.
    pub const TASK_WAIT: u64 = 17;
    /// A loop, sections or a single.
    pub const WORKSHARING: u64 = 18;
    /// A call of an instrumented function, with its site.
    pub const CALL: u64 = 19;
}

/// OpenMP, the same for both runtimes.
pub mod openmp {
    /// A region starts: region, site.
    pub const FORK: u32 = 0x544d_0020;
    /// A member starts the body: region, thread number, team size, implicit task.
    pub const BODY_BEGIN: u32 = 0x544d_0021;
    /// A member reaches the region's last barrier.
    pub const BODY_END: u32 = 0x544d_0022;
    /// The region is over: region.
    pub const JOIN: u32 = 0x544d_0023;
    /// A worksharing construct starts: [`LOOP`], [`SECTIONS`], [`SINGLE`] or [`super::VOID`].
    pub const WORK_BEGIN: u32 = 0x544d_0024;
    /// It ends. libgomp gives no such event for `single`.
    pub const WORK_END: u32 = 0x544d_0025;
    /// A wait starts: [`BARRIER`], [`TASKWAIT`], [`TASKGROUP`] or [`DEPENDENCE`].
    pub const WAIT_BEGIN: u32 = 0x544d_0026;
    /// The innermost wait ends. That of a task group ends the group.
    pub const WAIT_END: u32 = 0x544d_0027;
    /// The thread asks for a lock: a word made by [`lock`], or none for the lock that it named last.
    pub const LOCK_WAIT: u32 = 0x544d_0028;
    /// It gets the lock that it asked for.
    pub const LOCK_ACQUIRED: u32 = 0x544d_0029;
    /// It gives a lock back: as for [`LOCK_WAIT`].
    pub const LOCK_RELEASED: u32 = 0x544d_002a;
    /// A task is made: task, parent task or 0, site.
    pub const TASK_CREATE: u32 = 0x544d_002b;
    /// A task starts or goes on: task.
    pub const TASK_BEGIN: u32 = 0x544d_002c;
    /// The innermost task stops: 1 if it is complete, 0 if it will go on.
    pub const TASK_END: u32 = 0x544d_002d;
    /// The current task opens a task group.
    pub const TASKGROUP_BEGIN: u32 = 0x544d_002e;
    /// Locks are being counted, and the thread finds one taken: a word made by [`lock`].
    pub const LOCK_CONTENDED: u32 = 0x544d_002f;
    /// It gets that lock. Its release has no event, unless others wait then.
    pub const LOCK_OBTAINED: u32 = 0x544d_0030;
    /// It lets go of a counted lock that others wait for: lock. A lock has at most one of these in 10 µs.
    pub const LOCK_HELD: u32 = 0x544d_0031;
    /// A task starts whose making has no event: task, parent task or 0, site. [`TASK_END`] ends it.
    pub const TASK_APPEARS: u32 = 0x544d_0032;
    /// In the place of that task: a run of counted ones.
    pub const SHORT_TASKS: u64 = 0;

    /// Work: a loop.
    pub const LOOP: u64 = 1;
    /// Work: sections.
    pub const SECTIONS: u64 = 2;
    /// Work: the body of a `single`.
    pub const SINGLE: u64 = 3;

    /// Wait: for the team.
    pub const BARRIER: u64 = 1;
    /// Wait: for the current task's children.
    pub const TASKWAIT: u64 = 2;
    /// Wait: for the tasks of the innermost task group.
    pub const TASKGROUP: u64 = 3;
    /// Wait: for an iteration or a task named by a `depend` clause.
    pub const DEPENDENCE: u64 = 4;

    /// Lock: `omp_lock_t`, known by its address.
    pub const LOCK: u64 = 1;
    /// Lock: `omp_nest_lock_t`, known by its address.
    pub const NEST_LOCK: u64 = 2;
    /// Lock: a critical section, known by the site of its name, or 0.
    pub const CRITICAL: u64 = 3;
    /// Lock: the runtime's lock for atomic updates.
    pub const ATOMIC: u64 = 4;
    /// Lock: the turn in the team's ordered loop.
    pub const ORDERED: u64 = 5;

    /// A lock's kind and identity in one word.
    pub const fn lock(kind: u64, identity: u64) -> u64 {
        kind << 56 | lock_parts(identity).1
    }

    /// The kind and the identity in a word made by [`lock`].
    pub const fn lock_parts(word: u64) -> (u64, u64) {
        (word >> 56, word & (u64::MAX >> 8))
    }
}

/// OpenCL. Devices, queues, labels and commands count from 1 in each process.
pub mod opencl {
    /// Definition: label; text: a name for commands or queues.
    pub const LABEL: u32 = 0x544d_0100;
    /// Definition: device; text: its name.
    pub const DEVICE: u32 = 0x544d_0101;
    /// Definition: queue, device, the properties that the program asked for.
    pub const QUEUE: u32 = 0x544d_0102;
    /// Definition: queue, label. The last one counts.
    pub const QUEUE_NAME: u32 = 0x544d_0103;
    /// An enqueue call starts: command, queue, `cl_command_type`, bytes, label or 0, label of the
    /// composite that it opens or 0, command that opens the composite that it closes or 0.
    pub const ENQUEUE: u32 = 0x544d_0110;
    /// The enqueue call returns: command, and 0 if the call failed and there is no such command.
    pub const ENQUEUED: u32 = 0x544d_0111;
    /// A command is over: command, and the device's queued, submit, start and end times.
    pub const COMPLETE: u32 = 0x544d_0112;
    /// A command failed, or the driver has no times for it: command.
    pub const FAILED: u32 = 0x544d_0113;
    /// A blocking or build call starts: its slot in the dispatch table, the queue that it drains or 0.
    pub const CALL_BEGIN: u32 = 0x544d_0114;
    /// The call waits for a command: command.
    pub const AWAITS: u32 = 0x544d_0115;
    /// The call returns.
    pub const CALL_END: u32 = 0x544d_0116;
    /// The stopwatch starts.
    pub const STOPWATCH_START: u32 = 0x544d_0117;
    /// The stopwatch stops.
    pub const STOPWATCH_STOP: u32 = 0x544d_0118;
    /// A command's wait list has another: command, the other. It comes before the call returns.
    pub const DEPENDS: u32 = 0x544d_0119;
    /// A queue's later commands wait, by a call that has no event: queue, the command or 0 for all of its earlier ones.
    pub const QUEUE_WAITS: u32 = 0x544d_011a;
}

/// Timers and counters. Ids belong to one process, and several may stand for one name.
pub mod timers {
    /// Definition: timer; text: context, name, description, parent's name.
    pub const TIMER: u32 = 0x544d_0200;
    /// Definition: counter; text: context, name, description.
    pub const COUNTER: u32 = 0x544d_0201;
    /// A timer starts: timer.
    pub const START: u32 = 0x544d_0210;
    /// A timer stops: timer.
    pub const STOP: u32 = 0x544d_0211;
    /// A counter changes: counter, signed amount.
    pub const ADD: u32 = 0x544d_0212;
    /// A counter goes back to 0: counter.
    pub const ZERO: u32 = 0x544d_0213;
    /// Text: a context, and the one that it links to.
    pub const LINK: u32 = 0x544d_0214;
    /// Text: the context to suspend.
    pub const SUSPEND: u32 = 0x544d_0215;
    /// Text: the context to resume.
    pub const RESUME: u32 = 0x544d_0216;
    /// Text: the context to reset.
    pub const RESET: u32 = 0x544d_0217;
    /// Text: the report's title.
    pub const TITLE: u32 = 0x544d_0218;
}
