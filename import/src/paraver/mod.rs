//! What the records of a Paraver trace mean. A task is a process.
//!
//! ```text
//! records ─► `scan` ─► steps, sorted on disk for each task ─► `play` ─► timeline
//! ```
//!
//! A message is one record for both its ends, and lies at neither's time, so the file cannot be played as it stands.

mod instants;
mod names;
mod openmp;
mod play;
mod scan;
mod step;

use play::Pass;
use rustc_hash::FxHashMap;
use scan::{Scan, Task};
use step::Step;
use tracemill_formats::paraver::header::Header;
use tracemill_formats::paraver::labels::Labels;
use tracemill_formats::paraver::records::Records;
use tracemill_formats::paraver::{companion, recognize_own};
use tracemill_formats::shared::own_names;
use tracemill_model::*;
use tracemill_sdk::{Class, Location, Nanos};
use tracemill_spill::Sorter;

const MISSING_FROM_OWN: &str = "which time was untraced, the commands of devices, samples, the callers of a call, or who ended the waits of threads outside OpenMP";

const NO_NAMES: Anomaly = Anomaly {
    kind: "missing_pcf",
    advice: "No .pcf file lies beside the Paraver trace, so its functions and events go by their numbers. Keep the .pcf and the .row with it, under the same name.",
};

pub struct Trace {
    file: InputFile,
    labels: Labels,
    /// We wrote it, so rows name locations, each wait has an event, and comments give the classes.
    is_own: bool,
    classes: FxHashMap<(u32, u64), Class>,
    /// It was cut out of a longer trace, so calls may lack their entries or their exits.
    is_cut: bool,
    /// The collectives that were entered before this time are of an instance that some members entered before the cut.
    first_whole_collective: Nanos,
    tasks: Vec<Task>,
    processes: Vec<ProcessInfo>,
    /// By application and id, their members as positions among the tasks.
    communicators: FxHashMap<(usize, u64), Vec<usize>>,
    steps: Sorter<Step>,
    damage: Anomalies,
}

pub fn open(file: &InputFile) -> Result<Box<dyn Importer>, ReadError> {
    let (mut records, header) = Records::open(file)?;
    let is_own = recognize_own(header.as_bytes());
    let header = Header::parse(&header).map_err(|cause| file.error(Place::Line(records.lines.number), cause))?;
    let mut labels = Labels::default();
    let [pcf, row] =
        ["pcf", "row"].map(|extension| Some(companion(file.original(), extension)).filter(|path| path.is_file()));
    pcf.iter().try_for_each(|path| labels.read_pcf(&file.pool().open(path)?))?;
    row.iter().try_for_each(|path| labels.read_row(&file.pool().open(path)?))?;
    let mut trace = Trace {
        file: file.clone(),
        labels,
        is_own,
        classes: Default::default(),
        is_cut: false,
        first_whole_collective: 0,
        tasks: Vec::new(),
        processes: Vec::new(),
        communicators: Default::default(),
        steps: Default::default(),
        damage: Default::default(),
    };
    trace.damage.record(NO_NAMES, pcf.is_none().into(), file.name(), Place::WholeFile);
    Scan::new(&mut trace, &header).read(&mut records)?;
    trace.describe_processes()?;
    Ok(Box::new(trace))
}

impl Trace {
    fn describe_processes(&mut self) -> Result<(), ReadError> {
        let first_time = self.tasks.iter().filter_map(|task| task.first_time).min();
        let first_time = first_time
            .ok_or_else(|| self.file.error(Place::End, "this Paraver trace has no record that can be used"))?;
        // An application may be no program, and hold only counters.
        let programs = std::collections::BTreeSet::from_iter(
            self.tasks.iter().filter(|task| task.runs).map(|task| task.application),
        );
        let has_ranks = self.tasks.iter().filter(|task| programs.contains(&task.application)).count() > 1;
        let mut next_rank = 0..;
        for (index, task) in self.tasks.iter().enumerate() {
            let name = self.labels.tasks.get(index).map_or("", String::as_str);
            let is_rank = programs.contains(&task.application) && (has_ranks || task.communicates);
            let own_rank = own_names::rank(name).filter(|_| name.starts_with("rank "));
            self.processes.push(ProcessInfo {
                file: self.file.name().clone(),
                label: if self.is_own { own_names::label(name) } else { name }.into(),
                rank: if self.is_own && !name.is_empty() {
                    own_rank
                } else {
                    is_rank.then(|| next_rank.next()).flatten()
                },
                host: self.labels.nodes.get((task.node as usize).wrapping_sub(1)).cloned().unwrap_or_default(),
                first_time: task.first_time.unwrap_or(first_time),
                may_have_samples: task.has_samples,
                communication: if task.communicates { Communication::Present } else { Communication::Absent },
                lacks: if self.is_own { MISSING_FROM_OWN.into() } else { String::new() },
                ..ProcessInfo::default()
            });
        }
        Ok(())
    }
}

impl Importer for Trace {
    fn processes(&self) -> &[ProcessInfo] {
        &self.processes
    }

    fn as_divisible(&self) -> Option<&(dyn Importer + Sync)> {
        Some(self)
    }

    fn start(
        &self,
        processes: &[(usize, Location)],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        if processes.iter().any(|&(task, _)| task == 0) {
            timeline.anomalies().absorb(self.damage.clone());
        }
        Ok(Box::new(Pass::new(self, processes)))
    }
}
