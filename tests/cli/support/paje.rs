//! Judges a Paje file with the tools that users open it in.

use super::{Sandbox, finish};

/// A row of `pj_dump`, with its times in nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub container: String,
    pub start: u64,
    pub end: u64,
    pub value: String,
    /// For a link, where it ends.
    pub target: String,
}

/// Milliseconds in decimal, without a detour through floating point.
pub fn nanos(milliseconds: &str) -> u64 {
    let (whole, fraction) = milliseconds.split_once('.').unwrap_or((milliseconds, ""));
    format!("{whole}{fraction:0<6.6}").parse().unwrap()
}

#[track_caller]
pub fn assert_accepted(sandbox: &Sandbox, file: &str) {
    assert_eq!(finish(sandbox.command("pj_dump").args(["-q", file])).ok(), "", "pj_dump on {file}");
    let vite = finish(sandbox.command("vite").env("QT_QPA_PLATFORM", "offscreen").args([file, "-e", "picture.svg"]));
    let said = vite.stdout + &vite.stderr;
    assert!(said.lines().any(|line| line.starts_with("0 errors and 0 warnings")), "ViTE on {file}: {said}");
}

/// The states and the links of a file whose names have no comma, sorted.
pub fn states_and_links(sandbox: &Sandbox, file: &str) -> (Vec<Interval>, Vec<Interval>) {
    let mut states = Vec::new();
    let mut links = Vec::new();
    for line in finish(sandbox.command("pj_dump").arg(file)).ok().lines() {
        let cells: Vec<&str> = line.split(", ").collect();
        let interval = |container: usize, value: usize, target: &str| Interval {
            container: cells[container].into(),
            start: nanos(cells[3]),
            end: nanos(cells[4]),
            value: cells[value].into(),
            target: target.into(),
        };
        match cells[0] {
            "State" => states.push(interval(1, 7, "")),
            "Link" => links.push(interval(cells.len() - 3, 6, cells[cells.len() - 2])),
            _ => {}
        }
    }
    states.sort();
    links.sort();
    (states, links)
}

/// A Paje file's lines, each with the name of its event and its fields by name.
pub fn lines(text: &str) -> Vec<(String, std::collections::HashMap<String, String>)> {
    let mut definitions = std::collections::HashMap::<String, (String, Vec<String>)>::new();
    let mut current = String::new();
    let mut lines = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let pieces = line.trim_start_matches('%').split('"').enumerate();
        let words: Vec<&str> = pieces
            .flat_map(|(i, piece)| if i % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() })
            .collect();
        match words[..] {
            [] | ["EndEventDef"] => {}
            ["EventDef", name, number] => {
                current = number.into();
                definitions.insert(number.into(), (name.into(), Vec::new()));
            }
            _ if line.starts_with('%') => definitions.get_mut(&current).unwrap().1.push(words[0].into()),
            _ => lines.extend(definitions.get(words[0]).map(|(name, fields)| {
                (name.clone(), fields.iter().cloned().zip(words[1..].iter().map(|&word| word.into())).collect())
            })),
        }
    }
    lines
}

/// What a viewer draws, for any writer's file: the top of each container's stack, with equal
/// neighbours merged and nothing of no length; and the links. The last state of a container that
/// is never destroyed ends at `u64::MAX`.
pub fn drawn(text: &str) -> (Vec<Interval>, Vec<Interval>) {
    use std::collections::HashMap;
    let mut names = HashMap::<String, String>::new();
    let mut stacks = HashMap::<String, Vec<String>>::new();
    let mut changes = Vec::new();
    let mut links = HashMap::<String, Interval>::new();
    for (kind, fields) in lines(text) {
        let field = |name: &str| fields.get(name).cloned().unwrap_or_default();
        // The alias of a value is local to its type.
        let key = |name: &str, is_value: bool| {
            format!("{} {}", if is_value { field("Type") + &field("EntityType") } else { String::new() }, field(name))
        };
        let named = |name: &str| names.get(&key(name, name == "Value")).cloned().unwrap_or(field(name));
        let time = (field("Time").parse::<f64>().unwrap_or(0.0) * 1e6).round() as u64;
        let container = named(if kind == "PajeDestroyContainer" { "Name" } else { "Container" });
        let stack = stacks.entry(container.clone()).or_default();
        match &kind["Paje".len()..] {
            "CreateContainer" | "DefineEntityValue" => {
                drop(names.insert(key("Alias", kind.ends_with("Value")), field("Name")))
            }
            "PushState" => stack.push(named("Value")),
            "PopState" => drop(stack.pop()),
            "SetState" => drop(stack.splice(stack.len().saturating_sub(1).., [named("Value")])),
            "DestroyContainer" => stack.clear(),
            "StartLink" => {
                let link = Interval {
                    container: named("StartContainer"),
                    start: time,
                    end: 0,
                    value: named("Value"),
                    target: String::new(),
                };
                links.insert(field("Key"), link);
            }
            "EndLink" => drop(
                links.entry(field("Key")).and_modify(|link| (link.end, link.target) = (time, named("EndContainer"))),
            ),
            _ => {}
        }
        if kind.ends_with("State") || kind == "PajeDestroyContainer" {
            changes.push((container, time, stack.last().cloned()));
        }
    }
    changes.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    let mut states: Vec<Interval> = Vec::new();
    for (index, (container, start, value)) in changes.iter().cloned().enumerate() {
        let end = changes.get(index + 1).filter(|next| next.0 == container).map_or(u64::MAX, |next| next.1);
        match (value.filter(|_| end > start), states.last_mut()) {
            (Some(value), Some(last)) if (&last.container, last.end, &last.value) == (&container, start, &value) => {
                last.end = end
            }
            (Some(value), _) => states.push(Interval { container, start, end, value, target: String::new() }),
            (None, _) => {}
        }
    }
    let mut links: Vec<_> = links.into_values().collect();
    links.sort();
    (states, links)
}

/// The states and the links that `convert` draws with these arguments, as `container start-end name`
/// and `container start > target end`.
#[track_caller]
pub fn picture(sandbox: &Sandbox, arguments: &str) -> (Vec<String>, Vec<String>) {
    let (states, links) = drawn(&sandbox.tracemill(&format!("convert {arguments} -o -"), &[]).ok());
    let short = |name: &str| {
        name.split(" (")
            .next()
            .unwrap()
            .replace("process 0 ", "")
            .replace("rank ", "r")
            .replace("thread ", "t")
            .replace(' ', "")
    };
    let states =
        states.iter().map(|state| format!("{} {}-{} {}", short(&state.container), state.start, state.end, state.value));
    let links = links
        .iter()
        .map(|link| format!("{} {} > {} {}", short(&link.container), link.start, short(&link.target), link.end));
    (states.collect(), links.collect())
}
