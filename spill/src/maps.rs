//! A map and some queues that move their entries to a temporary file when there are too many.
//!
//! Few things are open at once in most runs, and then these are small arrays. A failure of
//! the file loses entries, so the owner must ask for `take_error` before it trusts its result.

use crate::pages::Pages;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::io;
use tracemill_model::Stored;

const SLOTS: usize = 64;
const LISTED: usize = 8;

/// A key of a [`SpillMap`]. Those that are in use at one time should differ in the low bits of this number.
pub trait Numbered: Stored + Copy + Ord + Hash {
    fn number(self) -> usize;
}

impl Numbered for u64 {
    #[inline]
    fn number(self) -> usize {
        self as usize
    }
}

pub struct SpillMap<K, V> {
    /// An entry that is in use lies here, where it is found with no search and is never moved.
    slots: Box<[Option<(K, V)>; SLOTS]>,
    recent: FxHashMap<K, V>,
    older: Pages<K, V>,
    count: usize,
    budget: usize,
}

impl<K: Numbered, V: Stored> SpillMap<K, V> {
    /// Keeps about `budget` entries in memory.
    pub fn new(budget: usize) -> Self {
        let slots = Box::new([const { None }; SLOTS]);
        Self { slots, recent: FxHashMap::default(), older: Pages::default(), count: 0, budget }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The key must be new.
    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) -> &mut V {
        let slot = key.number() % SLOTS;
        if self.slots[slot].is_some() {
            self.vacate(slot);
        }
        self.count += 1;
        &mut self.slots[slot].insert((key, value)).1
    }

    #[inline(always)]
    pub fn get(&mut self, key: K) -> Option<&mut V> {
        self.slot_with(key)?.as_mut().map(|(_, value)| value)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: K) -> Option<V> {
        let (_, value) = self.slot_with(key)?.take()?;
        self.count -= 1;
        Some(value)
    }

    #[inline(always)]
    fn slot_with(&mut self, key: K) -> Option<&mut Option<(K, V)>> {
        let slot = key.number() % SLOTS;
        let is_there = self.slots[slot].as_ref().is_some_and(|(own, _)| *own == key);
        (is_there || self.fetch(key, slot)).then(|| &mut self.slots[slot])
    }

    /// Says whether there is such an entry.
    #[inline(never)]
    fn fetch(&mut self, key: K, slot: usize) -> bool {
        let Some(value) = self.recent.remove(&key).or_else(|| self.older.remove(key)) else { return false };
        self.vacate(slot);
        self.slots[slot] = Some((key, value));
        true
    }

    #[inline(never)]
    fn vacate(&mut self, slot: usize) {
        if self.recent.len() >= self.budget {
            self.spill();
        }
        self.recent.extend(self.slots[slot].take());
    }

    /// The lowest key that is not below this one. For going through all that is left.
    pub fn first_from(&mut self, key: K) -> Option<K> {
        if self.count > self.older.count() {
            self.recent.extend(self.slots.iter_mut().filter_map(Option::take));
            self.spill();
        }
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

/// Queues of rising values, each under a key.
pub struct SpillQueues<K, V> {
    /// The first few entries, in no order.
    listed: Vec<(K, V)>,
    recent: BTreeSet<(K, V)>,
    older: Pages<(K, V), ()>,
    budget: usize,
}

impl<K: Stored + Copy + Ord, V: Stored + Copy + Ord + Default> SpillQueues<K, V> {
    /// No value may be less than the default.
    pub fn new(budget: usize) -> Self {
        Self { listed: Vec::with_capacity(LISTED), recent: BTreeSet::new(), older: Pages::default(), budget }
    }

    /// The pair must be new.
    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) {
        if self.listed.len() < LISTED { self.listed.push((key, value)) } else { self.insert_unlisted((key, value)) }
    }

    #[inline(never)]
    fn insert_unlisted(&mut self, entry: (K, V)) {
        if self.recent.len() >= self.budget {
            for entry in std::mem::take(&mut self.recent) {
                self.older.insert(entry, ());
            }
        }
        self.recent.insert(entry);
    }

    #[inline(always)]
    fn has_unlisted(&self) -> bool {
        !self.recent.is_empty() || self.older.count() > 0
    }

    /// Says whether it was there.
    #[inline(always)]
    pub fn remove(&mut self, key: K, value: V) -> bool {
        let listed = self.listed.iter().position(|&entry| entry == (key, value));
        listed.map(|position| self.listed.swap_remove(position)).is_some()
            || (self.has_unlisted() && self.remove_unlisted((key, value)))
    }

    #[inline(never)]
    fn remove_unlisted(&mut self, entry: (K, V)) -> bool {
        self.recent.remove(&entry) || self.older.remove(entry).is_some()
    }

    /// The least value under a key.
    #[inline(always)]
    pub fn front(&mut self, key: K) -> Option<V> {
        let unlisted = if self.has_unlisted() { self.first_unlisted((key, V::default())) } else { None };
        let mut front = unlisted.filter(|&(own, _)| own == key).map(|(_, value)| value);
        for &(own, value) in &self.listed {
            if own == key && front.is_none_or(|front| value < front) {
                front = Some(value);
            }
        }
        front
    }

    #[inline(always)]
    pub fn pop_front(&mut self, key: K) -> Option<V> {
        if let [(only, value)] = self.listed[..]
            && only == key
            && !self.has_unlisted()
        {
            self.listed.clear();
            return Some(value);
        }
        self.front(key).inspect(|&value| _ = self.remove(key, value))
    }

    /// The lowest entry that is not below this one. For going through all.
    pub fn first_from(&mut self, least: (K, V)) -> Option<(K, V)> {
        let unlisted = self.first_unlisted(least);
        self.listed.iter().copied().filter(|&entry| entry >= least).chain(unlisted).min()
    }

    #[inline(never)]
    fn first_unlisted(&mut self, least: (K, V)) -> Option<(K, V)> {
        let recent = self.recent.range(least..).next().copied();
        if self.older.count() == 0 { recent } else { recent.into_iter().chain(self.older.first_from(least)).min() }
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
        let mut set = SpillQueues::new(300);
        let mut plain = BTreeMap::new();
        let mut key = 0u64;
        for step in 0..60_000u32 {
            key = if random.u8(..) < 8 { random.u64(0..50_000) } else { key + random.u64(0..3) };
            match plain.get_mut(&key) {
                None => {
                    assert_eq!(map.get(key), None);
                    map.insert(key, step);
                    set.insert(key / 16, key);
                    plain.insert(key, step);
                }
                Some(value) if random.bool() => {
                    assert_eq!(map.get(key).map(|stored| std::mem::replace(stored, step)), Some(*value));
                    *value = step;
                }
                Some(_) => {
                    assert_eq!(map.remove(key), plain.remove(&key));
                    assert!(set.remove(key / 16, key));
                }
            }
            assert_eq!(set.first_from((key / 16, key)), plain.range(key..).next().map(|(&key, _)| (key / 16, key)));
            assert_eq!(set.front(key / 16), plain.range(key & !15..=key | 15).next().map(|(&key, _)| key));
        }
        assert_eq!(map.count(), plain.len());
        for (key, value) in plain {
            assert_eq!(map.first_from(0), Some(key));
            assert_eq!(map.remove(key), Some(value));
        }
        assert!(map.take_error().is_none() && set.take_error().is_none());
    }
}
