//! A recording and a saved report hold how the program ended, and nobody takes a broken run for a fast one.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

fn naps() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g", "tests/programs/naps.c");
    sandbox
}

#[test]
fn the_gate_fails_on_a_run_that_crashed_failed_or_was_cut_short() {
    let sandbox = naps();
    sandbox.write("goes_on.sh", "./program 300 crash; true");
    record_with(&sandbox, "-o whole.bin", "./program 300").ok();
    let whole = sandbox.tables("convert whole.bin --stats=run", &[]);
    whole.row("run", json!({"ending": "exited", "exit_status": 0, "signal": null, "cut_short": 0}));
    let broken_runs = [
        ("", "./program 300 crash", json!({"ending": "killed", "signal": 6}), "crashed with signal 6 (SIGABRT)"),
        ("", "./program 300 fail", json!({"ending": "exited", "exit_status": 1}), "failed with exit status 1"),
        ("", "sh goes_on.sh", json!({"ending": "child_crashed", "signal": 6}), "processes crashed with signal 6"),
        ("--max-size 20K", "./program 900", json!({"exit_status": 0, "cut_short": 1}), "was cut short"),
    ];
    for (options, line, cells, words) in broken_runs {
        record_with(&sandbox, &format!("-o broken.bin {options}"), line);
        sandbox.tables("convert broken.bin --stats=run", &[]).row("run", cells);
        let verdict = sandbox.tracemill("explain broken.bin", &[]).ok();
        assert!(verdict.lines().take(2).collect::<Vec<_>>().join(" ").contains(words), "{verdict}");

        sandbox.write("broken.json", sandbox.tracemill("convert broken.bin --stats=run --json", &[]).ok());
        for broken in ["broken.bin", "broken.json"] {
            for sides in [format!("whole.bin {broken}"), format!("{broken} whole.bin")] {
                let gated = sandbox.tracemill(&format!("compare {sides} --fail-above 10000%"), &[]);
                let names_it = gated.stderr.lines().any(|line| line.contains(broken) && line.contains(words));
                assert!(gated.status == Some(3) && names_it, "{line}: {}", gated.stderr);
                assert!(sandbox.tracemill(&format!("compare {sides}"), &[]).ok().starts_with("A run crashed"));
            }
        }
    }
}

#[test]
fn a_status_that_every_run_has_passes_the_gate_and_a_crash_of_every_run_does_not() {
    let sandbox = naps();
    for (way, status) in [("fail", 0), ("crash", 3)] {
        for name in ["old", "new"] {
            record_with(&sandbox, &format!("-o {name}.bin"), &format!("./program 30 {way}"));
        }
        assert_eq!(sandbox.tracemill("compare old.bin new.bin --fail-above 100000%", &[]).status, Some(status));
    }
}

#[test]
fn a_released_report_of_a_cut_run_fails_the_gate_too() {
    let sandbox = Sandbox::new();
    let report = |anomalies| {
        let run = json!([{"events": 1, "processes": 1, "threads": 1, "duration_ns": 1000}]);
        json!({"format": 1, "tables": {"run": run, "anomalies": anomalies}}).to_string()
    };
    sandbox.write("whole.json", report(json!([])));
    sandbox.write("cut.json", report(json!([{"kind": "recording_stopped", "count": 1}])));
    assert_eq!(sandbox.tracemill("compare whole.json cut.json --fail-above 10%", &[]).status, Some(3));
}

#[test]
fn a_child_that_outlives_the_program_is_no_crash_and_no_full_disk() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g -finstrument-functions", "tests/programs/naps.c");
    let script =
        "./program 20000 >/dev/null 2>&1 & echo $!; until grep -q '\\.part' /proc/$!/maps; do :; done; ./program 50";
    sandbox.write("leaves.sh", script);
    let child = record(&sandbox, "sh leaves.sh").ok();
    finish(sandbox.command("sh").args(["-c", &format!("kill {child}")])).ok();
    let tables = all_tables(&sandbox);
    assert_eq!(tables.anomalies(), [("outlived_program", 1)]);
    tables.row("run", json!({"exit_status": 0, "cut_short": 0}));
}
