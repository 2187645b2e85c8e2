//! Samples, call paths, long sleeps and file I/O, and threads' use of the machine.

use crate::support::mpi::Mpi;
use crate::support::readers::perfetto_query;
use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};

const SOURCE: &str = "tests/programs/sampled.c";
const MILLISECOND: u64 = 1_000_000;

fn built_with(line: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, line, SOURCE);
    sandbox
}

fn optimised() -> Sandbox {
    built_with("cc -O2 -g -fopenmp")
}

fn recorded(sandbox: &Sandbox, case: &str) -> Tables {
    let finished = record(sandbox, &format!("./program {case}"));
    assert_eq!((finished.status, finished.stderr.as_str()), (Some(0), ""));
    let tables = all_tables(sandbox);
    assert_eq!(tables.anomalies(), []);
    tables
}

fn number(row: &Value, column: &str) -> u64 {
    row[column].as_u64().unwrap()
}

fn samples(tables: &Tables, path: &[&str]) -> u64 {
    number(tables.row("profile", json!({"path": path})), "samples")
}

/// The samples of all paths with a frame whose name starts so.
fn samples_under(tables: &Tables, frame: &str) -> u64 {
    let has_frame =
        |row: &&Value| row["path"].as_array().unwrap().iter().any(|name| name.as_str().unwrap().starts_with(frame));
    tables.rows("profile").iter().filter(has_frame).map(|row| number(row, "samples")).sum()
}

fn line_of(text: &str) -> usize {
    std::fs::read_to_string(repository(SOURCE)).unwrap().lines().position(|line| line.contains(text)).unwrap() + 1
}

#[track_caller]
fn check_serial(tables: &Tables) {
    let [heavy, light] = ["heavy", "light"].map(|function| samples(tables, &["main", "step", function, "burn"]));
    // They do three parts of the work and one. Other programs may slow either down.
    assert!(light > 0 && heavy > light, "{heavy} and {light} samples");
    for (function, definition) in [("burn", "void burn("), ("step", "void step(")] {
        let source = tables.row("functions", json!({"function": function}))["source"].as_str().unwrap();
        assert!(source.ends_with(&format!("sampled.c:{}", line_of(definition))), "{source}");
    }
}

#[test]
fn an_optimised_serial_program_has_its_functions_named() {
    let sandbox = optimised();
    let tables = recorded(&sandbox, "serial");
    check_serial(&tables);
    assert_eq!(sum(&tables, "states", ("state", "heavy"), "count"), 0);

    assert!(
        record_with(&sandbox, "--no-samples --skip blocking", "./program serial")
            .stderr
            .contains("nothing was recorded")
    );
    record(&sandbox, "true").ok();
    all_tables(&sandbox).row("run", json!({"processes": 1}));
    sandbox.write("script.sh", "true; ls >/dev/null; ./program serial; ls");
    record(&sandbox, "sh script.sh").ok();
    let tables = all_tables(&sandbox);
    let commands = Vec::from_iter(tables.rows("processes").iter().map(|row| &row["command"]));
    assert_eq!(commands, ["sh", "ls", "program", "ls"]);
}

#[test]
fn a_separate_debug_file_is_found_and_a_stripped_function_has_one_name() {
    let sandbox = optimised();
    let symbols = finish(sandbox.command("nm").arg("program")).ok();
    let split = "objcopy --only-keep-debug program program.dbg && objcopy -S --add-gnu-debuglink=program.dbg program";
    finish(sandbox.command("sh").args(["-c", split])).ok();
    check_serial(&recorded(&sandbox, "serial"));

    std::fs::remove_file(sandbox.path("program.dbg")).unwrap();
    let path = ["main", "step", "heavy"].map(|function| {
        let address = symbols.lines().find_map(|line| line.strip_suffix(&format!(" T {function}"))).unwrap();
        format!("program+0x{}", address.trim_start_matches('0'))
    });
    assert!(samples(&recorded(&sandbox, "serial"), &path.each_ref().map(String::as_str)) > 10);
}

