//! Who waits in an OTF2 archive, laid out as Score-P, TAU, APEX and EZTrace 2.0 write them.

use crate::support::otf2::{Field::*, *};
use crate::support::*;
use serde_json::json;

const SECOND: u64 = 1_000_000_000;
const BARRIER: u8 = 0;
const ALLTOALL: u8 = 8;
const CREATE_HANDLE: u8 = 17;

fn tables(archive: Archive) -> Tables {
    let sandbox = Sandbox::new();
    archive.save(&sandbox.path("a.otf2"));
    sandbox.tables("convert a.otf2 --stats=all", &[])
}

/// All the waiting, and the part of it that is blamed on a state.
fn waiting(tables: &Tables, culprit: &str) -> (u64, u64) {
    let rows = tables.rows("blame").iter();
    let blamed =
        rows.clone().filter(|row| row["path"].as_array().and_then(|path| path.last()) == Some(&culprit.into()));
    let nanos = |row: &serde_json::Value| row["direct_ns"].as_u64().unwrap();
    (rows.map(nanos).sum(), blamed.map(nanos).sum())
}

fn function(archive: &mut Archive, name: &str) -> u64 {
    archive.region(name, role::FUNCTION, paradigm::USER)
}

fn message(peer: u64, tag: u64) -> [Field<'static>; 4] {
    [Number(peer), Number(0), Number(tag), Number(8)]
}

fn collective(operation: u8) -> [Field<'static>; 5] {
    [Byte(operation), Number(0), Number(UNDEFINED), Number(8), Number(8)]
}

#[test]
fn a_receive_waits_whatever_it_is_called() {
    for (name, paradigm) in [
        ("MPI_Recv()", paradigm::USER),
        ("int MPI_Recv(void*, int, MPI_Datatype)", paradigm::MPI),
        ("MPI_Recv_c", paradigm::MPI),
        ("MPIX_Stream_recv", paradigm::MPI),
        ("fetch_halo", paradigm::USER),
    ] {
        let mut archive = Archive::new(SECOND, 2, 1);
        let compute = function(&mut archive, "compute");
        let receive = archive.region(name, role::FUNCTION, paradigm);
        archive.events[0].call(0, 1000, compute).event(1000, event::SEND, &message(1, 0));
        archive.events[1].call(0, 100, compute).enter(100, receive).event(1001, event::RECV, &message(0, 0));
        archive.events[1].leave(1001, receive);
        let tables = tables(archive);
        assert_eq!(waiting(&tables, "compute"), (900, 900), "{name}");
        assert_eq!(tables.anomalies(), []);
    }
}

#[test]
fn work_that_communicates_is_still_work_and_a_test_is_no_wait() {
    let mut archive = Archive::new(SECOND, 2, 1);
    let [produce, consume, test] = ["produce", "consume", "MPI_Test"].map(|name| function(&mut archive, name));
    archive.events[0].enter(0, produce).event(5, event::SEND, &message(1, 0)).leave(1000, produce);
    archive.events[0].enter(1000, test).event(1010, event::RECV, &message(1, 0)).leave(1010, test);
    archive.events[1].enter(0, consume).event(10, event::RECV, &message(0, 0)).leave(1000, consume);
    archive.events[1].event(1000, event::SEND, &message(0, 0));
    let tables = tables(archive);
    for (state, class) in [("produce", "work"), ("consume", "work"), ("MPI_Test", "runtime")] {
        tables.row("states", json!({"state": state, "class": class}));
    }
}

/// Rank 1 waits 900 ns in a collective, with so many samples inside it.
fn late_to_collective(name: &str, operation: Option<u8>, samples: u64) -> Tables {
    let mut archive = Archive::new(SECOND, 2, 1);
    let compute = function(&mut archive, "compute");
    let call = archive.region(name, role::FILE_IO, paradigm::MPI);
    for (events, (entry, samples)) in archive.events.iter_mut().zip([(1000, 0), (100, samples)]) {
        events.call(0, entry, compute).enter(entry, call);
        operation.inspect(|_| _ = events.event(entry, event::COLLECTIVE_BEGIN, &[]));
        (0..samples).for_each(|_| _ = events.event(500, event::CONTEXT_SAMPLE, &[Number(0); 3]));
        operation.inspect(|&operation| _ = events.event(1001, event::COLLECTIVE_END, &collective(operation)));
        events.leave(1001, call);
    }
    tables(archive)
}

#[test]
fn a_collective_in_a_call_that_returns_at_once_says_nothing_of_the_clocks() {
    let mut archive = Archive::new(SECOND, 2, 1);
    let compute = function(&mut archive, "compute");
    let call = archive.region("MPI_Ibarrier", role::FILE_IO, paradigm::MPI);
    for (events, entry) in archive.events.iter_mut().zip([1000, 100]) {
        events.call(0, entry, compute).enter(entry, call).event(entry, event::COLLECTIVE_BEGIN, &[]);
        events.event(entry + 1, event::COLLECTIVE_END, &collective(BARRIER)).leave(entry + 1, call);
    }
    let tables = tables(archive);
    assert_eq!(tables.anomalies(), []);
    assert_eq!(tables.rows("run")[0]["duration_ns"], 1001);
}

