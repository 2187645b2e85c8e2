//! OpenMP programs under `record`, on both runtimes.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

const CONSTRUCTS: &str = "tests/programs/constructs.c";

/// Records the program of every construct, and compares with what its source says.
fn check_constructs(sandbox: &Sandbox, threads: u64, rounds: usize) -> Tables {
    let team = ("OMP_NUM_THREADS", threads.to_string());
    let expected = finish(sandbox.command("./program").envs([team.clone()])).ok();
    let round = |_| {
        let mut command = record_command(sandbox, "timeout 60 ./program");
        assert_eq!(finish(command.envs([team.clone()]).env("OMP_WAIT_POLICY", "passive")).ok(), expected);
        let tables = all_tables(sandbox);
        assert_eq!(tables.anomalies(), [], "{threads} threads");
        let count = |state| sum(&tables, "states", ("state", state), "count");
        tables.row("process_regions", json!({"started": 16, "finished": 16, "depth": 2}));
        assert_eq!(count("OpenMP region"), 9 * threads + 7 * 2);
        assert_eq!([count("OpenMP critical wait"), count("OpenMP ordered wait")], [40, 20]);
        let acquired = |kind| sum(&tables, "locks", ("kind", kind), "acquisitions");
        assert_eq!(["critical", "lock", "nested_lock"].map(acquired), [40, 21, 40]);
        assert_eq!(tables.rows("locks").iter().filter(|row| row["kind"] == "critical").count(), 2);
        tables.row("states", json!({"state": "OpenMP task wait", "count": 12}));
        // An untied task may run in several pieces.
        let tasks = count("OpenMP task ") - count("OpenMP task wait") - count("OpenMP task group wait");
        assert!((35..=37).contains(&tasks), "{tasks} tasks");
        tables
    };
    (0..rounds).map(round).reduce(|_, last| last).unwrap()
}

#[test]
fn a_plain_gcc_binary_gives_a_complete_named_timeline() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g -fopenmp", CONSTRUCTS);
    for threads in [1, 2, 8] {
        let tables = check_constructs(&sandbox, threads, 1);
        tables.row("regions", json!({"region": "OpenMP region loops._omp_fn.0", "count": 1, "threads": threads}));
        tables.row("states", json!({"state": "OpenMP loop", "count": 8 * threads}));
        tables.row("states", json!({"state": "OpenMP single body", "count": 5}));
        tables.row("locks", json!({"lock": "ledger", "kind": "critical", "acquisitions": 20}));
    }
}

#[test]
fn a_workers_path_continues_from_the_fork() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -fopenmp -finstrument-functions", CONSTRUCTS);
    let path = ["main", "locks", "OpenMP region locks._omp_fn.0", "OpenMP critical", "add"];
    check_constructs(&sandbox, 4, 1).row("calls", json!({"path": path, "count": 40}));
}

#[test]
#[ignore = "needs clang, libomp and pj_dump"]
fn every_construct_a_hundred_times_on_both_runtimes() {
    for compiler in ["gcc -O2 -g -fopenmp", "clang -O2 -g -fopenmp -latomic"] {
        let sandbox = Sandbox::new();
        compile(&sandbox, compiler, CONSTRUCTS);
        for threads in [1, 2, 8] {
            check_constructs(&sandbox, threads, 100);
            sandbox.tracemill("convert trace.bin -o out.trace --strict", &[]).ok();
            paje::assert_accepted(&sandbox, "out.trace");
        }
    }
}

fn check_dependences(compiler: &str) {
    let sandbox = Sandbox::new();
    compile(&sandbox, compiler, "tests/programs/dependences.c");
    for mode in ["taskwait", "undeferred", "doacross"] {
        record(&sandbox, &format!("./program {mode}")).ok();
        let tables = all_tables(&sandbox);
        let waited = sum(&tables, "states", ("state", "OpenMP dependence wait"), "total_ns");
        assert!(waited > 30_000_000 && tables.anomalies().is_empty(), "{mode}: {waited} ns, {:?}", tables.anomalies());
    }
}

#[test]
fn waits_for_dependences_are_waits_under_libgomp() {
    check_dependences("cc -fopenmp");
}

#[test]
#[ignore = "needs clang and libomp"]
fn waits_for_dependences_are_waits_under_libomp() {
    check_dependences("clang -fopenmp");
}

