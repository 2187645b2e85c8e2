//! How long each rank, or each thread of a lone process, waited in each step of the run.
//!
//! A step ends with a collective of all ranks, or in a lone process with a barrier or the end of a region. Steps count from 0, as
//! the verdict's do. A run with hardly any of those is cut into equal stretches of time.
//!
//! Where ranks wait for each other, only that is shown. A late rank's idle threads would make it look like one that waits.

use super::devices::DeviceFindings;
use super::result::{WaitColumn, WaitMap, Who};
use super::{Findings, Role};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use tracemill_model::{Catalog, Culprit, CulpritSet, Kind, Record, WaitKind, slot};
use tracemill_sdk::{Location, Nanos, PerLocation};

const COLUMNS: u64 = 128;
const FEWEST_STEPS: u64 = 3;
/// A map says little if the cores were idle for this many times as long as all of its waits.
const MINOR: u64 = 20;

type IdleStretches = Vec<(Range<Nanos>, Nanos)>;

/// Sums by row and column. A column holds 2 to the power `shift` positions, which doubles when they run out.
#[derive(Default)]
struct Grid {
    shift: u32,
    rows: BTreeMap<Location, Vec<Nanos>>,
}

impl Grid {
    fn column_of(&mut self, position: u64) -> usize {
        while position >> self.shift >= COLUMNS {
            self.shift += 1;
            for cells in self.rows.values_mut() {
                *cells = cells.chunks(2).map(|pair| pair.iter().copied().fold(0, Nanos::saturating_add)).collect();
            }
        }
        (position >> self.shift) as usize
    }

    fn add(&mut self, row: Location, position: u64, waited: Nanos) {
        let column = self.column_of(position);
        let cell = slot(self.rows.entry(row).or_default(), column);
        *cell = cell.saturating_add(waited);
    }

    /// For a grid whose positions are the times since `origin`.
    fn add_over_time(&mut self, row: Location, origin: Nanos, wait: Range<Nanos>) {
        let mut start = wait.start - origin;
        let end = wait.end - origin;
        self.column_of(end.saturating_sub(1));
        while start < end {
            let cut = (start | ((1 << self.shift) - 1)).saturating_add(1).min(end);
            self.add(row, start, cut - start);
            start = cut;
        }
    }

    /// Whether anyone waited in the column of this position, or in a later one.
    fn has(&self, position: u64) -> bool {
        self.rows.values().any(|cells| cells.len() as u64 > position >> self.shift)
    }

    /// The times of the columns of such a grid.
    fn stretches(&mut self, window: &Range<Nanos>) -> Vec<Range<Nanos>> {
        let count = self.column_of((window.end - window.start).saturating_sub(1)) as u64 + 1;
        let edge = |column: u64| window.start.saturating_add(column.saturating_mul(1 << self.shift)).min(window.end);
        (0..count).map(|column| edge(column)..edge(column + 1)).collect()
    }
}

/// The same waits, divided in both ways.
#[derive(Default)]
struct Waits {
    by_step: Grid,
    by_time: Grid,
    total: Nanos,
}

#[derive(Clone, Default)]
struct Thread {
    row: Option<Location>,
    /// The step in which its latest wait began.
    waits_in: u64,
    /// Its latest collective, which has no end yet while it is in it.
    collective: Range<Nanos>,
}

#[derive(Default)]
pub struct Collector {
    start: Nanos,
    processes: usize,
    /// A launcher is a process too, and takes part in no collective.
    ranks: usize,
    between_ranks: Waits,
    others: Waits,
    idle_cores: Grid,
    threads: PerLocation<Thread>,
    /// By rank its collectives so far, and by thread the barriers that it has reached.
    passed: PerLocation<u64>,
    barriers: u64,
    latest_barrier: Option<CulpritSet>,
    /// From the first wait at each step's meeting to its end. A place holds 2 to the power `step_shift` steps, as a column does.
    meetings: Vec<Option<Range<Nanos>>>,
    step_shift: u32,
    steps: u64,
}

impl Collector {
    pub fn new(start: Nanos) -> Self {
        Self { start, ..Self::default() }
    }

