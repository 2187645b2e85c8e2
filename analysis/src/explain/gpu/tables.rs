//! The findings as tables.

use super::result::{DeviceBalance, GpuFindings, Harm};
use crate::tally::share;
use tracemill_sdk::{Nanos, Table, Value, row};

const BALANCE: &[&str] = &[
    "commands",
    "span_ns",
    "busy_ns",
    "compute_ns",
    "communication_ns",
    "overlap_ns",
    "host_late_ns",
    "dependency_ns",
    "latency_ns",
    "unknown_ns",
];

fn balance(own: &DeviceBalance) -> Vec<Value> {
    let busy = row![own.commands, own.span, own.busy, own.compute, own.communication, own.overlap];
    [busy, row![own.host_late, own.dependency, own.latency, own.unknown]].concat()
}

impl GpuFindings {
    /// Where a run has links, its threads' own causes would stop short at a kernel that only waits.
    pub fn add_tables(&self, tables: &mut Vec<Table>) {
        for table in tables.iter_mut().filter(|_| self.has_links) {
            match &*table.name {
                "causes" => *table = self.causes_table(),
                "delays" => table.rows = self.delay_rows(),
                _ => {}
            }
        }
        tables.extend([self.devices_table(), self.queues_table(), self.waits_table(), self.steps_table()]);
    }

    fn delay_rows(&self) -> Vec<Vec<Value>> {
        let mut delays = Vec::from_iter(
            self.causes.iter().flat_map(|cause| cause.culprits.iter().map(move |culprit| (cause, culprit))),
        );
        delays.sort_by_key(|(_, culprit)| std::cmp::Reverse(culprit.1));
        delays
            .into_iter()
            .map(|(cause, &(process, cost))| row![process, Value::Null, Value::Path(cause.path.clone()), cost])
            .collect()
    }

    fn devices_table(&self) -> Table {
        let mut table = Table::new("device_balance", "Device balance", &[&["process", "device"], BALANCE].concat());
        table.rows.extend(self.devices.iter().map(|own| [row![own.process, &*own.device], balance(own)].concat()));
        table
    }

    fn queues_table(&self) -> Table {
        let mut table =
            Table::new("queue_balance", "Queue balance", &[&["process", "device", "queue"], BALANCE].concat());
        for (queue, own) in &self.queues {
            table.rows.push([row![own.process, &*own.device, &**queue], balance(own)].concat());
        }
        table
    }

    fn waits_table(&self) -> Table {
        let columns = ["process", "collectives", "wait_ns", "direct_ns", "last"];
        let mut table = Table::new("collective_waits", "Waits in collectives", &columns).bar("direct_ns");
        for own in &self.waits {
            table.rows.push(row![own.process, own.collectives, own.wait, own.direct.round() as Nanos, own.last]);
        }
        table
    }

    fn steps_table(&self) -> Table {
        let mut table = Table::new("steps", "Steps", &["process", "step", "duration_ns", "compute_ns", "wait_ns"]);
        for step in &self.steps {
            table.rows.push(row![step.process, step.number, step.time.end - step.time.start, step.compute, step.wait]);
        }
        table
    }

    /// All that the causes' costs are a part of.
    fn lost(&self) -> Nanos {
        self.waiting().saturating_add(self.of_devices(|device| device.host_late))
    }

    /// With the columns that the causes of threads have, and then `harm`.
    fn causes_table(&self) -> Table {
        let columns =
            ["path", "cost_ns", "share", "gain_ns", "culprits", "process", "thread", "source", "samples", "harm"];
        let mut table = Table::new("causes", "Causes", &columns).bar("share");
        let mut unattributed = self.lost();
        for cause in &self.causes {
            let harm = match cause.harm {
                Harm::LateToCollective => "late_to_collective",
                Harm::IdleDevice => "idle_device",
            };
            let figures = row![Value::Path(cause.path.clone()), cause.cost, share(cause.cost, self.lost()), cause.gain];
            let who = row![cause.culprits.len() as u64, cause.culprits[0].0, Value::Null, Value::Null, 0u64, harm];
            table.rows.push([figures, who].concat());
            unattributed = unattributed.saturating_sub(cause.cost);
        }
        if unattributed > 0 {
            let mut row = row![Value::Null, unattributed, share(unattributed, self.lost())];
            row.resize(columns.len(), Value::Null);
            table.rows.push(row);
        }
        table
    }
}
