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
//! Until then a hold keeps the stream from passing the earlier end. A match also says that one
//! clock's reading came before another's, which is all that [`clocks`] needs.

pub mod clocks;
mod collectives;
mod constraints;
mod finalize;
mod instance;
mod keyed_arrows;
mod messages;
mod unfinished;

pub use collectives::{Collectives, PartId};
pub use constraints::{Constraint, ConstraintSink, Constraints};
pub use finalize::Finalize;
pub use instance::Call;
pub use keyed_arrows::KeyedArrows;
pub use messages::{Messages, NeverMatched, Outgoing};
pub use unfinished::UnfinishedCalls;
