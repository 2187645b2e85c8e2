//! What every part of the timeline shares. Each field has one job, and a file of its own.

mod declarations;
mod diagnostics;
mod frame;
mod holds;
mod ids;
mod locations;
mod palette;
mod stream;

pub use declarations::Declarations;
pub use diagnostics::{Diagnostics, SourcePosition};
pub use frame::{Frame, Membership, SyncRole};
pub use ids::Ids;
pub use locations::{Locations, Milestones, Quiet, Track};
pub use stream::{Consumer, Stream};

use crate::settings::{Member, Settings, Stripe};
use tracemill_model::{Clock, Topics, Wants};
use tracemill_sdk::{Communicator, Counter, Location, Name, Stack, State};

pub struct Context<'a> {
    pub settings: &'a Settings,
    pub wants: Wants,
    /// Records of any other topic need not be made.
    pub topics: Topics,
    pub locations: Locations<'a>,
    pub declared: Declarations<'a>,
    pub stream: Stream<'a>,
    pub diagnostics: Diagnostics,
    pub ids: Ids,
}

impl<'a> Context<'a> {
    pub fn new(
        members: &'a [Member],
        settings: &'a Settings,
        clocks: &'a [Clock],
        wants: Wants,
        stream: Stream<'a>,
        stripe: Stripe,
    ) -> Self {
        Self {
            settings,
            wants,
            topics: Topics::ALL,
            locations: Locations::new(members, clocks),
            declared: Declarations::new(settings),
            stream,
            diagnostics: Diagnostics::new(members.iter().map(|member| member.info.file.clone()).collect()),
            ids: Ids::new(stripe),
        }
    }
}

/// Checks of the ids that a module passes. An unknown one fails the run.
impl Context<'_> {
    #[inline]
    fn knows(&mut self, index: usize, count: usize, what: &'static str) -> bool {
        if index >= count {
            self.diagnostics.bad_id(what);
        }
        index < count
    }

    pub fn knows_location(&mut self, location: Location) -> bool {
        self.knows(location.index(), self.locations.count(), "location")
    }

    #[inline]
    pub fn knows_state(&mut self, state: State) -> bool {
        self.knows(state.index(), self.declared.traits.len(), "state")
    }

    pub fn knows_name(&mut self, name: Name) -> bool {
        self.knows(name.index(), self.declared.catalog.names.len(), "name")
    }

    pub fn knows_counter(&mut self, counter: Counter) -> bool {
        self.knows(counter.index(), self.declared.catalog.counters.len(), "counter")
    }

    pub fn knows_stack(&mut self, stack: Stack) -> bool {
        self.knows(stack.index(), self.declared.catalog.paths.len(), "stack")
    }

    pub fn knows_communicator(&mut self, communicator: Communicator) -> bool {
        self.knows(communicator.index(), self.declared.catalog.communicators.len(), "communicator")
    }
}
