//! Programs that recording could harm give the same output and status as they do alone.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

const SIGNAL_STACKS: &str = "tests/programs/signal_stacks.c";

fn confined() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O1 -g", "tests/programs/confined.c");
    sandbox
}

/// The lines that `record` itself prints.
fn notes(finished: &Finished) -> Vec<&str> {
    finished.stderr.lines().filter(|line| !line.contains("TRACEMILL_SAMPLE_RATE needs")).collect()
}

#[test]
fn a_program_sees_its_own_signal_stacks_masks_and_handlers_and_is_sampled_throughout() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O2 -g -rdynamic -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2", SIGNAL_STACKS);
    for case in cases_of(SIGNAL_STACKS) {
        for rate in SAMPLE_RATES {
            let recorded = as_alone(&sandbox, rate, &format!("$RECORD ./program {case}"));
            assert_eq!((recorded.status, notes(&recorded)), (Some(0), vec![]), "{case} at {rate}");
            let tables = all_tables(&sandbox);
            // It burns 120 ms, which is 12 ticks of the slowest kernel.
            assert!(sum(&tables, "functions", ("function", "burn"), "samples") >= 6, "{case} at {rate}");
            let mut paths = tables.rows("profile").iter().map(|row| row["path"].as_array().unwrap());
            assert!(!paths.any(|path| path.contains(&json!("burn")) && path[0] == "(unknown callers)"), "{case}");
        }
    }
}

#[test]
#[ignore = "needs qemu-user, gcc for aarch64, and Rust for it in target/rust-aarch64"]
fn handlers_and_exec_are_as_alone_on_aarch64() {
    let sandbox = Sandbox::new();
    let emulator = "env -u LD_PRELOAD qemu-aarch64 -L /usr/aarch64-linux-gnu";
    let preload = format!("${{RECORD:+-E LD_PRELOAD={}}}", library_for_aarch64());
    compile(&sandbox, "aarch64-linux-gnu-gcc -O2 -g -rdynamic", SIGNAL_STACKS);
    // The emulator has no stacks that disarm, and threads of its own.
    for case in ["actions", "masked_waits", "tight_stack", "large_handler", "storm", "repair", "system_calls"] {
        let recorded = as_alone(&sandbox, "0", &format!("$RECORD {emulator} {preload} ./program {case}"));
        assert_eq!(recorded.status, Some(0), "{case}");
        assert!(sum(&all_tables(&sandbox), "functions", ("function", "burn"), "samples") > 0, "{case}");
    }
    compile(&sandbox, "aarch64-linux-gnu-gcc -O1", "tests/programs/confined.c");
    let recorded = as_alone(&sandbox, "0", &format!("$RECORD {emulator} {preload} ./program every_exec /bin/echo"));
    assert_eq!(recorded.stdout.matches("a b c d e f g\n").count(), 11);
}

#[test]
fn thousands_of_threads_leave_the_program_its_mappings() {
    let sandbox = confined();
    let mappings = |finished: Finished| finished.ok().split(' ').next().unwrap().parse::<u64>().unwrap();
    let alone = mappings(finish(sandbox.command("./program").args(["live_threads", "3000"])));
    let recorded = mappings(record(&sandbox, "./program live_threads 3000"));
    assert!(recorded < alone + 150, "{alone} mappings, and {recorded} when recorded");
    all_tables(&sandbox).row("states", json!({"state": "pthread_barrier_wait", "count": 6002}));
}

#[test]
#[ignore = "needs unshare, for a count of pending signals that no other test shares"]
fn a_low_limit_on_signals_is_left_to_the_program() {
    let sandbox = confined();
    let line =
        "unshare -r bash -c 'ulimit -i 64; exec $0 $1 $2 $3 ./program live_threads 100' ${RECORD:-env} | cut -d' ' -f2";
    let recorded = as_alone(&sandbox, "0", line);
    assert!(recorded.stdout == "40\n" && recorded.stderr.contains("ulimit -i"), "{}", recorded.stderr);
}

