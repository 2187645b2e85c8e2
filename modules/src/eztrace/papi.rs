//! The codes of EZTrace 0.8's `papi` module: hardware counters, shown as rates.

use super::codes::*;
use crate::rows::{Rows, unsigned};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_sdk::*;

const FIRST_PRESET: u32 = 0x8000_0000;

const PRESETS: [(u32, &str, &str); 16] = [
    (0x00, "PAPI_L1_DCM", "Level 1 data cache misses"),
    (0x01, "PAPI_L1_ICM", "Level 1 instruction cache misses"),
    (0x02, "PAPI_L2_DCM", "Level 2 data cache misses"),
    (0x06, "PAPI_L1_TCM", "Level 1 cache misses"),
    (0x07, "PAPI_L2_TCM", "Level 2 cache misses"),
    (0x08, "PAPI_L3_TCM", "Level 3 cache misses"),
    (0x14, "PAPI_TLB_DM", "Data translation lookaside buffer misses"),
    (0x2e, "PAPI_BR_MSP", "Conditional branch instructions mispredicted"),
    (0x32, "PAPI_TOT_INS", "Instructions completed"),
    (0x34, "PAPI_FP_INS", "Floating point instructions"),
    (0x35, "PAPI_LD_INS", "Load instructions"),
    (0x36, "PAPI_SR_INS", "Store instructions"),
    (0x37, "PAPI_BR_INS", "Branch instructions"),
    (0x39, "PAPI_RES_STL", "Cycles stalled on any resource"),
    (0x3b, "PAPI_TOT_CYC", "Total cycles"),
    (0x66, "PAPI_FP_OPS", "Floating point operations"),
];

/// The symbol and the description of an event. Any other than these keeps its number.
fn names(code: u32) -> (String, String) {
    match PRESETS.iter().find(|preset| FIRST_PRESET + preset.0 == code) {
        Some(&(_, symbol, description)) => (symbol.into(), description.into()),
        None => (format!("{code:#x}"), format!("PAPI event {code:#x}")),
    }
}

#[derive(Default)]
pub struct Papi {
    /// By process and index.
    chosen: FxHashMap<(Location, u32), (u32, Counter)>,
    /// The summed increases and microseconds, by event and process.
    totals: BTreeMap<(u32, Location), (u64, u64)>,
}

impl Papi {
    fn sample(&mut self, event: &Event, [index, increase, micros]: [u64; 3], timeline: &mut dyn Timeline) {
        let Some(&(code, counter)) = self.chosen.get(&(event.process, index as u32)) else {
            return timeline.anomaly(
                "undeclared_counter",
                "A PAPI sample is of a counter that was not declared, and was skipped.",
            );
        };
        let totals = self.totals.entry((code, event.process)).or_default();
        *totals = (totals.0.saturating_add(increase), totals.1.saturating_add(micros));
        if micros > 0 {
            timeline.set(event.at, counter, increase as f64 * 1e6 / micros as f64);
        }
    }
}

/// What one process counted of one event.
struct Total {
    /// Its symbol and its description.
    counter: [String; 2],
    process: u32,
    /// The count, and the microseconds that it covers.
    amounts: (u64, u64),
}

/// Those of one counter must be together. Several get a row for their sum.
fn rows(totals: Vec<Total>) -> Rows {
    let mut rows = Vec::new();
    for of_counter in totals.chunk_by(|a, b| a.counter == b.counter) {
        let [symbol, description] = &of_counter[0].counter;
        let mut add = |process: Option<u32>, (total, micros): (u64, u64)| {
            let rate = (micros > 0).then(|| total as f64 * 1e6 / micros as f64);
            rows.push(row![&**symbol, &**description, process, total, micros.saturating_mul(1000), rate]);
        };
        if of_counter.len() > 1 {
            let plus = |sum: (u64, u64), one: &Total| {
                (sum.0.saturating_add(one.amounts.0), sum.1.saturating_add(one.amounts.1))
            };
            add(None, of_counter.iter().fold((0, 0), plus));
        }
        of_counter.iter().for_each(|total| add(Some(total.process), total.amounts));
    }
    rows
}

pub fn combine_hardware_counters(pieces: Rows) -> Rows {
    let of_process = |row: &Vec<Value>| {
        Some(Total {
            counter: [row[0].to_string(), row[1].to_string()],
            process: unsigned(&row[2])? as u32,
            amounts: (unsigned(&row[3])?, unsigned(&row[4])? / 1000),
        })
    };
    let mut totals = Vec::from_iter(pieces.iter().filter_map(of_process));
    totals.sort_by_cached_key(|total| pieces.iter().position(|row| row[0].to_string() == total.counter[0]));
    rows(totals)
}

impl Module for Papi {
    fn describe() -> Description {
        super::description(
            "papi",
            "Hardware counters, from EZTrace",
            [PAPI_COUNTERS_CHOSEN..=PAPI_COUNTER, PAPI_SAMPLE..=PAPI_SAMPLE],
        )
    }

    fn new(_: &mut dyn Timeline) -> Self {
        Self::default()
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        match (event.code, event.words(), event.words()) {
            (PAPI_COUNTERS_CHOSEN, ..) => {}
            (PAPI_COUNTER, Some([index, code]), _) => {
                let counter = timeline.counter(&format!("{} per second", names(code as u32).1), "1/s");
                self.chosen.insert((event.process, index as u32), (code as u32, counter));
            }
            (PAPI_SAMPLE, _, Some(sample)) => self.sample(event, sample, timeline),
            _ => timeline.short_event(),
        }
        Ok(())
    }

    fn finish(&mut self, timeline: &mut dyn Timeline) {
        let columns = ["counter", "description", "process", "total", "sampled_ns", "per_second"];
        let mut table = Table::new("papi", "Hardware counters", &columns).in_summary();
        let totals = self.totals.iter().map(|(&(event, process), &(total, micros))| {
            let (symbol, description) = names(event);
            Total {
                counter: [symbol.to_string(), description.to_string()],
                process: timeline.process_number(process),
                amounts: (total, micros),
            }
        });
        table.rows = rows(totals.collect());
        timeline.table(table);
    }
}
