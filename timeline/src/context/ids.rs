//! Numbers that nothing else in a pass has.

use tracemill_model::CulpritSet;

#[derive(Default)]
pub struct Ids {
    last: u64,
    /// Counted apart, since writers print them and they must not depend on what else is wanted.
    last_arrow: u64,
}

impl Ids {
    /// They rise, and none is 0.
    #[inline]
    pub fn fresh(&mut self) -> u64 {
        self.last += 1;
        self.last
    }

    #[inline]
    pub fn fresh_set(&mut self) -> CulpritSet {
        CulpritSet(self.fresh())
    }

    #[inline]
    pub fn fresh_arrow(&mut self) -> u64 {
        self.last_arrow += 1;
        self.last_arrow
    }
}
