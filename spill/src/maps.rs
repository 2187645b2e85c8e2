//! A map and a set that move their entries to a temporary file when there are too many.
//!
//! Few things are open at once in most runs, and then these are a plain map and set. A failure of
//! the file loses entries, so the owner must ask for `take_error` before it trusts its result.

use crate::pages::Pages;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::io;
use tracemill_model::Stored;

pub struct SpillMap<K, V> {
    recent: FxHashMap<K, V>,
    older: Pages<K, V>,
    budget: usize,
}

impl<K: Stored + Copy + Ord + Hash, V: Stored> SpillMap<K, V> {
    /// Keeps about `budget` entries in memory.
    pub fn new(budget: usize) -> Self {
        Self { recent: FxHashMap::default(), older: Pages::default(), budget }
    }

    pub fn count(&self) -> usize {
        self.recent.len() + self.older.count()
    }

    /// The key must be new.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> &mut V {
        if self.recent.len() >= self.budget {
            self.spill();
        }
        self.recent.entry(key).insert_entry(value).into_mut()
    }

    #[inline]
    pub fn get(&mut self, key: K) -> Option<&mut V> {
        self.recent.get_mut(&key).or_else(|| self.older.get(key))
    }

    #[inline]
    pub fn remove(&mut self, key: K) -> Option<V> {
        self.recent.remove(&key).or_else(|| self.older.remove(key))
    }

    /// The lowest key that is not below this one. For going through all that is left.
    pub fn first_from(&mut self, key: K) -> Option<K> {
        self.spill();
        self.older.first_from(key)
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.older.take_error()
    }

    #[cold]
    fn spill(&mut self) {
        let mut entries = Vec::from_iter(std::mem::take(&mut self.recent));
        entries.sort_unstable_by_key(|&(key, _)| key);
        for (key, value) in entries {
            self.older.insert(key, value);
        }
    }
}

pub struct SpillSet<K> {
    recent: BTreeSet<K>,
    older: Pages<K, ()>,
    budget: usize,
}

impl<K: Stored + Copy + Ord> SpillSet<K> {
    pub fn new(budget: usize) -> Self {
        Self { recent: BTreeSet::new(), older: Pages::default(), budget }
    }

    /// The key must be new.
    #[inline]
    pub fn insert(&mut self, key: K) {
        if self.recent.len() >= self.budget {
            for key in std::mem::take(&mut self.recent) {
                self.older.insert(key, ());
            }
        }
        self.recent.insert(key);
    }

    /// Says whether it was there.
    #[inline]
    pub fn remove(&mut self, key: K) -> bool {
        self.recent.remove(&key) || self.older.remove(key).is_some()
    }

    /// The lowest key that is not below this one.
    #[inline]
    pub fn first_from(&mut self, key: K) -> Option<K> {
        let recent = self.recent.range(key..).next().copied();
        if self.older.count() == 0 { recent } else { recent.into_iter().chain(self.older.first_from(key)).min() }
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.older.take_error()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn they_behave_as_a_plain_map_and_set_far_past_their_budget() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut map = SpillMap::new(300);
        let mut set = SpillSet::new(300);
        let mut plain = BTreeMap::new();
        let mut key = 0u32;
        for step in 0..60_000u32 {
            key = if random.u8(..) < 8 { random.u32(0..50_000) } else { key + random.u32(0..3) };
            match plain.get_mut(&key) {
                None => {
                    assert_eq!(map.get(key), None);
                    map.insert(key, step);
                    set.insert(key);
                    plain.insert(key, step);
                }
                Some(value) if random.bool() => {
                    assert_eq!(map.get(key).map(|stored| std::mem::replace(stored, step)), Some(*value));
                    *value = step;
                }
                Some(_) => {
                    assert_eq!(map.remove(key), plain.remove(&key));
                    assert!(set.remove(key));
                }
            }
            assert_eq!(set.first_from(key), plain.range(key..).next().map(|(&key, _)| key));
        }
        assert_eq!(map.count(), plain.len());
        for (key, value) in plain {
            assert_eq!(map.first_from(0), Some(key));
            assert_eq!(map.remove(key), Some(value));
        }
        assert!(map.take_error().is_none() && set.take_error().is_none());
    }
}
