//! The findings as tables.

use super::result::{DeviceBalance, DeviceFindings};
use tracemill_sdk::{Table, Value, row};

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

impl DeviceFindings {
    pub fn tables(&self) -> [Table; 4] {
        [self.devices_table(), self.queues_table(), self.waits_table(), self.steps_table()]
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
        let columns = ["process", "collectives", "wait_ns", "direct_ns", "last", "other_wait_ns"];
        let mut table = Table::new("collective_waits", "Waits in collectives", &columns).bar("direct_ns");
        for own in &self.waits {
            table.rows.push(row![own.process, own.collectives, own.wait, own.direct, own.last, own.other]);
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
}
