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
struct Owned {
    blocking: Option<Request>,
    numbered: FxHashMap<u64, Request>,
}

#[derive(Default)]
pub struct Requests {
    of: PerLocation<Owned>,
    count: usize,
}

impl Requests {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn get(&mut self, (owner, request): Key) -> Option<&mut Request> {
        let owned = self.of.of(owner);
        request.map_or(owned.blocking.as_mut(), |request| owned.numbered.get_mut(&request))
    }

    /// Returns what the key stood for until now.
    #[inline(always)]
    pub fn insert(&mut self, (owner, request): Key, new: Request) -> Option<Request> {
        let owned = self.of.of(owner);
        let old = match request {
            Some(request) => owned.numbered.insert(request, new),
            None => owned.blocking.replace(new),
        };
        self.count += usize::from(old.is_none());
        old
    }

    #[inline(always)]
    pub fn remove(&mut self, (owner, request): Key) -> Option<Request> {
        let owned = self.of.of(owner);
        let old = match request {
            Some(request) => owned.numbered.remove(&request),
            None => owned.blocking.take(),
        };
        self.count -= usize::from(old.is_some());
        old
    }

    pub fn all_of(&mut self, owner: Location) -> Vec<Request> {
        let owned = self.of.of(owner);
        owned.numbered.values().copied().chain(owned.blocking).collect()
    }
}