#[test]
#[ignore = "needs libomp"]
fn a_gcc_binary_on_llvms_runtime_is_recorded_once() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "gcc -fopenmp", "benches/programs/critical.c");
    finish(record_command(&sandbox, "./program 10").env("LD_PRELOAD", "libomp.so.5")).ok();
    let tables = all_tables(&sandbox);
    tables.row("states", json!({"state": "OpenMP critical", "count": 10}));
    assert_eq!(
        (sum(&tables, "regions", ("region", "OpenMP region main._omp_fn.0"), "count"), tables.anomalies()),
        (1, vec![])
    );
}

#[test]
#[ignore = "needs g++"]
fn task_data_survives_and_cpp_names_are_demangled() {
    let sandbox = Sandbox::new();
    let flags = "-O2 -fopenmp -finstrument-functions -finstrument-functions-exclude-file-list=/usr/";
    compile(&sandbox, &format!("g++ {flags} -Wno-maybe-uninitialized"), "tests/programs/task_data.cpp");
    assert_eq!(record(&sandbox, "timeout 60 ./program").ok(), format!("{}\n", 100 + 4500 + 50_000 + 1));
    let tables = all_tables(&sandbox);
    tables.row("calls", json!({"path": ["main", "shapes::refuse(int)"], "count": 1}));
    tables.row("calls", json!({"path": ["main", "shapes::after_refusal()"], "count": 1}));
    assert_eq!(sum(&tables, "states", ("state", "OpenMP task main"), "count"), 1 + 5 + 50_000 + 2);
    assert_eq!(tables.anomalies(), []);
}

#[test]
#[ignore = "needs python3"]
fn a_runtime_that_is_loaded_late_and_privately_is_found() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -fopenmp -shared -fPIC", CONSTRUCTS);
    sandbox.write("load.py", "import ctypes\nctypes.CDLL('./program').main()\n");
    let expected = finish(sandbox.command("python3").arg("load.py")).ok();
    assert_eq!(record(&sandbox, "python3 load.py").ok(), expected);
    all_tables(&sandbox).row("process_regions", json!({"started": 16, "finished": 16}));
}

#[test]
#[ignore = "needs gm, par2, fasttreeMP and pj_dump"]
fn debians_programs_give_the_same_results_and_clean_traces() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut noise = |size| Vec::from_iter((0..size).map(|_| random.u8(..)));
    let image = [b"P6 1000 1000 255\n".to_vec(), noise(3_000_000)].concat();
    let ancestor = noise(400);
    let mutant = |index| {
        let base = |(old, new): (&u8, u8)| b"ACGT"[usize::from(if new < 40 { new } else { *old }) % 4] as char;
        format!(">s{index}\n{}\n", ancestor.iter().zip(noise(400)).map(base).collect::<String>())
    };
    let sequences: String = (0..60).map(mutant).collect();
    let cases = [
        ("gm convert in.ppm -blur 0x3 -resize 50% out.ppm", "out.ppm"),
        ("par2 create -q -t2 -r10 -n1 -b200 out.par2 in.ppm", "out.vol00+20.par2"),
        ("fasttreeMP -quiet -nt -out out.tree in.fasta", "out.tree"),
    ];
    for (line, result) in cases {
        let [plain, traced] = [Sandbox::new(), Sandbox::new()];
        for sandbox in [&plain, &traced] {
            sandbox.write("in.ppm", &image);
            sandbox.write("in.fasta", &sequences);
        }
        let team = [("OMP_NUM_THREADS", "2"), ("OMP_WAIT_POLICY", "passive")];
        finish(plain.command("sh").args(["-c", line]).envs(team)).ok();
        finish(record_command(&traced, line).envs(team)).ok();
        assert!(std::fs::read(plain.path(result)).unwrap() == std::fs::read(traced.path(result)).unwrap(), "{line}");
        let tables = traced.tables("convert trace.bin -o out.trace --stats=all --strict", &[]);
        assert!(sum(&tables, "regions", ("region", ""), "count") >= 3, "{line}");
        tables.row("run", json!({"threads": 2}));
        assert_eq!(finish(traced.command("pj_dump").args(["-q", "out.trace"])).ok(), "");
    }
}

#[test]
fn all_members_of_a_team_are_workers_and_a_helper_that_is_never_needed_is_none() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g -fopenmp", "tests/programs/roles.c");
    for mode in ["team", "helper"] {
        record(&sandbox, &format!("./program {mode}")).ok();
        let tables = law::lawful(&sandbox, "trace.bin", &[]);
        let roles = Vec::from_iter(tables.rows("thread_time").iter().map(|thread| &thread["role"]));
        assert_eq!(roles, [&json!("worker"); 6], "{mode}");
        tables.row("efficiency", json!({"workers": 6, "left_out": u64::from(mode == "helper")}));
    }
}
