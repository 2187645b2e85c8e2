//! What each thread used of the machine.

use crate::explain::ThreadTime;
use crate::tally::place;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default, Serialize, Deserialize)]
pub struct Cpu(BTreeMap<Location, ThreadUsage>);

#[derive(Default, Serialize, Deserialize)]
pub struct ThreadUsage {
    pub total: Usage,
    /// The CPUs that it may run on now, and its time under each such list. Launchers and runtimes bind a thread after its start.
    allowed_now: Option<Arc<str>>,
    time_by_cpus: BTreeMap<Arc<str>, Nanos>,
}

impl ThreadUsage {
    pub fn allow(&mut self, catalog: &Catalog, cpus: Name) {
        self.allowed_now = Some(catalog.names[cpus.index()].clone());
    }

    pub fn add(&mut self, usage: &Usage) {
        add_usage(&mut self.total, usage);
        if let Some(cpus) = &self.allowed_now {
            let time = self.time_by_cpus.entry(cpus.clone()).or_default();
            *time = time.saturating_add(usage.cpu);
        }
    }

    /// Those under which it ran the longest.
    pub fn allowed_cpus(&self) -> Option<&Arc<str>> {
        self.time_by_cpus.iter().max_by_key(|&(_, time)| time).map(|(cpus, _)| cpus)
    }
}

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

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            match record.kind {
                Kind::Usage(ref usage) => self.0.entry(record.location).or_default().add(usage),
                Kind::AllowedCpus { list } => self.0.entry(record.location).or_default().allow(catalog, list),
                _ => {}
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let amounts = ["cpu_ns", "system_ns", "preempted_ns", "blocked_ns", "page_faults"];
        let columns = [&["process", "thread"][..], &amounts, &["name", "role", "allowed_cpus"]].concat();
        let mut table = Table::new("cpu", "Use of the machine", &columns).largest_first("cpu_ns").in_summary();
        for (&location, thread) in &self.0 {
            let Usage { cpu, system, preempted, blocked, page_faults, .. } = thread.total;
            let name = Some(&*catalog[location].label).filter(|label| !label.is_empty());
            let amounts = row![cpu, system, preempted, blocked, page_faults];
            let traits = row![name, Value::Null, thread.allowed_cpus().map(|cpus| &**cpus)];
            table.rows.push([place(catalog, location).into(), amounts, traits].concat());
        }
        vec![table]
    }
}

/// Fills the column `role` of the table `cpu`, if that is among these.
pub fn add_roles(tables: &mut [Table], threads: &[ThreadTime]) {
    let Some(table) = tables.iter_mut().find(|table| table.name == "cpu") else { return };
    let Some(column) = table.column("role") else { return };
    let mut roles = BTreeMap::new();
    for ThreadTime { who, role, .. } in threads {
        roles.extend(who.thread.map(|thread| ([who.process, thread].map(u64::from), role.name())));
    }
    for row in &mut table.rows {
        if let [Value::Uint(process), Value::Uint(thread), ..] = row[..] {
            row[column] = roles.get(&[process, thread]).copied().into();
        }
    }
}
