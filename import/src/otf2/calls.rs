//! Tells from the records inside a call that it waits, whatever its name and its role.

use super::Step;
use crate::roles;
use tracemill_formats::otf2::codes::{PARADIGM_MPI, event::*};
use tracemill_sdk::{Class, State, StateSpec};

/// A wrapper may spend this part of a call outside its communication.
const WRAPPER_SHARE: u64 = 10;

fn completes(id: u8) -> bool {
    matches!(id, IRECV | IMRECV | ISEND_COMPLETE)
}

impl Step<'_, '_> {
    /// Asked as the region is entered, with the id of the first record inside it.
    pub fn is_blocking_call(&self, region: u64, first_record: u8) -> bool {
        if !(matches!(first_record, SEND | RECV | MRECV | COLLECTIVE_BEGIN) || completes(first_record)) {
            return false;
        }
        let definitions = &self.archive.definitions;
        let is_mpi = definitions.regions.get(&region).is_some_and(|region| region.paradigm == PARADIGM_MPI);
        is_mpi || roles::mpi_call(definitions.region_name(region)).is_some() || self.holds_only_one_call()
    }

    /// A function of the program may work and communicate with no region for MPI's call. It is a mere
    /// wrapper if it has the records of one blocking call, and ends with them.
    fn holds_only_one_call(&self) -> bool {
        let entered = self.event.ticks;
        let mut previous = ENTER;
        let mut call = entered..entered;
        for (id, _, ticks) in self.thread.timed_ahead() {
            match (previous, id) {
                (ENTER, SEND | COLLECTIVE_BEGIN) => call.start = ticks,
                (ENTER | SEND, RECV | MRECV) | (COLLECTIVE_BEGIN, COLLECTIVE_END) => {}
                _ if completes(id) && (previous == ENTER || completes(previous)) => {}
                (SEND | COLLECTIVE_BEGIN, LEAVE) => return false,
                (_, LEAVE) => {
                    let whole = ticks.saturating_sub(entered);
                    return whole.saturating_sub(call.end.saturating_sub(call.start)) <= whole / WRAPPER_SHARE;
                }
                _ => return false,
            }
            previous = id;
            call.end = ticks;
        }
        false
    }

    /// The state of a region in the calls where it waits.
    pub fn waiting_state(&mut self, region: u64) -> State {
        let definitions = &self.archive.definitions;
        let spec = StateSpec::new(definitions.region_name(region), Class::Wait);
        let source =
            definitions.regions.get(&region).map(|region| spec.source(definitions.text(region.file), region.line));
        self.timeline.state(&source.unwrap_or(spec))
    }
}
