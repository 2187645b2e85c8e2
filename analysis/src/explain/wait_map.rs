//! How long each rank, or each thread of a lone process, waited in each step of the run.
//!
//! A step ends with a collective of all ranks, or in a lone process with a barrier or the end of a region.
//! A run with hardly any of those is cut into equal stretches of time.

use super::Findings;
use super::devices::DeviceFindings;
use super::result::{WaitColumn, WaitMap, Who};
use crate::tally::slot;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use tracemill_model::{Catalog, Culprit, CulpritSet, Kind, Record, WaitKind};
use tracemill_sdk::{Location, Nanos, PerLocation};

const COLUMNS: u64 = 128;
const FEWEST_STEPS: usize = 3;

/// Sums by row and column. A column holds 2 to the power `shift` positions, which doubles when they run out.
#[derive(Default)]
struct Grid {
    shift: u32,
    rows: BTreeMap<Location, Vec<Nanos>>,
    /// By column, when its last wait ends.
    ends: Vec<Nanos>,
}

impl Grid {
    fn column_of(&mut self, position: u64) -> usize {
        while position >> self.shift >= COLUMNS {
            self.shift += 1;
            let halve = |cells: &mut Vec<Nanos>, join: fn(Nanos, Nanos) -> Nanos| {
                *cells = cells.chunks(2).map(|pair| pair.iter().copied().fold(0, join)).collect();
            };
            self.rows.values_mut().for_each(|cells| halve(cells, Nanos::saturating_add));
            halve(&mut self.ends, Nanos::max);
        }
        (position >> self.shift) as usize
    }

    fn add(&mut self, row: Location, position: u64, waited: Nanos, end: Nanos) {
        let column = self.column_of(position);
        let cell = slot(self.rows.entry(row).or_default(), column);
        *cell = cell.saturating_add(waited);
        let last = slot(&mut self.ends, column);
        *last = end.max(*last);
    }

    /// For a grid whose positions are the times since `origin`.
    fn add_over_time(&mut self, row: Location, origin: Nanos, wait: Range<Nanos>) {
        let mut start = wait.start - origin;
        let end = wait.end - origin;
        self.column_of(end.saturating_sub(1));
        while start < end {
            let cut = (start | ((1 << self.shift) - 1)).saturating_add(1).min(end);
            self.add(row, start, cut - start, origin + cut);
            start = cut;
        }
    }
}

#[derive(Default)]
pub struct Collector {
    start: Nanos,
    processes: usize,
    by_step: Grid,
    by_time: Grid,
    idle_cores: Grid,
    /// By rank its collectives so far, and by thread the barriers that it has reached.
    passed: PerLocation<u64>,
    /// The step in which each thread's latest wait began.
    waits_in: PerLocation<u64>,
    rows: PerLocation<Option<Location>>,
    barriers: u64,
    latest_barrier: Option<CulpritSet>,
}

impl Collector {
    pub fn new(start: Nanos) -> Self {
        Self { start, ..Self::default() }
    }

    /// Follows the steps. The sweep must have had the record first.
    pub fn note(&mut self, catalog: &Catalog, record: &Record) {
        let location = record.location;
        match record.kind {
            Kind::Begin => {
                self.processes = catalog.locations.partition_point(|info| info.parent.is_none());
                let row = if self.processes > 1 { catalog[location].process_location } else { location };
                *self.rows.of(location) = Some(row);
            }
            _ if record.time < self.start => {}
            Kind::CollectiveEnd { communicator, .. } if catalog[communicator].processes.len() >= self.processes => {
                *self.passed.of(catalog[location].process_location) += 1;
            }
            Kind::WaitBegin { .. } if self.processes > 1 => {
                *self.waits_in.of(location) = *self.passed.of(catalog[location].process_location);
            }
            Kind::WaitBegin { kind: WaitKind::Barrier | WaitKind::RegionEnd, culprit: Culprit::Set(set), .. } => {
                self.barriers += u64::from(self.latest_barrier.replace(set) != Some(set));
                *self.passed.of(location) = self.barriers;
                *self.waits_in.of(location) = self.barriers - 1;
            }
            Kind::WaitBegin { .. } => {
                *self.waits_in.of(location) = self.barriers.saturating_sub(1).max(*self.passed.of(location));
            }
            _ => {}
        }
    }

    pub fn add(&mut self, location: Location, wait: Range<Nanos>) {
        let step = *self.waits_in.of(location);
        if let Some(row) = *self.rows.of(location) {
            self.add_to_row(row, step, wait);
        }
    }

