//! Times that the stream must not pass yet, because something may still be said about them.

use tracemill_sdk::{Hold, Nanos};

/// The earliest is only looked for once per batch, so a hold costs a slot in a vector and no more.
#[derive(Default)]
pub struct Holds {
    slots: Vec<Option<Nanos>>,
    free: Vec<Hold>,
}

impl Holds {
    #[inline]
    pub fn take(&mut self, time: Nanos) -> Hold {
        let hold = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            Hold(self.slots.len() as u32 - 1)
        });
        self.slots[hold.index()] = Some(time);
        hold
    }

    /// Makes a hold reach back at least to this time.
    pub fn extend_to(&mut self, hold: Hold, time: Nanos) {
        if let Some(Some(held)) = self.slots.get_mut(hold.index()) {
            *held = time.min(*held);
        }
    }

    /// Says whether there was such a hold.
    #[inline(always)]
    pub fn release(&mut self, hold: impl Into<Option<Hold>>) -> bool {
        let Some(hold) = hold.into() else { return false };
        let held = self.slots.get_mut(hold.index()).and_then(Option::take).is_some();
        if held {
            self.free.push(hold);
        }
        held
    }

    /// Those that were never released stay known, but no longer hold anything back.
    pub fn let_all_pass(&mut self) {
        self.slots.iter_mut().flatten().for_each(|time| *time = Nanos::MAX);
    }

    /// The earliest held time, or `limit` if that is earlier.
    pub fn earliest(&self, limit: Nanos) -> Nanos {
        self.slots.iter().flatten().fold(limit, |earliest, &time| earliest.min(time))
    }

    /// How many records or events make a search for the earliest hold worth its cost.
    pub fn search_cost(&self) -> usize {
        self.slots.len() / 8
    }
}
