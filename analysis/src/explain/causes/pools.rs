//! What the pooled stretches consist of, once all their samples are known.

use super::steps::{GroupId, Steps};
use crate::explain::items::{ItemId, Items};
use crate::stretches::PoolId;
use tracemill_model::Catalog;

/// A group with fewer samples is taken to be like its whole pool.
const ENOUGH_SAMPLES: u32 = 8;

pub struct Pools {
    /// By pool: what a sample weighs, or else the item that gets its time.
    pools: Vec<Result<f64, ItemId>>,
    groups: Vec<PoolId>,
    /// Sorted.
    samples: Vec<((GroupId, ItemId), u32)>,
}

impl Pools {
    /// Also hands the serial time of each pool to its items.
    pub fn new(catalog: &Catalog, steps: &Steps, items: &mut Items) -> Self {
        let all = &steps.stretches.pools;
        let pools = Vec::from_iter(all.iter().map(|pool| match pool.samples {
            0 => Err(items.id(pool.location, pool.path_without_samples(catalog))),
            _ => Ok(pool.weight()),
        }));
        let mut samples = Vec::from_iter(steps.group_samples.iter().map(|(&key, &count)| (key, count)));
        samples.sort_unstable();
        for &((group, item), count) in &samples {
            let pool = steps.groups[group as usize] as usize;
            items.get(item).serial += steps.serial_in_pools[pool] * f64::from(count) / all[pool].samples as f64;
        }
        for (pool, serial) in pools.iter().zip(&steps.serial_in_pools) {
            pool.err().into_iter().for_each(|item| items.get(item).serial += serial);
        }
        Self { pools, groups: steps.groups.clone(), samples }
    }

    #[inline]
    pub fn weight(&self, pool: PoolId) -> f64 {
        self.pools[pool as usize].unwrap_or(0.0)
    }

    #[inline]
    pub fn item_without_samples(&self, group: GroupId) -> Option<ItemId> {
        self.pools[self.groups[group as usize] as usize].err()
    }

    /// By group, the mean of some values over its samples.
    pub fn mean_by_group<const N: usize>(&self, value: impl Fn(ItemId) -> [f64; N]) -> Vec<[f64; N]> {
        let mut of_groups = vec![([0.0; N], 0); self.groups.len()];
        let mut of_pools = vec![([0.0; N], 0); self.pools.len()];
        for &((group, item), count) in &self.samples {
            let pool = self.groups[group as usize];
            for (sum, samples) in [&mut of_groups[group as usize], &mut of_pools[pool as usize]] {
                sum.iter_mut().zip(value(item)).for_each(|(sum, value)| *sum += value * f64::from(count));
                *samples += count;
            }
        }
        let mean = |(&pool, own): (&PoolId, ([f64; N], u32))| {
            let (sum, samples) = if own.1 >= ENOUGH_SAMPLES { own } else { of_pools[pool as usize] };
            self.pools[pool as usize].map_or_else(&value, |_| sum.map(|sum| sum / f64::from(samples)))
        };
        self.groups.iter().zip(of_groups).map(mean).collect()
    }
}
