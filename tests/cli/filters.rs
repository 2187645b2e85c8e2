//! Cutting a run down.

use crate::support::codes::*;
use crate::support::paje::{self, picture};
use crate::support::script::{Script, save_run};
use crate::support::*;
use serde_json::json;

#[test]
fn windows_and_least_durations_agree_with_a_brute_force() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = Script::default();
        let mut frames = Vec::new();
        script.at(0, RECORDER_SETUP, &[]);
        for tid in 1..4 {
            let mut open = Vec::new();
            let mut now = 0;
            for step in 0..60 {
                now += random.u64(0..4);
                if step < 30 && (open.is_empty() || random.bool()) {
                    let function = 1 + open.len() as u64;
                    open.push((function, now, Vec::new()));
                    script.on(tid, now, FUNCTION_ENTRY, &[function]);
                } else if let Some((function, start, children)) = open.pop() {
                    open.last_mut().into_iter().for_each(|outer| outer.2.push((start, now)));
                    frames.push((function, start, now, children));
                    script.on(tid, now, FUNCTION_EXIT, &[function]);
                }
            }
        }
        let sandbox = Sandbox::new();
        script.save(&sandbox, "in.bin");
        let begin = random.u64(0..30);
        let least = [0, 4][seed as usize % 2];
        let end = begin + random.u64(1..30);
        let line = format!(
            "convert in.bin --stats --begin {begin}ns --end {end}ns --min-duration {least}ns --hide-states 0x2 -o out.trace"
        );
        let tables = sandbox.tables(&line, &[]);
        let inside = |start: u64, stop: u64| stop.clamp(begin, end) - start.clamp(begin, end);
        let mut drawn = 0;
        for function in 1..30 {
            let kept = frames.iter().filter(|&&(own, start, stop, _)| {
                let length = inside(start, stop);
                let touches_edge = (begin > 0 && start <= begin) || stop >= end;
                own == function
                    && own != 2
                    && ((begin..end).contains(&start) || length > 0)
                    && (length >= least || (length > 0 && touches_edge))
            });
            let mut count = 0;
            let mut total = 0;
            let mut own = 0;
            for (_, start, stop, children) in kept {
                count += 1;
                total += inside(*start, *stop);
                own += inside(*start, *stop) - children.iter().map(|child| inside(child.0, child.1)).sum::<u64>();
            }
            let row = tables.rows("states").iter().find(|row| row["state"] == format!("{function:#x}"));
            let found =
                row.map_or([0; 3], |row| ["count", "total_ns", "self_ns"].map(|column| row[column].as_u64().unwrap()));
            assert_eq!(found, [count, total, own], "seed {seed}, function {function}");
            drawn += count;
        }
        let working = tables
            .rows("states")
            .iter()
            .find(|row| row["state"] == "Working")
            .map_or(0, |row| row["count"].as_u64().unwrap());
        for kind in ["PajePushState", "PajePopState"] {
            assert_eq!(
                paje::lines(&sandbox.read("out.trace")).iter().filter(|line| line.0 == kind).count() as u64,
                drawn + working
            );
        }
    }
}

fn ring() -> Sandbox {
    let mut ranks = [0, 1, 2].map(|rank| Script::rank(rank, 3, 0));
    for from in 0..3 {
        let to = (from + 1) % 3;
        let start = 100 * (from + 1);
        ranks[from as usize].send((start, start + 10), to, 0, 8).at(5, MALLOC, &[64, 1]);
        ranks[to as usize].receive((start - 20, start + 30), from, 0);
    }
    let sandbox = Sandbox::new();
    save_run(&sandbox, &ranks);
    sandbox
}

#[test]
fn an_arrow_needs_both_its_ends_and_a_counter_keeps_its_value() {
    let sandbox = ring();
    assert_eq!(picture(&sandbox, "run --begin 110ns --end 320ns").1, ["r1t0 200 > r2t0 230"]);
    let (states, links) = picture(&sandbox, "run --ranks 0-1 --states MPI_R* --begin 90ns");
    assert_eq!(
        (states, links),
        (vec!["r0t0 280-330 MPI_Recv".into(), "r1t0 90-130 MPI_Recv".into()], vec!["r0t0 100 > r1t0 130".into()])
    );
    let tables = sandbox.tables("convert run --stats --ranks 1 --begin 150ns --end 205ns", &[]);
    tables.row("run", json!({"processes": 1, "duration_ns": 55}));
    tables.row("messages", json!({"from": 1, "to": 2, "count": 1}));
    tables.row("counters", json!({"last": 64}));
    tables.row("memory", json!({"process": 1}));
}

#[test]
fn a_filter_that_matches_nothing_says_so() {
    let sandbox = ring();
    for filter in [
        "--begin 1s",
        "--ranks 0,7",
        "--states nonsense",
        "--hide-states nonsense",
        "--min-duration 1h",
        "--class wait:name=nonsense",
    ] {
        let finished = sandbox.tracemill(&format!("convert run {filter}"), &[]);
        assert!(finished.stderr.contains("matches nothing"), "{filter}: {}", finished.stderr);
        finished.ok();
    }
}

#[test]
fn a_message_s_time_is_clipped_and_a_size_outside_the_window_is_null() {
    let sandbox = ring();
    // Rank 1 receives from 80 to 130 what rank 0 sends at 100.
    for (filter, bytes, time) in
        [("--begin 90ns", json!(8), 40), ("--end 120ns", json!(null), 40), ("--ranks 1", json!(8), 50)]
    {
        let tables = sandbox.tables(&format!("convert run --stats {filter}"), &[]);
        let cells =
            json!({"process": 1, "direction": "receive", "count": 1, "bytes": bytes, "time_ns": time, "wait_ns": time});
        tables.row("process_messages", cells);
    }
}
