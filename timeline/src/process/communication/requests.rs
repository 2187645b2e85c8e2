//! The sends and receives that have been posted and not completed.

use rustc_hash::FxHashMap;
use tracemill_sdk::{Location, Nanos, PerLocation};

/// A process and a request, or a thread and `None` for its blocking receive.
pub type Key = (Location, Option<u64>);

#[derive(Clone, Copy)]
pub enum Request {
    Send { ordinal: u64, posted: Nanos, to: u32 },
    Receive { ordinal: u64, posted: Nanos, has_channel: bool },
}

#[derive(Default)]
pub struct Requests {
    of: PerLocation<FxHashMap<Option<u64>, Request>>,
    count: usize,
}

impl Requests {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&mut self, (owner, request): Key) -> Option<&mut Request> {
        self.of.of(owner).get_mut(&request)
    }

    /// Returns what the key stood for until now.
    #[inline]
    pub fn insert(&mut self, (owner, request): Key, new: Request) -> Option<Request> {
        let old = self.of.of(owner).insert(request, new);
        self.count += usize::from(old.is_none());
        old
    }

    #[inline]
    pub fn remove(&mut self, (owner, request): Key) -> Option<Request> {
        let old = self.of.of(owner).remove(&request);
        self.count -= usize::from(old.is_some());
        old
    }

    pub fn all_of(&mut self, owner: Location) -> Vec<Request> {
        self.of.of(owner).values().copied().collect()
    }
}
