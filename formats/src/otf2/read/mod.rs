//! From the bytes of an archive to its definitions and events.

mod anchor;
mod definitions;
mod events;
mod fields;
mod local;
mod records;

pub use anchor::Anchor;
pub use definitions::{Definitions, RegionDef, Scope};
pub use events::{Attribute, Event, Events};
pub use local::Local;
