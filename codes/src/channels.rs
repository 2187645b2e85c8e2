//! Waits that another process may end: for pipes, sockets, eventfds and children.
//!
//! A *channel* is one direction of a pipe, a socket or an eventfd, as a number that both of its ends work out alike.

/// The thread writes to a channel: the channel, and when the call returned or 0.
pub const WRITE: u32 = 0x544d_0600;
/// Likewise for a read.
pub const READ: u32 = 0x544d_0601;
/// It closes its end of a channel: the channel.
pub const CLOSE: u32 = 0x544d_0602;
/// A call begins that waits: a number from [`BLOCKING_FUNCTIONS`](crate::sampling::BLOCKING_FUNCTIONS), one from
/// [`awaited`], and the channel or the child.
pub const AWAIT: u32 = 0x544d_0603;
/// It returns.
pub const AWAIT_END: u32 = 0x544d_0604;
/// The thread is about to start a process.
pub const BIRTH: u32 = 0x544d_0605;

/// What a call waits for.
pub mod awaited {
    /// Something that we cannot name, such as a terminal or a signal.
    pub const UNKNOWN: u64 = 0;
    /// A write to the channel. A listening socket is a channel to which connections are written.
    pub const DATA: u64 = 1;
    /// A read from the channel.
    pub const ROOM: u64 = 2;
    /// The closing of the channel's other end.
    pub const END: u64 = 3;
    /// The end of the child with this id, or with 0 of any child.
    pub const CHILD: u64 = 4;
    /// Nothing in particular: the thread gives up its core, again and again.
    pub const TURN: u64 = 5;
}
