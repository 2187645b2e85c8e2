//! Teach tracemill what your event codes mean.
//!
//! A [`Module`] claims codes. It is handed each [`Event`] that has one, and says on the
//! [`Timeline`] what happened. For a whole file format, see [`reading`] and [`writing`].
//!
//! ```
//! use tracemill_sdk::*;
//!
//! struct Solver {
//!     step: State,
//! }
//!
//! impl Module for Solver {
//!     fn describe() -> Description {
//!         Description::new("solver", "Steps of my solver").claim(Containers::Both, 0x101..=0x102)
//!     }
//!
//!     fn new(timeline: &mut dyn Timeline) -> Self {
//!         Self { step: timeline.state(&StateSpec::new("Solver step", Class::Work)) }
//!     }
//!
//!     fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
//!         match event.code {
//!             0x101 => timeline.push(event.at, self.step),
//!             _ => timeline.pop(event.at),
//!         }
//!         Ok(())
//!     }
//! }
//! ```
#![warn(missing_docs)]

mod call_path;
mod event;
mod fact;
mod handles;
mod module;
pub mod reading;
mod state;
mod table;
mod timeline;
pub mod writing;

#[doc(hidden)]
#[allow(missing_docs, unsafe_code)]
pub mod abi;
#[cfg(feature = "internal")]
#[doc(hidden)]
#[allow(missing_docs)]
pub mod sources;

pub use call_path::CallPath;
pub use event::{Encoding, Event, Params, Payload};
pub use fact::{CollectivePart, Command, Envelope, Fact, LockKind, Operation, Purpose, Usage};
pub use handles::{At, Communicator, Counter, Hold, Location, Name, Nanos, PerLocation, Span, Stack, State};
pub use module::{
    Claim, Container, Containers, Description, Ending, Module, Origin, Outcome, Probe, Process, ProcessIdentity,
    UnseenTime,
};
pub use state::{Class, Color, LocationKind, Nature, StateSpec};
pub use table::{Table, Value};
#[cfg(feature = "internal")]
#[doc(hidden)]
pub use timeline::Sealed;
pub use timeline::{Arg, Timeline};
