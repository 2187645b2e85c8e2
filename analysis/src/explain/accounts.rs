//! What is charged to each call path of each location.

use super::items::ItemId;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_model::{PathId, WaitKind};
use tracemill_sdk::{Location, Nanos, PerLocation};

/// Shares of waits are fractions, so they are summed in fixed point.
pub const FRACTION_BITS: u32 = 32;

/// A position in [`Accounts::all`].
pub type AccountId = u32;
/// For what has no culprit.
pub const NOBODY: AccountId = 0;

/// Where waiters wait.
pub type Site = (PathId, WaitKind);

#[derive(Default)]
pub struct Account {
    pub owner: Option<(Location, PathId)>,
    pub useful: Nanos,
    pub overhead: Nanos,
    pub waits: Vec<(WaitKind, Nanos)>,
    pub direct: u128,
    pub root_cause: u128,
    /// The most that waited for it at once, through others too.
    pub most_waiters: f64,
    /// The stretch that cost the most, and how much.
    pub worst: (u128, Range<Nanos>),
    /// The same location and path, among the causes' items.
    pub item: Option<ItemId>,
}

impl Account {
    pub fn waited(&self) -> Nanos {
        self.waits.iter().map(|wait| wait.1).sum()
    }

    #[inline]
    pub fn add_wait(&mut self, kind: WaitKind, time: Nanos) {
        match self.waits.iter_mut().find(|wait| wait.0 == kind) {
            Some(wait) => wait.1 += time,
            None => self.waits.push((kind, time)),
        }
    }
}

pub struct Accounts {
    pub all: Vec<Account>,
    pub by_location: PerLocation<Vec<AccountId>>,
    ids: FxHashMap<(Location, PathId), AccountId>,
    /// Root-cause blame, by where it was waited for.
    pub by_site: FxHashMap<(AccountId, Site), u128>,
}

impl Default for Accounts {
    fn default() -> Self {
        Self {
            all: vec![Account::default()],
            by_location: PerLocation::default(),
            ids: FxHashMap::default(),
            by_site: FxHashMap::default(),
        }
    }
}

impl Accounts {
    #[inline]
    pub fn id(&mut self, location: Location, path: PathId) -> AccountId {
        *self.ids.entry((location, path)).or_insert_with(|| {
            self.all.push(Account { owner: Some((location, path)), ..Account::default() });
            let id = self.all.len() as AccountId - 1;
            self.by_location.of(location).push(id);
            id
        })
    }

    #[inline]
    pub fn get(&mut self, id: AccountId) -> &mut Account {
        &mut self.all[id as usize]
    }

    pub fn owned(&self) -> impl Iterator<Item = (Location, PathId, &Account)> {
        self.all.iter().filter_map(|account| account.owner.map(|(location, path)| (location, path, account)))
    }
}
