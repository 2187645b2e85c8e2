//! Serial code: the time in which one thread of a group has work, and the others have none.
//!
//! A group is a process. Those of a recording that are no ranks work together, and are one group.

use super::Sweep;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Nanos, PerLocation};

#[derive(Default)]
struct Group {
    /// Its threads that are not idle. One that waits at a barrier or a lock has work.
    with_work: u32,
    /// How long that has been 1, as of `since`.
    serial: Nanos,
    since: Nanos,
}

impl Group {
    #[inline]
    fn serial_time(&self, now: Nanos) -> Nanos {
        self.serial + if self.with_work == 1 { now - self.since } else { 0 }
    }
}

#[derive(Default)]
pub struct Groups {
    /// By the location of its first process.
    all: PerLocation<Group>,
    of_recording: Option<Location>,
}

impl Groups {
    pub fn of(&mut self, catalog: &Catalog, thread: Location) -> Location {
        let process = catalog[thread].process_location;
        match catalog[process].is_recording && !catalog[process].is_rank {
            true => *self.of_recording.get_or_insert(process),
            false => process,
        }
    }

    #[inline]
    pub fn serial_time(&mut self, group: Location, now: Nanos) -> Nanos {
        self.all.of(group).serial_time(now)
    }
}

impl Sweep {
    pub(super) fn set_has_work(&mut self, location: Location, has_work: bool) {
        let thread = &mut self.threads[location.index()];
        thread.has_work = has_work;
        let group = self.groups.all.of(Location(thread.group));
        group.serial = group.serial_time(self.now);
        group.since = self.now;
        group.with_work = if has_work { group.with_work + 1 } else { group.with_work - 1 };
    }
}
