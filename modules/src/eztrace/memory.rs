//! The codes of EZTrace 0.8's `memory` module.

use super::codes::*;
use crate::rows::{Rows, unsigned};
use std::collections::BTreeMap;
use tracemill_sdk::*;

#[derive(Clone, Copy, Default)]
struct Heap {
    allocations: u64,
    allocated: u64,
    frees: u64,
    freed: u64,
    peak: u64,
    used: u64,
}

impl Heap {
    fn row(&self, process: Option<u32>) -> Vec<Value> {
        row![process, self.allocations, self.allocated, self.frees, self.freed, self.peak, self.used]
    }

    /// The peaks need not coincide, so the largest stands for all.
    fn plus(self, other: &Self) -> Self {
        Self {
            allocations: self.allocations + other.allocations,
            allocated: self.allocated.saturating_add(other.allocated),
            frees: self.frees + other.frees,
            freed: self.freed.saturating_add(other.freed),
            peak: self.peak.max(other.peak),
            used: self.used.saturating_add(other.used),
        }
    }
}

/// One for each process, and one for all if there are several.
fn rows(heaps: Vec<(u32, Heap)>) -> Rows {
    let all = (heaps.len() > 1).then(|| heaps.iter().fold(Heap::default(), |all, (_, heap)| all.plus(heap)).row(None));
    heaps.iter().map(|(process, heap)| heap.row(Some(*process))).chain(all).collect()
}

pub fn combine_heaps(pieces: Rows) -> Rows {
    let of_process = |row: &Vec<Value>| {
        let [allocations, allocated, frees, freed, peak, used] =
            std::array::from_fn(|column| unsigned(&row[column + 1]).unwrap_or(0));
        Some((unsigned(&row[0])? as u32, Heap { allocations, allocated, frees, freed, peak, used }))
    };
    rows(pieces.iter().filter_map(of_process).collect())
}

pub struct Memory {
    counter: Counter,
    heaps: BTreeMap<Location, Heap>,
}

impl Module for Memory {
    fn describe() -> Description {
        super::description("memory", "Allocations, peaks and leaks, from EZTrace", [MALLOC..=REALLOC, FREE..=FREE])
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        Self { counter: timeline.counter("Memory used", "bytes"), heaps: BTreeMap::new() }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let (old, new) = match (event.code, event.words(), event.words()) {
            (MALLOC | CALLOC, Some([bytes]), _) => (None, Some(bytes)),
            (REALLOC, _, Some([old, new])) => (Some(old), Some(new)),
            (FREE, Some([bytes]), _) => (Some(bytes), None),
            _ => {
                timeline.short_event();
                return Ok(());
            }
        };
        let heap = self.heaps.entry(event.process).or_default();
        heap.allocations += u64::from(new.is_some());
        heap.frees += u64::from(old.is_some());
        let old = old.unwrap_or(0);
        let new = new.unwrap_or(0);
        let gained = new.saturating_sub(old);
        let lost = old.saturating_sub(new);
        if lost > heap.used {
            timeline.anomaly(
                "free_without_allocation",
                "More memory is freed than was seen to be allocated, so the total was kept at 0. Recording began after some allocations.",
            );
        }
        heap.allocated = heap.allocated.saturating_add(gained);
        heap.freed = heap.freed.saturating_add(lost);
        heap.used = heap.used.saturating_add(gained).saturating_sub(lost);
        heap.peak = heap.peak.max(heap.used);
        timeline.set(event.at.on(event.process), self.counter, heap.used as f64);
        Ok(())
    }

    fn finish(&mut self, timeline: &mut dyn Timeline) {
        let columns =
            ["process", "allocations", "allocated_bytes", "frees", "freed_bytes", "peak_bytes", "leaked_bytes"];
        let mut table = Table::new("memory", "Memory", &columns).largest_first("allocated_bytes").in_summary();
        let heaps = self.heaps.iter().map(|(&process, &heap)| (timeline.process_number(process), heap));
        table.rows = rows(heaps.collect());
        table.if_empty = Some("not recorded; for a recording, --stats=processes has the peak of memory".into());
        timeline.table(table);
    }
}
