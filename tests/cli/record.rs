//! `record` as a launcher, and the function calls that it records.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

fn endings() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g -finstrument-functions", "tests/programs/endings.c");
    sandbox
}

fn calls(tables: &Tables, path: &[&str]) -> u64 {
    tables.row("calls", json!({"path": path}))["count"].as_u64().unwrap()
}

#[test]
fn however_a_program_ends_its_status_and_its_events_are_kept() {
    let sandbox = endings();
    let cases = [("return", true), ("exit", true), ("_exit", true), ("crash", false), ("kill", false)];
    for (mode, in_good_order) in cases {
        let plain = sandbox.command("./program").arg(mode).output().unwrap();
        let traced = record_command(&sandbox, &format!("./program {mode}")).output().unwrap();
        assert_eq!((traced.status.code(), traced.status.signal()), (plain.status.code(), plain.status.signal()));
        assert_eq!((&traced.stdout[..], &traced.stderr[..]), (&b"errno kept\n"[..], &b""[..]), "{mode}");
        let tables = all_tables(&sandbox);
        assert_eq!(calls(&tables, &["main", "step"]), 10, "{mode}");
        assert_eq!(tables.anomalies(), if in_good_order { vec![] } else { vec![("unfinished_state", 1)] }, "{mode}");
        assert!(!sandbox.listing().iter().any(|name| name.starts_with('.')));
    }
}

#[test]
fn a_recording_that_is_cut_keeps_its_names() {
    let sandbox = endings();
    record_with(&sandbox, "--no-samples --skip pipes", "./program").ok();
    let whole = std::fs::read(sandbox.path("trace.bin")).unwrap();
    sandbox.write("trace.bin", &whole[..whole.len() - 30]);
    let tables = all_tables(&sandbox);
    tables.row("anomalies", json!({"kind": "truncated_file"}));
    assert!(sum(&tables, "states", ("state", "step"), "count") > 0);
    assert_eq!(sum(&tables, "states", ("state", "(unknown)"), "count"), 0);
}

