//! How the verdict names things.

use crate::text::shortened;
use std::collections::BTreeMap;
use std::fmt::Display;
use tracemill_analysis::explain::{Explanation, Hotspot, Who};
use tracemill_formats::shared::units;
use tracemill_model::function_names::{is_address, without_parameters};
use tracemill_sdk::{CallPath, Nanos};

pub const NAME_WIDTH: usize = 48;
pub const NO_FUNCTION: &str = "code outside any traced call";
const CALLERS_WIDTH: usize = 72;
const LISTED: usize = 4;

pub fn time(nanos: Nanos) -> String {
    units::time(nanos as f64)
}

pub fn share(part: Nanos, whole: Nanos) -> String {
    units::percent(part as f64 / whole.max(1) as f64)
}

pub fn name(name: &str) -> String {
    // What OpenMP adds to a function's name must not take that one's room.
    let added = if name.starts_with("OpenMP ") { "OpenMP region ._omp_fn.0".len() } else { 0 };
    shortened(without_parameters(name), NAME_WIDTH + added)
}

/// `solver.c:12`.
pub fn source(source: &str) -> String {
    shortened(source.rsplit('/').next().unwrap_or(source).into(), NAME_WIDTH)
}

/// Innermost first, without the state that EZTrace's threads are always in.
fn frames(path: &CallPath) -> Vec<String> {
    let mut frames = Vec::from_iter(path.outwards().map(name));
    frames.pop_if(|outermost| outermost == "Working");
    frames
}

pub fn function(path: &CallPath) -> String {
    frames(path).into_iter().next().unwrap_or_else(|| NO_FUNCTION.into())
}

/// `in read`, or `blocked in runtime.futex`.
pub fn place_of_wait(path: &CallPath) -> String {
    match &frames(path)[..] {
        [state, caller, ..] if state == "(blocked)" => format!("blocked in or after {caller}"),
        [state] if state == "(blocked)" => "blocked outside any call that is recorded".into(),
        _ => format!("in {}", function(path)),
    }
}

/// `solve (solver.c:12)`.
pub fn function_at(path: &CallPath, source: Option<&str>) -> String {
    let file = source.map(self::source);
    function(path) + &file.map_or(String::new(), |file| format!(" ({file})"))
}

pub fn hotspot(hotspot: &Hotspot) -> String {
    function_at(&hotspot.path, hotspot.source.as_deref())
}

/// `solve (solver.c:31)`, with the line that has the most.
pub fn at_hottest_line(hotspot: &Hotspot) -> String {
    let line = hotspot.hottest_line.as_ref().map(|line| &*line.source);
    function_at(&hotspot.path, line.or(hotspot.source.as_deref()))
}

/// `solve (hottest at solver.c:31)`. A state with no source file is placed by its caller instead: `load_batch > aten::stack`.
pub fn placed_hotspot(hotspot: &Hotspot) -> String {
    if let Some(line) = &hotspot.hottest_line {
        return format!("{} (hottest at {})", function(&hotspot.path), source(&line.source));
    }
    let caller =
        frames(&hotspot.path).into_iter().nth(1).filter(|caller| hotspot.source.is_none() && !is_address(caller));
    caller.map_or(String::new(), |caller| caller + " > ") + &self::hotspot(hotspot)
}

/// `, called from main > step`, or nothing.
pub fn called_from(path: &CallPath) -> String {
    let mut callers = Vec::from_iter(frames(path).into_iter().skip(1).rev());
    if !callers.iter().all(|caller| is_address(caller)) {
        // Names say more than the addresses between them.
        callers.iter_mut().filter(|caller| is_address(caller)).for_each(|caller| *caller = "…".into());
        callers.dedup_by(|caller, before| caller == "…" && before == "…");
        callers.pop_if(|innermost| innermost == "…");
    }
    if callers.is_empty() {
        String::new()
    } else {
        format!(", called from {}", shortened(callers.join(" > "), CALLERS_WIDTH))
    }
}

/// `main > step > solve`.
pub fn path(path: &CallPath) -> String {
    shortened(Vec::from_iter(frames(path).into_iter().rev()).join(" > "), CALLERS_WIDTH)
}

/// `a, b and c`.
pub fn list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// `rank 2`, `ranks 0, 1 and 5`, or `ranks 0, 1, 2, 3 and 60 more`. `count` is how many there are in all.
pub fn numbered(noun: &str, numbers: impl IntoIterator<Item = impl Display>, count: usize) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{noun}{} {}", if count == 1 { "" } else { plural }, first_few(numbers, count))
}

/// `0, 1 and 5`, or `0, 1, 2, 3 and 60 more`.
pub fn first_few(all: impl IntoIterator<Item = impl Display>, count: usize) -> String {
    let mut items = Vec::from_iter(all.into_iter().take(LISTED).map(|item| item.to_string()));
    if count > items.len() {
        items.push(format!("{} more", count - items.len()));
    }
    list(items)
}

pub fn process_noun(explanation: &Explanation) -> &'static str {
    if explanation.diagnosis.has_ranks { "rank" } else { "process" }
}

/// `3 (OpenMP thread 2)`: threads count by first event, and the program may know them by another number or a name.
fn with_label(number: u32, label: &str) -> String {
    if label.is_empty() || label.ends_with(&format!(" {number}")) {
        number.to_string()
    } else {
        format!("{number} ({})", shortened(label.into(), NAME_WIDTH))
    }
}

/// As briefly as tells them from the run's other threads.
pub fn threads(explanation: &Explanation, all: &[&Who]) -> String {
    let noun = process_noun(explanation);
    let processes = BTreeMap::from_iter(all.iter().map(|who| (who.process, &*who.process_label)));
    let labels = BTreeMap::from_iter(all.iter().filter_map(|who| Some((who.thread?, &*who.label))));
    // Threads of one number in several processes need not have one label.
    let numbers =
        labels.iter().map(|(&number, label)| with_label(number, if processes.len() == 1 { label } else { "" }));
    // Ranks are known by their numbers, and other processes by their commands too.
    let has_commands = explanation.efficiency.idle_cores.is_some();
    let commands =
        processes.iter().map(|(&number, command)| with_label(number, if has_commands { command } else { "" }));
    let of_processes = numbered(noun, commands, processes.len());
    let of_threads = numbered("thread", numbers, labels.len());
    match all {
        [first, ..] if first.thread.is_none() => shortened(first.name.to_string(), NAME_WIDTH),
        _ if explanation.diagnosis.processes == 1 && !explanation.diagnosis.has_ranks => of_threads,
        _ if explanation.diagnosis.processes == explanation.efficiency.threads => of_processes,
        _ => format!("{of_threads} of {of_processes}"),
    }
}

pub fn capitalised(text: String) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
