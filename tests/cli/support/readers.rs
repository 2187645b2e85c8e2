//! What each format's own reader finds in a file that we wrote.

use super::{Sandbox, finish, paje, repository};
use serde_json::{Value, from_value};
use std::collections::HashMap;

/// Times are nanoseconds. What a format cannot hold is `None`.
#[derive(Debug, Default)]
pub struct Found {
    /// States and spans: the name, the start and the end.
    pub states: Vec<(String, u64, u64)>,
    pub messages: Vec<(u64, u64)>,
    /// Those that are not messages.
    pub arrows: Option<Vec<(u64, u64)>>,
    pub samples: Option<u64>,
    pub collectives: Option<u64>,
}

/// Each extension that has a reader.
pub const EXTENSIONS: [&str; 7] = ["trace", "otf", "otf2", "pftrace", "json", "csv", "parquet"];

pub fn read(sandbox: &Sandbox, file: &str) -> Found {
    let mut found = match file.rsplit('.').next().unwrap() {
        "trace" => pj_dump(sandbox, file),
        "otf" => otfprint(sandbox, file),
        "otf2" => python_otf2(sandbox, file),
        "pftrace" | "json" => perfetto(sandbox, file),
        _ => duckdb(sandbox, file),
    };
    found.states.sort();
    found.arrows.iter_mut().chain([&mut found.messages]).for_each(|times| times.sort());
    found
}

pub fn python(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let script = repository("tests/cli/support/readers.py");
    serde_json::from_str(&finish(sandbox.command("python3").arg(script).args(arguments)).ok()).unwrap()
}

pub fn perfetto_query(sandbox: &Sandbox, file: &str, queries: &[&str]) -> Vec<Value> {
    let rows = finish(sandbox.command(repository("../shared/tools/perfetto-query")).arg(file).args(queries)).ok();
    rows.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn pj_dump(sandbox: &Sandbox, file: &str) -> Found {
    assert_eq!(finish(sandbox.command("pj_dump").args(["-q", file])).ok(), "");
    let mut found = Found { arrows: Some(Vec::new()), ..Found::default() };
    for line in finish(sandbox.command("pj_dump").arg(file)).ok().lines() {
        // A comma in a name shifts the columns, so they are found from the type's.
        let (kind, marker) = if line.starts_with("State, ") { ("State", ", State, ") } else { ("Link", ", Link, ") };
        let Some((_, rest)) = line.split_once(marker).filter(|_| line.starts_with(kind)) else { continue };
        let cells: Vec<_> = rest.splitn(5, ", ").collect();
        let times = (paje::nanos(cells[0]), paje::nanos(cells[1]));
        match (kind, cells[3]) {
            ("State", _) => found.states.push((cells[4].into(), times.0, times.1)),
            (_, "message") => found.messages.push(times),
            _ => found.arrows.get_or_insert_default().push(times),
        }
    }
    found
}

fn otfprint(sandbox: &Sandbox, file: &str) -> Found {
    finish(sandbox.command("otfinfo-trace").args(["-a", file])).ok();
    let printed = finish(sandbox.command("otfprint").arg(file));
    assert!(printed.stderr.is_empty() && !printed.stdout.contains("Unknown"), "{}", printed.stderr);
    let mut found = Found::default();
    let mut samples = 0;
    let mut collectives = 0;
    let mut names = HashMap::new();
    let mut stacks = HashMap::<_, Vec<_>>::new();
    let mut channels = HashMap::<_, [Vec<u64>; 2]>::new();
    for line in printed.stdout.lines() {
        let words: Vec<_> = line.split_whitespace().map(|word| word.trim_end_matches(',')).collect();
        let field = |name: &str| words[1 + words.iter().position(|word| *word == name).unwrap()];
        let time = || words[1].parse::<u64>().unwrap();
        match words[..] {
            [_, "DefFunction:", ..] => drop(names.insert(field("function"), line.split('"').nth(1).unwrap())),
            [_, _, "Enter:", ..] => stacks.entry(field("process")).or_default().push((field("function"), time())),
            [_, _, "Leave:", ..] => {
                let (function, start) = stacks.get_mut(field("process")).unwrap().pop().unwrap();
                assert_eq!(function, field("function"));
                found.states.push((names[function].into(), start, time()));
            }
            [_, _, kind @ ("SendMessage:" | "ReceiveMessage:"), ..] => {
                channels.entry(["sender", "receiver", "group", "type"].map(field)).or_default()
                    [usize::from(kind != "SendMessage:")]
                .push(time());
            }
            [_, _, "Counter:", ..] => samples += 1,
            [_, _, kind, ..] if kind.starts_with("EndCollective") => collectives += 1,
            _ => {}
        }
    }
    for [sends, receives] in channels.into_values() {
        assert_eq!(sends.len(), receives.len());
        found.messages.extend(sends.into_iter().zip(receives));
    }
    Found { samples: Some(samples), collectives: Some(collectives), ..found }
}

fn python_otf2(sandbox: &Sandbox, file: &str) -> Found {
    assert_eq!(finish(sandbox.command("otf2-print").args(["-Werror", "--silent", file])).stderr, "");
    finish(sandbox.command("otf2-print").args(["-Werror", file])).ok();
    finish(sandbox.command("vite").env("QT_QPA_PLATFORM", "offscreen").args([file, "-e", "picture.svg"])).ok();
    let mut read = python(sandbox, &["otf2", file]);
    let states = from_value(read["states"].take()).unwrap();
    let messages = from_value(read["messages"].take()).unwrap();
    Found {
        states,
        messages,
        arrows: None,
        samples: read["samples"].as_u64(),
        collectives: read["collectives"].as_u64(),
    }
}

fn perfetto(sandbox: &Sandbox, file: &str) -> Found {
    if file.ends_with(".json") {
        serde_json::from_str::<Value>(&sandbox.read(file)).unwrap();
    }
    let flows = "select a.ts, b.ts from flow join slice a on a.id = slice_out join slice b on b.id = slice_in where";
    // The tool prints larger numbers as text.
    let queries = [
        "select name, value from stats where value > 0 and (severity != 'info' or name glob '*tokenizer*' or name = 'flow_end_without_start')",
        "select id from slice where name is null or dur < 0",
        "select name, min(ts, 1 << 52), min(ts + dur, 1 << 52) from slice where category in ('work', 'runtime', 'wait')",
        &format!("{flows} a.name = 'send' and b.name = 'receive'"),
        &format!("{flows} a.name = b.name"),
        "select count(*) from counter",
    ];
    let [faults, unclosed, states, messages, arrows, samples] =
        perfetto_query(sandbox, file, &queries).try_into().unwrap();
    assert_eq!(format!("{faults}{unclosed}"), "[][]", "{file}");
    let states = from_value(states).unwrap();
    let messages = from_value(messages).unwrap();
    let arrows = from_value(arrows).unwrap();
    Found { states, messages, arrows, samples: samples[0][0].as_u64(), collectives: None }
}

fn duckdb(sandbox: &Sandbox, file: &str) -> Found {
    let select = |columns: &str, kinds: &str| format!("select {columns} from '{file}' where kind in ({kinds})");
    let queries = [
        select("name, start_ns, end_ns", "'state', 'span'"),
        select("start_ns, end_ns", "'message'"),
        select("count(*)", "'counter'"),
    ];
    let mut read = python(sandbox, &["sql", &queries[0], &queries[1], &queries[2]]);
    let states = from_value(read[0].take()).unwrap();
    let messages = from_value(read[1].take()).unwrap();
    Found { states, messages, samples: read[2][0][0].as_u64(), ..Found::default() }
}
