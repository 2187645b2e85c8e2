//! What samples cost, and whether they agree with `perf`.

use crate::harness::Bench;
use crate::recording::{compile, least_printed, shell};
use serde_json::Value;
use std::collections::HashMap;

const INTERPRETED: &str = "/usr/bin/python3 -c 'import json, re
for i in range(60000): re.findall(\"[0-9]+\", json.dumps(sorted(str(j * i) for j in range(200))))'";
const FILTER: &str =
    "env OMP_NUM_THREADS=1 gm convert -size 2500x2500 plasma:fractal -blur 0x4 -resize 150% -median 1 null:";
const COMPILER: &str = "g++ -O2 -x c++ -c -o /dev/null regex.cpp";

fn lammps() -> String {
    format!(
        "lmp -log none -screen none -var steps 4000 -in '{}/benches/programs/melt.lammps'",
        env!("CARGO_MANIFEST_DIR")
    )
}

fn table(bench: &Bench, name: &str) -> Vec<Value> {
    let report = shell(bench, &format!("\"$TRACEMILL\" convert out.bin --stats={name} --json"));
    serde_json::from_value(serde_json::from_str::<Value>(&report).unwrap()["tables"][name].take()).unwrap()
}

fn total(rows: &[Value], column: &str, counts: impl Fn(&Value) -> bool) -> f64 {
    rows.iter().filter(|row| counts(row)).map(|row| row[column].as_f64().unwrap()).sum()
}

pub fn cost(bench: &mut Bench) {
    compile(bench, "deep_loop", "-g");
    let [plain, recorded] = least_printed(bench, 15, ["./deep_loop", "\"$TRACEMILL\" record -- ./deep_loop"]);
    bench.at_most("time of a CPU-bound loop when it is sampled", recorded / plain, 1.02);

    std::fs::write(
        bench.path("regex.cpp"),
        "#include <regex>\nstd::regex compiled(const char *text) { return std::regex(text); }",
    )
    .unwrap();
    for (name, line) in [("LAMMPS", &*lammps()), ("Python", INTERPRETED), ("g++", COMPILER)] {
        shell(bench, &format!("\"$TRACEMILL\" record -o out.bin -- {line}"));
        let seconds = total(&table(bench, "cpu"), "cpu_ns", |_| true) / 1e9;
        let kilobytes = bench.path("out.bin").metadata().unwrap().len() as f64 / 1e3;
        bench.at_most(&format!("{name}: KB of trace for each second on a core"), kilobytes / seconds, 30.0);
    }
}

/// Both tools watch one run, `perf` at four times our rate.
pub fn against_perf(bench: &mut Bench) {
    for (name, command, line) in [("LAMMPS", "lmp", &*lammps()), ("GraphicsMagick", "gm", FILTER)] {
        shell(
            bench,
            &format!(
                "perf record -q -e cpu-clock -F 999 -g -o perf.data -- \"$TRACEMILL\" record -o out.bin -- {line}"
            ),
        );
        let theirs = shares_by_perf(bench, command);
        let profile = table(bench, "profile");
        let samples = total(&profile, "samples", |_| true);
        let mut ranked = Vec::from_iter(&theirs);
        ranked.sort_by(|one, other| other.1.total_cmp(one.1));
        let mut worst: f64 = 0.0;
        for (function, their_share) in ranked.into_iter().take(5) {
            // `perf` counts an inlined function for the one that holds it, and has a region's body under its bare name.
            let is_in_function = |row: &Value| {
                let frames = row["path"].as_array().unwrap().iter().rev().map(|name| name.as_str().unwrap());
                let mut bare = frames.map(|name| name.trim_start_matches("OpenMP region ").split('(').next().unwrap());
                let is_inlinable = row["source"].as_str().is_some_and(|source| source.contains(':'));
                bare.find(|name| !is_inlinable || theirs.contains_key(*name)) == Some(function)
            };
            let share = 100.0 * total(&profile, "self_ns", is_in_function) / total(&profile, "self_ns", |_| true);
            println!("  {their_share:5.1}% by perf, {share:5.1}% by us: {function}");
            worst = worst.max((share - their_share).abs());
        }
        let cut =
            total(&profile, "samples", |row| row["path"].as_array().unwrap().contains(&"(unknown callers)".into()));
        bench.at_most(&format!("{name}: points by which one of the top five differs"), worst, 3.0);
        bench.at_most(&format!("{name}: percent of {samples} stacks that are not whole"), 100.0 * cut / samples, 1.0);
    }
}

/// As with ours, a sample in the kernel counts for the function that was running.
fn shares_by_perf(bench: &Bench, command: &str) -> HashMap<String, f64> {
    let printed = shell(bench, &format!("perf script -i perf.data --comms {command} -F ip,sym,dso --no-inline"));
    let in_program = |sample: &'_ str| {
        sample.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("ffffffff")).map(String::from)
    };
    let frames = Vec::from_iter(printed.split("\n\n").filter_map(in_program));
    let mut objects = HashMap::new();
    let mut shares = HashMap::new();
    for frame in &frames {
        let (offset, rest) = frame.split_once(' ').unwrap();
        let (symbol, object) = rest.trim_end_matches(')').rsplit_once(" (").unwrap();
        let function = match symbol {
            "[unknown]" if object.starts_with('/') => {
                let object = objects.entry(object).or_insert_with(|| Stripped::read(bench, object));
                object.function_at(u64::from_str_radix(offset, 16).unwrap())
            }
            _ => symbol.split(['(', '@']).next().unwrap().into(),
        };
        *shares.entry(function).or_default() += 100.0 / frames.len() as f64;
    }
    shares
}

/// `perf` has only offsets in such an object. binutils says where its functions start.
struct Stripped {
    name: String,
    first_address: u64,
    starts: Vec<u64>,
}

impl Stripped {
    fn read(bench: &Bench, path: &str) -> Self {
        let numbers =
            |line: String| Vec::from_iter(shell(bench, &line).lines().map(|hex| u64::from_str_radix(hex, 16).unwrap()));
        Self {
            name: path.rsplit('/').next().unwrap().into(),
            first_address: numbers(format!("readelf -lW {path} | awk '$1 == \"LOAD\" {{ print substr($3, 3) }}'"))[0],
            starts: numbers(format!("readelf -wN -wf {path} | sed -n 's/.* FDE .*pc=\\([0-9a-f]*\\).*/\\1/p' | sort")),
        }
    }

    fn function_at(&self, offset: u64) -> String {
        let after = self.starts.partition_point(|&start| start <= self.first_address + offset);
        format!("{}+{:#x}", self.name, self.starts[after.saturating_sub(1)])
    }
}
