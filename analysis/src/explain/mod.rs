//! Who made whom wait. One sweep over the records gives each thread's time and the blame; the
//! causes, the critical path, the efficiencies and the balance points follow from what it leaves.

mod accounts;
mod activity;
mod balance;
mod binding;
mod blame;
mod causes;
mod critical_path;
pub mod devices;
mod diagnosis;
mod efficiency;
mod history;
mod hotspots;
mod idle_cores;
mod items;
mod journal;
mod member_threads;
mod memory;
mod result;
mod roles;
mod runtimes;
mod sets;
mod spending;
mod sweep;
mod tables;
#[cfg(test)]
mod tests;
mod trail;
mod wait_graph;
mod wait_map;

pub use crate::lines::HottestLine;
pub use causes::WhatIf;
pub use result::*;
pub use roles::Role;
pub use runtimes::{Runtimes, Start};
pub use tables::TABLES;
pub use trail::{Jump, JumpKind, Trail};

use crate::Options;
use std::ops::Range;
use sweep::{Sweep, Swept};
use tracemill_model::*;
use tracemill_sdk::*;

pub struct Explain {
    sweep: Sweep,
    is_blame_read: bool,
    /// `None` if nobody reads that table.
    balance_floor: Option<f64>,
    what_if: Vec<WhatIf>,
    for_scaling: bool,
}

/// What the sweep found.
struct Findings {
    accounts: accounts::Accounts,
    items: items::Items,
    activity: activity::Activity,
    devices: devices::DeviceFindings,
    /// The threads and queues that have a role, lowest first.
    tracks: Vec<Track>,
    /// The workers that are devices or whole processes.
    crews: Vec<ThreadTime>,
    /// Only if the workers are the cores that the run uses.
    occupancy: Option<idle_cores::Occupancy>,
    /// By location, the thread that started it, in its own process or another.
    creators: Vec<Option<Location>>,
    /// Threads with no state or fact of their own.
    left_out: u64,
    window: Range<Nanos>,
}

/// A thread or a queue.
struct Track {
    location: Location,
    role: Role,
    /// The threads of a group are set against each other to find serial code.
    group: Location,
    /// Within the window.
    life: Range<Nanos>,
    /// The run cannot end before this time for its sake.
    needed_until: Nanos,
    times: Times,
}

impl Findings {
    /// How many threads, devices, whole processes or cores the efficiencies are taken over.
    fn worker_count(&self, is_worker: impl Fn(Role) -> bool) -> u64 {
        let listed = || self.tracks.iter().filter(|track| is_worker(track.role)).count() + self.crews.len();
        self.occupancy.as_ref().map_or_else(listed, |occupancy| occupancy.cores) as u64
    }

    /// Whether the work of a thread with this role is the workers' work. Cores run whichever thread is ready.
    fn does_the_work(&self, role: Role) -> bool {
        role.is_measured() || (self.occupancy.is_some() && role != Role::Queue)
    }

    /// Whether each location is a track whose role passes a test.
    fn having(&self, test: impl Fn(Role) -> bool) -> PerLocation<bool> {
        let mut passes = PerLocation::default();
        for track in &self.tracks {
            *passes.of(track.location) = test(track.role);
        }
        passes
    }

    /// The tracks of all but the queues of devices.
    fn threads<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Track> {
        self.tracks
            .iter()
            .filter(|track| track.role != Role::Queue || catalog[track.location].kind == LocationKind::Thread)
    }

    /// Whether each location is one of those.
    fn counted(&self, catalog: &Catalog) -> PerLocation<bool> {
        let mut counts = PerLocation::default();
        for thread in self.threads(catalog) {
            *counts.of(thread.location) = true;
        }
        counts
    }

    /// The threads, and the queues of the devices that are workers. A queue beside threads that do the work only matters
    /// through them.
    fn listed<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Track> {
        self.tracks
            .iter()
            .filter(|track| track.role != Role::Queue || catalog.workers_at(track.location) != Workers::Threads)
    }

    /// The tracks on which the end of the run depends.
    fn essential<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Track> {
        self.listed(catalog).filter(|track| track.role != Role::Helper)
    }
}

