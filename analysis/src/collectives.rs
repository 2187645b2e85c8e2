//! Collective calls, by kind.

use crate::tally::{Sums, Tally};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

/// The durations and the bytes of each operation's calls.
#[derive(Default, Serialize, Deserialize)]
pub struct Collectives(Sums<Operation, (Tally, u64)>);

impl Merge for Collectives {
    fn merge(&mut self, other: Self, _: &Renumbering) {
        for &(operation, (more_durations, more_bytes)) in other.0.iter() {
            let (durations, bytes) = self.0.of(operation);
            durations.merge(&more_durations);
            *bytes = bytes.saturating_add(more_bytes);
        }
    }
}

impl Analysis for Collectives {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::ENDED_COLLECTIVES
    }

    fn add(&mut self, _: &Catalog, records: &[Record]) {
        for record in records {
            if let Kind::CollectiveEnd { operation, start, bytes, .. } = record.kind {
                let (durations, all_bytes) = self.0.of(operation);
                durations.add(record.time.saturating_sub(start));
                *all_bytes = all_bytes.saturating_add(bytes);
            }
        }
    }

    fn tables(self: Box<Self>, _: &Catalog, _: &mut Summary) -> Vec<Table> {
        let columns = ["operation", "count", "bytes", "total_ns", "min_ns", "mean_ns", "max_ns"];
        let mut table = Table::new("collectives", "Collective calls", &columns)
            .largest_first("total_ns")
            .bar("total_ns")
            .in_summary();
        for (operation, (durations, bytes)) in BTreeMap::from_iter(self.0.iter().copied()) {
            let [min, mean, max] = durations.spread();
            // Only a barrier is known to pass nothing. Elsewhere, no bytes means that none were recorded.
            let bytes = (bytes > 0 || operation == Operation::Barrier).then_some(bytes);
            table.rows.push(row![operation.name(), durations.count, bytes, durations.total(), min, mean, max]);
        }
        vec![table]
    }
}
