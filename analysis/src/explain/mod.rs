//! Who made whom wait. One sweep over the records gives each thread's time and the blame; the
//! critical path, the efficiencies and the balance points follow from what it leaves.

mod accounts;
mod balance;
mod blame;
mod critical_path;
mod efficiency;
mod gates;
mod history;
mod relay;
mod sweep;
mod threads;

use crate::Options;
use std::ops::Range;
use sweep::Sweep;
use tracemill_model::*;
use tracemill_sdk::*;

pub const TABLES: &[&str] =
    &["efficiency", "blame", "waits", "thread_time", "critical_path", "critical_segments", "balance"];

pub struct Explain {
    sweep: Sweep,
    /// `None` if nobody reads that table.
    balance_floor: Option<f64>,
}

impl Explain {
    pub fn create(options: &Options) -> Box<dyn Analysis> {
        let window = options.window.clone().unwrap_or(0..Nanos::MAX);
        Box::new(Self {
            sweep: Sweep::new(window),
            balance_floor: (!options.unread.contains(&"balance"))
                .then(|| options.balance_floor.unwrap_or(balance::DEFAULT_FLOOR)),
        })
    }
}

/// What the sweep found.
struct Findings {
    accounts: accounts::Accounts,
    /// The locations that count, lowest first, each with its life within the window.
    threads: Vec<(Location, Range<Nanos>)>,
    /// Threads with no state or fact of their own.
    left_out: u64,
    window: Range<Nanos>,
}

/// "The lowest-numbered" location is the first in this order.
fn rank_of(catalog: &Catalog, location: Location) -> (u32, LocationKind, u32) {
    let info = &catalog[location];
    (info.process, info.kind, info.number)
}

impl Analysis for Explain {
    fn wants(&self) -> Wants {
        Wants::WAITS
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        records.iter().for_each(|record| self.sweep.add(catalog, record));
    }

    fn tables(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> Vec<Table> {
        let (findings, history) = self.sweep.finish(catalog);
        let path = critical_path::follow(catalog, &findings, history).unwrap_or_else(|error| {
            let advice = format!(
                "The critical path is left out: its temporary file failed ({error}). TMPDIR says where that goes."
            );
            summary.anomalies.record(
                Anomaly { kind: "no_critical_path", advice: &advice },
                1,
                "the run",
                Place::WholeFile,
            );
            critical_path::CriticalPath::default()
        });
        let clocks_disagree =
            summary.anomalies.count("receive_before_send") + summary.anomalies.count("collective_left_early") > 0;
        let [efficiency, thread_time] = efficiency::tables(catalog, &findings);
        let [blame, waits] = blame::tables(catalog, &findings);
        let [critical_path, segments] = path.tables(catalog, &findings);
        let balance = self.balance_floor.map(|floor| balance::table(catalog, &findings, floor, clocks_disagree));
        [efficiency, blame, waits, thread_time, critical_path, segments].into_iter().chain(balance).collect()
    }
}
