//! What a recorded program uses of the machine: page faults, files, memory and CPUs.

use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};

const MEBIBYTE: u64 = 1 << 20;

/// Gives what the program printed too.
fn recorded(case: &str) -> (Sandbox, Tables, String) {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O2 -g", "tests/programs/resources.c");
    let printed = record(&sandbox, &format!("./program {case}")).ok();
    let tables = all_tables(&sandbox);
    (sandbox, tables, printed)
}

fn number(row: &Value, column: &str) -> u64 {
    row[column].as_u64().unwrap()
}

fn verdict(sandbox: &Sandbox) -> String {
    Vec::from_iter(sandbox.tracemill("explain trace.bin", &[]).ok().split_whitespace()).join(" ")
}

#[test]
#[cfg(target_arch = "x86_64")]
fn page_faults_go_to_the_one_of_several_short_functions_that_takes_them() {
    let (_, tables, _) = recorded("faults");
    let of = |function, column| sum(&tables, "functions", ("function", function), column);
    // 2,000 rounds of 128 pages.
    assert!((230_000..260_000).contains(&of("touch", "page_faults")), "{:#}", tables.0["functions"]);
    let of_innocent = ["before", "after", "burn"].map(|function| of(function, "system_ns")).iter().sum::<u64>();
    assert!(of("touch", "system_ns") > 4 * of_innocent, "{:#}", tables.0["functions"]);
}

#[test]
fn the_bytes_of_files_are_counted_however_they_are_moved() {
    let (sandbox, tables, _) = recorded("files");
    tables.row("processes", json!({"read_bytes": 6 * MEBIBYTE, "written_bytes": 6 * MEBIBYTE}));
    let text = sandbox.tracemill("convert trace.bin --stats=io,memory", &[]).ok();
    assert_eq!(text.matches("not recorded").count(), 2, "{text}");

    record_with(&sandbox, "--skip pipes", "./program files").ok();
    all_tables(&sandbox).row("processes", json!({"read_bytes": null, "written_bytes": null}));
}

#[test]
fn the_peak_of_memory_is_known() {
    let (_, tables, _) = recorded("leak");
    let peak = number(&tables.rows("processes")[0], "peak_bytes");
    assert!((100 * MEBIBYTE..120 * MEBIBYTE).contains(&peak), "{peak}");
}

#[test]
fn threads_that_are_bound_to_one_cpu_are_told_so() {
    let (sandbox, tables, cpu) = recorded("bound");
    tables.row("cpu", json!({"thread": 0, "allowed_cpus": cpu, "role": "worker"}));
    tables.row("cpu", json!({"thread": 1, "allowed_cpus": cpu, "role": "worker", "name": "worker"}));
    let verdict = verdict(&sandbox);
    let has_other_cores = finish(sandbox.command("getconf").arg("_NPROCESSORS_ONLN")).ok().trim() != "1";
    assert_eq!(verdict.contains(&format!("are bound to the same core, CPU {cpu},")), has_other_cores, "{verdict}");
    assert_eq!(verdict.contains("% efficient"), !has_other_cores, "{verdict}");
}