#[test]
fn names_are_stored_and_a_stripped_program_gives_offsets() {
    let sandbox = endings();
    record(&sandbox, "./program").ok();
    compile(&sandbox, "cc -s -finstrument-functions", "tests/programs/endings.c");
    let source = std::fs::read_to_string(repository("tests/programs/endings.c")).unwrap();
    let line = source.lines().position(|line| line.starts_with("static void step")).unwrap() + 1;
    let tables = all_tables(&sandbox);
    let place = tables.row("states", json!({"state": "step"}))["source"].as_str().unwrap();
    assert!(place.ends_with(&format!("endings.c:{line}")), "{place}");

    record(&sandbox, "./program").ok();
    assert_eq!(sum(&all_tables(&sandbox), "states", ("state", "program+0x"), "count"), 11);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_after_longjmp_is_not_filed_under_the_skipped_frames() {
    let sandbox = endings();
    record(&sandbox, "./program jump").ok();
    let tables = all_tables(&sandbox);
    assert_eq!([calls(&tables, &["main", "middle", "thrower"]), calls(&tables, &["main", "after_jump"])], [1, 1]);
    assert_eq!(tables.anomalies(), []);
}

#[test]
fn threads_and_children_end_up_in_one_file() {
    let sandbox = endings();
    record(&sandbox, "./program threads").ok();
    let tables = all_tables(&sandbox);
    tables.row("run", json!({"processes": 1, "threads": 301}));
    assert_eq!((calls(&tables, &["in_thread"]), tables.anomalies()), (300, vec![]));

    record(&sandbox, "./program children").ok();
    let tables = all_tables(&sandbox);
    tables.row("run", json!({"processes": 3, "threads": 3}));
    tables.row("thread_states", json!({"process": 0, "state": "step", "count": 11}));
    tables.row("thread_states", json!({"process": 1, "state": "in_child", "count": 1}));
    tables.row("thread_states", json!({"process": 2, "state": "step", "count": 10}));
    assert_eq!(tables.anomalies(), []);
}

#[test]
fn instrumented_signal_handlers_damage_nothing() {
    let sandbox = endings();
    // A fast machine makes enough calls to have them counted, and the handler must meet ones that are being recorded.
    record_with(&sandbox, "--no-budget", "./program alarms").ok();
    let tables = all_tables(&sandbox);
    let lost = tables.anomalies().iter().map(|(kind, _)| assert_eq!(*kind, "events_in_signal_handler")).count();
    assert!(lost > 0 || sum(&tables, "states", ("state", "on_alarm"), "count") >= 100);
}

fn program_sleeps(launcher: u32) -> bool {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let children = read(format!("/proc/{launcher}/task/{launcher}/children"));
    children.split_whitespace().any(|child| read(format!("/proc/{child}/stat")).contains("(program) S"))
}

/// A recording whose program has printed its first line and gone to sleep, sent a signal.
fn signalled(sandbox: &Sandbox, signal: &str) -> Child {
    let mut child = record_command(sandbox, "./program handle").stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    // Until then it may be in one of our hooks, where a handler is not recorded.
    eventually(|| program_sleeps(child.id()));
    finish(sandbox.command("sh").args(["-c", &format!("kill -{signal} {}", child.id())])).ok();
    child
}

#[test]
fn signals_are_passed_on_and_even_a_killed_launcher_leaves_the_trace() {
    let sandbox = endings();
    assert_eq!(signalled(&sandbox, "KILL").wait().unwrap().signal(), Some(9));
    eventually(|| !sandbox.listing().iter().any(|name| name.starts_with('.')));
    assert_eq!(calls(&all_tables(&sandbox), &["main", "step"]), 10);

    assert_eq!(signalled(&sandbox, "TERM").wait().unwrap().code(), Some(42));
    assert_eq!(calls(&all_tables(&sandbox), &["main", "on_term"]), 1);
}

#[test]
fn running_out_of_room_stops_the_recording_and_spares_the_program() {
    let sandbox = endings();
    let line = format!("ulimit -f 3000; exec '{}' record -- ./program long", binary());
    let finished = finish(sandbox.command("sh").args(["-c", &line]).env("XDG_CACHE_HOME", sandbox.path("cache")));
    assert!(finished.stderr.contains("recording stopped early"), "{}", finished.stderr);
    assert_eq!(finished.ok(), "errno kept\n");
    let tables = all_tables(&sandbox);
    assert!((10_000..400_000).contains(&calls(&tables, &["main", "step"])));
    assert!(tables.anomalies().contains(&("recording_stopped", 1)));
}

#[test]
#[ignore = "needs unshare, to mount a small disk"]
fn a_full_disk_still_gives_one_trace_of_all_processes() {
    let sandbox = endings();
    let script = "mkdir disk && mount -t tmpfs -o size=3m none disk \
        && \"$0\" record -o disk/trace.bin -- sh -c './program; ./program long' && cp disk/trace.bin .";
    let mut command = sandbox.command("unshare");
    command.args(["-rm", "sh", "-c", script, binary()]);
    let finished = finish(command.env("XDG_CACHE_HOME", sandbox.path("cache")));
    assert!(finished.stderr.contains("No space left"), "{}", finished.stderr);
    assert_eq!(finished.ok(), "errno kept\n".repeat(2));
    let tables = all_tables(&sandbox);
    tables.row("thread_states", json!({"process": 1, "state": "step", "count": 10}));
    assert!(calls(&tables, &["program", "main", "step"]) > 10_000);
    assert!(tables.anomalies().iter().all(|(kind, _)| ["recording_stopped", "unfinished_state"].contains(kind)));
}

#[test]
fn the_program_inherits_the_same_signals_and_descriptors() {
    let sandbox = Sandbox::new();
    for traps in ["", "trap '' PIPE INT;"] {
        let seen = |tool: &str| {
            let line = format!("{traps} {tool} grep -E 'Sig(Ign|Blk)' /proc/self/status; {tool} ls /proc/self/fd");
            let mut command = sandbox.command("sh");
            finish(command.args(["-c", &line, binary()]).env("XDG_CACHE_HOME", sandbox.path("cache"))).ok()
        };
        let plain = seen("");
        assert_eq!(seen("\"$0\" record --no-samples --"), plain);
        // glibc's `posix_spawn` leaves its own signal 33 ignored. That one brings the samples.
        assert_eq!(seen("\"$0\" record --"), plain.replace("SigIgn:\t00000001", "SigIgn:\t00000000"));
    }
}

#[test]
fn a_rank_goes_into_the_name_and_into_the_trace() {
    let sandbox = endings();
    for (variable, rank) in [("OMPI_COMM_WORLD_RANK", "5"), ("PMI_RANK", "2")] {
        finish(record_command(&sandbox, "./program").env(variable, rank)).ok();
    }
    let tables = sandbox.tables("convert trace.rank5.bin trace.rank2.bin --stats=thread_states", &[]);
    for rank in [2, 5] {
        tables.row("thread_states", json!({"process": rank, "state": "step", "count": 10}));
    }
}

#[test]
fn each_launchers_rank_is_found_before_one_that_it_inherits() {
    let sandbox = endings();
    let inherited = [("PMIX_RANK", "0"), ("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "2")];
    for (rank, variable) in (1..).zip(["PMI_RANK", "PMI_ID", "FLUX_TASK_RANK", "ALPS_APP_PE", "PALS_RANKID"]) {
        finish(record_command(&sandbox, "./program").envs(inherited).env(variable, rank.to_string())).ok();
        assert!(sandbox.path(format!("trace.rank{rank}.bin")).exists(), "{variable}");
    }
}

#[test]
fn files_of_an_earlier_run_are_left_out_with_a_warning() {
    let sandbox = endings();
    std::fs::create_dir(sandbox.path("run")).unwrap();
    finish(&mut record_command_with(&sandbox, "-o run/serial.bin", "./program")).ok();
    for size in [4, 2] {
        for rank in 0..size {
            let variables = [("PMI_RANK", rank.to_string()), ("PMI_SIZE", size.to_string())];
            finish(record_command_with(&sandbox, "-o run/t.bin", "./program").envs(variables)).ok();
        }
    }
    let warning = sandbox.tracemill("convert run --stats=run", &[]).stderr;
    assert!(warning.contains("left out run/serial.bin and 2 more: recorded in an earlier run"), "{warning}");
    sandbox.tables("convert run --stats=run", &[]).row("run", json!({"processes": 2}));
}

#[test]
fn an_earlier_recording_cannot_pass_for_a_run_that_left_none() {
    let sandbox = endings();
    record(&sandbox, "./program").ok();
    let earlier = std::fs::read(sandbox.path("trace.bin")).unwrap();
    let finished = record_with(&sandbox, "--skip calls,blocking --no-samples", "./program");
    assert!(finished.stderr.contains("renamed to trace.bin.replaced"), "{}", finished.stderr);
    assert_eq!(finished.ok(), "errno kept\n");
    assert!(std::fs::read(sandbox.path("trace.bin.replaced")).unwrap() == earlier);
    sandbox.tracemill("explain trace.bin", &[]).fails(1, &["trace.bin"]);
    sandbox.tracemill("explain .", &[]).fails(1, &["holds no trace"]);
}

#[test]
fn a_run_with_nothing_to_record_says_so_and_keeps_another_file() {
    let sandbox = Sandbox::new();
    sandbox.write("trace.bin", "earlier");
    let finished = record_with(&sandbox, "--force --no-samples", "false");
    assert_eq!(finished.status, Some(1));
    assert!(finished.stderr.contains("nothing was recorded") && finished.stderr.contains("statically"));
    record_with(&sandbox, "--force", "./absent").fails(127, &["cannot run ./absent"]);
    sandbox.tracemill("record -o absent/trace.bin -- true", &[]).fails(1, &["cannot write absent/trace.bin"]);
    assert_eq!((sandbox.read("trace.bin"), sandbox.listing().len()), ("earlier".into(), 2));
}

fn check_annotations(compiler: &str) {
    let sandbox = Sandbox::new();
    compile(&sandbox, compiler, "tests/programs/annotated.c");
    assert_eq!(finish(&mut sandbox.command("./program")).ok(), "clock off\n");
    assert_eq!(record(&sandbox, "./program").ok(), "clock runs\n");
    let tables = all_tables(&sandbox);
    tables.row("timers", json!({"timer": "Descent", "count": 400, "description": "Calls itself"}));
    tables.row("counter_totals", json!({"counter": "Visits", "context": "solver", "total": 1200}));
    tables.row("counter_totals", json!({"counter": "Ignored", "context": "Main loop", "total": 0}));
    assert_eq!(tables.anomalies(), [("bad_annotation", 1), ("unclaimed_code", 1)]);
    let dump = sandbox.tracemill("dump trace.bin", &[]).ok();
    let own: String = dump.lines().filter(|line| line.contains("\t0x101\t")).collect();
    assert!(own.replace(' ', "").contains("07000000ffffffff"), "{own}");
}

#[test]
fn annotations_need_no_linking_and_do_nothing_outside_a_recording() {
    check_annotations("cc -O2 -std=c99 -pedantic -Wconversion");
    check_annotations("cc -fno-pie -no-pie -finstrument-functions");
}

#[test]
#[ignore = "needs g++ and clang"]
fn the_header_is_cpp_too() {
    check_annotations("g++ -O2 -std=c++11 -pedantic");
    check_annotations("clang++ -O2 -std=c++20 -pedantic");
}

#[test]
fn dump_gives_every_event_and_the_first_is_the_version() {
    let sandbox = endings();
    for mode in ["threads", "children", "long", "kill"] {
        record(&sandbox, &format!("./program {mode}"));
        let printed = sandbox.tracemill("dump trace.bin", &[]).ok();
        let events: Vec<_> = printed.lines().filter(|line| line.contains("\t0x544d")).collect();
        assert!(events[0].contains("0x544d0000\trecording\twords\t0x2 "), "{}", events[0]);
        all_tables(&sandbox).row("run", json!({"events": events.len()}));
    }
}
