//! Contention on each lock.

use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default, Serialize, Deserialize)]
struct Lock {
    acquisitions: u64,
    contended: u64,
    waited: Nanos,
    longest_wait: Nanos,
    held: Nanos,
}

impl Lock {
    fn is_used(&self) -> bool {
        self.acquisitions > 0 || self.held > 0
    }
}

/// By id.
#[derive(Default, Serialize, Deserialize)]
pub struct Locks(Vec<Lock>);

impl Merge for Locks {
    fn merge(&mut self, other: Self, ids: &Renumbering) {
        // A lock belongs to one process, so only one side has anything to say of it.
        for (lock, id) in other.0.into_iter().zip(&ids.locks) {
            *slot(&mut self.0, id.index()) = lock;
        }
    }
}

impl Analysis for Locks {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::LOCKS
    }

    fn add(&mut self, _: &Catalog, records: &[Record]) {
        for record in records {
            match record.kind {
                Kind::LockAcquired { lock, waited, contended } => {
                    let lock = slot(&mut self.0, lock.index());
                    lock.acquisitions += 1;
                    lock.contended += u64::from(contended);
                    lock.waited = lock.waited.saturating_add(waited);
                    lock.longest_wait = lock.longest_wait.max(waited);
                }
                Kind::LockReleased { lock, held } => {
                    let lock = slot(&mut self.0, lock.index());
                    lock.held = lock.held.saturating_add(held);
                }
                _ => {}
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let columns = ["lock", "kind", "process", "acquisitions", "contended", "wait_ns", "max_wait_ns", "hold_ns"];
        let mut table = Table::new("locks", "Locks", &columns).largest_first("wait_ns").bar("wait_ns").in_summary();
        for (lock, info) in self.0.iter().zip(&catalog.locks).filter(|(lock, _)| lock.is_used()) {
            let name = match (info.name, info.address) {
                (Some(name), _) => catalog[name].into(),
                (None, 0) => "unnamed".into(),
                (None, address) => format!("{address:#x}"),
            };
            let Lock { acquisitions, contended, waited, longest_wait, held } = *lock;
            let process = catalog[info.process].process;
            let (contended, held) = info.kind.is_held().then_some((contended, held)).unzip();
            let acquisitions = (!info.only_contended).then_some(acquisitions);
            let held = held.filter(|_| !info.only_contended);
            table.rows.push(row![name, info.kind.name(), process, acquisitions, contended, waited, longest_wait, held]);
        }
        vec![table]
    }
}
