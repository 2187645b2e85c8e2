//! Parallel regions, by their place in the source and by process.

use crate::tally::Tally;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default, Serialize, Deserialize)]
struct Region {
    durations: Tally,
    threads: u32,
    depth: u32,
    imbalance: Nanos,
}

#[derive(Default, Serialize, Deserialize)]
struct InProcess {
    started: u64,
    durations: Tally,
    depth: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Regions {
    regions: FxHashMap<State, Region>,
    /// By the location of each that has begun.
    processes: BTreeMap<Location, InProcess>,
}

impl Merge for Regions {
    fn merge(&mut self, other: Self, ids: &Renumbering) {
        for (state, more) in other.regions {
            let region = self.regions.entry(ids[state]).or_default();
            region.durations.merge(&more.durations);
            region.threads = region.threads.max(more.threads);
            region.depth = region.depth.max(more.depth);
            region.imbalance = region.imbalance.saturating_add(more.imbalance);
        }
        self.processes.extend(other.processes.into_iter().map(|(process, own)| (ids[process], own)));
    }
}

impl Analysis for Regions {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::REGIONS.and(Topics::LIVES)
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            let process = || catalog[record.location].process_location;
            match record.kind {
                Kind::Begin => _ = self.processes.entry(process()).or_default(),
                Kind::Fork { depth, .. } => {
                    let process = self.processes.entry(process()).or_default();
                    process.started += 1;
                    process.depth = process.depth.max(depth);
                }
                Kind::Join { region, depth, threads, start, imbalance } => {
                    let region = self.regions.entry(region).or_default();
                    region.durations.add(record.time - start);
                    region.threads = region.threads.max(threads);
                    region.depth = region.depth.max(depth);
                    region.imbalance = region.imbalance.saturating_add(imbalance);
                    self.processes.entry(process()).or_default().durations.add(record.time - start);
                }
                _ => {}
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let columns = [
            "region",
            "count",
            "threads",
            "depth",
            "total_ns",
            "min_ns",
            "mean_ns",
            "max_ns",
            "imbalance_ns",
            "source",
        ];
        let mut regions =
            Table::new("regions", "Parallel regions", &columns).largest_first("total_ns").bar("total_ns").in_summary();
        for (&state, Region { durations, threads, depth, imbalance }) in &self.regions {
            let info = &catalog[state];
            let [min, mean, max] = durations.spread();
            let count = durations.count;
            let total = durations.total();
            regions.rows.push(row![
                &*info.name,
                count,
                *threads,
                *depth,
                total,
                min,
                mean,
                max,
                *imbalance,
                info.source()
            ]);
        }
        let columns = ["process", "started", "finished", "min_ns", "mean_ns", "max_ns", "depth"];
        let mut processes = Table::new("process_regions", "Parallel regions by process", &columns);
        let all = || self.processes.iter().map(|(&location, process)| (catalog[location].process, process));
        if all().any(|(_, process)| process.started + process.durations.count > 0) {
            for (number, InProcess { started, durations, depth }) in all() {
                let [min, mean, max] = durations.spread();
                processes.rows.push(row![number, *started, durations.count, min, mean, max, *depth]);
            }
        }
        vec![regions, processes]
    }
}
