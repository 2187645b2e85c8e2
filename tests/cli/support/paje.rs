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
    let (mut states, mut links) = (Vec::new(), Vec::new());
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
