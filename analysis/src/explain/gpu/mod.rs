//! Why GPUs were idle, and why ranks came late to the collectives of NCCL and Gloo.
//!
//! ```text
//! rank 0  GPU   [ mm ][═ all-reduce ═══════]     Rank 0 waits inside its kernel for rank 1 (`meetings`),
//! rank 1  GPU   [ mm ]            [ all-r. ]     whose GPU was idle until the launch (`devices`),
//! rank 1  host  [ load_batch     ]^              because its host (`host`) ran something for longer
//! rank 0  host  [ load ]^                        than the others did (`lag`).
//! ```

mod devices;
mod host;
mod lag;
mod meetings;
mod paths;
mod process;
mod result;
mod tables;

pub use result::*;

use meetings::Meetings;
use paths::{Costs, Paths};
use process::Process;
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

pub const TABLES: &[&str] = &["device_balance", "queue_balance", "collective_waits", "steps"];

/// Shared among the processes, each of which gets a part within these bounds.
const HOST_HISTORY: usize = 1 << 21;
const HISTORY_OF_ONE: Range<usize> = 1 << 12..1 << 17;

#[derive(Default)]
pub struct Collector {
    window: Range<Nanos>,
    /// The call path that each thread is in, and whether it launches or steps.
    threads: PerLocation<(Option<PathId>, bool)>,
    processes: BTreeMap<Location, Process>,
    paths: Paths,
    meetings: Meetings,
    /// Some command says what it is for, or some collective ran on a host.
    has_links: bool,
}

impl Collector {
    pub fn new(window: Range<Nanos>) -> Self {
        Self { window, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, catalog: &Catalog, record: &Record) {
        match record.kind {
            Kind::Enter { path, .. } => self.move_to(catalog, record, path),
            Kind::Leave { path, folded_from: PathId::ROOT, .. } => self.move_to(catalog, record, catalog[path].parent),
            Kind::Leave { folded_from, .. } => self.move_to(catalog, record, folded_from),
            Kind::Launch { .. }
            | Kind::Dependency { .. }
            | Kind::Step { .. }
            | Kind::Command(_)
            | Kind::HostCollective(_) => self.add_link(catalog, record),
            _ => {}
        }
    }

    #[inline]
    fn move_to(&mut self, catalog: &Catalog, record: &Record, path: PathId) {
        let (current, drives) = self.threads.of(record.location);
        *current = Some(path);
        if *drives && let Some(process) = self.processes.get_mut(&catalog[record.location].process_location) {
            process.move_to(catalog, &mut self.paths, record, path);
        }
    }

    fn add_link(&mut self, catalog: &Catalog, record: &Record) {
        let owner = catalog[record.location].process_location;
        let process = self.processes.entry(owner).or_insert_with(|| {
            let processes = catalog.locations.partition_point(|info| info.parent.is_none());
            Process::new((HOST_HISTORY / processes.max(1)).clamp(HISTORY_OF_ONE.start, HISTORY_OF_ONE.end))
        });
        if matches!(record.kind, Kind::Launch { .. } | Kind::Step { .. }) {
            let (path, drives) = self.threads.of(record.location);
            *drives = true;
            process.move_to(catalog, &mut self.paths, record, path.unwrap_or(PathId::ROOT));
        }
        let arrival = match &record.kind {
            &Kind::Launch { launch } => return process.launch(launch, record.location, record.time),
            &Kind::Dependency { launch, after } => return process.depend(launch, after),
            &Kind::Step { number, end } => return process.begin_step(number, record.time..end),
            Kind::Command(command) => {
                self.has_links |= command.purpose.is_some();
                process.run_command(catalog, &mut self.paths, record, command, &self.window)
            }
            Kind::HostCollective(collective) => {
                self.has_links = true;
                process.run_host_collective(record.location, record.time, collective)
            }
            _ => None,
        };
        if let Some(arrival) = arrival {
            self.meetings.arrive(owner, arrival, &mut self.processes, &self.window);
        }
    }

    pub fn finish(self, catalog: &Catalog, summary: &mut Summary, duration: Nanos) -> GpuFindings {
        self.meetings.count_repairs(&mut summary.anomalies);
        let mut findings = GpuFindings {
            has_links: self.has_links,
            duration: duration.min(self.window.end).saturating_sub(self.window.start),
            collectives: self.meetings.count,
            ..GpuFindings::default()
        };
        let mut idle = Costs::default();
        for (&location, process) in &self.processes {
            let info = &catalog[location];
            findings.processes.push((info.process, info.name.clone()));
            process.report(catalog, location, &self.window, &mut findings, &mut idle);
        }
        findings.causes = self.paths.fold(catalog, &self.meetings.costs, Harm::LateToCollective);
        findings.causes.extend(self.paths.fold(catalog, &idle, Harm::IdleDevice));
        findings.causes.sort_by_key(|cause| std::cmp::Reverse(cause.cost));
        findings
    }
}
