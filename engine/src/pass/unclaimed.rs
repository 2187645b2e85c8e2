//! Counts the events that no module takes.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::sync::Arc;
use tracemill_model::{Anomalies, Anomaly, CodedProcess, Place, RawEvent};
use tracemill_sdk::Container;

/// Unclaimed codes beyond these many are counted, but not told apart.
const UNCLAIMED_CODES: usize = 1 << 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Unclaimed {
    total: u64,
    by_code: FxHashMap<u64, u64>,
    /// Where it is, and whether that file is LiTL.
    first: Option<(Arc<str>, Place, bool)>,
}

impl Unclaimed {
    #[inline(never)]
    pub fn count(&mut self, event: &RawEvent, source: &dyn CodedProcess) {
        self.total += 1;
        self.first.get_or_insert_with(|| {
            (source.file().name().clone(), Place::Byte(event.offset), source.container() == Container::Litl)
        });
        if self.by_code.len() < UNCLAIMED_CODES || self.by_code.contains_key(&event.code) {
            *self.by_code.entry(event.code).or_default() += 1;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.first = self.first.take().or(other.first);
        other.by_code.into_iter().for_each(|(code, count)| *self.by_code.entry(code).or_default() += count);
    }

    pub fn report(self, anomalies: &mut Anomalies) {
        let Some((file, place, is_litl)) = self.first else { return };
        let mut codes: Vec<_> = self.by_code.into_iter().collect();
        codes.sort_by_key(|&(code, count)| (Reverse(count), code));
        let commonest: Vec<_> = codes.iter().take(5).map(|(code, count)| format!("{code:#x} ({count})")).collect();
        let hint = if is_litl { " EZTrace's own codes are only known for FxT." } else { "" };
        let advice = format!(
            "No module claims these events, so they were skipped. The commonest codes: {}.{hint} Describe them in a module and load it with -m.",
            commonest.join(", ")
        );
        anomalies.record(Anomaly { kind: "unclaimed_code", advice: &advice }, self.total, &file, place);
    }
}
