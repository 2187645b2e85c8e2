//! EZTrace's MPI events, and runs of many files.

use crate::support::codes::*;
use crate::support::paje::picture;
use crate::support::script::{ANY, Script, WORLD, save_run};
use crate::support::*;
use serde_json::json;

fn ranks<const N: usize>() -> [Script; N] {
    std::array::from_fn(|rank| Script::rank(rank as u64, N as u64, 0))
}

fn run_of(processes: &[Script]) -> Sandbox {
    let sandbox = Sandbox::new();
    save_run(&sandbox, processes);
    sandbox
}

#[test]
fn messages_match_in_order_within_a_communicator_and_tag() {
    let [mut a, mut b] = ranks();
    for (script, handle) in [(&mut a, 5), (&mut b, 6)] {
        script.at(1, MPI_NEW_COMMUNICATOR, &[handle, 2]).at(1, MPI_COMMUNICATOR_MEMBER, &[0]).at(
            1,
            MPI_COMMUNICATOR_MEMBER,
            &[1],
        );
        // The handle is reused for a communicator in the other order.
        script
            .at(2, MPI_NEW_COMMUNICATOR, &[handle, 2])
            .at(2, MPI_COMMUNICATOR_MEMBER, &[1])
            .at(2, FLUSH_BEGIN, &[])
            .at(2, FLUSH_END, &[])
            .at(2, MPI_COMMUNICATOR_MEMBER, &[0]);
    }
    a.at(10, MPI_BSEND_BEGIN, &[1, 0, 7, 5])
        .at(11, MPI_BSEND_END, &[])
        .send((12, 13), 1, 7, 20)
        .send((14, 15), 1, 8, 300)
        .send((16, 17), 1, 7, 4000);
    a.send((18, 19), u64::MAX - 1, 0, 5);
    b.receive((20, 21), 0, 8)
        .receive((22, 23), 0, 7)
        .receive((24, 25), 0, ANY)
        .at(26, MPI_RECV_BEGIN, &[9, 1, 7, 6])
        .at(27, MPI_RECV_END, &[]);
    let sandbox = run_of(&[a, b]);
    assert_eq!(
        picture(&sandbox, "run --strict").1,
        ["r0t0 10 > r1t0 27", "r0t0 12 > r1t0 23", "r0t0 14 > r1t0 21", "r0t0 16 > r1t0 25"]
    );
    let tables = sandbox.tables("convert run --stats", &[]);
    tables.row("messages", json!({"from": 0, "to": 1, "count": 4, "bytes": 4321}));
    tables.row("message_sizes", json!({"min_bytes": 256, "max_bytes": 511, "count": 1}));
    tables
        .row("process_messages", json!({"process": 0, "direction": "send", "count": 4, "min_bytes": 1, "time_ns": 4}));
}

#[test]
fn requests_are_spans_and_any_wait_completes_them() {
    let [mut a, mut b] = ranks();
    (0..4).for_each(|tag| _ = a.send((10 + tag, 10 + tag), 1, tag, 1));
    (0..3).for_each(|tag| _ = b.at(1 + tag, MPI_IRECV, &[1, 0, tag, 100 + tag, WORLD]));
    b.at(4, MPI_RECV_INIT, &[0, 1, 0]).at(4, MPI_FOLLOW_UP, &[3, WORLD, 103]).at(5, MPI_START, &[103]);
    // Waitany, Waitsome over one finished and two pending requests, a Wait for nothing, and Test.
    b.at(20, MPI_WAITANY_BEGIN, &[2])
        .at(20, MPI_FOLLOW_UP, &[100])
        .at(20, MPI_FOLLOW_UP, &[101])
        .at(25, MPI_WAITANY_END, &[2, 1])
        .at(25, MPI_FOLLOW_UP, &[100])
        .at(26, MPI_FOLLOW_UP, &[101]);
    b.at(30, MPI_WAIT_BEGIN, &[101])
        .at(31, MPI_WAIT_BEGIN, &[100])
        .at(32, MPI_WAIT_BEGIN, &[102])
        .at(35, MPI_WAIT_END, &[100])
        .at(36, MPI_WAIT_END, &[102]);
    b.at(40, MPI_WAIT_BEGIN, &[999]).at(41, MPI_WAIT_END, &[999]).at(50, MPI_TEST_SUCCEEDED, &[103]);
    let sandbox = run_of(&[a, b]);
    assert_eq!(
        picture(&sandbox, "run --strict").1,
        ["r0t0 10 > r1t0 35", "r0t0 11 > r1t0 26", "r0t0 12 > r1t0 36", "r0t0 13 > r1t0 50"]
    );
    let tables = sandbox.tables("convert run --stats", &[]);
    tables.row("states", json!({"state": "MPI_Waitany", "count": 1, "total_ns": 6}));
    tables.row("states", json!({"state": "MPI_Wait", "count": 1, "total_ns": 4}));
    tables.row("spans", json!({"span": "MPI receive pending", "count": 4, "total_ns": 34 + 24 + 33 + 45}));
    tables.row(
        "process_messages",
        json!({"process": 1, "direction": "receive", "time_ns": 136, "wait_ns": 10, "overlap_ns": 126}),
    );
}

