//! Opens a file: a first reading finds its containers, its processes, and how far it is from sorted.

mod dialects;
mod model;
mod play;

use model::Model;
use play::Pass;
use tracemill_formats::paje::recognize_own;
use tracemill_formats::paje::syntax::{BAD_LINE, Field, Lines, Verb};
use tracemill_formats::paje::time::TimeUnit;
use tracemill_formats::shared::buffer::shortened;
use tracemill_formats::shared::own_names;
use tracemill_model::*;
use tracemill_sdk::{Location, Nanos};

const MISSING_FROM_OWN: &str = "collectives, which time was untraced, the launches of commands, steps, samples, the callers of a call, or who ended the waits of threads";

const SPLIT_TRACE: Anomaly = Anomaly {
    kind: "split_trace",
    advice: "A container has its events in another file, which was not read. Append those files to this one.",
};

pub struct Trace {
    pub file: InputFile,
    pub unit: TimeUnit,
    pub model: Model,
    /// The container of each process.
    pub process_containers: Vec<usize>,
    /// We wrote it, so names hold ranks and labels, and values hold classes.
    pub ours: bool,
    /// The most that a line is older than one before it.
    pub lateness: Nanos,
    pub end: Nanos,
    /// The earliest time if that is negative, and else 0.
    origin: i64,
    processes: Vec<ProcessInfo>,
    damage: Anomalies,
}

/// Opens a Paje file whose times are in this unit, or else in that of its writer.
pub fn open(file: &InputFile, unit: Option<TimeUnit>) -> Result<Box<dyn Importer>, ReadError> {
    let unit = unit.unwrap_or(dialects::time_unit(&file.bytes_at(0, crate::Reader::LONG_HEAD_BYTES)?));
    file.pool().add_streams(1);
    let mut lines = Lines::new(file);
    let mut model = Model::new();
    let mut damage = Anomalies::default();
    let mut first = i64::MAX;
    let mut last = i64::MIN;
    let mut lateness = 0;
    let mut bad_time = None;
    while let Some(line) = lines.next_line()? {
        // The pass counts the faults of events; only those of definitions are counted here.
        let Some(line) = line else { continue };
        let time = line.get(Field::Time).and_then(|text| unit.nanos(text));
        if time.is_none() && bad_time.is_none() {
            bad_time = line.get(Field::Time).map(|text| (line.number, shortened(text, 40).to_owned()));
        }
        if let Some(time) = time {
            first = first.min(time);
            last = last.max(time);
            lateness = if line.verb == Verb::Create { lateness } else { lateness.max(last.abs_diff(time)) };
        }
        if is_definition(line.verb) {
            if model.define(&line, time.unwrap_or(i64::MAX)).is_none() {
                damage.record(BAD_LINE, 1, file.name(), Place::Line(line.number));
            }
            let names_a_file =
                |(field, text, _): (&str, &str, bool)| field.eq_ignore_ascii_case("FileName") && !text.is_empty();
            if line.verb == Verb::Create && line.extras().any(names_a_file) {
                damage.record(SPLIT_TRACE, 1, file.name(), Place::Line(line.number));
            }
            let (most, what) = if line.verb == Verb::Create {
                (limits::LOCATIONS, "containers")
            } else {
                (limits::NAMES, "definitions")
            };
            if model.containers.len() > limits::LOCATIONS || model.types.len() + model.values.len() > limits::NAMES {
                return Err(file.error(Place::Line(line.number), format!("more than {most} {what}")));
            }
        } else if matches!(line.verb, Verb::SetState | Verb::PushState)
            && let Some(container) = model.subject(&line)
        {
            model.containers[container].used = true;
        }
    }
    if first > last {
        return Err(match bad_time {
            Some((line, text)) => {
                file.error(Place::Line(line), format!("no time can be read; write {text} as a number like 1.5"))
            }
            None => file.error(Place::End, "this Paje file has no events"),
        });
    }
    let origin = first.min(0);
    let process_containers = process_containers(&model);
    let ours = process_containers.iter().all(|&process| own_names::is_process(&model.containers[process].name));
    let is_converted = recognize_own(&file.bytes_at(0, crate::Reader::HEAD_BYTES)?);
    let describe = |(position, &container): (usize, &usize)| {
        let container = &model.containers[container];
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
            first_time: if position == 0 { first } else { container.created.clamp(first, last) }.abs_diff(origin),
            lacks: if is_converted { MISSING_FROM_OWN.into() } else { String::new() },
            ..ProcessInfo::default()
        }
    };
    let mut processes: Vec<_> = process_containers.iter().enumerate().map(describe).collect();
    let ranks: std::collections::HashSet<_> = processes.iter().filter_map(|process| process.rank).collect();
    if ranks.len() < processes.len() {
        for process in &mut processes {
            process.rank = None;
        }
    }
    let end = last.abs_diff(origin);
    Ok(Box::new(Trace {
        file: file.clone(),
        unit,
        model,
        process_containers,
        ours,
        lateness,
        end,
        origin,
        processes,
        damage,
    }))
}

pub fn is_definition(verb: Verb) -> bool {
    matches!(
        verb,
        Verb::DefineContainerType | Verb::DefineStateType | Verb::DefineOtherType | Verb::DefineValue | Verb::Create
    )
}

/// As EZTrace and SimGrid name their ranks.
fn rank_in(name: &str) -> Option<u32> {
    name.strip_prefix("P#").or(name.strip_prefix("rank-"))?.parse().ok()
}

/// Those whose type is called "process", or else the topmost ones, apart from a lone one that
/// only groups others.
fn process_containers(model: &Model) -> Vec<usize> {
    let all = 0..model.containers.len();
    let parent = |container: usize| model.containers[container].parent;
    let named: Vec<_> =
        all.clone().filter(|&container| model.type_name(container).eq_ignore_ascii_case("process")).collect();
    let children = |of: usize| all.clone().filter(|&container| parent(container) == Some(of)).collect::<Vec<_>>();
    let has_grandchildren = |of: usize| all.clone().any(|container| parent(container).and_then(parent) == Some(of));
    match children(0)[..] {
        _ if !named.is_empty() => named,
        [] => vec![0],
        [lone] if !model.containers[lone].used && has_grandchildren(lone) => children(lone),
        ref top => top.to_vec(),
    }
}

impl Trace {
    pub fn time(&self, text: &str) -> Option<Nanos> {
        Some(self.unit.nanos(text)?.abs_diff(self.origin))
    }
}

impl Importer for Trace {
    fn processes(&self) -> &[ProcessInfo] {
        &self.processes
    }

    fn single_stream(&self) -> bool {
        true
    }

    fn start(
        &self,
        locations: &[Location],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        timeline.anomalies().absorb(self.damage.clone());
        Ok(Box::new(Pass::new(self, locations, timeline)))
    }
}
