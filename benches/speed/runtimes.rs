//! Python, Java and node: whether a planted function is named, what their frames cost, and whether py-spy agrees.
//!
//! `python` must have numpy, joblib, torch, pyflakes and py-spy, and Debian's `python3` mpi4py.

use crate::harness::{Bench, is_chosen};
use crate::recording::{least_printed, shell};
use serde_json::Value;
use std::collections::HashMap;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/programs/runtimes");
const ROUNDS: usize = 3;

/// Each with its planted function.
const PROGRAMS: [(&str, &str, &str); 9] = [
    ("pool", "repair", "python $SOURCES/pools.py pool"),
    ("executor", "repair", "python $SOURCES/pools.py executor"),
    ("joblib", "repair", "python $SOURCES/pools.py joblib"),
    ("numpy-threads", "work.rank_cells", "python $SOURCES/numpy_threads.py"),
    ("mpi4py", "repair", "mpirun --allow-run-as-root --oversubscribe -n 2 /usr/bin/python3 $SOURCES/ranks.py"),
    ("loader", "decode", "python $SOURCES/training.py loader"),
    ("ddp", "augment", "torchrun --nproc-per-node 2 $SOURCES/training.py ddp"),
    (
        "java",
        "Planted.repair",
        "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer Planted",
    ),
    ("node", "repair", "node --perf-basic-prof-only-functions --interpreted-frames-native-stack $SOURCES/planted.cjs"),
];

pub fn scoreboard(bench: &mut Bench) {
    bench.output(&format!("javac -d . {SOURCES}/Planted.java"));
    let mut misses = 0;
    for (name, function, line) in PROGRAMS.into_iter().filter(|program| is_chosen(program.0)) {
        let mut hits = 0;
        for _ in 0..ROUNDS {
            bench.output(&format!("SOURCES={SOURCES}; taskset -c 0,1 tracemill record --force -- {line} >said 2>&1"));
            let verdict = bench.output("tracemill explain trace.bin 2>said");
            let first = verdict.split_once("\n1. ").and_then(|(_, rest)| rest.split([' ', ',', '\n']).next());
            if first == Some(function) && !verdict.contains("cannot tell") {
                hits += 1;
            } else {
                println!("{verdict}");
            }
        }
        println!("  {name:18} {function} is the first cause in {hits} of {ROUNDS}");
        misses += ROUNDS - hits;
    }
    bench.at_most("runs in which it is not", misses as f64, 0.0);
}

pub fn cost(bench: &mut Bench) {
    for (what, threads, target) in [("CPU-bound Python", 1, 1.03), ("two threads that fight for the GIL", 2, 1.1)] {
        let line = format!("python {SOURCES}/timed.py {threads}");
        let [plain, recorded] = least_printed(bench, 25, [line.clone(), format!("\"$TRACEMILL\" record -- {line}")]);
        bench.at_most(&format!("time of {what}, recorded"), recorded / plain, target);
    }
}

/// Both watch one run of pyflakes on Python's own library and torch.
pub fn against_py_spy(bench: &mut Bench) {
    let program = "python -m pyflakes $(python -c 'import os; print(os.path.dirname(os.__file__))')/*.py $(python -c 'import torch; print(torch.__path__[0])') >found";
    let watched = format!("sh -c 'py-spy record -r 250 -f raw -o spied -p $$ -F >said 2>&1 & exec \"$@\"' - {program}");
    shell(bench, &format!("\"$TRACEMILL\" record -o out.bin -- {watched}; sleep 1"));
    let mut theirs = HashMap::<String, f64>::new();
    for line in std::fs::read_to_string(bench.path("spied")).unwrap().lines() {
        let (stack, samples) = line.rsplit_once(' ').unwrap();
        let (function, _) = stack.rsplit(';').next().unwrap().split_once(" (").unwrap_or_default();
        *theirs.entry(function.rsplit('.').next().unwrap().into()).or_default() += samples.parse::<f64>().unwrap();
    }
    let report = shell(bench, "\"$TRACEMILL\" convert out.bin --stats=profile --json 2>said");
    let ours = samples_by_python_function(&serde_json::from_str::<Value>(&report).unwrap()["tables"]["profile"]);
    let [all_theirs, all_ours] = [&theirs, &ours].map(|samples| samples.values().sum::<f64>());
    let mut ranked = Vec::from_iter(theirs.iter().filter(|(function, _)| !function.is_empty()));
    ranked.sort_by(|one, other| other.1.total_cmp(one.1));
    let mut worst: f64 = 0.0;
    for (function, samples) in ranked.into_iter().take(5) {
        let [their_share, share] =
            [samples / all_theirs, ours.get(function).unwrap_or(&0.0) / all_ours].map(|share| 100.0 * share);
        println!("  {their_share:5.1}% by py-spy, {share:5.1}% by us: {function}");
        worst = worst.max((share - their_share).abs());
    }
    bench.at_most("points by which one of the top five differs", worst, 3.0);
}

/// py-spy has no native frames, and not always a method's class. So a sample counts for the bare name of its innermost Python function.
fn samples_by_python_function(profile: &Value) -> HashMap<String, f64> {
    let mut sums = HashMap::new();
    let mut innermost = Vec::<Option<String>>::new();
    for row in profile.as_array().unwrap() {
        let path = row["path"].as_array().unwrap();
        innermost.truncate(path.len() - 1);
        let name = path[path.len() - 1].as_str().unwrap();
        let is_python = name == "import" || row["source"].as_str().is_some_and(|source| source.contains(".py:"));
        let bare = if name.starts_with("<module>") { "<module>" } else { name.rsplit('.').next().unwrap() };
        innermost.push(is_python.then(|| bare.into()).or(innermost.last().cloned().flatten()));
        if let Some(function) = innermost[path.len() - 1].clone() {
            *sums.entry(function).or_default() += row["samples"].as_f64().unwrap();
        }
    }
    sums
}