    /// Follows the steps. The sweep must have had the record first.
    pub fn note(&mut self, catalog: &Catalog, record: &Record) {
        let location = record.location;
        let process = catalog[location].process_location;
        match record.kind {
            Kind::Begin => {
                self.processes = catalog.locations.partition_point(|info| info.parent.is_none());
                if self.ranks == 0 {
                    self.ranks = catalog.locations[..self.processes].iter().filter(|info| info.is_rank).count().max(1);
                }
                self.threads.of(location).row = Some(if self.processes > 1 { process } else { location });
            }
            Kind::CollectiveBegin { .. } => self.threads.of(location).collective = record.time..Nanos::MAX,
            Kind::CollectiveEnd { communicator, start, .. } => {
                self.threads.of(location).collective.end = record.time;
                if catalog[communicator].processes.len() >= self.ranks && record.time >= self.start {
                    let step = *self.passed.of(process);
                    *self.passed.of(process) += 1;
                    self.extend_meeting(step, start..record.time);
                }
            }
            Kind::WaitBegin { .. } if record.time < self.start => {}
            Kind::WaitBegin { .. } if self.processes > 1 => {
                self.threads.of(location).waits_in = *self.passed.of(process)
            }
            Kind::WaitBegin { kind: WaitKind::Barrier | WaitKind::RegionEnd, culprit: Culprit::Set(set), .. } => {
                self.barriers += u64::from(self.latest_barrier.replace(set) != Some(set));
                *self.passed.of(location) = self.barriers;
                self.threads.of(location).waits_in = self.barriers - 1;
                self.extend_meeting(self.barriers - 1, record.time..record.time);
            }
            Kind::WaitBegin { .. } => {
                self.threads.of(location).waits_in = self.barriers.saturating_sub(1).max(*self.passed.of(location));
            }
            _ => {}
        }
    }

    fn extend_meeting(&mut self, step: u64, time: Range<Nanos>) {
        let span = |one: Range<Nanos>, other: Range<Nanos>| one.start.min(other.start)..one.end.max(other.end);
        while step >> self.step_shift >= COLUMNS {
            self.step_shift += 1;
            self.meetings = self.meetings.chunks(2).map(|pair| pair.iter().flatten().cloned().reduce(span)).collect();
        }
        let meeting = slot(&mut self.meetings, (step >> self.step_shift) as usize);
        *meeting = meeting.take().into_iter().chain([time]).reduce(span);
        self.steps = self.steps.max(step + 1);
    }

    pub fn add(&mut self, location: Location, kind: WaitKind, wait: Range<Nanos>) {
        let Thread { waits_in, collective, .. } = self.threads.of(location).clone();
        if self.processes <= 1 && matches!(kind, WaitKind::Barrier | WaitKind::RegionEnd) && !wait.is_empty() {
            self.extend_meeting(waits_in, wait.clone());
        }
        // The threads of one rank have barriers too.
        let is_between_ranks =
            kind.is_communication() && (kind != WaitKind::Barrier || collective.contains(&wait.start));
        self.add_to_step(location, waits_in, wait, is_between_ranks && self.processes > 1);
    }

    pub fn add_to_first_step(&mut self, location: Location, wait: Range<Nanos>) {
        self.add_to_step(location, 0, wait, false);
    }

    /// Which cores count is only known at the end, so each has a row until then.
    pub fn add_idle_core(&mut self, core: usize, idle: Range<Nanos>) {
        self.idle_cores.add_over_time(Location(core as u32), self.start, idle);
    }

    fn add_to_step(&mut self, location: Location, step: u64, wait: Range<Nanos>, is_between_ranks: bool) {
        let Some(row) = self.threads.of(location).row.filter(|_| !wait.is_empty()) else { return };
        let waits = if is_between_ranks { &mut self.between_ranks } else { &mut self.others };
        waits.total = waits.total.saturating_add(wait.end - wait.start);
        waits.by_step.add(row, step, wait.end - wait.start);
        waits.by_time.add_over_time(row, self.start, wait);
    }

    /// The map if anyone waited, and the idle time of the cores if those are the workers.
    pub fn finish(mut self, catalog: &Catalog, findings: &Findings) -> (Option<WaitMap>, Option<IdleStretches>) {
        let occupancy = findings.occupancy.as_ref().filter(|occupancy| occupancy.idle() > 0);
        let idle_cores = occupancy.map(|occupancy| self.idleness(occupancy.cores, &findings.window));
        (of_training(catalog, &findings.devices).or_else(|| self.into_map(catalog, findings)), idle_cores)
    }

