//! What the launcher and the injected library must see alike. Both compile these files, so they use `core` alone.

#![allow(dead_code, reason = "each side uses a part")]

pub mod clock;
pub mod cpython;
pub mod identity;
pub mod launchers;
pub mod part;
pub mod program;
pub mod status;