#[test]
fn every_collective_waits_for_its_last_member() {
    for (name, operation, samples) in [
        ("MPI_Comm_split", Some(CREATE_HANDLE), 0),
        ("MPI_Neighbor_alltoall", Some(ALLTOALL), 0),
        ("MPIX_Comm_agree", Some(BARRIER), 0),
        ("MPI_File_write_all", None, 0),
        ("MPI_Barrier", Some(BARRIER), 10_000),
    ] {
        let tables = late_to_collective(name, operation, samples);
        assert_eq!(waiting(&tables, "compute"), (900, 900), "{name}");
        assert_eq!(tables.anomalies(), [], "{name}");
    }
}

/// Two threads take turns to be 90 ns late at five barriers. Before that, the first is in a region of its own.
fn after_lone_region(name: &str, role: u8, paradigm: u8) -> Tables {
    let mut archive = Archive::new(SECOND, 1, 2);
    let lone = archive.region(name, role, paradigm);
    let barrier = archive.region("!$omp barrier @a.c:8", role::BARRIER, paradigm::OPENMP);
    let [body, slow, fast] = ["body", "slow", "fast"].map(|name| function(&mut archive, name));
    archive.events[0].event(0, event::FORK, &[Byte(paradigm::OPENMP), Number(2)]);
    for (events, thread) in archive.events.iter_mut().zip(0..) {
        events.event(0, event::TEAM_BEGIN, &[Number(UNDEFINED)]).enter(0, body);
        if thread == 0 {
            events.call(0, 10, lone);
        }
        for round in 0..5 {
            let start = 10 + 101 * round;
            let (work, end) = if thread == round % 2 { (slow, start + 100) } else { (fast, start + 10) };
            events.call(start, end, work).call(end, start + 101, barrier);
        }
        events.leave(520, body).event(520, event::TEAM_END, &[Number(UNDEFINED)]);
    }
    archive.events[0].event(520, event::JOIN, &[Byte(paradigm::OPENMP)]);
    tables(archive)
}

#[test]
fn a_region_with_a_barriers_role_on_one_thread_shifts_no_barrier() {
    for (name, role, paradigm) in [
        ("helper", role::FUNCTION, paradigm::USER),
        ("!$omp taskgroup @a.c:5", role::BARRIER, paradigm::OPENMP),
        ("!$omp reduction @a.c:5", role::BARRIER, paradigm::OPENMP),
        ("!$omp target update", role::IMPLICIT_BARRIER, paradigm::OPENMP),
        ("DEVICE SYNCHRONIZE", role::IMPLICIT_BARRIER, paradigm::CUDA),
    ] {
        assert_eq!(waiting(&after_lone_region(name, role, paradigm), "slow"), (450, 450), "{name}");
    }
}

/// With a coarse clock, one thread has left the barrier and gone on in the tick in which the other arrives.
#[test]
fn a_wait_that_ends_in_a_tie_is_in_its_barrier() {
    let mut archive = Archive::new(SECOND, 1, 2);
    let barrier = archive.region("!$omp barrier", role::BARRIER, paradigm::OPENMP);
    let [work, next] = ["work", "next"].map(|name| function(&mut archive, name));
    archive.events[0].event(0, event::FORK, &[Byte(paradigm::OPENMP), Number(2)]);
    // Communicator 1 is the team.
    let none = Number(0);
    let threads = [Number(2), none, Byte(0), Number(2), Number(0), Number(1), Byte(4), Byte(paradigm::OPENMP), none];
    archive.define(definition::GROUP, &threads);
    archive.define(definition::COMM, &[Number(1), none, Number(2), Number(UNDEFINED), none]);
    for (events, arrival) in archive.events.iter_mut().zip([10, 100]) {
        events.event(0, event::TEAM_BEGIN, &[Number(1)]).call(0, arrival, work).call(arrival, 100, barrier);
        events.call(100, 110, next).event(110, event::TEAM_END, &[Number(1)]);
    }
    archive.events[0].event(110, event::JOIN, &[Byte(paradigm::OPENMP)]);
    tables(archive).row("blame", json!({"thread": 1, "direct_ns": 90, "waited_in": ["!$omp barrier"]}));
}

