//! What a cause can be made of: one full call path on one location.

use rustc_hash::FxHashMap;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Class, Location, Nanos};

/// A position in [`Items::all`].
pub type ItemId = u32;
/// For time that no call path accounts for, such as a wait with no culprit.
pub const UNATTRIBUTED: ItemId = 0;

pub struct Item {
    pub location: Location,
    pub path: PathId,
    /// Its root-cause blame from those who wait for a lock, a device or a launch, in nanoseconds.
    pub held_up: f64,
    /// Its work while the other threads of its process had none, likewise.
    pub serial: f64,
    /// It is a queue's latency, or a command that only communicates.
    pub is_queue_overhead: bool,
    /// When its thread first slept or waited in it, though its class may be `work`; and which of the two.
    pub rested_since: Option<Nanos>,
    pub is_sleep: bool,
    /// It is a sleep in a call that has also waited for a signal there, as the time-out of an event loop is.
    pub is_time_out: bool,
    /// It is a call that waits for a lock.
    pub is_lock_wait: bool,
    /// As far as samples tell.
    pub in_kernel: Nanos,
    pub page_faults: u64,
}

impl Item {
    fn new(location: Location, path: PathId) -> Self {
        Self {
            location,
            path,
            held_up: 0.0,
            serial: 0.0,
            is_queue_overhead: false,
            rested_since: None,
            is_sleep: false,
            is_time_out: false,
            is_lock_wait: false,
            in_kernel: 0,
            page_faults: 0,
        }
    }

    pub fn frees_memory(&self, catalog: &Catalog) -> bool {
        self.in_kernel > 0 && catalog.path_states(self.path).iter().any(|&state| catalog[state].role.frees_memory)
    }

    /// Whether its time in the kernel goes on taking page faults, or on giving memory back.
    pub fn is_in_kernel_for_memory(&self, catalog: &Catalog) -> bool {
        /// In nanoseconds. Where faults would have to be slower to explain the time, they do not.
        const SLOWEST_PAGE_FAULT: u64 = 20_000;
        self.page_faults.saturating_mul(SLOWEST_PAGE_FAULT) >= self.in_kernel || self.frees_memory(catalog)
    }

    pub fn is_work(&self, catalog: &Catalog) -> bool {
        self.rested_since.is_none() && catalog[self.path].state.is_none_or(|state| catalog[state].class == Class::Work)
    }
}

pub struct Items {
    pub all: Vec<Item>,
    ids: FxHashMap<(Location, PathId), ItemId>,
}

impl Default for Items {
    fn default() -> Self {
        Self { all: vec![Item::new(Location(0), PathId::ROOT)], ids: FxHashMap::default() }
    }
}

impl Items {
    pub fn id(&mut self, location: Location, path: PathId) -> ItemId {
        *self.ids.entry((location, path)).or_insert_with(|| {
            self.all.push(Item::new(location, path));
            self.all.len() as ItemId - 1
        })
    }

    pub fn has(&self, location: Location, path: PathId) -> bool {
        self.ids.contains_key(&(location, path))
    }

    #[inline]
    pub fn get(&mut self, id: ItemId) -> &mut Item {
        &mut self.all[id as usize]
    }
}
