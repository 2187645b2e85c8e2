//! How a matcher knows a send or a receive.

use serde::{Deserialize, Serialize};
use tracemill_sdk::Location;
use tracemill_spill::Numbered;

/// A position among the sends and receives of a process. Their order is roughly that of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ordinal {
    pub position: u64,
    pub process: Location,
}

impl Ordinal {
    pub const FIRST: Self = Self::of(Location(0), 0);

    pub const fn of(process: Location, position: u64) -> Self {
        Self { position, process }
    }
}

impl Default for Ordinal {
    fn default() -> Self {
        Self::FIRST
    }
}

impl Numbered for Ordinal {
    #[inline]
    fn number(self) -> usize {
        // Neighbouring ranks are at much the same position, and so are set apart.
        (self.position as usize).wrapping_add(self.process.index() * 11)
    }
}
