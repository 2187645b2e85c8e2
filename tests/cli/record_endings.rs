//! A recording and a saved report hold how the program ended, and nobody takes a broken run for a fast one.

use crate::support::mpi::Mpi;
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
    sandbox.write("kills.sh", "./program 9000 & sleep 0.15; kill -9 $!; wait; true");
    sandbox.write("times_out.sh", "timeout 0.15 ./program 9000; true");
    sandbox.write("by_stranger.sh", "./program 9000 & sleep 0.15; env -u LD_PRELOAD sh -c \"kill $!\"; wait; true");
    sandbox.write("crashes_and_fails.sh", "./program 300 crash; exit 1");
    record_with(&sandbox, "-o whole.bin", "./program 300").ok();
    let whole = sandbox.tables("convert whole.bin --stats=run", &[]);
    whole.row("run", json!({"ending": "exited", "exit_status": 0, "signal": null, "cut_short": 0}));
    let broken_runs = [
        ("", "./program 300 crash", json!({"ending": "killed", "signal": 6}), "crashed with signal 6 (SIGABRT)"),
        ("", "./program 300 fail", json!({"ending": "exited", "exit_status": 1}), "failed with exit status 1"),
        ("", "sh goes_on.sh", json!({"ending": "child_crashed", "signal": 6}), "processes crashed with signal 6"),
        ("", "sh kills.sh", json!({"ending": "child_killed", "exit_status": 0, "signal": 9}), "was killed by signal 9"),
        ("", "sh times_out.sh", json!({"ending": "child_killed", "signal": 15}), "processes was killed by signal 15"),
        ("", "sh by_stranger.sh", json!({"ending": "child_killed", "signal": 15}), "processes was killed by signal 15"),
        ("", "sh crashes_and_fails.sh", json!({"ending": "child_crashed", "exit_status": 1}), "crashed with signal 6"),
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

fn gate(sandbox: &Sandbox, sides: &str) -> Finished {
    sandbox.tracemill(&format!("compare {sides} --fail-above 100000% --gate run"), &[])
}

#[test]
fn a_server_that_every_run_stops_passes_the_gate_whether_or_not_it_is_reaped() {
    let sandbox = naps();
    for (name, end) in [("reaped", "kill $!; wait"), ("left", "kill $!; exec true"), ("forced", "kill -9 $!; wait")] {
        sandbox.write("serve.sh", format!("sleep 30 & ./program 200; {end}"));
        record_with(&sandbox, &format!("-o {name}.bin"), "sh serve.sh").ok();
    }
    let gated = gate(&sandbox, "reaped.bin left.bin");
    assert!(gated.status == Some(0) && gated.stderr.contains("as in every run; compare cannot"), "{}", gated.stderr);
    assert_eq!(gate(&sandbox, "reaped.bin forced.bin").status, Some(3));
}

#[test]
fn a_closed_pipe_and_the_end_of_a_pool_are_no_mishap() {
    let sandbox = naps();
    for script in ["yes | head -1", "(./program 50; while :; do :; done) & ./program 300; kill $!; wait"] {
        sandbox.write("healthy.sh", script);
        record(&sandbox, "sh healthy.sh").ok();
        let tables = sandbox.tables("convert trace.bin --stats=run", &[]);
        tables.row("run", json!({"ending": "exited", "exit_status": 0}));
    }
}

#[test]
fn the_death_of_a_command_of_system_or_popen_is_seen() {
    let sandbox = Sandbox::new();
    for (call, cells) in [
        (r#"system("kill -9 $$")"#, json!({"ending": "child_killed", "signal": 9})),
        (r#"pclose(popen("kill -6 $$", "r"))"#, json!({"ending": "child_crashed", "signal": 6})),
        (r#"system(0); system("exit 1")"#, json!({"ending": "exited", "exit_status": 0})),
    ] {
        sandbox.write("runs.c", format!("#include <stdio.h>\n#include <stdlib.h>\nint main(void) {{ {call}; }}"));
        finish(sandbox.command("cc").args(["-w", "runs.c"])).ok();
        record(&sandbox, "./a.out").ok();
        sandbox.tables("convert trace.bin --stats=run", &[]).row("run", cells);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_rank_that_never_finalizes_breaks_the_run_whatever_the_status() {
    const WORDS: &str = "an MPI rank ended without reaching MPI_Finalize";
    for mpi in [Mpi::Open, Mpi::Mpich] {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, "tests/programs/mpi_late.c");
        let record_job = |name: &str, job: &str| {
            finish(&mut mpi.shell(&sandbox, &format!("$RECORD -o {name} -- sh -c '$MPIRUN -n 2 ./program {job}'")));
            sandbox.tables(&format!("convert {name} --stats=run"), &[])
        };
        record_job("whole.bin", "split | cat").row("run", json!({"ending": "exited", "exit_status": 0}));
        for (job, status) in [("abort 2>&1 | cat", 0), ("exit; true", 0), ("abort", 7)] {
            record_job("broken.bin", job).row("run", json!({"ending": "unfinalized", "exit_status": status}));
            let verdict = sandbox.tracemill("explain broken.bin", &[]).ok();
            assert!(verdict.lines().next().unwrap().contains(WORDS), "{mpi:?}, {job}: {verdict}");
            sandbox.write("broken.json", sandbox.tracemill("convert broken.bin --stats=run --json", &[]).ok());
            for sides in ["whole.bin broken.bin", "broken.json broken.bin"] {
                let gated = gate(&sandbox, sides);
                assert!(gated.status == Some(3) && gated.stderr.contains(WORDS), "{mpi:?}, {job}: {}", gated.stderr);
            }
        }
    }
}
