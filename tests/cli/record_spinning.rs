//! Samples that fall in spin loops.

use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};
use tracemill_codes as codes;
use tracemill_codes::sampling::{FRAME, SAMPLE, SPIN, root, spin};

const SOURCE: &str = "tests/programs/spinning.c";
const SPINNING: &str = "(spinning)";
const CLOCK_FUNCTION: &str = "clock_gettime";

#[derive(Default, Debug)]
struct Samples {
    spinning: u64,
    all: u64,
}

fn path_of(row: &Value) -> Vec<&str> {
    Vec::from_iter(row["path"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()))
}

fn samples_under(tables: &Tables, function: &str) -> Samples {
    let mut samples = Samples::default();
    for row in tables.rows("profile") {
        let (path, count) = (path_of(row), row["samples"].as_u64().unwrap());
        if path.contains(&function) {
            samples.all += count;
            samples.spinning += if path.ends_with(&[SPINNING]) { count } else { 0 };
        }
    }
    samples
}

fn check(compiler: &str) {
    let sandbox = Sandbox::new();
    compile(&sandbox, compiler, SOURCE);
    record(&sandbox, "./program").ok();
    let tables = all_tables(&sandbox);
    assert_eq!(tables.anomalies(), []);
    for case in cases_of(SOURCE) {
        let samples = samples_under(&tables, &case);
        assert!(samples.all > 0, "{case} has no samples");
        if case.starts_with("work_") {
            // A sample may find an outer loop just as it looks at its flag.
            assert!(samples.spinning <= samples.all / 4, "{case}: {samples:?}");
        } else if cfg!(target_arch = "x86_64") {
            assert!(samples.spinning >= samples.all.div_ceil(2), "{case}: {samples:?}");
        }
    }
    for path in tables.rows("profile").iter().map(path_of).filter(|path| path.contains(&SPINNING)) {
        assert!(path.iter().all(|function| !function.contains(CLOCK_FUNCTION)), "{path:?}");
    }
}

#[test]
fn waits_spin_and_work_does_not_in_plain_code() {
    check("cc -O0");
}

#[test]
fn waits_spin_and_work_does_not_in_optimised_code() {
    check("cc -O2 -g");
}

/// The path of one sample in a recording with a loop. Its frames are numbered from 1, and lie in these objects.
fn path_of_sample(objects: &[&str], parts: &[[u64; 2]]) -> Value {
    let mut recording = Recording::default();
    recording.event(0, 0, codes::VERSION, &[codes::FORMAT_VERSION, 1, codes::NO_RANK], &[]);
    // A stack has a head of three bytes, and then frames of four.
    let mut stack = vec![root::THREAD, 0, 0];
    for (object, frame) in objects.iter().zip(1u64..) {
        recording.event(0, 0, codes::SITE, &[frame, 0], &[&format!("f{frame}"), "", object]);
        recording.event(0, 0, FRAME, &[frame << 32 | frame], &[]);
        stack.extend((frame as u32).to_le_bytes());
    }
    for &[frame, part] in parts {
        recording.event(0, 0, SPIN, &[frame, part, 1], &[]);
    }
    // The last byte of the stack is a zero, which ends the text.
    let stack = String::from_utf8(stack[..stack.len() - 1].to_vec()).unwrap();
    recording.event(1, 0, codes::PROCESS_START, &[], &[]).event(1, 1000, SAMPLE, &[], &[&stack]);
    recording.event(1, 2000, codes::PROCESS_END, &[], &[]);
    let sandbox = Sandbox::new();
    recording.save(&sandbox);
    all_tables(&sandbox).row("profile", json!({"samples": 1}))["path"].clone()
}

#[test]
fn a_spinning_sample_ends_beneath_the_function_that_has_the_loop() {
    let objects = ["program", "program", "libc.so.6"];
    let path = |parts: &[[u64; 2]]| path_of_sample(&objects, parts);
    assert_eq!(path(&[[3, spin::HOLDS], [3, spin::ON_TURN]]), json!(["f1", "f2", "f3", SPINNING]));
    assert_eq!(path(&[[1, spin::HOLDS], [3, spin::ON_TURN]]), json!(["f1", SPINNING]));
    assert_eq!(path(&[[1, spin::HOLDS], [2, spin::CALLS_CLOCK]]), json!(["f1", SPINNING]));
    assert_eq!(path(&[[1, spin::HOLDS], [2, spin::ON_TURN]]), json!(["f1", "f2", "f3"]));
    assert_eq!(path(&[[3, spin::ON_TURN]]), json!(["f1", "f2", "f3"]));
}

#[test]
fn the_loops_of_openmp_and_mpi_are_left_alone() {
    for inner in [["program", "libgomp.so.1"], ["libomp.so.5", "libc.so.6"], ["libmpi.so.40", "mca_btl_vader.so"]] {
        let path = path_of_sample(&["program", inner[0], inner[1]], &[[3, spin::HOLDS], [3, spin::ON_TURN]]);
        assert_eq!(path, json!(["f1", "f2", "f3"]));
    }
}
