//! The size of the run, and how it ended.

use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    processes: u64,
    threads: u64,
}

impl Merge for Run {
    fn merge(&mut self, other: Self, _: &Renumbering) {
        self.processes += other.processes;
        self.threads += other.threads;
    }
}

impl Analysis for Run {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::LIVES
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records.iter().filter(|record| matches!(record.kind, Kind::Begin)) {
            let kind = catalog[record.location].kind;
            self.processes += u64::from(kind == LocationKind::Process);
            self.threads += u64::from(kind == LocationKind::Thread);
        }
    }

    fn tables(self: Box<Self>, _: &Catalog, summary: &mut Summary) -> Vec<Table> {
        let mut table = Table::new("run", "Run", &["events", "processes", "threads", "duration_ns"]).in_summary();
        let mut cells = row![summary.events, self.processes, self.threads, summary.end.saturating_sub(summary.begin)];
        // Most formats say nothing of how their run ended.
        if summary.ending != RunEnding::default() {
            let (ending, status, signal) = summary.ending.program_cells();
            table.columns.extend(RunEnding::COLUMNS.map(String::from));
            cells.extend(row![ending, status, signal, u64::from(summary.ending.is_cut_short)]);
        }
        if summary.ending.is_uneventful() {
            table.details.extend(RunEnding::COLUMNS.map(String::from));
        }
        table.rows.push(cells);
        vec![table]
    }
}