fn check_openmp(compiler: &str) {
    let tables = recorded(&built_with(compiler), "openmp");
    let state = |start: &str| {
        let mut names = tables.rows("states").iter().map(|row| row["state"].as_str().unwrap());
        names.find(|name| name.starts_with(start)).unwrap()
    };
    let region = state("OpenMP region");
    let in_body = samples(&tables, &["main", "solve", region, "light", "burn"]);
    let in_task = samples(&tables, &["main", "solve", region, state("OpenMP task "), "light", "burn"]);
    assert!(in_body > 0 && in_task > 0);
    assert_eq!(samples_under(&tables, "light"), in_body + in_task);
    tables.row("profile", json!({"path": ["main", "solve", region, "OpenMP barrier"]}));
    tables.row("profile", json!({"path": ["main", "solve", region, "contend", "OpenMP critical wait"]}));
    tables.row("profile", json!({"path": ["main", "solve", "OpenMP join wait"]}));
}

#[test]
#[ignore = "needs clang and libomp"]
fn a_runtime_that_yields_at_a_lock_keeps_the_path_of_its_wait() {
    let sandbox = built_with("clang -O2 -g -fopenmp");
    let mut command = record_command(&sandbox, "./program openmp");
    finish(command.env("KMP_USE_YIELD", "1").env("TRACEMILL_SAMPLE_RATE", HIGH_SAMPLE_RATE)).ok();
    let paths = sandbox.tracemill("convert trace.bin --stats=profile --csv", &[]).ok();
    assert!(paths.contains("contend > OpenMP critical wait"), "{paths}");
}

#[test]
fn a_sample_never_calls_the_programs_mmap() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -rdynamic", "tests/programs/own_mmap.c");
    record(&sandbox, "./program").ok();
    assert!(sum(&all_tables(&sandbox), "functions", ("function", ""), "samples") > 0);
}

#[test]
fn a_workers_stack_continues_from_the_fork() {
    check_openmp("cc -O2 -g -fopenmp");
}

#[test]
#[ignore = "needs clang and libomp"]
fn a_workers_stack_continues_from_the_fork_under_libomp() {
    check_openmp("clang -O2 -g -fopenmp");
}

#[test]
fn a_thread_has_stacks_of_its_own_and_a_wait_has_its_path() {
    let tables = recorded(&optimised(), "threads");
    assert!(samples(&tables, &["worker", "light", "burn"]) > 0);
    tables.row("profile", json!({"path": ["main", "run_threads", "pthread_join"]}));
    tables.row("profile", json!({"path": ["sleeper", "usleep"]}));
}

#[test]
fn long_calls_are_states_and_the_rest_of_the_time_is_accounted_for() {
    let sandbox = optimised();
    let cpu = 1000 * record(&sandbox, "./program blocking").ok().trim().parse::<u64>().unwrap();
    let tables = all_tables(&sandbox);
    let time = |path: &[&str]| number(tables.row("profile", json!({"path": path})), "total_ns");
    assert!(time(&["main", "nap", "usleep"]) >= 30 * MILLISECOND);
    // A slow `fgets` is a state itself, and the one whose `read` blocks is that read's caller. Each may have a row.
    let in_fgets = tables.rows("profile").iter().filter(|row| row["path"] == json!(["main", "load", "fgets"]));
    assert!(in_fgets.map(|row| number(row, "total_ns")).sum::<u64>() >= 20 * MILLISECOND);
    tables.row("states", json!({"state": "usleep", "class": "work", "count": 1}));
    // Of 20,000 short calls, only one in which the thread loses its core is long.
    assert!(sum(&tables, "states", ("state", "write"), "count") < 100);
    let unseen = number(tables.row("functions", json!({"function": "(blocked)"})), "self_ns");
    assert!(unseen >= 150 * MILLISECOND, "{unseen}");

    let used = tables.row("cpu", json!({"process": 0, "thread": 0}));
    assert!(number(used, "cpu_ns").abs_diff(cpu) < cpu / 10, "{used} against {cpu}");
    assert!(number(used, "blocked_ns") >= 230 * MILLISECOND && number(used, "page_faults") >= 5000, "{used}");
    let whole = ["cpu_ns", "preempted_ns", "blocked_ns"].map(|column| number(used, column)).iter().sum::<u64>();
    assert!(whole.abs_diff(time(&["main"])) < whole / 4, "{used}");

    record_with(&sandbox, "--skip blocking", "./program blocking").ok();
    assert_eq!(sum(&all_tables(&sandbox), "states", ("state", "usleep"), "count"), 0);
}