#[test]
fn sendrecv_names_its_receive_first_and_one_sided_calls_are_plain_states() {
    let mut all: [Script; 3] = ranks();
    for (rank, script) in (0..).zip(&mut all) {
        let previous = (rank + 2) % 3;
        let next = (rank + 1) % 3;
        script.at(10, MPI_SENDRECV_BEGIN, &[99, previous, 1, WORLD]).at(10, MPI_FOLLOW_UP, &[10 + rank, next, 1]);
        script.at(20, MPI_SENDRECV_END, &[10 + rank, next, 1, WORLD]).at(20, MPI_FOLLOW_UP, &[99, previous, 1]);
        script.at(30, MPI_PUT_BEGIN, &[64, next, 0]).at(31, MPI_PUT_END, &[]).at(32, MPI_GET_BEGIN, &[]).at(
            34,
            MPI_GET_END,
            &[32, next, 0],
        );
        script.at(40, MPI_PROBE_BEGIN, &[]).at(45, MPI_PROBE_END, &[previous, 1, 8]).at(
            46,
            MPI_IPROBE_FOUND_NOTHING,
            &[previous, 1],
        );
    }
    let tables = run_of(&all).tables("convert run --strict --stats", &[]);
    (0..3).for_each(|rank| _ = tables.row("messages", json!({"from": rank, "to": (rank + 1) % 3, "bytes": 10 + rank})));
    tables.row("mpi_calls", json!({"call": "MPI_Put", "count": 3, "bytes": 192}));
    tables.row("states", json!({"state": "MPI_Get", "total_ns": 6}));
    tables.row("states", json!({"state": "MPI_Probe", "total_ns": 15}));
}

#[test]
fn a_collective_draws_one_arrow_to_each_member_that_depends_on_another() {
    let mut all: [Script; 3] = ranks();
    for (rank, script) in (0..).zip(&mut all) {
        script.collective((10 + rank, 20), MPI_BARRIER_BEGIN, 0).collective(
            (30 + 10 * rank, 31 + 10 * rank),
            MPI_BCAST_BEGIN,
            0,
        );
        script.collective((60 + rank, if rank == 1 { 70 } else { 61 + rank }), MPI_GATHER_BEGIN, 1).collective(
            (80 + 5 * rank, 81 + 5 * rank),
            MPI_SCAN_BEGIN,
            0,
        );
    }
    let mut expected = [
        "r2t0 12 > r0t0 20",
        "r2t0 12 > r1t0 20",
        "r1t0 11 > r2t0 20",
        "r0t0 30 > r1t0 41",
        "r0t0 30 > r2t0 51",
        "r2t0 62 > r1t0 70",
        "r0t0 80 > r1t0 86",
        "r1t0 85 > r2t0 91",
    ];
    expected.sort();
    assert_eq!(picture(&run_of(&all), "run --strict").1, expected);
}

