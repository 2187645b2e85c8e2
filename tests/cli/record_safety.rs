//! The rules of `docs/contributing/recording-safety.md`: stacks, handlers, `fork`, descriptors, the disk and signals.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};

const HAZARDS: &str = "tests/programs/hazards.c";

fn hazards() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g -finstrument-functions -Wl,-z,now", HAZARDS);
    sandbox
}

/// Records a case that must succeed in silence, under many samples.
#[track_caller]
fn survives(sandbox: &Sandbox, case: &str) -> Tables {
    let mut command = record_command(sandbox, &format!("./program {case}"));
    let finished = finish(command.env("TRACEMILL_SAMPLE_RATE", HIGH_SAMPLE_RATE));
    let is_silent = finished.stderr.lines().all(|line| line.contains("TRACEMILL_SAMPLE_RATE needs"));
    assert!(finished.status == Some(0) && is_silent, "{case}: {:?} {}", finished.status, finished.stderr);
    all_tables(sandbox)
}

fn count(tables: &Tables, state: &str) -> u64 {
    tables.row("states", json!({"state": state}))["count"].as_u64().unwrap()
}

#[test]
fn the_smallest_stacks_are_enough() {
    let sandbox = hazards();
    assert_eq!(count(&survives(&sandbox, "small_thread 1000"), "step"), 1000);
    assert_eq!(count(&survives(&sandbox, "small_signal_stack 1000"), "step"), 1000);
}

