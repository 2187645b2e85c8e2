//! From the bytes of an archive to its definitions and events.

mod anchor;
mod archive;
mod definitions;
mod events;
mod fields;
mod local;
mod records;

use anchor::Anchor;
pub use archive::{Archive, Recorder, Source, open};
pub use definitions::{Definitions, RegionDef};
pub use events::{Attribute, Event, Events};
pub use local::Local;