/// "The lowest-numbered" location is the first in this order.
fn rank_of(catalog: &Catalog, location: Location) -> (u32, LocationKind, u32) {
    let info = &catalog[location];
    (info.process, info.kind, info.number)
}

impl Explain {
    pub const WANTS: Wants = Wants::WAITS;
    /// The waits say all that matters of how a message or a collective ended, and the sweep keeps its own stacks.
    pub const TOPICS: Topics = Topics::ALL
        .without(Topics::RECEIVES)
        .without(Topics::ENDED_SENDS.and(Topics::ENDED_RECEIVES).and(Topics::ENDED_COLLECTIVES))
        .without(Topics::LEFT_STATES);

    pub fn new(options: &Options) -> Self {
        let window = options.window.clone().unwrap_or(0..Nanos::MAX);
        let is_read = |table: &str| !options.unread.contains(&table);
        let history = (is_read("critical_path") || is_read("critical_segments")).then(history::History::default);
        // A page chooses its rows by blame, and a scenario may name a path that only had some.
        let is_blame_read = is_read("blame") || options.for_page || !options.what_if.is_empty();
        Self {
            sweep: Sweep::new(window, is_blame_read, history, options),
            is_blame_read,
            what_if: options.what_if.clone(),
            for_scaling: options.for_scaling,
            balance_floor: is_read("balance").then(|| options.balance_floor.unwrap_or(balance::DEFAULT_FLOOR)),
        }
    }

    /// Takes the next records of the whole run: a filter must not hide a culprit.
    pub fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        if !records.is_empty() {
            self.sweep.add(catalog, records);
        }
    }

    /// `duration` is the length of the whole run. It fails if a `--what-if` matches nothing.
    pub fn finish(self, catalog: &Catalog, summary: &mut Summary, duration: Nanos) -> Result<Explanation, OptionError> {
        let Swept { mut findings, history, steps, wait_map, mut trail } = self.sweep.finish(catalog, duration);
        let mut left_out = |error: std::io::Error| {
            let advice = format!("The critical path or the causes are left out: {error}.");
            let anomaly = Anomaly { kind: "no_critical_path", advice: &advice };
            summary.anomalies.record(anomaly, 1, "the run", Place::WholeFile);
        };
        let follow =
            |history| critical_path::follow(catalog, &findings, history, trail.as_mut()).map_err(&mut left_out).ok();
        let path = history.and_then(follow).unwrap_or_default();
        let folding = &causes::Folding::new(catalog);
        let found = causes::find(folding, &mut findings, steps, &self.what_if, duration, wait_map.is_some())?
            .map_err(left_out)
            .ok();
        let has_causes = found.is_some();
        let found = found.unwrap_or_default();
        blame::for_idle_cores(&mut findings, &found.of_idle_cores);
        let clocks_disagree =
            summary.anomalies.count("receive_before_send") + summary.anomalies.count("collective_left_early") > 0;
        let workers = efficiency::workers(catalog, &findings);
        let (wait_map, idle_cores) = wait_map.map(|map| map.finish(catalog, &findings)).unwrap_or_default();
        let efficiency = efficiency::of_run(catalog, &findings, &workers, &found, duration);
        let diagnosis = diagnosis::of_run(folding, &findings, &found, summary);
        let spending = self.for_scaling.then(|| spending::of_run(folding, &findings, &found, &efficiency, &diagnosis));
        Ok(Explanation {
            efficiency,
            diagnosis,
            spending: spending.unwrap_or_default(),
            causes: has_causes.then_some(found.causes),
            prediction: found.prediction,
            threads: efficiency::thread_times(catalog, &findings),
            workers,
            waits: blame::waits(catalog, &findings),
            blame: if self.is_blame_read { blame::blame(catalog, &findings) } else { Vec::new() },
            critical_path: path.profile(catalog, &findings),
            wait_map,
            idle_cores,
            trail,
            critical_segments: path.segments(catalog),
            balance: self.balance_floor.map(|floor| balance::nodes(catalog, &findings, floor, clocks_disagree)),
            devices: findings.devices,
        })
    }
}
