//! From the bytes of an archive to its definitions and events.

mod anchor;
mod archive;
mod definitions;
mod events;
mod fields;
mod local;
mod posted_receives;
mod records;

use anchor::Anchor;
pub use archive::{Archive, Recorder, Source, open};
pub use definitions::{Definitions, RegionDef, Scope};
pub use events::{Attribute, Event, Events};
pub use local::Local;
pub use posted_receives::PostedReceives;
