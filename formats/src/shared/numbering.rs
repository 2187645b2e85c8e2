//! Numbers things from 0, in order of first use.

use rustc_hash::FxHashMap;
use std::hash::Hash;

pub struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    items: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { numbers: FxHashMap::default(), items: Vec::new() }
    }
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    #[inline]
    pub fn of(&mut self, item: T) -> u32 {
        self.get_or_add(item).0
    }

    /// The number, and whether it is new.
    #[inline]
    pub fn get_or_add(&mut self, item: T) -> (u32, bool) {
        match self.numbers.get(&item) {
            Some(&number) => (number, false),
            None => (self.add(item), true),
        }
    }

    #[cold]
    fn add(&mut self, item: T) -> u32 {
        self.items.push(item);
        *self.numbers.entry(item).or_insert(self.items.len() as u32 - 1)
    }

    pub fn into_items(self) -> Vec<T> {
        self.items
    }

    /// Ends the numbering, and gives everything in order.
    pub fn take(&mut self) -> impl Iterator<Item = (u32, T)> + use<T> {
        (0..).zip(std::mem::take(self).items)
    }
}