#[test]
fn a_short_thread_takes_under_500_bytes() {
    let sandbox = confined();
    for threads in [2000, 5000, 7000] {
        record(&sandbox, &format!("./program short_threads {threads}")).ok();
        let size = std::fs::metadata(sandbox.path("trace.bin")).unwrap().len();
        assert!(size < 500 * threads, "{size} bytes for {threads} threads");
        let tables = sandbox.tables("convert trace.bin --stats=run,states --strict", &[]);
        tables.row("run", json!({"threads": threads + 1}));
        tables.row("states", json!({"state": "pthread_join", "count": threads}));
    }
}

#[test]
#[ignore = "needs unshare, to be without the right to lock any amount"]
fn mlockall_has_the_whole_of_its_limit() {
    let sandbox = confined();
    for (limit, output) in [(8192, "mlockall 0\nmore 1\nlocked 1\n"), (512, "mlockall 12\nmore 1\nlocked 0\n")] {
        let line = format!("ulimit -l {limit}; unshare -r $RECORD ./program lock_memory");
        assert_eq!(as_alone(&sandbox, "0", &line).ok(), output);
    }
}

#[test]
#[ignore = "needs unshare, and root's right to lock any amount"]
fn mlockall_stops_the_recording_only_where_the_limit_binds() {
    let sandbox = confined();
    for (start, cut_short) in [("unshare -r", 1), ("", 0)] {
        as_alone(&sandbox, "0", &format!("ulimit -l 8192; {start} $RECORD ./program lock_memory")).ok();
        sandbox.tables("convert trace.bin --stats=run", &[]).row("run", json!({"cut_short": cut_short}));
    }
}

#[test]
fn no_sandbox_kills_a_program_for_our_system_calls() {
    let sandbox = confined();
    compile_as(&sandbox, "cc -O1 -static", "tests/programs/confined.c", "static");
    let lines = ["./program strict_sandbox", "./program handler_in_sandbox", "./program run_in_sandbox echo done"];
    for line in lines.into_iter().chain(["./static run_in_sandbox echo done"]) {
        for rate in SAMPLE_RATES {
            let recorded = as_alone(&sandbox, rate, &format!("$RECORD {line}"));
            assert!(recorded.status == Some(0) && recorded.stderr.contains("sandbox"), "{line}: {}", recorded.stderr);
        }
    }
}

#[test]
#[ignore = "needs unshare, for the right to make a PID namespace"]
fn the_first_process_of_a_pid_namespace_is_the_programs() {
    let recorded = as_alone(&confined(), "0", "unshare -r $RECORD ./program pid_namespace");
    assert_eq!(recorded.ok(), "unshare 0\nthe child is 1\nfork 1\n");
}

#[test]
fn a_mapping_of_an_emptied_file_is_never_touched() {
    assert_eq!(as_alone(&confined(), "0", "$RECORD ./program code_after_file").ok(), "done\n");
}

