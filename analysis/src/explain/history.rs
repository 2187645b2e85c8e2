//! What the sweep changed, kept so that it can be undone: the critical path is found backwards.

use super::accounts::AccountId;
use super::journal::{Entry, Journal};
use super::sets::SetId;
use std::io;
use tracemill_sdk::Nanos;

const NONE: u32 = u32::MAX;
const LOCATION: u32 = 0;
const LEAVES: u32 = 1;
const JOINS: u32 = 2;

#[derive(Clone, Copy)]
pub enum Change {
    /// Until then, the location had this account (`NOBODY` before its birth) and waited here.
    Location { location: u32, account: AccountId, set: Option<SetId> },
    /// A member with no location of its own to move to, such as a command, has an account instead.
    Member { joins: bool, set: SetId, location: u32, account: Option<AccountId> },
}

#[derive(Default)]
pub struct History(Journal);

impl History {
    #[inline]
    pub fn record(&mut self, time: Nanos, change: Change) {
        let (kind, location, fields) = match change {
            Change::Location { location, account, set } => (LOCATION, location, [account, set.unwrap_or(NONE)]),
            Change::Member { joins, set, location, account } => {
                (if joins { JOINS } else { LEAVES }, location, [account.unwrap_or(NONE), set])
            }
        };
        self.0.push(Entry { kind, location, fields, time });
    }

    /// Gives each change, the latest first.
    pub fn rewind(mut self, mut undo: impl FnMut(Nanos, Change)) -> io::Result<()> {
        self.0.read_backwards(|Entry { kind, location, fields: [account, set], time }| {
            let change = match kind {
                LOCATION => Change::Location { location, account, set: (set != NONE).then_some(set) },
                _ => Change::Member {
                    joins: kind == JOINS,
                    set,
                    location,
                    account: (account != NONE).then_some(account),
                },
            };
            undo(time, change);
        })
    }
}
