//! A map for things that are mostly used while they are the newest, such as the open regions.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// The newest entry is kept apart, and found with no hashing.
pub struct LatestFirst<K, V> {
    latest: Option<(K, V)>,
    others: FxHashMap<K, V>,
}

impl<K, V> Default for LatestFirst<K, V> {
    fn default() -> Self {
        Self { latest: None, others: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V> LatestFirst<K, V> {
    pub fn count(&self) -> usize {
        self.others.len() + usize::from(self.latest.is_some())
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        match &mut self.latest {
            Some((latest, value)) if *latest == key => Some(value),
            _ => self.others.get_mut(&key),
        }
    }

    /// Returns the value that the key had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let replaced = self.remove(key);
        if let Some((key, value)) = self.latest.replace((key, value)) {
            self.others.insert(key, value);
        }
        replaced
    }

    #[inline(always)]
    pub fn remove(&mut self, key: K) -> Option<V> {
        match self.latest.take_if(|latest| latest.0 == key) {
            Some((_, value)) => Some(value),
            None if self.others.is_empty() => None,
            None => self.others.remove(&key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut map = LatestFirst::default();
        let mut plain = FxHashMap::default();
        for value in 0..2000 {
            let key = random.u8(0..5);
            match random.u8(0..3) {
                0 => assert_eq!(map.insert(key, value), plain.insert(key, value)),
                1 => assert_eq!(map.remove(key), plain.remove(&key)),
                _ => assert_eq!(map.get_mut(key), plain.get_mut(&key)),
            }
            assert_eq!(map.count(), plain.len());
        }
    }
}
