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

pub struct Waited {
    pub kind: WaitKind,
    pub counted: Nanos,
    /// Waiting that is followed, but is no worker's loss.
    pub uncounted: Nanos,
}

#[derive(Default)]
pub struct Account {
    pub owner: Option<(Location, PathId)>,
    pub useful: Nanos,
    pub overhead: Nanos,
    pub untraced: Nanos,
    pub waits: Vec<Waited>,
    pub direct: u128,
    /// The part of that from the collectives of NCCL and Gloo that need all their members.
    pub direct_in_collectives: u128,
    pub root_cause: u128,
    /// The most that waited for it at once, through others too.
    pub most_waiters: f64,
    /// The stretch that cost the most, and how much.
    pub worst: (u128, Range<Nanos>),
    /// The same location and path, among the causes' items.
    pub item: Option<ItemId>,
}

impl Account {
    /// The waiting that counts.
    pub fn waited(&self) -> Nanos {
        self.waits.iter().map(|wait| wait.counted).sum()
    }

    pub fn uncounted(&self) -> Nanos {
        self.waits.iter().map(|wait| wait.uncounted).sum()
    }

    #[inline]
    pub fn add_wait(&mut self, kind: WaitKind, time: Nanos, counts: bool) {
        let position = self.waits.iter().position(|wait| wait.kind == kind).unwrap_or_else(|| {
            self.waits.push(Waited { kind, counted: 0, uncounted: 0 });
            self.waits.len() - 1
        });
        let wait = &mut self.waits[position];
        *if counts { &mut wait.counted } else { &mut wait.uncounted } += time;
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
        self.ids.get(&(location, path)).copied().unwrap_or_else(|| self.open(location, path))
    }

    #[cold]
    fn open(&mut self, location: Location, path: PathId) -> AccountId {
        let id = self.all.len() as AccountId;
        self.all.push(Account { owner: Some((location, path)), ..Account::default() });
        self.by_location.of(location).push(id);
        self.ids.insert((location, path), id);
        id
    }

    #[inline]
    pub fn get(&mut self, id: AccountId) -> &mut Account {
        &mut self.all[id as usize]
    }

    /// For waiting that the sweep has not followed while it lasted.
    pub fn blame(&mut self, id: AccountId, site: Site, amount: u128, during: Range<Nanos>) {
        let account = self.get(id);
        account.direct += amount;
        account.root_cause += amount;
        account.most_waiters = account.most_waiters.max(1.0);
        if amount > account.worst.0 {
            account.worst = (amount, during);
        }
        *self.by_site.entry((id, site)).or_default() += amount;
    }

    /// All the waiting that counts. Every table that divides the waiting divides this.
    pub fn waiting(&self) -> u128 {
        self.all.iter().map(|account| u128::from(account.waited())).sum()
    }

    pub fn owned(&self) -> impl Iterator<Item = (Location, PathId, &Account)> {
        self.all.iter().filter_map(|account| account.owner.map(|(location, path)| (location, path, account)))
    }
}
