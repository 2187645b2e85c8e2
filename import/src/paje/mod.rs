//! What the lines of a Paje file mean.
//!
//! ```text
//! lines ─► `scan` ─► the model, and steps sorted on disk for each process ─► `play` ─► timeline
//! ```

mod containers;
mod dialects;
mod links;
mod model;
mod play;
mod scan;
mod step;

use model::Model;
use play::Pass;
use scan::Content;
use step::Step;
use tracemill_formats::paje::recognize_own;
use tracemill_formats::paje::time::TimeUnit;
use tracemill_formats::shared::own_names;
use tracemill_model::*;
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::{SortKey, Sorter};

const MISSING_FROM_OWN: &str = "collectives, which time was untraced, the launches of commands, steps, samples, the callers of a call, or who ended the waits of threads";

struct Trace {
    file: InputFile,
    model: Model,
    steps: Sorter<Step>,
    /// By process.
    families: Vec<Family>,
    /// By container.
    seats: Vec<Seat>,
    /// We wrote it, so names hold ranks and labels, and values hold classes.
    ours: bool,
    /// The latest time of any line, and that of the last step.
    end: Nanos,
    last_step: Nanos,
    /// As in [`Content`].
    links_are_numbered: bool,
    /// The earliest time if that is negative, and else 0.
    origin: i64,
    processes: Vec<ProcessInfo>,
    damage: Anomalies,
}

/// The containers that one process plays.
struct Family {
    of_process: usize,
    /// In order of creation. The others lie below the first.
    containers: Vec<usize>,
    /// The key of the first step that destroys a container above the process.
    destroyed_from_above: Option<SortKey>,
}

#[derive(Clone, Copy)]
struct Seat {
    process: usize,
    /// Among the containers of its family.
    position: usize,
}

fn families(content: &Content) -> (Vec<Family>, Vec<Seat>) {
    let model = &content.model;
    let mut families = Vec::new();
    let mut destroyed_from_above: Vec<Option<SortKey>> = Vec::new();
    for (index, container) in model.containers.iter().enumerate() {
        let above =
            container.parent.map(|parent| [destroyed_from_above[parent], content.destroyed.get(&parent).copied()]);
        let first = above.into_iter().flatten().flatten().min();
        destroyed_from_above.push(first);
        if model.process_of(index) == Some(index) {
            families.push(Family { of_process: index, containers: Vec::new(), destroyed_from_above: first });
        }
    }
    let mut seats = Vec::new();
    for index in 0..model.containers.len() {
        let process = families.partition_point(|family| family.of_process < model.played_in(index));
        seats.push(Seat { process, position: families[process].containers.len() });
        families[process].containers.push(index);
    }
    (families, seats)
}

/// Opens a Paje file whose times are in this unit, or else in that of its writer.
pub fn open(file: &InputFile, unit: Option<TimeUnit>) -> Result<Box<dyn Importer>, ReadError> {
    let unit = unit.unwrap_or(dialects::time_unit(&file.bytes_at(0, crate::Reader::LONG_HEAD_BYTES)?));
    file.pool().add_streams(1);
    let content = scan::read(file, unit)?;
    let (families, seats) = families(&content);
    let Content { model, steps, first, last, last_step, links_are_numbered, damage, .. } = content;
    let origin = first.min(0);
    let ours = families.iter().all(|family| own_names::is_process(&model.containers[family.of_process].name));
    let is_converted = recognize_own(&file.bytes_at(0, crate::Reader::HEAD_BYTES)?);
    let describe = |(position, family): (usize, &Family)| {
        let container = &model.containers[family.of_process];
        let begin = steps.read(family.of_process).next_time().unwrap_or(i64::MAX).min(container.created);
        let stated = if ours {
            container.name.starts_with("rank ").then(|| own_names::rank(&container.name)).flatten()
        } else {
            rank_in(&container.name)
        };
        ProcessInfo {
            file: file.name().clone(),
            label: if ours { own_names::label(&container.name) } else { &container.name }.into(),
            rank: stated,
            // A file may begin before its first process does.
            first_time: if position == 0 { first } else { begin.clamp(first, last) }.abs_diff(origin),
            lacks: if is_converted { MISSING_FROM_OWN.into() } else { String::new() },
            ..ProcessInfo::default()
        }
    };
    let mut processes: Vec<_> = families.iter().enumerate().map(describe).collect();
    let ranks = Vec::from_iter(processes.iter().filter_map(|process| process.rank));
    // A run that we recorded may hold its launcher too. In another tool's file, only some such names prove nothing.
    if std::collections::HashSet::<&u32>::from_iter(&ranks).len() < if ours { ranks.len() } else { processes.len() } {
        for process in &mut processes {
            process.rank = None;
        }
    }
    let [end, last_step] = [last, last_step.max(first)].map(|time| time.abs_diff(origin));
    Ok(Box::new(Trace {
        file: file.clone(),
        model,
        steps,
        families,
        seats,
        ours,
        end,
        last_step,
        links_are_numbered,
        origin,
        processes,
        damage,
    }))
}

/// As EZTrace and SimGrid name their ranks.
fn rank_in(name: &str) -> Option<u32> {
    name.strip_prefix("P#").or(name.strip_prefix("rank-"))?.parse().ok()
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
        if processes.iter().any(|&(process, _)| process == 0) {
            timeline.anomalies().absorb(self.damage.clone());
        }
        Ok(Box::new(Pass::new(self, processes, timeline)))
    }
}
