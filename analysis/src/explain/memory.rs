//! Whether a process's memory grows for as long as it runs.

use super::Findings;
use super::result::MemoryGrowth;
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Nanos};

/// A new peak is kept if it is higher by this part of the one before, so that there are never many.
const NOTABLE_RISE: u64 = 128;
/// Each of the last three quarters of a process's life has at least this share of their growth together.
const STEADY: f64 = 0.05;

/// By process, its peaks in order of time.
#[derive(Default)]
pub struct Peaks(BTreeMap<Location, Vec<(Nanos, u64)>>);

impl Peaks {
    pub fn add(&mut self, process: Location, time: Nanos, bytes: u64) {
        let peaks = self.0.entry(process).or_default();
        if peaks.last().is_none_or(|&(_, last)| bytes > last.saturating_add(last / NOTABLE_RISE)) {
            peaks.push((time, bytes));
        }
    }

    /// The sum of each process's highest.
    pub fn together(&self) -> u64 {
        self.0.values().filter_map(|peaks| peaks.last()).fold(0, |sum, &(_, bytes)| sum.saturating_add(bytes))
    }
}

/// Of the processes that grow steadily, the one that grows most first. Most programs fill their memory early on.
pub fn steady_growth(catalog: &Catalog, findings: &Findings) -> Vec<MemoryGrowth> {
    let mut lives = BTreeMap::<Location, Range<Nanos>>::new();
    for track in &findings.tracks {
        let life = lives.entry(catalog[track.location].process_location).or_insert(track.life.clone());
        *life = life.start.min(track.life.start)..life.end.max(track.life.end);
    }
    let mut growing = Vec::new();
    for (process, life) in lives {
        let Some(peaks) = findings.activity.peaks.0.get(&process) else { continue };
        let lifetime = life.end - life.start;
        let after_quarters = [0, 1, 2, 3, 4].map(|quarters| {
            let time = life.end - lifetime / 4 * (4 - quarters);
            peaks[peaks.partition_point(|&(reached, _)| reached <= time).saturating_sub(1)].1
        });
        let [first, later @ ..] = after_quarters;
        let late_growth = later[3] - later[0];
        let is_steady = later.windows(2).all(|pair| (pair[1] - pair[0]) as f64 > STEADY * late_growth as f64);
        if is_steady {
            let process = catalog[process].process;
            growing.push(MemoryGrowth { process, lifetime, from: first, to: later[3], late_growth });
        }
    }
    growing.sort_by_key(|growth| std::cmp::Reverse(growth.late_growth));
    growing
}