    fn idleness(&mut self, cores: usize, window: &Range<Nanos>) -> IdleStretches {
        let mut stretches = Vec::from_iter(self.idle_cores.stretches(window).into_iter().map(|time| (time, 0)));
        for (_, cells) in self.idle_cores.rows.range(..Location(cores as u32)) {
            for ((_, idle), &cell) in stretches.iter_mut().zip(cells) {
                *idle = cell.saturating_add(*idle);
            }
        }
        stretches
    }

    /// What follows the last meeting is one more column, if anyone waits in it. It is no step of the program's.
    fn columns_of_steps(&mut self, grid: &mut Grid, window: &Range<Nanos>) -> Vec<WaitColumn> {
        let step_count = self.steps;
        let mut last_step = step_count - 1;
        let last_column = grid.column_of(last_step);
        if grid.rows.values().any(|cells| cells.len() > last_column + 1) {
            last_step += 1;
            self.extend_meeting(last_step, window.end..window.end);
        }
        let mut latest = window.start..window.start;
        let mut columns = Vec::new();
        for (column, meeting) in (0..).zip(&self.meetings) {
            let steps = column << self.step_shift..=last_step.min(((column + 1) << self.step_shift) - 1);
            // Nested teams meet side by side, so a step may begin before the last has ended, or lie within that.
            let meeting = meeting.clone().unwrap_or(latest.clone());
            let time = latest.end.min(meeting.start).max(window.start)..meeting.end.min(window.end);
            if !time.is_empty() {
                latest = time;
            } else if !grid.has(*steps.start()) {
                break;
            }
            columns.push(WaitColumn { steps: (*steps.start() < step_count).then_some(steps), time: latest.clone() });
        }
        columns
    }

    fn into_map(mut self, catalog: &Catalog, findings: &Findings) -> Option<WaitMap> {
        let (waits, within_ranks) = match self.between_ranks.total {
            0 => (std::mem::take(&mut self.others), 0),
            _ => (std::mem::take(&mut self.between_ranks), self.others.total),
        };
        let has_steps = self.steps >= FEWEST_STEPS;
        let mut grid = if has_steps { waits.by_step } else { waits.by_time };
        if waits.total == 0 {
            return None;
        }
        let columns = match has_steps {
            true => self.columns_of_steps(&mut grid, &findings.window),
            false => {
                grid.stretches(&findings.window).into_iter().map(|time| WaitColumn { steps: None, time }).collect()
            }
        };
        // The one that is always late has never waited, but neither has one that only starts the others. Where threads come and
        // go, only steps tell who is of the party.
        for thread in findings.threads(catalog) {
            let is_launcher = self.ranks > 1 && !catalog[catalog[thread.location].process_location].is_rank;
            let works = thread.role.is_measured() || thread.role == Role::Host;
            if works && !is_launcher && (has_steps || findings.occupancy.is_none()) {
                self.threads.of(thread.location).row.map(|row| grid.rows.entry(row).or_default());
            }
        }
        let mut rows = Vec::from_iter(grid.rows.into_iter().map(|(location, mut cells)| {
            cells.resize(columns.len(), 0);
            (Who::new(catalog, location), cells.into_iter().map(Some).collect())
        }));
        rows.sort_by_key(|(who, _)| who.order());
        let is_minor = findings.occupancy.as_ref().is_some_and(|occupancy| occupancy.idle() / MINOR > waits.total);
        Some(WaitMap { columns, rows, within_ranks, is_minor })
    }
}

/// The map of a training run: the waiting in collectives, in the profiler's own steps.
fn of_training(catalog: &Catalog, devices: &DeviceFindings) -> Option<WaitMap> {
    let steps = Vec::from_iter(devices.steps.iter().filter(|step| step.wait.is_some()));
    let numbers = Vec::from_iter(BTreeSet::from_iter(steps.iter().map(|step| step.number)));
    let width = numbers.len().div_ceil(COLUMNS as usize).max(1);
    let mut columns = Vec::from_iter(
        numbers.chunks(width).map(|group| WaitColumn { steps: Some(group[0]..=group[group.len() - 1]), time: 0..0 }),
    );
    let mut rows = BTreeMap::<u32, Vec<Option<Nanos>>>::new();
    for step in steps {
        let column = numbers.partition_point(|&number| number < step.number) / width;
        let cell = &mut rows.entry(step.process).or_insert_with(|| vec![None; columns.len()])[column];
        *cell = step.wait.map(|wait| wait.saturating_add(cell.unwrap_or(0)));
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
    (!columns.is_empty()).then(|| WaitMap { columns, rows: rows.collect(), within_ranks: 0, is_minor: false })
}
