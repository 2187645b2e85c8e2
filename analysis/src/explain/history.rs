//! What the sweep changed, kept so that it can be undone: the critical path is found backwards.

use super::accounts::AccountId;
use super::sets::SetId;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use tracemill_sdk::Nanos;

const ENTRY: usize = 20;
const BLOCK: usize = ENTRY << 14;
const NONE: u32 = u32::MAX;
const KIND_SHIFT: u32 = 30;

#[derive(Clone, Copy)]
pub enum Change {
    /// Until then, the location had this account (`NOBODY` before its birth) and waited here.
    Location { location: u32, account: AccountId, set: Option<SetId> },
    /// A member with no location of its own to move to, such as a command, has an account instead.
    Member { joins: bool, set: SetId, location: u32, account: Option<AccountId> },
}

#[derive(Default)]
pub struct History {
    latest: Vec<u8>,
    older: Option<File>,
    blocks: u64,
    error: Option<io::Error>,
}

impl History {
    #[inline]
    pub fn record(&mut self, time: Nanos, change: Change) {
        let (kind, location, account, set) = match change {
            Change::Location { location, account, set } => (0, location, account, set.unwrap_or(NONE)),
            Change::Member { joins, set, location, account } => {
                (1 + u32::from(joins), location, account.unwrap_or(NONE), set)
            }
        };
        let mut entry = [0; ENTRY];
        entry[..8].copy_from_slice(&time.to_ne_bytes());
        for (field, value) in entry[8..].chunks_exact_mut(4).zip([kind << KIND_SHIFT | location, account, set]) {
            field.copy_from_slice(&value.to_ne_bytes());
        }
        self.latest.extend_from_slice(&entry);
        if self.latest.len() == BLOCK {
            self.error = self.error.take().or_else(|| self.store().err());
            self.latest.clear();
        }
    }

    fn store(&mut self) -> io::Result<()> {
        let file = self.older.take().map_or_else(tempfile::tempfile, Ok)?;
        self.blocks += 1;
        self.older.insert(file).write_all(&self.latest)
    }

    /// Gives each change, the latest first.
    pub fn rewind(mut self, mut undo: impl FnMut(Nanos, Change)) -> io::Result<()> {
        self.error.map_or(Ok(()), Err)?;
        loop {
            for entry in self.latest.as_chunks::<ENTRY>().0.iter().rev() {
                let word = |start: usize| u32::from_ne_bytes(std::array::from_fn(|index| entry[start + index]));
                let kind = word(8) >> KIND_SHIFT;
                let location = word(8) % (1 << KIND_SHIFT);
                let account = word(12);
                let set = word(16);
                let change = match kind {
                    0 => Change::Location { location, account, set: (set != NONE).then_some(set) },
                    _ => Change::Member {
                        joins: kind == 2,
                        set,
                        location,
                        account: (account != NONE).then_some(account),
                    },
                };
                undo(Nanos::from_ne_bytes(std::array::from_fn(|index| entry[index])), change);
            }
            let (Some(file), 1..) = (&mut self.older, self.blocks) else { return Ok(()) };
            self.blocks -= 1;
            self.latest.resize(BLOCK, 0);
            file.seek(SeekFrom::Start(self.blocks * BLOCK as u64))?;
            file.read_exact(&mut self.latest)?;
        }
    }
}
