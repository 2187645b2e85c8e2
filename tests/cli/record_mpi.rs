//! MPI programs under `record`, with real MPI libraries.

use crate::support::mpi::Mpi;
use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const LATE: &str = "tests/programs/mpi_late.c";
const HIDDEN: &str = "tests/programs/mpi_hidden.c";
const RECORD_EACH: &str = "$MPIRUN -n 4 $RECORD -o run/t.bin --";
const RECORD_ALL: &str = "mkdir -p run && $RECORD -o run/t.bin -- $MPIRUN -n 4";

#[track_caller]
fn run(mpi: Mpi, sandbox: &Sandbox, line: &str) -> Tables {
    let _ = std::fs::remove_dir_all(sandbox.path("run"));
    let finished = finish(&mut mpi.shell(sandbox, line));
    assert!(!finished.stderr.contains("tracemill"), "{mpi:?}: {}", finished.stderr);
    finished.ok();
    sandbox.tables("convert run --stats=all", &[])
}

type Counts = BTreeMap<String, [u64; 2]>;

/// The messages, and the calls if the program has counted those, are what its ranks wrote down.
#[track_caller]
fn check_counts(sandbox: &Sandbox, tables: &Tables) {
    let mut expected = Counts::new();
    let text: String = (0..4).map(|rank| sandbox.read(&format!("counts.{rank}"))).collect();
    for line in text.lines() {
        let [key @ .., count, bytes] = &Vec::from_iter(line.split_whitespace())[..] else { panic!("{line}") };
        let total = expected.entry(key.join(" ")).or_default();
        total[0] += count.parse::<u64>().unwrap();
        total[1] += bytes.parse::<u64>().unwrap();
    }
    let numbers = |row: &Value| ["count", "bytes"].map(|column| row[column].as_u64().unwrap_or(0));
    let message = |row: &Value| (format!("message {} {}", row["from"], row["to"]), numbers(row));
    let mut found: Counts = tables.rows("messages").iter().map(message).collect();
    if text.contains("call") {
        let call = |row: &Value| (format!("call {}", row["call"].as_str().unwrap()), numbers(row));
        found.extend(tables.rows("mpi_calls").iter().map(call));
    }
    let differs = |key: &&String| found.get(*key) != expected.get(*key);
    let differences =
        found.keys().chain(expected.keys()).filter(differs).map(|key| (key, found.get(key), expected.get(key)));
    assert_eq!(Vec::from_iter(differences), []);
    assert_eq!(tables.anomalies(), []);
    let processes = tables.rows("processes");
    let is_rank = |row: &&Value| row["command"] == processes[0]["command"];
    let ranks = Vec::from_iter(processes.iter().filter(is_rank).map(|row| &row["process"]));
    assert_eq!(ranks, [0, 1, 2, 3]);
}