#[test]
fn a_host_waits_for_the_kernel_that_ends_its_call_and_a_stream_is_no_thread() {
    for (name, role) in [
        ("hipEventSynchronize", role::WRAPPER),
        ("cuStreamSynchronize", role::WRAPPER),
        ("DEVICE SYNCHRONIZE", role::IMPLICIT_BARRIER),
    ] {
        let mut archive = Archive::new(SECOND, 1, 1);
        let [main, kernel, other] = ["main", "kernel", "other"].map(|name| function(&mut archive, name));
        let synchronize = archive.region(name, role, paradigm::CUDA);
        archive.events[0].enter(0, main).call(9, 99, synchronize).leave(200, main);
        for (command, end) in [(other, 180), (kernel, 99)] {
            let stream = archive.add_group(2);
            archive.events[stream].call(5, end, command);
        }
        let tables = tables(archive);
        assert_eq!(waiting(&tables, "kernel"), (90, 90), "{name}");
        tables.row("efficiency", json!({"threads": 1, "useful_ns": 110}));
        tables.row("commands", json!({"command": "kernel", "total_ns": 94}));
    }
}

#[test]
fn a_wait_on_a_condition_is_no_wait_for_its_mutex() {
    const MUTEX: u64 = 0xa;
    const CONDITION: u64 = 0xc;
    for has_lock_records in [false, true] {
        let mut archive = Archive::new(SECOND, 1, 2);
        let names =
            ["pthread_mutex_lock", "pthread_mutex_unlock", "pthread_cond_wait", "pthread_cond_signal", "prepare"];
        let [lock, unlock, wait, signal, prepare] = names.map(|name| function(&mut archive, name));
        let record = [Byte(paradigm::PTHREAD), Number(MUTEX), Number(0)];
        let waiter = &mut archive.events[0];
        if has_lock_records {
            waiter.enter(0, lock).event(2, event::ACQUIRE_LOCK, &record).leave(2, lock);
            waiter.enter(10, wait).event(10, event::RELEASE_LOCK, &record).event(510, event::ACQUIRE_LOCK, &record);
            waiter.leave(510, wait).event(520, event::RELEASE_LOCK, &record);
        } else {
            waiter.attributes(&[MUTEX]).call(0, 2, lock).attributes(&[CONDITION, MUTEX]).call(10, 510, wait);
            waiter.attributes(&[MUTEX]).call(520, 521, unlock);
        }
        archive.events[1].call(0, 500, prepare).attributes(&[CONDITION]).call(500, 501, signal);
        let tables = tables(archive);
        tables.row("locks", json!({"kind": "mutex", "acquisitions": 2, "wait_ns": 2, "hold_ns": 18}));
        if !has_lock_records {
            tables.row("locks", json!({"kind": "condition", "wait_ns": 500}));
            tables.row("waits", json!({"kind": "signal", "uncounted_ns": 490}));
        }
    }
}

/// Three times, rank 0 posts a receive for each of the other ranks, which are 50 ns late, and then makes these calls.
fn as_eztrace_records_it(ranks: u64, calls: &[&str]) -> Tables {
    let mut archive = Archive::new(SECOND, ranks, 1);
    archive.string(b"EZTrace finalize");
    let [compute, send, post] = ["compute", "MPI_Send", "MPI_Irecv"].map(|name| function(&mut archive, name));
    let calls = Vec::from_iter(calls.iter().map(|name| function(&mut archive, name)));
    for round in 0..3 {
        let start = 100 * round;
        for sender in 1..ranks as usize {
            archive.events[0]
                .enter(start, post)
                .event(start, event::IRECV_REQUEST, &[Number(0xf00)])
                .leave(start, post);
            let sent = start + 50;
            archive.events[sender].call(start, sent, compute).enter(sent, send);
            archive.events[sender].event(sent, event::SEND, &message(0, round)).leave(sent, send);
        }
        for (index, &call) in calls.iter().enumerate() {
            archive.events[0].call(if index == 0 { start } else { start + 60 }, start + 60, call);
        }
    }
    tables(archive)
}

#[test]
fn a_receive_with_no_completion_on_record_is_paired_only_where_that_is_certain() {
    for calls in [["MPI_Wait"], ["MPI_Waitall"]] {
        let tables = as_eztrace_records_it(2, &calls);
        assert_eq!(waiting(&tables, "compute"), (150, 150));
        tables.row("messages", json!({"from": 1, "to": 0, "count": 3}));
        assert_eq!(tables.anomalies(), []);
    }
    // Two senders; a call that may or may not complete it; more waits than requests.
    for (ranks, calls) in [(3, ["MPI_Wait", "MPI_Wait"]), (2, ["MPI_Test", "MPI_Wait"]), (2, ["MPI_Wait", "MPI_Wait"])]
    {
        let tables = as_eztrace_records_it(ranks, &calls);
        assert_eq!(waiting(&tables, "compute").1, 0);
        let messages = 3 * (ranks - 1);
        assert_eq!(tables.anomalies(), [("unmatched_send", messages), ("unpaired_receive", messages)]);
    }
}
