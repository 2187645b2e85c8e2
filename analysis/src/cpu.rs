//! What each thread used of the machine.

use crate::tally::place;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default, Serialize, Deserialize)]
pub struct Cpu(BTreeMap<Location, Usage>);

pub fn add_usage(sum: &mut Usage, more: &Usage) {
    sum.cpu = sum.cpu.saturating_add(more.cpu);
    sum.system = sum.system.saturating_add(more.system);
    sum.preempted = sum.preempted.saturating_add(more.preempted);
    sum.blocked = sum.blocked.saturating_add(more.blocked);
    sum.page_faults = sum.page_faults.saturating_add(more.page_faults);
}

impl Merge for Cpu {
    fn merge(&mut self, other: Self, ids: &Renumbering) {
        self.0.extend(other.0.into_iter().map(|(location, usage)| (ids[location], usage)));
    }
}

impl Analysis for Cpu {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn wants(&self) -> Wants {
        Wants::SAMPLES
    }

    fn topics(&self) -> Topics {
        Topics::STATES
    }

    fn add(&mut self, _: &Catalog, records: &[Record]) {
        for record in records {
            if let Kind::Usage(usage) = &record.kind {
                add_usage(self.0.entry(record.location).or_default(), usage);
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let columns = ["process", "thread", "cpu_ns", "system_ns", "preempted_ns", "blocked_ns", "page_faults"];
        let mut table = Table::new("cpu", "Use of the machine", &columns).largest_first("cpu_ns").in_summary();
        for (&location, usage) in &self.0 {
            let [process, thread] = place(catalog, location);
            table.rows.push(row![
                process,
                thread,
                usage.cpu,
                usage.system,
                usage.preempted,
                usage.blocked,
                usage.page_faults
            ]);
        }
        vec![table]
    }
}