fn check_every_call(mpi: Mpi) {
    let sandbox = crate::shards::with_plugin();
    mpi.compile(&sandbox, "tests/programs/mpi_calls.c");
    for launch in [RECORD_EACH, RECORD_ALL] {
        let tables = run(mpi, &sandbox, &format!("{launch} ./program"));
        check_counts(&sandbox, &tables);
        tables.row("collectives", json!({"operation": "gatherv", "count": 8, "bytes": 80}));
        tables.row("states", json!({"state": "MPI_File_write_at", "class": "work", "count": 4}));
        assert!(tables.rows("clocks").iter().all(|row| row["offset_ns"] == 0 && row["drift"] == 0.0));
    }
    assert_eq!(crate::shards::differences_in_conversion(&sandbox, "run".as_ref()), [""; 0]);
    for output in ["out.trace", "out.otf2", "out.pftrace"] {
        sandbox.tracemill(&format!("convert run -o {output}"), &[]).ok();
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn every_call_under_open_mpi() {
    check_every_call(Mpi::Open);
}

#[test]
#[ignore = "needs MPICH"]
fn every_call_under_mpich() {
    check_every_call(Mpi::Mpich);
}

#[test]
#[ignore = "needs MPICH"]
fn every_call_under_the_standard_abi() {
    check_every_call(Mpi::Standard);
}

#[test]
#[ignore = "needs Open MPI, MPICH and their Fortran compilers"]
fn each_of_fortrans_bindings() {
    let source = repository("tests/programs/mpi_ring.F90");
    for mpi in [Mpi::Open, Mpi::Mpich] {
        for binding in [77, 90, 8] {
            let sandbox = Sandbox::new();
            // MPICH's modules are for the compiler that was installed with it.
            let compiler = if mpi == Mpi::Open { "mpifort" } else { "PATH=${MPIRUN%/*}:$PATH mpifort -fc=gfortran" };
            let build = format!(
                "{compiler} -DBINDING={binding} -fallow-argument-mismatch -Wall -Wno-unused-parameter '{}'",
                source.display()
            );
            check_counts(&sandbox, &run(mpi, &sandbox, &format!("{build} 2>warnings && {RECORD_EACH} ./a.out")));
        }
    }
}

#[test]
#[ignore = "needs mpi4py for Open MPI and for MPICH"]
fn mpi4py_with_its_library_loaded_late() {
    for mpi in [Mpi::Open, Mpi::Mpich] {
        let sandbox = Sandbox::new();
        let line = format!("{RECORD_EACH} {} '{}'", mpi.python(), repository("tests/programs/mpi_ring.py").display());
        let tables = run(mpi, &sandbox, &line);
        check_counts(&sandbox, &tables);
        tables.row("collectives", json!({"operation": "barrier", "count": 12}));
    }
}

/// The waiting of rank 0 for which rank 1 is to blame, and the share of all waiting that is in MPI and has no culprit.
fn waiting(tables: &Tables) -> (u64, f64) {
    let total = |rows: &mut dyn Iterator<Item = &Value>, column: &str| {
        rows.map(|row| row[column].as_u64().unwrap()).sum::<u64>()
    };
    let blamed = total(&mut tables.rows("blame").iter().filter(|row| row["process"] == 1), "direct_ns");
    let unattributed = total(&mut tables.rows("blame").iter().filter(|row| row["process"].is_null()), "direct_ns");
    // A rank also waits for its terminal and its disk, which no MPI call can explain.
    let is_outside_mpi = |row: &&Value| ["signal", "blocked", "idle_core"].iter().any(|kind| row["kind"] == *kind);
    let outside_mpi = total(&mut tables.rows("waits").iter().filter(is_outside_mpi), "wait_ns");
    (
        blamed,
        unattributed.saturating_sub(outside_mpi) as f64 / total(&mut tables.rows("waits").iter(), "wait_ns") as f64,
    )
}

fn waited_in(tables: &Tables, process: u64, call: &str) -> u64 {
    let is_in_call =
        |row: &&Value| row["process"] == process && row["path"].as_array().unwrap().last().unwrap() == call;
    tables.rows("waits").iter().filter(is_in_call).map(|row| row["wait_ns"].as_u64().unwrap()).sum()
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_neighbour_collective_waits_for_neighbours_alone() {
    for (mpi, topology) in [(Mpi::Open, "grid"), (Mpi::Open, "graph"), (Mpi::Open, "lists"), (Mpi::Mpich, "lists")] {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, HIDDEN);
        let tables = run(mpi, &sandbox, &format!("{RECORD_ALL} ./program {topology}"));
        // Rank 0 waits 300 ms for rank 1. Rank 2 waits as long for both late ranks, and then 600 ms for rank 3.
        let blamed = |rank: u64| {
            let in_sleep = |row: &&Value| row["process"] == rank && row["path"].to_string().contains("usleep");
            tables.rows("blame").iter().filter(in_sleep).map(|row| row["direct_ns"].as_u64().unwrap()).sum::<u64>()
        };
        let [first, third] = [0, 2].map(|rank| waited_in(&tables, rank, "MPI_Neighbor_allgather"));
        assert!(first > 100_000_000 && third > 2 * first, "{topology}: {first} and {third} ns");
        assert!(blamed(1) > first + first / 3, "{topology}: {} of {first} ns", blamed(1));
        assert_eq!(tables.anomalies(), []);
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn a_transfer_that_stalls_waits_for_the_rank_that_makes_no_call() {
    let sandbox = Sandbox::new();
    Mpi::Open.compile(&sandbox, HIDDEN);
    let tables = run(Mpi::Open, &sandbox, "mkdir run && $RECORD -o run/t.bin -- $MPIRUN -n 2 ./program stall");
    let send = tables.row("thread_states", json!({"process": 0, "state": "MPI_Send"}));
    assert!(waited_in(&tables, 0, "MPI_Send") > send["total_ns"].as_u64().unwrap() * 3 / 4, "{send}");
    assert_eq!(tables.rows("causes")[0]["path"].as_array().unwrap().last().unwrap(), "away_from_mpi");
}

#[test]
#[ignore = "needs Open MPI"]
fn short_pieces_of_work_between_polls_are_work() {
    let sandbox = Sandbox::new();
    Mpi::Open.compile(&sandbox, HIDDEN);
    let line = "OMPI_MCA_mpi_yield_when_idle=0 $RECORD -- $MPIRUN -n 2 ./program polls";
    let printed = finish(&mut Mpi::Open.shell(&sandbox, line)).ok();
    let (own_share, polls) = printed.trim().split_once(' ').unwrap();
    let tables = all_tables(&sandbox);
    tables.row("mpi_calls", json!({"call": "MPI_Test", "count": polls.parse::<u64>().unwrap()}));
    let share = tables.row("thread_time", json!({"process": 0, "thread": 0}))["useful_share"].as_f64().unwrap();
    assert!((share - own_share.parse::<f64>().unwrap()).abs() < 0.1, "{share} against {own_share}");
    assert!(sum(&tables, "functions", ("function", "piece_of_work"), "samples") > 0);
}

#[test]
#[ignore = "needs Open MPI"]
fn each_way_of_waiting_names_the_late_rank() {
    let sandbox = Sandbox::new();
    Mpi::Open.compile(&sandbox, LATE);
    let calls = ["Wait", "Test", "Probe", "Iprobe", "Wait", "Wait", "Comm_split", "File_open"];
    for (mode, call) in ["wait", "test", "probe", "iprobe", "isend", "ibarrier", "split", "file"].into_iter().zip(calls)
    {
        let tables =
            run(Mpi::Open, &sandbox, &format!("mkdir run && $RECORD -o run/t.bin -- $MPIRUN -n 2 ./program {mode}"));
        let state = tables.row("thread_states", json!({"process": 0, "state": format!("MPI_{call}")}));
        assert!(state["count"] == 1 && state["total_ns"].as_u64().unwrap() > 200_000_000, "{mode}: {state}");
        // On a busy machine, a rank that polls is often without a core.
        let least = state["self_ns"].as_u64().unwrap().min(200_000_000) / 2;
        let (blamed, unattributed) = waiting(&tables);
        assert!(blamed > least && unattributed < 0.01, "{mode}: {blamed} ns, {unattributed}");
        assert!(tables.rows("run")[0]["events"].as_u64().unwrap() < 20_000, "{mode}");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_job_that_aborts_or_is_killed_keeps_its_events() {
    for mpi in [Mpi::Open, Mpi::Mpich] {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, LATE);
        let each = "$MPIRUN -n 2 $RECORD -o run/t.bin -- ./program";
        let until_stuck = "until [ $(grep -c stuck out) = 2 ]; do sleep 0.1; done; sleep 0.5";
        for (line, blocked) in
            [(format!("{each} abort"), 1), (format!(": > out; {each} hang > out & {until_stuck}; kill $!; wait $!"), 2)]
        {
            let finished = finish(&mut mpi.shell(&sandbox, &format!("rm -rf run; mkdir run; {line}")));
            assert!(blocked == 2 || finished.status == Some(7), "{mpi:?}: {:?} {}", finished.status, finished.stderr);
            eventually(|| {
                entries(&sandbox.path("run")).iter().all(|path| path.extension().is_some_and(|end| end == "bin"))
            });
            let tables = sandbox.tables("convert run --stats=all", &[]);
            tables.row("collectives", json!({"operation": "barrier", "count": 20}));
            let stuck = tables.row("states", json!({"state": "MPI_Recv", "count": blocked}));
            assert!(stuck["max_ns"].as_u64().unwrap() > 200_000_000, "{mpi:?}: {stuck}");
        }
    }
}

/// The second program of an `mpirun` line, with clocks that were started a day earlier.
const ON_OTHER_HOST: &str = "unshare --time --fork --monotonic 86400 --boottime 86400";

#[test]
#[ignore = "needs Open MPI, and the right to make time namespaces"]
fn two_hosts_whose_clocks_are_a_day_apart() {
    let sandbox = Sandbox::new();
    Mpi::Open.compile(&sandbox, "tests/programs/mpi_calls.c");
    let record = "$RECORD -o run/t.bin -- ./program";
    let line = format!("mkdir run && $MPIRUN -n 2 {record} : -n 2 {ON_OTHER_HOST} {record}");
    let tables = run(Mpi::Open, &sandbox, &line);
    let correction =
        |rank: usize| ["offset_ns", "drift"].map(|column| tables.rows("clocks")[rank][column].as_f64().unwrap());
    assert_eq!([correction(1), correction(3)], [[0.0; 2], correction(2)]);
    assert!((correction(2)[0] + 86_400e9).abs() < 1e6, "{:?}", correction(2));
    assert!(tables.anomalies().iter().all(|(kind, _)| *kind == "clock_repair"), "{:?}", tables.anomalies());

    let line = format!("$RECORD -- $MPIRUN -n 2 ./program : -n 2 {ON_OTHER_HOST} ./program");
    let finished = finish(&mut Mpi::Open.shell(&sandbox, &line));
    assert!(finished.stderr.contains("only 2 of 4 ranks were recorded"), "{}", finished.stderr);
    finished.ok();
}

#[test]
#[ignore = "needs Open MPI"]
fn two_jobs_in_one_recording_are_two_worlds_and_mpi_can_be_skipped() {
    let sandbox = Sandbox::new();
    Mpi::Open.compile(&sandbox, LATE);
    let line = "mkdir run && $RECORD -o run/t.bin -- sh -c '$MPIRUN -n 2 ./program wait; $MPIRUN -n 2 ./program wait'";
    let tables = run(Mpi::Open, &sandbox, line);
    for [from, to] in [[1, 0], [3, 2]] {
        tables.row("messages", json!({"from": from, "to": to, "count": 1}));
    }
    assert_eq!(tables.anomalies(), []);

    finish(&mut Mpi::Open.shell(&sandbox, "$RECORD --skip mpi -- $MPIRUN -n 2 ./program wait")).ok();
    assert_eq!(sum(&all_tables(&sandbox), "states", ("state", "MPI_"), "count"), 0);
}

#[test]
#[ignore = "needs MPICH"]
fn two_jobs_at_once_keep_their_ranks_and_their_waits() {
    let sandbox = Sandbox::new();
    Mpi::Mpich.compile(&sandbox, REQUESTS);
    // The ranks start in the order A0, B0, A1, B1, and A1 is done before B has started.
    let script =
        "job() { $MPIRUN -n 1 sh -c \"sleep $2; exec ./program $1\" : -n 1 sh -c \"sleep $3; exec ./program $1\"; }
        job get_status 0 0.4 & job partitioned 0.2 1 & wait";
    sandbox.write("jobs.sh", script);
    let tables = run(Mpi::Mpich, &sandbox, "mkdir run && $RECORD -o run/t.bin -- sh jobs.sh");
    assert_eq!(tables.anomalies(), []);
    for call in ["MPI_Request_get_status", "MPI_Wait"] {
        assert!(waited_for_sender(&tables, call) > 150_000_000, "{call}: {:#}", tables.0["waits"]);
    }
}

const REQUESTS: &str = "tests/programs/mpi_requests.c";

fn waited_for_sender(tables: &Tables, call: &str) -> u64 {
    let is_it = |row: &&Value| row["kind"] == "late_sender" && row["path"].as_array().unwrap().contains(&json!(call));
    tables.rows("waits").iter().filter(is_it).map(|row| row["wait_ns"].as_u64().unwrap()).sum()
}

#[test]
#[ignore = "needs MPICH"]
fn partitions_and_the_status_of_a_request_lead_to_the_late_rank() {
    let sandbox = Sandbox::new();
    Mpi::Mpich.compile(&sandbox, REQUESTS);
    let observers = ["get_status", "get_status_all", "get_status_any", "get_status_some"];
    let observers = observers.map(|way| (way, format!("MPI_Request_{way}")));
    let others = [("partitioned", "MPI_Wait"), ("parrived", "MPI_Parrived"), ("isendrecv", "MPI_Wait")];
    for (way, call) in others.map(|(way, call)| (way, call.to_owned())).into_iter().chain(observers) {
        let tables = run(Mpi::Mpich, &sandbox, &format!("$MPIRUN -n 2 $RECORD -o run/t.bin -- ./program {way}"));
        // On a busy machine, a rank that polls loses its core, and that time is not waiting.
        assert!(waited_for_sender(&tables, &call) > 100_000_000, "{way}: {:#}", tables.0["waits"]);
        assert_eq!(tables.rows("blame")[0]["process"], 0, "{way}");
        assert_eq!(tables.anomalies(), if way == "isendrecv" { vec![("guessed_sender", 2)] } else { vec![] }, "{way}");
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn waiting_for_any_of_many_requests_takes_room_for_one() {
    let sandbox = Sandbox::new();
    Mpi::Open.compile(&sandbox, REQUESTS);
    let tables = run(Mpi::Open, &sandbox, "$MPIRUN -n 1 $RECORD -o run/t.bin -- ./program waitany 3000");
    tables.row("messages", json!({"count": 3000}));
    assert!(std::fs::metadata(sandbox.path("run/t.rank0.bin")).unwrap().len() < 3000 * 500);
}

#[test]
fn a_wait_for_a_request_that_was_never_seen_is_unattributed() {
    use tracemill_codes::mpi::*;
    let unattributed = |events: &[(u32, &[u64])]| sum(&written_call(events), "waits", ("kind", ""), "wait_ns");
    assert_eq!(unattributed(&[(AWAITS, &[]), (COMPLETED, &[77, 0, 0])]), 10);
    // With nothing to complete, it had only null requests.
    assert_eq!(unattributed(&[(AWAITS, &[])]), 0);
}

#[test]
fn open_mpi_may_keep_its_handles_in_a_second_library() {
    let sandbox = Sandbox::new();
    let handles = "mpi_comm_world mpi_comm_self mpi_comm_null request_null mpi_datatype_null mpi_byte";
    sandbox.write("handles.c", String::from_iter(handles.split(' ').map(|name| format!("long ompi_{name}[8];"))));
    let calls = "Init Barrier Finalize Comm_rank Comm_test_inter Comm_remote_size Comm_group Comm_remote_group Group_free \
        Group_translate_ranks Type_size_x Get_elements_x Test_cancelled Error_class Topo_test Cartdim_get \
        Cart_shift Graph_neighbors_count Graph_neighbors Dist_graph_neighbors_count Dist_graph_neighbors";
    let calls = calls
        .split_whitespace()
        .map(|call| format!("int PMPI_{call}() {{ return 0; }} int MPI_{call}() {{ return 0; }}"));
    sandbox.write(
        "calls.c",
        String::from_iter(calls) + "int PMPI_Comm_size(void *all, int *size) { return !(*size = 1); }",
    );
    let main =
        "extern long ompi_mpi_comm_world[]; int MPI_Init(void *, void *), MPI_Barrier(void *), MPI_Finalize(void);
        int main() { MPI_Init(0, 0); MPI_Barrier(ompi_mpi_comm_world); return MPI_Finalize(); }";
    sandbox.write("main.c", main);
    let build = "cc -shared -fPIC handles.c -o libopen_mpi.so && cc -shared -fPIC calls.c -o libmpi.so -Wl,--no-as-needed -L. -lopen_mpi \
        && cc main.c -L. -lmpi -lopen_mpi";
    finish(sandbox.command("sh").args(["-c", build])).ok();
    finish(record_command(&sandbox, "./a.out").env("LD_LIBRARY_PATH", ".")).ok();
    all_tables(&sandbox).row("collectives", json!({"operation": "barrier"}));
}

#[test]
fn the_sample_has_the_messages_of_its_source_and_blames_the_slow_rank() {
    let tables = Sandbox::new().tables("convert --stats=all", &[&repository("samples/halo.bin")]);
    for [from, to] in (0..4).flat_map(|rank| [[rank, (rank + 1) % 4], [rank, (rank + 3) % 4]]) {
        tables.row("messages", json!({"from": from, "to": to, "count": 10, "bytes": 10 * 512 * 8}));
    }
    tables.row("collectives", json!({"operation": "allreduce", "count": 40, "bytes": 320}));
    assert_eq!((&tables.rows("blame")[0]["process"], tables.anomalies()), (&json!(2), vec![]));
}

/// A recording in which rank 0 of two calls a function, with these events inside.
fn written_call(events: &[(u32, &[u64])]) -> Tables {
    use tracemill_codes::{self as codes, mpi};
    let mut recording = Recording::default();
    recording.event(0, 0, codes::VERSION, &[1, 1, 0], &[]).event(0, 0, mpi::FUNCTION, &[1, 1, 0, 0], &["MPI_Send"]);
    recording.event(1, 10, mpi::ENTER, &[1], &[]).event(1, 10, mpi::INITIALIZED, &[0, 2, 100, 101], &[]);
    for (code, words) in events {
        recording.event(1, 10, *code, words, &[]);
    }
    let sandbox = Sandbox::new();
    recording.event(1, 20, mpi::LEAVE, &[], &[]).save(&sandbox);
    all_tables(&sandbox)
}

#[test]
fn a_communicator_with_strangers_is_counted_and_not_matched() {
    use tracemill_codes::mpi::*;
    for members in [[0, STRANGER, 1, 0], [0, 0, u64::MAX, 1], [0, 1, 2, 1]] {
        let tables = written_call(&[(MEMBERS, &members), (COMMUNICATOR, &[7, 100, 0]), (SEND, &[7, 0, 8, 0])]);
        assert_eq!(tables.anomalies(), [("unknown_communicator", 1)]);
    }
}

#[test]
fn random_events_of_mpi_and_threads_never_break_the_converter() {
    use tracemill_codes::{self as codes, mpi, threads};
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(15);
    let ranges = [mpi::ENTER..=mpi::BLANK_STATUS, threads::CREATE..=threads::SHORT_WAITS];
    let others = [mpi::ENTER, mpi::ENTER, codes::THREAD_END, codes::PROCESS_START, codes::EXITS, codes::FUNCTION_EXIT];
    let known = Vec::from_iter(ranges.into_iter().flatten().chain(others));
    for _ in 0..30 {
        let mut recording = Recording::default();
        recording.event(0, 0, codes::VERSION, &[1, 1, 0], &[]);
        for id in 0..4 {
            recording.event(0, 0, mpi::FUNCTION, &[id, random.u64(..3), id % 3, random.u64(..20)], &["MPI_Any"]);
        }
        for time in 1..2000 {
            let words = Vec::from_iter(
                (0..5).map(|_| [0, 0, 0, 1, 1, 2, 3, 9, 15, 16, time + 1, u64::MAX][random.usize(..12)]),
            );
            recording.event(
                random.usize(..3),
                time,
                known[random.usize(..known.len())],
                &words[..random.usize(..30).min(5)],
                &[],
            );
        }
        recording.save(&sandbox);
        sandbox.tracemill("convert trace.bin -o out.trace --stats=all", &[]).ok();
    }
}

#[test]
fn an_unknown_mpi_passes_through_with_a_warning() {
    let sandbox = Sandbox::new();
    let stand_in = "int MPI_Init(void *a, void *b) { return 0; }
        int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l) {
            return a + b + c + d + e + f + g + h + i + j + k + l;
        }";
    sandbox.write("mpi.c", stand_in);
    let call = "MPI_Sendrecv(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L, 11L, 12L)";
    sandbox
        .write("main.c", format!("int MPI_Init(), MPI_Sendrecv(); int main() {{ return MPI_Init(0, 0) + {call}; }}"));
    finish(sandbox.command("sh").args(["-c", "cc -shared -fPIC mpi.c -o libmpi.so && cc -std=c99 main.c ./libmpi.so"]))
        .ok();
    let finished = record(&sandbox, "./a.out");
    assert_eq!(finished.status, Some(78));
    assert!(finished.stderr.contains("MPI was not recorded"), "{}", finished.stderr);
}

#[test]
fn a_program_without_mpi_finds_none() {
    let sandbox = Sandbox::new();
    let source = "#include <dlfcn.h>
        int MPI_Init() __attribute__((weak));
        int main() { return MPI_Init || dlsym(0, \"PMPI_Send\"); }";
    sandbox.write("main.c", source);
    finish(sandbox.command("cc").args(["-fPIE", "-pie", "main.c"])).ok();
    record(&sandbox, "./a.out").ok();
}

/// Runs a program of Debian's both ways. `results` prints what must not differ.
fn check_application(sandbox: &Sandbox, program: &str, results: &str) {
    let output = |launch: &str| {
        finish(&mut Mpi::Open.shell(sandbox, &format!("mkdir -p run && {launch} {program} > log && {results}"))).ok()
    };
    let expected = output("$MPIRUN -n 2");
    assert!(expected.lines().count() > 3, "{expected}");
    assert_eq!(output("$MPIRUN -n 2 $RECORD -o run/t.bin --"), expected);
    let tables = sandbox.tables("convert run --stats=messages,blame,waits,anomalies", &[]);
    assert_eq!(tables.anomalies(), []);
    assert!(tables.row("messages", json!({"from": 0, "to": 1}))["count"].as_u64().unwrap() > 100);
    assert!(waiting(&tables).1 < 0.02, "{}", waiting(&tables).1);
}

#[test]
#[ignore = "needs LAMMPS"]
fn lammps_gives_its_usual_results() {
    let sandbox = Sandbox::new();
    let program =
        format!("lmp -log none -var steps 100 -in '{}'", repository("benches/programs/melt.lammps").display());
    check_application(&sandbox, &program, "sed -n '/Step/,/^Loop/p' log | grep -v ^Loop");
}

#[test]
#[ignore = "needs hpcc"]
fn hpcc_gives_its_usual_results() {
    let sandbox = Sandbox::new();
    // One problem of size 200 in blocks of 40, on a grid of 1 by 2, with the usual algorithms.
    let settings = "- - out 8 1 200 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 1200 0 40";
    sandbox.write("hpccinf.txt", settings.replace(' ', "\n") + "\n");
    check_application(&sandbox, "hpcc", "grep -E '^(Success|HPL_[AX]norm|.*Errors=)' hpccoutf.txt && rm hpccoutf.txt");
}
