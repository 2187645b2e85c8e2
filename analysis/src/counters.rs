//! The range of each counter on each location.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Serialize, Deserialize)]
struct Range {
    min: f64,
    max: f64,
    last: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counters(BTreeMap<(Counter, Location), Range>);

/// Counters are usually whole, and should read so.
fn cell(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { Value::Int(value as i64) } else { Value::Float(value) }
}

impl Merge for Counters {
    fn merge(&mut self, other: Self, ids: &Renumbering) {
        for ((counter, location), range) in other.0 {
            self.0.insert((ids[counter], ids[location]), range);
        }
    }
}

impl Analysis for Counters {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::COUNTERS
    }

    fn add(&mut self, _: &Catalog, records: &[Record]) {
        for record in records {
            if let Kind::Sample { counter, value } = record.kind {
                let range =
                    self.0.entry((counter, record.location)).or_insert(Range { min: value, max: value, last: value });
                *range = Range { min: range.min.min(value), max: range.max.max(value), last: value };
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let mut table =
            Table::new("counters", "Counters", &["counter", "location", "min", "max", "last", "unit"]).in_summary();
        let mut ranges: Vec<_> = self.0.into_iter().collect();
        ranges.sort_by_key(|&((counter, location), _)| (&catalog[counter].name, catalog[location].process, location));
        for ((counter, location), Range { min, max, last }) in ranges {
            let CounterInfo { name, unit } = &catalog[counter];
            let unit = Some(&**unit).filter(|unit| !unit.is_empty());
            table.rows.push(row![&**name, &*catalog[location].name, cell(min), cell(max), cell(last), unit]);
        }
        vec![table]
    }
}
