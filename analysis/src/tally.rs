//! The count, sum and extremes of some quantity, and other arithmetic that analyses share.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, LocationKind, Value};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    sum: u128,
    min: u64,
    max: u64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { count: 0, sum: 0, min: u64::MAX, max: 0 }
    }
}

impl Tally {
    #[inline]
    pub fn add(&mut self, value: u64) {
        self.count += 1;
        self.sum += u128::from(value);
        // After the first few values these branches are seldom taken, and cost less than two stores.
        if value < self.min || value > self.max {
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    pub fn total(&self) -> u64 {
        self.sum.try_into().unwrap_or(u64::MAX)
    }

    /// The minimum, the mean to the nearest unit, and the maximum; null if there is no value.
    pub fn spread(&self) -> [Value; 3] {
        let count = u128::from(self.count);
        let mean = (self.sum + count / 2).checked_div(count).map(|mean| mean as u64);
        [mean.map(|_| self.min), mean, mean.map(|_| self.max)].map(Value::from)
    }
}

/// A map that is quickest when one key is used many times in a row, as that of a process is.
#[derive(Serialize, Deserialize)]
pub struct Sums<K: Hash + Eq, V> {
    entries: Vec<(K, V)>,
    positions: FxHashMap<K, usize>,
    latest: usize,
}

impl<K: Hash + Eq, V> Default for Sums<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: FxHashMap::default(), latest: 0 }
    }
}

impl<K: Hash + Eq + Copy, V: Default> Sums<K, V> {
    #[inline(always)]
    pub fn of(&mut self, key: K) -> &mut V {
        if self.entries.get(self.latest).is_none_or(|(latest, _)| *latest != key) {
            self.turn_to(key);
        }
        &mut self.entries[self.latest].1
    }

    #[inline(never)]
    fn turn_to(&mut self, key: K) {
        self.latest = *self.positions.entry(key).or_insert_with(|| {
            self.entries.push((key, V::default()));
            self.entries.len() - 1
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter()
    }
}

/// 0 if the whole is.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// The `process` and `thread` cells of a location.
pub fn place(catalog: &Catalog, location: Location) -> [Value; 2] {
    let info = &catalog[location];
    [info.process.into(), (info.kind == LocationKind::Thread).then_some(info.number).into()]
}
