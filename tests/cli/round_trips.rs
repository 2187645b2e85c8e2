//! A run that is converted and then explained keeps what its format can hold, and the verdict says what it lacks.

use crate::support::kineto::Job;
use crate::support::law::lawful;
use crate::support::*;
use serde_json::Value;
use std::path::Path;

const FORMATS: [&str; 5] = ["pftrace", "json", "otf2", "trace", "prv"];

fn by_way_of(sandbox: &Sandbox, trace: &Path, extension: &str) -> Tables {
    sandbox.tracemill(&format!("convert -o out.{extension}"), &[trace]).ok();
    let verdict = sandbox.tracemill(&format!("explain out.{extension} --strict"), &[]).ok().replace('\n', " ");
    assert!(verdict.contains("converted this file from another, and it does not hold"), "{verdict}");
    lawful(sandbox, &format!("out.{extension}"), &[])
}

fn cells(row: &Value, columns: &[&str]) -> Vec<Value> {
    columns.iter().map(|column| row[column].clone()).collect()
}

#[test]
fn ranks_keep_their_window_their_efficiency_and_their_culprit() {
    let sandbox = Sandbox::new();
    for sample in ["halo.bin", "mpi-collectives"] {
        let trace = repository("samples").join(sample);
        let original = sandbox.tables("explain", &[&trace]);
        let efficiency = |tables: &Tables| {
            let run = &tables.rows("efficiency")[0];
            (
                cells(run, &["parallel", "load_balance", "useful_ns"]),
                run["end_ns"].as_u64().unwrap() - run["begin_ns"].as_u64().unwrap(),
            )
        };
        for extension in FORMATS {
            let again = by_way_of(&sandbox, &trace, extension);
            assert_eq!(efficiency(&again), efficiency(&original), "{sample} as {extension}");
            // Paje holds messages, and no collectives.
            if extension != "trace" {
                let [one, other] = [&again, &original].map(|tables| &tables.rows("causes")[0]);
                assert_eq!(cells(one, &["path", "process"]), cells(other, &["path", "process"]));
                assert!((one["cost_ns"].as_f64().unwrap() / other["cost_ns"].as_f64().unwrap() - 1.0).abs() < 0.01);
            } else if sample == "halo.bin" {
                assert_eq!(again.rows("causes")[0]["process"], original.rows("causes")[0]["process"]);
            }
        }
    }
}

#[test]
fn a_profile_keeps_its_launches_steps_and_collectives() {
    let sandbox = Sandbox::new();
    let job = Job::default();
    (0..job.ranks).for_each(|rank| _ = sandbox.write(&format!("run/{rank}.json"), job.file(rank)));
    let original = sandbox.tables("explain run", &[]);
    for extension in ["pftrace", "json"] {
        let again = by_way_of(&sandbox, &sandbox.path("run"), extension);
        for table in ["efficiency", "device_balance", "collective_waits", "steps", "causes"] {
            assert!(!original.rows(table).is_empty());
            assert_eq!(again.rows(table), original.rows(table), "{table} as {extension}");
        }
    }
}

#[test]
fn threads_keep_their_efficiency_and_without_culprits_the_verdict_cannot_tell() {
    let sandbox = Sandbox::new();
    let trace = repository("samples/openmp.bin");
    let original = sandbox.tables("explain", &[&trace]);
    for extension in FORMATS {
        let again = by_way_of(&sandbox, &trace, extension);
        let [one, other] = [&again, &original].map(|tables| tables.rows("efficiency")[0]["parallel"].as_f64().unwrap());
        assert!((one - other).abs() < 0.001, "{extension}");
        let verdict = sandbox.tracemill(&format!("explain out.{extension}"), &[]).ok();
        assert_eq!(verdict.starts_with("tracemill cannot tell"), extension != "prv", "{verdict}");
    }
}