#[test]
fn instrumented_calls_can_be_dropped_by_length_or_depth() {
    let sandbox = built_with("cc -O2 -g -fopenmp -finstrument-functions");
    let counts = |options: &str| {
        record_with(&sandbox, options, "./program calls").ok();
        let tables = all_tables(&sandbox);
        assert_eq!(tables.anomalies(), []);
        ["main", "nap", "tiny"].map(|function| sum(&tables, "states", ("state", function), "count"))
    };
    assert_eq!(counts(""), [1, 1, 100_000]);
    assert_eq!(counts("--max-depth 1"), [1, 0, 0]);
    assert!(matches!(counts("--min-call 1ms"), [1, 1, ..100]));
}

#[test]
fn samples_survive_the_way_through_otf2() {
    let sandbox = optimised();
    let path = ["main", "step", "heavy", "burn"];
    let taken = samples(&recorded(&sandbox, "serial"), &path);
    sandbox.tracemill("convert trace.bin -o run.otf2", &[]).ok();
    let tables = sandbox.tables("convert run.otf2 --stats=all", &[]);
    check_serial(&tables);
    assert_eq!(samples(&tables, &path), taken);
}

#[test]
#[ignore = "needs otf2-print and perfetto-query"]
fn other_readers_find_the_samples() {
    let sandbox = optimised();
    let taken = samples(&recorded(&sandbox, "serial"), &["main", "step", "heavy", "burn"]);
    sandbox.tracemill("convert trace.bin -o run.pftrace", &[]).ok();
    let under_heavy = "select count(*) from perf_sample s join stack_profile_callsite leaf on leaf.id = s.callsite_id
        join stack_profile_callsite caller on caller.id = leaf.parent_id
        join stack_profile_frame f on f.id = caller.frame_id where f.name = 'heavy'";
    let faults = "select name from stats where value > 0 and severity != 'info'";
    assert_eq!(perfetto_query(&sandbox, "run.pftrace", &[under_heavy, faults]), [json!([[taken]]), json!([])]);

    sandbox.tracemill("convert trace.bin -o run.otf2", &[]).ok();
    let printed = finish(sandbox.command("otf2-print").args(["-Werror", "-A", "run.otf2"])).ok();
    let definition =
        printed.lines().find(|line| line.contains("Region: \"burn\"") && line.contains("Parent: \"heavy\""));
    let context = format!("Context: \"burn\" <{}>", definition.unwrap().split_whitespace().nth(1).unwrap());
    assert_eq!(printed.lines().filter(|line| line.contains(&context)).count() as u64, taken);
}

#[test]
fn ranks_that_share_their_names_each_get_their_own_and_leave_nothing_behind() {
    let sandbox = optimised();
    let cases = ["serial", "threads", "serial", "threads"];
    let ranks = Vec::from_iter(cases.iter().enumerate().map(|(rank, case)| {
        let mut command = record_command(&sandbox, &format!("./program {case}"));
        command
            .env("PMI_RANK", rank.to_string())
            .env("PMI_SIZE", "4")
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    }));
    ranks.into_iter().for_each(|mut rank| assert!(rank.wait().unwrap().success()));
    for (rank, case) in cases.into_iter().enumerate() {
        let tables = sandbox.tables(&format!("convert trace.rank{rank}.bin --stats=all"), &[]);
        if case == "serial" {
            check_serial(&tables)
        } else {
            assert!(samples(&tables, &["worker", "light", "burn"]) > 0)
        }
    }
    assert!(!sandbox.listing().iter().any(|name| name.starts_with('.')), "{:?}", sandbox.listing());
}

