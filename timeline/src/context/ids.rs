//! Numbers that nothing else in a run has.

use crate::settings::Stripe;
use tracemill_model::CulpritSet;

pub struct Ids {
    last: u64,
    /// Counted apart, since writers print them and they must not depend on what else is wanted.
    last_arrow: u64,
    step: u64,
}

impl Ids {
    pub fn new(Stripe { index, count }: Stripe) -> Self {
        Self { last: index as u64, last_arrow: index as u64, step: count as u64 }
    }

    /// They rise, and none is 0.
    #[inline]
    pub fn fresh(&mut self) -> u64 {
        self.last += self.step;
        self.last
    }

    #[inline]
    pub fn fresh_set(&mut self) -> CulpritSet {
        CulpritSet(self.fresh())
    }

    #[inline]
    pub fn fresh_arrow(&mut self) -> u64 {
        self.last_arrow += self.step;
        self.last_arrow
    }
}
