//! What OTF2 has records of its own for, or too few files.

use crate::support::codes::*;
use crate::support::script::{Script, WORLD, save_run};
use crate::support::*;
use serde_json::json;

/// Rank 0 sends so many messages at once, and both ranks wait for them in reverse.
fn many_requests(sandbox: &Sandbox, count: u64) {
    let ranks = [(0, MPI_ISEND), (1, MPI_IRECV)].map(|(rank, post)| {
        let mut script = Script::rank(rank, 2, 0);
        for request in 1..=count {
            let waited = 10_000 - 10 * request;
            script.at(request, post, &[8, 1 - rank, 0, request, WORLD]);
            script.at(waited, MPI_WAIT_BEGIN, &[request]).at(waited + 5, MPI_WAIT_END, &[request]);
        }
        script
    });
    save_run(sandbox, &ranks);
}

#[test]
fn pending_requests_take_no_files_and_read_back_as_requests() {
    let sandbox = Sandbox::new();
    many_requests(&sandbox, 300);
    let written = sandbox.tables("convert run -o out.otf2 --strict --stats=all", &[]);
    assert_eq!(entries(&sandbox.path("out")).len(), 4);
    let read = sandbox.tables("convert out.otf2 --strict --stats=all", &[]);
    for table in ["messages", "process_messages"] {
        assert!(!written.rows(table).is_empty());
        assert_eq!(read.rows(table), written.rows(table));
    }
}

#[test]
fn spans_past_the_last_lane_become_instants() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    (1..=300)
        .for_each(|lock| _ = script.at(lock, MUTEX_TRYLOCK_SUCCEEDED, &[lock]).at(500 + lock, MUTEX_UNLOCK, &[lock]));
    let tables = sandbox.tables("convert -o out.otf2 --stats=anomalies", &[&script.save(&sandbox, "in.bin")]);
    assert_eq!(tables.anomalies(), [("too_many_lanes", 44)]);
    assert_eq!(entries(&sandbox.path("out")).len(), 2 * 257);
    sandbox.tables("convert out.otf2 --strict --stats=spans", &[]).row("spans", json!({"count": 256}));
}

#[test]
#[ignore = "needs the reference corpus and otf2-print"]
fn requests_and_counters_sampled_together_are_the_formats_own() {
    let sandbox = Sandbox::new();
    let lines = |option: &str, start: &str| {
        let printed = finish(sandbox.command("otf2-print").args(["-Werror", option, "out.otf2"])).ok();
        Vec::from_iter(printed.lines().filter(|line| line.starts_with(start)).map(String::from))
    };
    many_requests(&sandbox, 5);
    sandbox.tracemill("convert run -o out.otf2", &[]).ok();
    for record in ["MPI_ISEND ", "MPI_ISEND_COMPLETE ", "MPI_IRECV_REQUEST ", "MPI_IRECV "] {
        assert_eq!(lines("-A", record).len(), 5, "{record}");
    }
    sandbox.tracemill("convert -o out.otf2", &[&corpus("otf2/public-scorep-ping-pong-papi")]).ok();
    let classes = lines("-G", "METRIC_CLASS ");
    assert!(classes.len() == 1 && classes[0].contains("3 Members"), "{classes:?}");
}
