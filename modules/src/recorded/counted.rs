//! The constructs that fired too often to be recorded, and were counted.

use super::sites::Sites;
use std::collections::BTreeMap;
use tracemill_codes::counted::*;
use tracemill_codes::openmp::{ATOMIC, CRITICAL, LOCK, NEST_LOCK, ORDERED};
use tracemill_sdk::*;

/// By construct and name.
#[derive(Default)]
pub struct Counted(BTreeMap<(&'static str, Option<String>), u64>);

impl Counted {
    /// `None` if the construct is none that we know.
    pub fn add(
        &mut self,
        [construct, site, count]: [u64; 3],
        sites: &Sites,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let (title, name) = match construct {
            LOCK => ("OpenMP lock", None),
            NEST_LOCK => ("OpenMP nested lock", None),
            CRITICAL => ("OpenMP critical", sites.critical_section(site).1),
            ATOMIC => ("OpenMP atomic", None),
            ORDERED => ("OpenMP ordered", None),
            TASK => ("OpenMP task", sites.name(site)),
            TASK_WAIT => ("OpenMP task wait", None),
            WORKSHARING => ("OpenMP worksharing", None),
            CALL => ("function call", sites.name(site)),
            _ => return None,
        };
        let total = self.0.entry((title, name.map(String::from))).or_default();
        *total = total.saturating_add(count);
        match construct {
            TASK | TASK_WAIT => timeline.anomaly(
                "tasks_counted",
                "OpenMP tasks came too often to record each. Those under 50 µs were then counted: their time is the state `OpenMP short tasks`, and other tables lack them. `--stats=counted` has the counts, and `record --no-budget` records them all.",
            ),
            WORKSHARING => timeline.anomaly(
                "worksharing_counted",
                "OpenMP loops, sections or singles came too often to record each. Those under 50 µs were then counted: their time is their region's, and other tables lack them. `--stats=counted` has the counts, and `record --no-budget` records them all.",
            ),
            CALL => timeline.anomaly(
                "calls_counted",
                "Instrumented calls came too often to record each. Those under 50 µs were then counted: their time is their caller's, and other tables lack them. `--stats=counted` has the counts, and `record --no-budget` records them all.",
            ),
            _ => timeline.anomaly(
                "locks_counted",
                "OpenMP locks or critical sections were taken too often to record each. They were then counted, and other tables have only the waits of 10 µs or more. `--stats=counted` has the counts, and `record --no-budget` records them all.",
            ),
        }
        Some(())
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new("counted", "Counted, and not recorded", &["construct", "name", "count"]);
        for ((construct, name), &count) in &self.0 {
            table.rows.push(row![*construct, name.as_deref(), count]);
        }
        table.largest_first("count").in_summary()
    }
}