#[test]
fn a_late_library_finds_no_mpi_and_needs_no_lock_that_a_fork_has_left_held() {
    let sandbox = confined();
    let source = "int MPI_Init(int *, char ***) __attribute__((weak));
        int run(void) {
            int members = 0;
            _Pragma(\"omp parallel num_threads(2) reduction(+: members)\") members++;
            return members + 10 * (MPI_Init != 0);
        }";
    sandbox.write("late.c", source);
    finish(sandbox.command("cc").args(["-shared", "-fPIC", "-fopenmp", "late.c", "-o", "late.so"])).ok();
    assert_eq!(as_alone(&sandbox, "0", "$RECORD ./program late_library ./late.so").ok(), "2\nstatus 0\n");
    assert_eq!(sum(&all_tables(&sandbox), "states", ("state", "OpenMP region"), "count"), 2);
}

#[test]
fn every_form_of_exec_passes_its_arguments_and_the_recorder_on() {
    let sandbox = confined();
    sandbox.write("show.sh", "#!/bin/sh\necho \"$@\"; grep -c recorder- /proc/$$/maps >> loaded; true");
    let recorded = as_alone(&sandbox, "0", "chmod +x show.sh; rm -f loaded; $RECORD ./program every_exec ./show.sh");
    assert_eq!(recorded.ok().matches("a b c d e f g\n").count(), 11);
    assert!(sandbox.read("loaded").lines().all(|count| count != "0"));
}

#[test]
#[ignore = "needs musl-gcc, and gcc for 32 bits"]
fn a_program_that_cannot_take_the_recorder_runs_as_alone_with_one_note() {
    for (compiler, reason) in [("musl-gcc", "musl"), ("cc -m32", "32-bit")] {
        let sandbox = confined();
        let source = "int puts(const char *); char *getenv(const char *);
            int main(int count, char **words) { puts(getenv(\"LD_PRELOAD\") ? \"preloaded\" : words[count - 1]); }";
        sandbox.write("foreign.c", source);
        finish(sandbox.command("sh").args(["-c", &format!("{compiler} foreign.c -o foreign")])).ok();
        sandbox.write("script", format!("#!{}", sandbox.path("foreign").display()));
        let starts =
            ["./foreign", "./script", "sh -c 'PATH=.:$PATH env foreign; ./script'", "./program every_exec ./foreign"];
        for start in starts {
            let recorded = as_alone(&sandbox, "0", &format!("rm -f trace.bin; chmod +x script; $RECORD {start}"));
            let notes = notes(&recorded);
            assert!(recorded.status == Some(0) && notes.len() == 1 && notes[0].contains(reason), "{start}: {notes:?}");
        }
    }
}

#[test]
#[ignore = "needs root, to become another user"]
fn a_program_under_another_user_runs_as_alone() {
    let sandbox = confined();
    for start in ["runuser -u nobody -- echo hello", "setpriv --reuid 65534 echo hello", "./program shell_as_nobody"] {
        let recorded = as_alone(&sandbox, "0", &format!("$RECORD {start}"));
        let notes = notes(&recorded);
        assert!(
            recorded.status == Some(0) && notes.len() == 1 && notes[0].contains("another user"),
            "{start}: {notes:?}"
        );
    }
}

#[test]
fn a_static_program_is_known_before_it_runs_and_keeps_its_status() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "static.c",
        "int dprintf(int, const char *, ...); int main(int count) { dprintf(2, \"ran\\n\"); return count - 1; }",
    );
    finish(sandbox.command("cc").args(["-w", "-static", "static.c"])).ok();
    for (line, status) in [("record -- ./a.out", 0), ("explain -- ./a.out", 0), ("explain -- ./a.out 1 2", 2)] {
        let finished = finish(sandbox.tracemill_command(line, &[]).env("XDG_CACHE_HOME", sandbox.path("cache")));
        let lines = notes(&finished);
        assert!(lines.len() == 2 && lines[0].contains("linked statically") && lines[1] == "ran", "{lines:?}");
        assert_eq!(finished.status, Some(status));
    }
}

#[test]
fn a_static_program_that_another_starts_gets_one_warning() {
    let sandbox = confined();
    sandbox.write("static.c", "int puts(const char *); int main(void) { puts(\"ran\"); }");
    finish(sandbox.command("cc").args(["-static", "static.c"])).ok();
    for start in ["sh -c './a.out; ./a.out; true'", "env ./a.out", "./program every_exec ./a.out"] {
        let recorded = as_alone(&sandbox, "0", &format!("$RECORD {start}"));
        assert_eq!(notes(&recorded), ["tracemill: warning: some programs ran unrecorded: they are linked statically"]);
    }
}

#[test]
#[ignore = "needs root, to give a file to another user"]
fn a_set_id_program_that_another_starts_gets_one_warning() {
    let sandbox = Sandbox::new();
    for mode in ["u+s", "g+s"] {
        let setup = format!("rm -f own; cp /bin/echo own; chown 65534:65534 own; chmod {mode} own");
        let recorded = as_alone(&sandbox, "0", &format!("{setup}; $RECORD sh -c './own ran; true'"));
        let notes = notes(&recorded);
        assert!(notes.len() == 1 && notes[0].contains("set-user-ID or set-group-ID"), "{notes:?}");
    }
}

#[test]
#[ignore = "needs setarch"]
fn a_kernel_whose_timers_interrupt_calls_gets_none() {
    let sandbox = Sandbox::new();
    let timers =
        |start: &str| finish(&mut shell(&sandbox, "0", &format!("{start} $RECORD cat /proc/self/timers"))).ok();
    assert!(timers("").contains("signal: 33"));
    assert_eq!(timers("setarch --uname-2.6"), "");
}