#[test]
fn a_hook_takes_under_2_kib_of_stack() {
    let sandbox = hazards();
    for case in ["stack_use", "stack_use_with_threads"] {
        let used = |finished: Finished| finished.ok().trim().parse::<u64>().unwrap();
        let plain = used(finish(sandbox.command("./program").arg(case)));
        let recorded = used(record(&sandbox, &format!("./program {case} 100000")));
        assert!(recorded < plain + 2048, "{case}: {plain} bytes, and {recorded} when recorded");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_handler_may_jump_within_itself_or_out() {
    let sandbox = hazards();
    for case in ["jumps_within_handler", "jumps_within_signal_stack", "jumps_out_of_handler"] {
        assert_eq!(count(&survives(&sandbox, case), "first_seen_late"), 1, "{case}");
    }
}

#[test]
fn a_child_needs_none_of_the_loaders_locks() {
    let tables = survives(&hazards(), "fork_beside_loader");
    tables.row("thread_states", json!({"process": 1, "state": "first_seen_late", "count": 1}));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn children_that_no_fork_handler_sees_stay_out_of_their_parents_events() {
    let sandbox = hazards();
    for (case, steps) in [("vforks", 3000), ("raw_fork", 1000)] {
        let tables = survives(&sandbox, &format!("{case} 1000"));
        tables.row("calls", json!({"path": [case, "steps", "step"], "count": steps}));
        assert_eq!(tables.anomalies(), []);
    }
}

#[test]
fn recording_goes_on_when_the_program_has_no_descriptor_left() {
    let tables = survives(&hazards(), "no_descriptors 100000");
    assert_eq!([count(&tables, "step"), count(&tables, "first_seen_late")], [100_000, 1]);
}

#[test]
fn the_programs_descriptors_are_never_taken_or_written_to() {
    let sandbox = hazards();
    assert_eq!(count(&survives(&sandbox, "descriptor_race 300000"), "step"), 300_000);

    let finished = record(&sandbox, "./program data_on_stderr");
    assert_eq!(finished.stderr.lines().count(), 1, "{}", finished.stderr);
    assert!(finished.stderr.contains("5 processes: recording stopped early"), "{}", finished.stderr);
    finished.ok();
}

#[test]
#[ignore = "needs unshare, to mount a small disk"]
fn a_nearly_full_disk_keeps_room_for_the_program() {
    let sandbox = hazards();
    let script = "mkdir disk && mount -t tmpfs -o size=2m none disk && \"$0\" record -o disk/trace.bin -- \
        sh -c 'for i in $(seq 200); do ./program small_thread 3000; done; ./program fill_disk 1000000' && cp disk/trace.bin .";
    let mut command = sandbox.command("unshare");
    command.args(["-rm", "sh", "-c", script, binary()]);
    let finished = finish(command.env("XDG_CACHE_HOME", sandbox.path("cache")));
    assert_eq!(finished.stderr.lines().count(), 1, "{}", finished.stderr);
    assert!(finished.stderr.contains("No space left"), "{}", finished.stderr);
    finished.ok();
    assert!(count(&all_tables(&sandbox), "step") >= 3000);
}

#[test]
fn recording_stops_before_a_sandbox_could_kill_the_program_for_it() {
    let sandbox = hazards();
    let finished = record(&sandbox, "./program sandboxed 10000");
    assert!(finished.stderr.contains("as for a sandbox"), "{}", finished.stderr);
    finished.ok();
    assert_eq!(count(&all_tables(&sandbox), "sandboxed"), 1);
}

#[test]
fn a_recording_stays_within_its_largest_size() {
    let sandbox = hazards();
    for (size, bytes) in [("64KiB", 64 << 10), ("5M", 5_000_000)] {
        let finished = record_with(&sandbox, &format!("--max-size {size}"), "./program small_thread 1000000");
        assert!(finished.stderr.contains("reached --max-size"), "{}", finished.stderr);
        finished.ok();
        let written = std::fs::metadata(sandbox.path("trace.bin")).unwrap().len();
        let tables = all_tables(&sandbox);
        // Before they are compressed, a call's two events take 36 bytes.
        let events = tables.rows("run")[0]["events"].as_u64().unwrap();
        assert!(written <= bytes && 18 * events >= bytes / 2, "{written} bytes and {events} events for {size}");
        assert!(tables.anomalies().contains(&("recording_stopped", 1)));
    }
    record_with(&sandbox, "--max-size lots", "true").fails(2, &["500M"]);
}

#[test]
fn a_run_outgrows_its_largest_size_as_it_is_compressed_and_a_kill_loses_nothing() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O1", "tests/programs/paced.c");
    // That is 66 MB of events. It pauses whenever they take over 60% of the room.
    let finished = record_with(&sandbox, "--max-size 60M --no-samples", "./program 3000000 36000000");
    assert!(!finished.stderr.contains("--max-size"), "{}", finished.stderr);
    let tables = sandbox.tables("convert trace.bin --stats", &[]);
    assert_eq!(tables.row("anomalies", json!({"kind": "unclaimed_code"}))["count"], 3_000_000);
    assert!(tables.anomalies().iter().all(|(kind, _)| *kind == "unclaimed_code"), "{:?}", tables.anomalies());
    assert!(std::fs::metadata(sandbox.path("trace.bin")).unwrap().len() < 12_000_000);
}

#[test]
fn names_are_true_or_else_offsets() {
    let sandbox = hazards();
    compile_as(&sandbox, "cc -shared -fPIC -finstrument-functions", HAZARDS, "libsteps.so");
    finish(record_command(&sandbox, "./program library_after_chdir").env("LD_LIBRARY_PATH", ".")).ok();
    assert_eq!(count(&all_tables(&sandbox), "in_library"), 1);

    for flags in ["", "-Wl,--build-id=none"] {
        let build = |name| {
            format!(
                "echo 'void {name}(void) {{}} int main() {{ {name}(); }}' | cc -xc - -finstrument-functions {flags}"
            )
        };
        sandbox.write("twice.sh", format!("{}; ./a.out; {}; ./a.out", build("first"), build("second")));
        let finished = record(&sandbox, "sh twice.sh");
        assert!(finished.stderr.contains("a.out changed or vanished"), "{}", finished.stderr);
        let tables = all_tables(&sandbox);
        assert_eq!([count(&tables, "second"), sum(&tables, "states", ("state", "a.out+0x"), "count")], [1, 2]);
    }
}

#[test]
fn a_library_between_the_segments_of_another_object_has_its_own_names() {
    let sandbox = Sandbox::new();
    // The program's code is at 4 MiB and its data at 6 MiB. The loader of glibc 2.28 has such a gap too.
    compile(&sandbox, "cc -finstrument-functions -no-pie -Wl,-z,max-page-size=0x200000,-z,noseparate-code", HAZARDS);
    let in_gap = "cc -shared -fPIC -finstrument-functions -Wl,-z,max-page-size=0x1000,-Ttext-segment=0x500000";
    compile_as(&sandbox, in_gap, HAZARDS, "libsteps.so");
    finish(record_command(&sandbox, "./program library_after_chdir").env("LD_LIBRARY_PATH", ".")).ok();
    assert_eq!(count(&all_tables(&sandbox), "in_library"), 1);
}

#[test]
fn a_cut_recording_keeps_all_its_names_however_many() {
    let sandbox = Sandbox::new();
    let functions: String = (0..500).map(|index| format!("void function_{index}(void) {{}}\n")).collect();
    let calls: String = (0..500).map(|index| format!("function_{index}();")).collect();
    sandbox.write("many.c", format!("{functions} int main() {{ for (int i = 0; i < 100; i++) {{ {calls} }} }}"));
    finish(sandbox.command("cc").args(["-finstrument-functions", "many.c"])).ok();
    record(&sandbox, "./a.out").ok();
    let whole = std::fs::read(sandbox.path("trace.bin")).unwrap();
    sandbox.write("trace.bin", &whole[..whole.len() / 2]);
    let tables = all_tables(&sandbox);
    assert!(count(&tables, "function_499") > 10);
    assert_eq!(tables.rows("states").len(), 501);
}

#[test]
fn a_recording_starts_when_its_process_does() {
    let tables = survives(&hazards(), "late_start");
    assert!(tables.rows("run")[0]["duration_ns"].as_u64().unwrap() >= 200_000_000);
}

/// The case `count_signals` under `record`, in a process group of their own.
struct Counter {
    record: Child,
    output: BufReader<ChildStdout>,
    program: i64,
}

impl Counter {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = record_command(sandbox, "./program count_signals");
        let mut record = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(record.stdout.take().unwrap());
        let mut counter = Self { record, output, program: 0 };
        counter.program = counter.read();
        counter
    }

    fn read(&mut self) -> i64 {
        self.output.by_ref().lines().next().unwrap().unwrap().parse().unwrap()
    }

    fn signals(&mut self) -> i64 {
        self.record.stdin.as_mut().unwrap().write_all(b".").unwrap();
        self.read()
    }

    fn end(mut self) {
        drop(self.record.stdin.take());
        assert!(self.record.wait().unwrap().success());
    }
}

fn send(sandbox: &Sandbox, signal: &str, target: i64) {
    finish(sandbox.command("bash").args(["-c", &format!("kill -s {signal} -- {target}")])).ok();
}

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_record_or_to_its_group() {
    let sandbox = hazards();
    let mut counter = Counter::start(&sandbox);
    let record = i64::from(counter.record.id());
    let sendings = [("TERM", -record), ("TERM", record), ("RTMIN", -record), ("TERM", -record), ("RTMIN", record)];
    for (sent, (signal, target)) in (1..).zip(sendings) {
        send(&sandbox, signal, target);
        eventually(|| counter.signals() >= sent);
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert_eq!(counter.signals(), sent);
    }
    counter.end();
}

#[test]
fn a_signal_to_every_process_whose_command_line_matches_arrives_once() {
    let sandbox = hazards();
    let mut counter = Counter::start(&sandbox);
    let record = counter.record.id();
    let children = std::fs::read_to_string(format!("/proc/{record}/task/{record}/children")).unwrap();
    for (sent, pattern) in (1..).zip(["count_signals", " record "]) {
        let matches = |id: &&str| {
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/cmdline")).unwrap())
                .replace('\0', " ")
                .contains(pattern)
        };
        let others = Vec::from_iter(children.split_whitespace().filter(matches)).join(" ");
        finish(sandbox.command("bash").args(["-c", &format!("kill -s TERM {record} {others}")])).ok();
        eventually(|| counter.signals() >= sent);
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert_eq!(counter.signals(), sent, "{pattern}");
    }
    counter.end();
}

#[test]
fn record_and_the_program_stop_and_go_on_together() {
    let sandbox = hazards();
    let counter = Counter::start(&sandbox);
    let record = i64::from(counter.record.id());
    let is_stopped = |pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T");
    for (signal, target) in [("TSTP", record), ("TSTP", -record), ("STOP", counter.program)] {
        send(&sandbox, signal, target);
        eventually(|| is_stopped(record) && is_stopped(counter.program));
        send(&sandbox, "CONT", target);
        eventually(|| !is_stopped(record) && !is_stopped(counter.program));
    }
    // The program stops again before record has seen the signal that let both go on.
    let go_on_and_stop = format!("kill -s CONT -- -{record}; kill -s STOP {}", counter.program);
    for _ in 0..50 {
        finish(sandbox.command("bash").args(["-c", &go_on_and_stop])).ok();
        eventually(|| is_stopped(record) && is_stopped(counter.program));
    }
    send(&sandbox, "CONT", -record);
    counter.end();
}

#[test]
fn no_signal_leaves_a_folder_behind() {
    let sandbox = hazards();
    for signal in ["HUP", "ABRT", "KILL"] {
        let mut counter = Counter::start(&sandbox);
        send(&sandbox, signal, -i64::from(counter.record.id()));
        assert!(!counter.record.wait().unwrap().success());
        eventually(|| !sandbox.listing().iter().any(|name| name.starts_with('.')));
        assert_eq!(count(&all_tables(&sandbox), "count_signals"), 1);
        std::fs::remove_file(sandbox.path("trace.bin")).unwrap();
    }
}

#[test]
fn two_records_cannot_write_one_trace() {
    let sandbox = hazards();
    let counter = Counter::start(&sandbox);
    record(&sandbox, "./program small_thread").fails(1, &["trace.bin", "another tracemill record"]);
    counter.end();
    assert_eq!(count(&all_tables(&sandbox), "count_signals"), 1);
}

#[test]
fn a_program_that_deletes_the_recording_is_told_so() {
    let sandbox = hazards();
    sandbox.write("clean.sh", "./program small_thread; rm -r .tracemill-*");
    let finished = record(&sandbox, "sh clean.sh");
    assert!(!finished.stderr.contains("kept in"), "{}", finished.stderr);
    finished.fails(1, &["the program deleted"]);
}