#[test]
fn spawned_ranks_are_told_from_their_parents() {
    let mut parent = Script::rank(0, 1, 0);
    parent.at(20, MPI_SPAWN, &[555, 2]).at(99, 0x2, &[]);
    let [mut first, mut second] = [0, 1].map(|rank| Script::rank(rank, 2, 15));
    first.at(10, MPI_SPAWNED, &[555, 0]).send((30, 31), 1, 0, 8);
    second.at(10, MPI_SPAWNED, &[555, 1]).receive((35, 40), 0, 0);
    let sandbox = run_of(&[second, parent, first]);
    sandbox.tables("convert run --strict --stats", &[]).row("messages", json!({"from": 1, "to": 2, "bytes": 8}));
    assert_eq!(
        picture(&sandbox, "run").1,
        ["r0 20 > spawn1r0 30", "r0 20 > spawn1r1 35", "spawn1r0t0 30 > spawn1r1t0 40"]
    );
}

#[test]
fn ranks_are_known_by_content() {
    let sandbox = Sandbox::new();
    for (rank, name) in ["d", "b", "a", "c"].into_iter().enumerate() {
        sandbox.write(
            &format!("run/{name}"),
            std::fs::read(repository(&format!("samples/mpi-collectives/rank{rank}.bin"))).unwrap(),
        );
    }
    sandbox.write("run/notes.txt", "not a trace");
    let whole = sandbox.tracemill("convert run -o -", &[]);
    assert!(whole.stderr.contains("notes.txt"), "{}", whole.stderr);
    assert_eq!(whole.ok(), sandbox.tracemill("convert run/c run/a run/d run/b -o - -j 1 --strict", &[]).ok());
    let subset = sandbox.tables("convert run/c run/a --stats", &[]);
    assert_eq!(subset.rows("clocks").iter().map(|row| &row["process"]).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(subset.anomalies(), [("incomplete_collective", 11)]);
    std::fs::copy(sandbox.path("run/a"), sandbox.path("run/again")).unwrap();
    sandbox.tracemill("convert run", &[]).fails(1, &["run/a ", "run/again", "rank 2"]);
}

#[test]
fn messages_without_a_counterpart_are_counted() {
    let [mut a, mut b, _absent] = ranks();
    a.send((1, 2), 1, 99, 5).send((3, 4), 2, 0, 6).send((5, 6), 1, 0, 7).at(100, 0x2, &[]);
    b.receive((7, 8), 0, 0)
        .receive((9, 10), 2, 0)
        .receive((11, 12), 0, 55)
        .at(13, MPI_RECV_BEGIN, &[1, 0, 0, 0xbad])
        .at(14, MPI_RECV_END, &[]);
    let sandbox = run_of(&[a, b]);
    for clocks in ["repair", "keep"] {
        let tables = sandbox.tables(&format!("convert run --stats --clocks {clocks}"), &[]);
        assert_eq!(tables.anomalies(), [("unknown_communicator", 1), ("unmatched_receive", 2), ("unmatched_send", 2)]);
        tables.row("messages", json!({"count": 1, "bytes": 7}));
        tables.row("unmatched_messages", json!({"to": 2, "bytes": 6}));
    }
}

#[test]
#[cfg(unix)]
fn more_ranks_than_file_handles_convert() {
    let mut all = Vec::from_iter((0..600).map(|rank| Script::rank(rank, 600, 0)));
    all.iter_mut().for_each(|script| _ = script.collective((10, 20), MPI_BARRIER_BEGIN, 0));
    let line = format!("ulimit -n 200; exec {} convert run --strict --stats=collectives --csv", binary());
    assert!(finish(run_of(&all).command("sh").args(["-c", &line])).ok().contains("barrier,600,0,6000,"));
}

#[test]
fn bytes_that_a_collective_does_not_record_are_null() {
    let tables = Sandbox::new().tables("convert --stats=collectives", &[&repository("samples/mpi-collectives")]);
    for (operation, bytes) in [("barrier", json!(0)), ("broadcast", json!(256)), ("allreduce", json!(null))] {
        tables.row("collectives", json!({"operation": operation, "bytes": bytes}));
    }
}
