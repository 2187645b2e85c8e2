//! The count, sum and extremes of some quantity, and other arithmetic that analyses share.

use serde::{Deserialize, Serialize};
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
        self.merge(&Self { count: 1, sum: value.into(), min: value, max: value });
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

/// 0 if the whole is.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// The `process` and `thread` cells of a location.
pub fn place(catalog: &Catalog, location: Location) -> [Value; 2] {
    let info = &catalog[location];
    [info.process.into(), (info.kind == LocationKind::Thread).then_some(info.number).into()]
}

/// The entry of a dense id, made if need be.
#[inline]
pub fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
