//! MPI, the same for every ABI. Handles are as the program had them, and the reader follows their lives.
//!
//! A call is [`ENTER`], what it is about to do, what came of it, and [`LEAVE`]. The events of the second
//! kind are written before the call can block. Their bytes and requests are filled in when it returns.

/// Definition: function, its [`class`], its [`mode`], its [`operation`] or 0; text: its name.
pub const FUNCTION: u32 = 0x544d_0300;
/// A call starts: function, and for file and one-sided calls their bytes.
pub const ENTER: u32 = 0x544d_0301;
/// The call returns.
pub const LEAVE: u32 = 0x544d_0302;
/// MPI is ready: rank, size, the handles of the world and of the process alone.
pub const INITIALIZED: u32 = 0x544d_0303;
/// The call ends MPI.
pub const FINALIZING: u32 = 0x544d_0304;
/// The call sends: communicator or [`FAILED`], [`envelope`], bytes, request.
pub const SEND: u32 = 0x544d_0305;
/// The call receives: communicator or [`FAILED`], envelope, request.
pub const RECEIVE: u32 = 0x544d_0306;
/// Its blocking receive is done: the envelope that came, bytes.
pub const RECEIVED: u32 = 0x544d_0307;
/// The call is collective: communicator, window or file, or [`FAILED`]; root, bytes, request.
pub const COLLECTIVE: u32 = 0x544d_0308;
/// The call looks for a message: communicator, envelope.
pub const PROBE: u32 = 0x544d_0309;
/// It has found one: envelope, and its handle if the probe has taken it, or else 0.
pub const FOUND: u32 = 0x544d_030a;
/// The call receives a message that a probe has taken: message, request.
pub const RECEIVE_FOUND: u32 = 0x544d_030b;
/// A persistent request starts: request.
pub const START: u32 = 0x544d_030c;
/// Starting it has changed its handle: old, new.
pub const REPLACED: u32 = 0x544d_030d;
/// The program tries to cancel a request: request.
pub const CANCEL: u32 = 0x544d_030e;
/// It frees a request: request.
pub const FREE_REQUEST: u32 = 0x544d_030f;
/// The call is about to wait for requests. Earlier recordings list them here, which no reader needs.
pub const AWAITS: u32 = 0x544d_0310;
/// A request is done: request, then from its status the envelope, and the bytes or [`CANCELLED`].
/// The status of a send may hold anything.
pub const COMPLETED: u32 = 0x544d_0311;
/// A run of failed polls, dated at its first entry: function, last return, count, an [`ending`], and 1
/// if no poll succeeded at the end of the runs that this one begins.
pub const POLLS: u32 = 0x544d_0312;
/// Members of the next [`COMMUNICATOR`], as ranks of the world: 1 for the remote group or else 0, first
/// or [`STRANGER`], count, signed stride.
pub const MEMBERS: u32 = 0x544d_0313;
/// The call has made a communicator, window or file: handle, parent or [`NO_PARENT`], tag. With no
/// members before it, it has its parent's.
pub const COMMUNICATOR: u32 = 0x544d_0314;
/// The call has freed one: handle.
pub const FREE_COMMUNICATOR: u32 = 0x544d_0315;
/// The call has seen that a request is done, and leaves it to another to complete: as for [`COMPLETED`].
pub const OBSERVED: u32 = 0x544d_0316;
/// The call's send or receive, which follows, is partitioned: the number of partitions.
pub const PARTITIONED: u32 = 0x544d_0317;
/// The call marks partitions of a send as ready: request, how many.
pub const READY: u32 = 0x544d_0318;
/// The call has found that a partition of a receive has arrived: request.
pub const ARRIVED: u32 = 0x544d_0319;
/// The status of the call's request will say nothing of the receive that follows.
pub const BLANK_STATUS: u32 = 0x544d_031a;
/// The process's neighbours in the topology of the next [`COMMUNICATOR`], itself among them, as ranks of that: first, count,
/// signed stride.
pub const NEIGHBOURS: u32 = 0x544d_031b;

/// In the place of a handle: the call failed.
pub const FAILED: u64 = u64::MAX;
/// In the place of a parent's handle.
pub const NO_PARENT: u64 = u64::MAX;
/// In the place of a member that is not of this world.
pub const STRANGER: u64 = u64::MAX;
/// In the place of the bytes of a call that never returned.
pub const UNKNOWN_BYTES: u64 = u64::MAX;
/// In the place of a status's bytes.
pub const CANCELLED: u64 = u64::MAX;

/// Any source or any tag; as a root, none.
pub const ANY: u32 = u32::MAX;
/// `MPI_PROC_NULL`
pub const NOBODY: u32 = u32::MAX - 1;
/// `MPI_ROOT`
pub const THIS_ROOT: u32 = u32::MAX - 2;

/// A peer's rank in the communicator, and a tag, in one word.
pub const fn envelope(peer: u32, tag: u32) -> u64 {
    (peer as u64) << 32 | tag as u64
}

/// The peer and the tag in a word made by [`envelope`].
pub const fn envelope_parts(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}

/// What time in a function counts as.
pub mod class {
    /// It never waits for another rank.
    pub const RUNTIME: u64 = 0;
    /// It may.
    pub const WAIT: u64 = 1;
    /// It reads or writes a file by itself.
    pub const WORK: u64 = 2;
}

/// When a function's operation takes place.
pub mod mode {
    /// Within the call.
    pub const BLOCKING: u64 = 0;
    /// From the call until its request is complete.
    pub const IMMEDIATE: u64 = 1;
    /// Whenever its request is started.
    pub const PERSISTENT: u64 = 2;
}

/// What follows a run of polls.
pub mod ending {
    /// The next call, which is a poll that succeeds; or nothing more was recorded.
    pub const NEXT_CALL: u64 = 0;
    /// A pause, and then more polls.
    pub const PAUSE: u64 = 1;
    /// Something else.
    pub const OTHER: u64 = 2;
}

/// The collective operations.
#[allow(missing_docs)]
pub mod operation {
    pub const BARRIER: u64 = 1;
    pub const BROADCAST: u64 = 2;
    pub const GATHER: u64 = 3;
    pub const GATHERV: u64 = 4;
    pub const SCATTER: u64 = 5;
    pub const SCATTERV: u64 = 6;
    pub const ALLGATHER: u64 = 7;
    pub const ALLGATHERV: u64 = 8;
    pub const ALLTOALL: u64 = 9;
    pub const ALLTOALLV: u64 = 10;
    pub const ALLTOALLW: u64 = 11;
    pub const ALLREDUCE: u64 = 12;
    pub const REDUCE: u64 = 13;
    pub const REDUCE_SCATTER: u64 = 14;
    pub const SCAN: u64 = 15;
    pub const EXSCAN: u64 = 16;
    pub const REDUCE_SCATTER_BLOCK: u64 = 17;
    /// One on a file or a window, or that makes a communicator.
    pub const OTHER: u64 = 18;
    /// The call is collective over the communicator that it makes.
    pub const OVER_RESULT: u64 = 19;
    pub const AMONG_NEIGHBOURS: u64 = 20;
}