    pub fn add_to_first_step(&mut self, location: Location, wait: Range<Nanos>) {
        if let Some(row) = *self.rows.of(location) {
            self.add_to_row(row, 0, wait);
        }
    }

    /// Which cores count is only known at the end, so each has a row until then.
    pub fn add_idle_core(&mut self, core: usize, idle: Range<Nanos>) {
        self.idle_cores.add_over_time(Location(core as u32), self.start, idle);
    }

    fn add_to_row(&mut self, row: Location, step: u64, wait: Range<Nanos>) {
        if !wait.is_empty() {
            self.by_step.add(row, step, wait.end - wait.start, wait.end);
            self.by_time.add_over_time(row, self.start, wait);
        }
    }

    /// `None` if nobody waited.
    pub fn finish(mut self, catalog: &Catalog, findings: &Findings) -> Option<WaitMap> {
        let end = findings.window.end;
        let cores =
            findings.occupancy.as_ref().filter(|occupancy| occupancy.idle() > 0).map(|occupancy| occupancy.cores);
        let has_steps = self.by_step.ends.len() >= FEWEST_STEPS && cores.is_none();
        let mut grid = if has_steps { self.by_step } else { self.by_time };
        if grid.ends.is_empty() && cores.is_none() {
            return None;
        }
        if !has_steps {
            let count = grid.column_of(end - 1 - self.start) as u64 + 1;
            let end_of = |column: u64| self.start.saturating_add(column.saturating_mul(1 << grid.shift)).min(end);
            grid.ends = (1..=count).map(end_of).collect();
        }
        let mut start = self.start;
        let columns = Vec::from_iter(grid.ends.iter().zip(0..).map(|(&end, column): (_, u64)| {
            let steps = has_steps.then(|| (column << grid.shift) + 1..=(column + 1) << grid.shift);
            let end = end.max(start);
            WaitColumn { steps, time: std::mem::replace(&mut start, end)..end }
        }));
        if cores.is_none() {
            for row in findings.threads(catalog).filter_map(|thread| *self.rows.of(thread.location)) {
                grid.rows.entry(row).or_default();
            }
        }
        let mut rows = Vec::from_iter(grid.rows.into_iter().map(|(location, mut cells)| {
            cells.resize(columns.len(), 0);
            (Who::new(catalog, location), cells)
        }));
        rows.sort_by_key(|row| row.0.order());
        let idle_cores = cores.map(|cores| {
            self.idle_cores.column_of(end - 1 - self.start);
            let mut sums = vec![0; columns.len()];
            for cells in self.idle_cores.rows.range(..Location(cores as u32)).map(|(_, cells)| cells) {
                sums.iter_mut().zip(cells).for_each(|(sum, cell): (&mut Nanos, _)| *sum = sum.saturating_add(*cell));
            }
            sums
        });
        Some(WaitMap { columns, rows, idle_cores })
    }
}

/// The map of a training run: the waiting in collectives, in the profiler's own steps.
pub fn of_training(catalog: &Catalog, devices: &DeviceFindings) -> Option<WaitMap> {
    let steps = Vec::from_iter(devices.steps.iter().filter(|step| step.wait.is_some()));
    let numbers = Vec::from_iter(BTreeSet::from_iter(steps.iter().map(|step| step.number)));
    let width = numbers.len().div_ceil(COLUMNS as usize).max(1);
    let mut columns = Vec::from_iter(
        numbers.chunks(width).map(|group| WaitColumn { steps: Some(group[0]..=group[group.len() - 1]), time: 0..0 }),
    );
    let mut rows = BTreeMap::<u32, Vec<Nanos>>::new();
    for step in steps {
        let column = numbers.partition_point(|&number| number < step.number) / width;
        let cell = &mut rows.entry(step.process).or_insert_with(|| vec![0; columns.len()])[column];
        *cell = cell.saturating_add(step.wait.unwrap_or(0));
        let time = &mut columns[column].time;
        *time = if time.end == 0 {
            step.time.clone()
        } else {
            time.start.min(step.time.start)..time.end.max(step.time.end)
        };
    }
    let processes = (0..).map(Location).zip(&catalog.locations).take_while(|(_, info)| info.parent.is_none());
    let rows =
        processes.filter_map(|(location, info)| Some((Who::new(catalog, location), rows.remove(&info.process)?)));
    (!columns.is_empty()).then(|| WaitMap { columns, rows: rows.collect(), idle_cores: None })
}
