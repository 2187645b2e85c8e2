//! The verdict, the pictures and the tables as the page reads them: `Report` in `page/data.js`.

use super::rows::name_of;
use super::tables::cells;
use super::{Contents, Origin, flame, lines, matrices, shortened, shortened_to, tables};
use crate::verdict::Verdict;
use serde_json::{Value as Json, json};
use std::cmp::Reverse;
use tracemill_analysis::explain::{Explanation, ThreadTime, Times};
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Table, Value};

const SENTENCE_LENGTH: usize = 2000;

pub struct Limits {
    pub table_rows: usize,
    /// Of all tables together.
    pub table_bytes: usize,
    pub thread_bars: usize,
}

pub struct Report {
    pub json: Json,
    /// Those that a click on a cause shows.
    pub rows: Vec<Location>,
}

pub fn report(contents: &Contents, catalog: &Catalog, origin: &Origin, limits: &Limits) -> Report {
    let explanation = contents.explanation;
    let listed = Vec::from_iter(contents.tables.iter().filter(|table| !table.rows.is_empty()));
    let filled = |name: &str| listed.iter().copied().find(|table| table.name == name);
    let table_room = limits.table_bytes / listed.len().max(1);
    let verdict = Verdict::new(explanation, contents.anomalies);
    let window = &explanation.efficiency.window;
    let occurrences = Vec::from_iter(verdict.causes.iter().filter_map(|cause| cause.worst.as_ref()));
    let late = Vec::from_iter(occurrences.iter().map(|worst| worst.late.location));
    let json = json!({
        "title": shortened(&origin.title),
        "arguments": origin.arguments,
        "duration": explanation.efficiency.duration,
        "window": [window.start, window.end],
        "verdict": sentences(&verdict, catalog),
        "waiting": explanation.wait_map.as_ref().map(|map| matrices::waiting(map, catalog, &late)),
        "idleCores": idle_cores(explanation),
        "devices": filled("device_balance").and_then(|table| device_time(explanation, table, limits.thread_bars)),
        "threads": thread_time(explanation, catalog, limits.thread_bars),
        "flame": filled("profile").map(|profile| flame::flame(profile, explanation, catalog)),
        "lines": filled("lines").map(lines::lines),
        "messages": filled("messages").map(matrices::messages),
        "overlaps": filled("overlaps").map(matrices::overlaps),
        "tables": Vec::from_iter(listed.iter().map(|table| tables::table(table, limits.table_rows, table_room))),
    });
    let rows = occurrences.iter().flat_map(|worst| [Some(&worst.late), worst.waiter.as_ref()]).flatten();
    Report { json, rows: rows.map(|who| who.location).collect() }
}

/// They are added to the report last, since nothing in them is to be taken for a path of this machine.
pub fn sources(contents: &Contents, origin: &Origin) -> Json {
    let table = contents.tables.iter().find(|table| table.name == "lines");
    table.filter(|_| origin.shows_source).map(lines::sources).into()
}

fn sentences(verdict: &Verdict, catalog: &Catalog) -> Json {
    let Verdict { overview, causes, remarks, trust, .. } = verdict;
    let other_causes = verdict.where_other_causes_are(causes.len());
    let cut = |sentence: &String| shortened_to(sentence, SENTENCE_LENGTH);
    let causes = causes.iter().map(|cause| {
        let worst = cause.worst.as_ref().map(|worst| {
            json!({
                "late": name_of(catalog, worst.late.location),
                "waiter": worst.waiter.as_ref().map(|who| name_of(catalog, who.location)),
                "name": worst.path.as_ref().and_then(|path| path.outwards().next()).map(shortened),
                "depth": worst.path.as_ref().map_or(1, |path| path.depth()),
                "begin": worst.time.start, "end": worst.time.end,
            })
        });
        json!({"heading": cut(&cause.heading), "details": cut(&cause.details), "worst": worst})
    });
    let overview = Vec::from_iter(overview.iter().map(cut));
    let remarks = Vec::from_iter(remarks.iter().chain(&other_causes).map(cut));
    json!({"overview": overview, "causes": Vec::from_iter(causes), "remarks": remarks, "trust": trust})
}

fn idle_cores(explanation: &Explanation) -> Option<Json> {
    let stretches = explanation.idle_cores.as_ref()?.iter().map(|(time, idle)| json!([time.start, time.end, idle]));
    Some(json!({"cores": explanation.efficiency.workers, "stretches": Json::from_iter(stretches)}))
}

fn thread_time(explanation: &Explanation, catalog: &Catalog, most: usize) -> Option<Json> {
    let mut threads = Vec::from_iter(&explanation.threads);
    let count = threads.len();
    if threads.len() > most {
        threads.drain(most / 2..threads.len() - most / 2);
    } else {
        threads.sort_by_key(|thread| (thread.who.process, thread.who.thread.is_none(), thread.who.location));
    }
    let window = &explanation.efficiency.window;
    let bars = Vec::from_iter(threads.iter().map(|ThreadTime { who, times, life, .. }| {
        let Times { useful, overhead, wait, uncounted, untraced, .. } = *times;
        // A host begins before its device does, and may end after it.
        let [unstarted, ended] = [life.start.saturating_sub(window.start), window.end.saturating_sub(life.end)];
        let times = [unstarted, useful, overhead, wait, uncounted, untraced, ended];
        json!({"name": name_of(catalog, who.location), "times": times})
    }));
    (!bars.is_empty()).then(|| json!({"count": count, "bars": bars}))
}

/// Of the processes that the table has, which a filter may have narrowed.
fn device_time(explanation: &Explanation, table: &Table, most: usize) -> Option<Json> {
    let is_listed = |process: u32| cells(table, ["process"]).any(|[listed]| *listed == Value::Uint(process.into()));
    let findings = &explanation.devices;
    let mut devices =
        Vec::from_iter(findings.devices.iter().filter(|device| device.span > 0 && is_listed(device.process)));
    let count = devices.len();
    if count > most {
        devices.sort_by_key(|device| Reverse(device.compute));
        devices.drain(most / 2..count - most / 2);
    }
    let bars = Vec::from_iter(devices.iter().map(|device| {
        let process =
            findings.processes.iter().find(|process| process.0 == device.process).map_or("", |process| &process.1);
        let communicating = device.communication - device.overlap;
        let copying = device.busy.saturating_sub(device.compute + communicating);
        let idle = [device.host_late, device.dependency, device.latency, device.unknown];
        let times = [&[device.compute, communicating, copying][..], &idle].concat();
        json!({"name": shortened(&format!("{process} {}", device.device)), "times": times})
    }));
    (count > 0).then(|| json!({"count": count, "bars": bars}))
}
