//! What the sweep changed, kept so that it can be undone: the critical path is found backwards.

use super::accounts::AccountId;
use super::journal::{Entry, Journal};
use super::sets::SetId;
use std::io;
use tracemill_sdk::{Location, Nanos};

const LOCATION: u32 = 0;
const LEAVES: u32 = 1;
const JOINS: u32 = 2;

#[derive(Clone, Copy)]
pub enum Change {
    /// Until then, the location had this account (`NOBODY` before its birth) and waited here.
    Location { location: u32, account: AccountId, set: Option<SetId> },
    /// `None` stands for an unknown culprit.
    Member { joins: bool, set: SetId, member: Option<Location> },
}

/// An entry holds the time since the one before it, and an id plus one or else 0: both are small.
#[derive(Default)]
pub struct History {
    journal: Journal,
    latest: Nanos,
}

impl History {
    #[inline(never)]
    pub fn record(&mut self, time: Nanos, change: Change) {
        let field = |id: Option<u32>| id.map_or(0, |id| id + 1);
        let (kind, location, fields) = match change {
            Change::Location { location, account, set } => (LOCATION, location, [account, field(set)]),
            Change::Member { joins, set, member } => (
                if joins { JOINS } else { LEAVES },
                member.map_or(0, |member| member.0),
                [member.is_none().into(), set],
            ),
        };
        let elapsed = time - std::mem::replace(&mut self.latest, time);
        self.journal.push(Entry { kind, location, fields, time: elapsed });
    }

    /// Gives each change, the latest first.
    pub fn rewind(mut self, mut undo: impl FnMut(Nanos, Change)) -> io::Result<()> {
        self.journal.read_backwards(|Entry { kind, location, fields: [account, set], time: elapsed }| {
            let change = match kind {
                LOCATION => Change::Location { location, account, set: set.checked_sub(1) },
                _ => Change::Member { joins: kind == JOINS, set, member: (account == 0).then_some(Location(location)) },
            };
            undo(self.latest, change);
            self.latest -= elapsed;
        })
    }
}