#[test]
#[ignore = "needs Open MPI and gfortran"]
fn an_mpi_call_has_its_path_and_fortran_its_own_names() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "mpifort -O2 -g -fno-inline -fno-optimize-sibling-calls", "tests/programs/sampled.f90");
    finish(&mut Mpi::Open.shell(&sandbox, "mkdir run && $MPIRUN -n 2 $RECORD -o run/t.bin -- ./program")).ok();
    let tables = sandbox.tables("convert run --stats=all", &[]);
    assert!(samples(&tables, &["main", "demo", "grid::relax"]) > 0);
    tables.row("profile", json!({"path": ["main", "demo", "exchange", "MPI_Barrier"]}));
}

#[test]
#[ignore = "needs g++"]
fn no_program_notices_its_samples() {
    const SOURCE: &str = "tests/programs/sampled_hazards.cpp";
    let sandbox = Sandbox::new();
    compile(&sandbox, "g++ -O2 -g -Wl,-z,now", SOURCE);
    for case in cases_of(SOURCE) {
        finish(sandbox.command("./program").arg(&case)).ok();
        for rate in SAMPLE_RATES {
            let finished =
                finish(record_command(&sandbox, &format!("./program {case}")).env("TRACEMILL_SAMPLE_RATE", rate));
            assert_eq!(finished.status, Some(0), "{case} at {rate}: {}", finished.stderr);
            let tables = all_tables(&sandbox);
            let [all, cut] = ["", "(unknown callers)"].map(|frame| samples_under(&tables, frame));
            match case.as_str() {
                "glibcs_own_threads" => assert!(finished.stderr.contains("samples stopped")),
                "coroutines" | "deep_recursion" => assert!(samples_under(&tables, "burn") > 0, "{case}"),
                _ => assert!(cut <= 2 + all / 5 && all > 0, "{case} at {rate}: {cut} of {all} stacks are not whole"),
            }
        }
    }
}

#[test]
#[ignore = "needs qemu-user, gcc for aarch64, and Rust for it in target/rust-aarch64"]
fn stacks_are_whole_on_aarch64() {
    let sandbox = built_with("aarch64-linux-gnu-gcc -O2 -g -fopenmp");
    let emulator = format!("qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_PRELOAD={}", library_for_aarch64());
    record(&sandbox, &format!("env -u LD_PRELOAD {emulator} ./program serial")).ok();
    check_serial(&all_tables(&sandbox));
}

#[test]
fn a_lock_that_the_recorder_tries_is_sampled_under_the_programs_own_call() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O1 -g -fopenmp", "tests/programs/free_locks.c");
    for call in ["set_lock", "test_lock", "set_nest_lock", "mutex_lock", "rwlock_rdlock", "rwlock_wrlock", "sem_wait"] {
        record(&sandbox, &format!("./program {call}")).ok();
        let tables = sandbox.tables("convert trace.bin --stats=functions", &[]);
        let names = Vec::from_iter(tables.rows("functions").iter().map(|row| row["function"].as_str().unwrap()));
        let is_called = |name: &str| name.contains(&format!("_{call}")) || name.starts_with(call);
        let is_foreign = |name: &str| (name.contains("try") || name.contains("test")) && !is_called(name);
        assert!(names.iter().any(|name| is_called(name)), "{call}: {names:?}");
        assert!(!names.iter().any(|name| is_foreign(name)), "{call}: {names:?}");
    }
}

#[test]
fn a_small_recording_holds_no_unused_room() {
    let sandbox = optimised();
    sandbox.write("twice.sh", "./program serial; ./program serial");
    record(&sandbox, "sh twice.sh").ok();
    let bytes = std::fs::read(sandbox.path("trace.bin")).unwrap();
    let longest_gap = bytes.split(|&byte| byte != 0).map(<[u8]>::len).max().unwrap();
    // A process's name is padded to 256 bytes.
    assert!(longest_gap < 256, "{longest_gap} zeroes in a row");
    assert!(!bytes.windows(8).any(|word| word == b"tm-chunk"), "a chunk's head is left");
}
