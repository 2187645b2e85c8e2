//! `explain` on runs of GPUs whose delays are planted.

use crate::support::kineto::*;
use crate::support::law::lawful;
use crate::support::*;
use serde_json::json;

const HOUR: u64 = 3_600_000_000_000;

/// The folder `run`, in which each rank records the job as `vary` changes it.
fn run_of(job: &Job, vary: impl Fn(u32, &mut Job)) -> Sandbox {
    let sandbox = Sandbox::new();
    for rank in 0..job.ranks {
        let mut own = job.clone();
        vary(rank, &mut own);
        sandbox.write(&format!("run/worker{}.json", 9 - rank), own.file(rank));
    }
    sandbox
}

fn verdict(sandbox: &Sandbox, line: &str) -> String {
    sandbox.tracemill(&format!("explain {line}"), &[]).ok().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_rank_1_is_late(tables: &Tables, collectives: u64) {
    let waiting = collectives * 3_000_000;
    tables.row("collective_waits", json!({"process": 1, "wait_ns": 0, "direct_ns": 2 * waiting, "last": collectives}));
    for process in [0, 2] {
        tables.row(
            "collective_waits",
            json!({"process": process, "collectives": collectives, "wait_ns": waiting, "direct_ns": 0}),
        );
    }
}

#[test]
fn a_wait_is_followed_to_the_host_function_of_the_late_rank() {
    let job = Job::default();
    let sandbox = run_of(&job, |_, _| {});
    let tables = lawful(&sandbox, "run --strict", &[]);
    assert_rank_1_is_late(&tables, 20);
    tables.row("blame", json!({"process": 1, "path": ["ProfilerStep", "load_batch"]}));
    let cause = tables
        .row("causes", json!({"path": ["load_batch"], "harm": "late_to_collective", "process": 1, "culprits": 1}));
    let without_delay = Job { late_load: 0, ..job.clone() };
    let gain: u64 = (0..20).map(|step| job.step_time(step) - without_delay.step_time(step)).sum();
    assert_eq!([&cause["cost_ns"], &cause["gain_ns"]], [2 * gain, gain]);

    let compute: u64 = (0..20).map(|step| 2 * job.kernel_time(step)).sum();
    let idle = json!({"process": 1, "host_late_ns": 19 * (LATENCY + LOAD + 3_000_000), "latency_ns": 19 * LATENCY});
    assert_eq!(tables.row("device_balance", idle)["communication_ns"], 20 * TRANSFER);
    tables.row(
        "device_balance",
        json!({"process": 0, "commands": 60, "compute_ns": compute, "overlap_ns": 0, "dependency_ns": 0}),
    );
    let step = json!({"process": 2, "step": 7, "duration_ns": job.step_time(7), "compute_ns": 2 * job.kernel_time(7), "wait_ns": 3_000_000});
    tables.row("steps", step);
    let text = verdict(&sandbox, "run");
    assert!(text.contains("1. load_batch It took longer on rank 1 than") && text.contains("about 60.0 ms"), "{text}");
    assert!(text.contains("GPU 0 of rank 1 was idle longest"), "{text}");
}

#[test]
fn a_slow_kernel_is_named_and_a_balanced_run_blames_no_rank() {
    let tables =
        run_of(&Job { late_load: 0, late_kernel: 3_000_000, ..Job::default() }, |_, _| {}).tables("explain run", &[]);
    assert_rank_1_is_late(&tables, 20);
    assert_eq!(tables.rows("causes")[0]["path"], json!(["last_gemm"]));
    assert_eq!(tables.rows("causes")[0]["gain_ns"], 60_000_000);

    let text = verdict(&run_of(&Job { late_load: 0, ..Job::default() }, |_, _| {}), "run");
    assert!(!text.contains("longer on") && !text.contains("was for rank"), "{text}");
}

#[test]
fn collectives_are_aligned_whatever_the_clocks_and_the_first_steps() {
    let named = Job::default();
    let unnamed = Job { names_group: false, ..Job::default() };
    let custom = Job { all_reduce: "void vllm::cross_device_reduce_1stage<half, 2>()", ..unnamed.clone() };
    // Steps that are all alike fit at any shift, and only their numbers tell.
    let numbered = Job { has_numbers: true, jitters: false, ..Job::default() };
    for job in [named, unnamed, custom, numbered] {
        let sandbox = run_of(&job, |rank, own| match rank {
            1 => (own.steps, own.base_time) = (3..20, BASE_TIME + HOUR),
            2 => (own.steps, own.base_time) = (1..18, BASE_TIME - 700_000),
            _ => {}
        });
        let tables = sandbox.tables("explain run", &[]);
        assert_rank_1_is_late(&tables, 15);
        assert_eq!(tables.anomalies(), [("clock_repair", 2), ("unaligned_collective", 5 + 2 + 2)]);
        tables.row("clocks", json!({"process": 1, "offset_ns": -(HOUR as i64)}));
        tables.row("clocks", json!({"process": 2, "offset_ns": 700_000}));
    }
}

#[test]
fn clocks_that_are_kept_though_wrong_blame_nobody() {
    let sandbox = run_of(&Job::default(), |rank, own| own.base_time += HOUR * u64::from(rank == 0));
    let tables = sandbox.tables("explain run --clocks keep", &[]);
    assert_eq!((tables.anomalies(), tables.rows("collective_waits").len()), (vec![("uncounted_collective", 20)], 0));
    assert!(verdict(&sandbox, "run --clocks keep").contains("No collective could be matched"));
}

#[test]
fn missing_ranks_are_said_to_be_missing() {
    let sandbox = run_of(&Job::default(), |_, _| {});
    std::fs::remove_file(sandbox.path("run/worker8.json")).unwrap();
    assert_eq!(sandbox.tables("explain run", &[]).anomalies(), [("missing_ranks", 1)]);
    assert!(verdict(&sandbox, "run").contains("1 rank is missing from the trace, and the culprit may be among"));
}

#[test]
fn profiling_cycles_are_joined_without_the_time_between() {
    let sandbox = run_of(&Job { steps: 0..4, ..Job::default() }, |_, _| {});
    for rank in 0..3 {
        sandbox.write(&format!("run/second{rank}.json"), Job { steps: 10..15, ..Job::default() }.file(rank));
    }
    sandbox.write("run/third.json", Job { steps: 20..22, ..Job::default() }.file(0));
    let tables = sandbox.tables("explain run", &[]);
    assert_rank_1_is_late(&tables, 4 + 5);
    // The third cycle has only one rank.
    assert_eq!(tables.anomalies(), [("joined_cycles", 3), ("unaligned_collective", 2)]);
    let alone = |name: &str| sandbox.tables(&format!("convert --stats run/{name}.json"), &[]).sum("run", "duration_ns");
    assert!(tables.sum("run", "duration_ns") < 3 * alone("second0"));
    sandbox.tracemill("explain run/third.json run/third.json", &[]).fails(1, &["both hold rank 0"]);
}

#[test]
fn a_folder_may_hold_other_files_and_what_we_made_of_it() {
    let sandbox = run_of(&Job::default(), |_, _| {});
    let before = sandbox.tables("explain run", &[]);
    sandbox.write("run/config.json", r#"{"learning_rate": 0.1}"#);
    sandbox.write("run/empty.log", "");
    for output in ["merged.json", "merged.pftrace", "merged.trace", "report.html"] {
        sandbox.tracemill(&format!("convert run -o run/{output}"), &[]).ok();
    }
    assert_eq!(sandbox.tables("explain run", &[]), before);
    assert!(sandbox.tracemill("explain run", &[]).stderr.contains("skipped run/config.json: not a trace"));
    assert!(sandbox.read("run/report.html").contains("load_batch"));
    for merged in ["merged.json", "merged.pftrace"] {
        assert_rank_1_is_late(&sandbox.tables(&format!("explain run/{merged} --strict"), &[]), 20);
    }
}

#[test]
fn every_writer_and_compare_take_a_profile() {
    let sandbox = run_of(&Job::default(), |_, _| {});
    for format in ["paje", "otf", "otf2", "perfetto", "chrome", "csv", "parquet", "cf4ocl", "html"] {
        sandbox.tracemill(&format!("convert run -t {format} -o as-{format} --strict"), &[]).ok();
    }
    for file in ["run", "as-perfetto.pftrace", "as-chrome.json", "as-cf4ocl.tsv"] {
        let tables = sandbox.tables(&format!("convert {file} --stats=commands"), &[]);
        tables.row("commands", json!({"command": "last_gemm", "count": 60}));
    }
    for rank in 0..3 {
        sandbox.write(&format!("fixed/{rank}.json"), Job { late_load: 0, ..Job::default() }.file(rank));
    }
    assert!(sandbox.tracemill("compare run fixed", &[]).ok().contains("load_batch"));
    let what_if = sandbox.tables("explain run --what-if load_batch=0", &[]);
    assert_eq!(what_if.sum("run", "duration_ns") - what_if.sum("what_if", "predicted_ns"), 20 * (LOAD + 3_000_000));
}

/// Stream 7 runs `long` from 10 to 1010 µs and stream 8 `other` until 1045. Stream 9 runs `first`, and then `second` from 1050.
fn three_streams(more: &[String]) -> Tables {
    let mut events = more.to_vec();
    let commands = [("long", 7, 10, 1010), ("other", 8, 20, 1045), ("first", 9, 30, 40), ("second", 9, 1050, 1060)];
    for ((name, stream, start, end), launch) in commands.into_iter().zip([1, 3, 4, 6]) {
        let arguments = format!(r#""correlation":{launch}"#);
        events.push(slice("cuda_runtime", "cudaLaunchKernel", launch * 1000..launch * 1000 + 500, &arguments));
        let kernel = slice("kernel", name, start * 1000..end * 1000, &arguments);
        events.push(kernel.replace(r#""tid":7"#, &format!(r#""tid":{stream}"#)));
    }
    events.push(slice("cuda_runtime", "cudaStreamSynchronize", 50_000..1_011_000, r#""correlation":7"#));
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", format!("[{}]", events.join(",")));
    sandbox.tables("explain trace.json --strict", &[])
}

#[test]
fn synchronisation_events_say_what_a_stream_and_a_host_wait_for() {
    let inferred = three_streams(&[]);
    inferred.row("queue_balance", json!({"queue": "stream 9", "dependency_ns": 1_005_000, "latency_ns": 5000}));
    inferred.row("critical_path", json!({"path": ["other"], "time_ns": 1_025_000}));

    let event = |name, time, arguments| slice("cuda_sync", name, time..time + 100, arguments).replace("500,", "0,");
    let stated = three_streams(&[
        event(
            "Stream Wait Event",
            5000,
            r#""correlation":5,"stream":9,"wait_on_stream":7,"wait_on_cuda_event_record_corr_id":2"#,
        ),
        event("Stream Sync", 50_000, r#""correlation":7,"stream":7"#),
    ]);
    stated.row("queue_balance", json!({"queue": "stream 9", "dependency_ns": 970_000, "latency_ns": 40_000}));
    stated.row("waits", json!({"path": ["cudaStreamSynchronize"], "wait_ns": 0, "uncounted_ns": 960_000}));
    stated.row("critical_path", json!({"path": ["long"], "time_ns": 1_000_000}));
    assert!(stated.rows("critical_path").iter().all(|row| row["path"] != json!(["other"])));
}

#[test]
fn gloo_waits_are_traced_to_the_caller_of_the_late_rank() {
    let sandbox = Sandbox::new();
    for (rank, load) in [(0, 1_000_000), (1, 9_000_000)] {
        let step = |start: u64| {
            let reduction = slice("user_annotation", "gloo:all_reduce", start + load + 20_000..start + 9_500_000, "");
            let own = [
                slice("user_annotation", "load_batch", start..start + load, ""),
                slice("cpu_op", "c10d::allreduce_", start + load..start + load + 10_000, ""),
                reduction.replace(r#""tid":500"#, r#""tid":501"#),
            ];
            own.join(",")
        };
        let steps = Vec::from_iter((0..5).map(|number| step(number * 9_600_000)));
        sandbox.write(&format!("run/rank{rank}.json"), format!("[{}]", steps.join(",")));
    }
    let tables = sandbox.tables("explain run --strict", &[]);
    tables.row("collective_waits", json!({"process": 0, "wait_ns": 40_000_000}));
    assert!(verdict(&sandbox, "run").contains("1. load_batch It took longer on rank 1"));
}

#[test]
fn groups_with_one_name_and_no_rank_in_common_are_two() {
    let sandbox = Sandbox::new();
    for rank in 0..4 {
        let pair = Job { ranks: 4, late_rank: 3, late_load: if rank < 2 { 0 } else { 3_000_000 }, ..Job::default() };
        let members = format!(r#""Process Group Ranks":"{:?}","Process Group Name""#, [rank / 2 * 2, rank / 2 * 2 + 1]);
        let text = String::from_utf8(pair.file(rank)).unwrap().replace(r#""Process Group Name""#, &members);
        sandbox.write(&format!("run/{rank}.json"), text);
    }
    let tables = lawful(&sandbox, "run --strict", &[]);
    tables.row("collective_waits", json!({"process": 3, "direct_ns": 60_000_000}));
    assert_eq!(tables.sum("collective_waits", "wait_ns"), 60_000_000);
}

/// Two operations of a rank wait at once, as the buckets of a data-parallel step do.
#[test]
fn a_rank_cannot_wait_twice_over() {
    let sandbox = Sandbox::new();
    for (rank, load) in [(0, 1_000_000), (1, 9_000_000)] {
        let mut events = Vec::new();
        for start in (0..5).map(|step| step * 10_000_000) {
            events.push(slice("user_annotation", "load_batch", start..start + load, ""));
            for bucket in 0..2 {
                let posted = start + load + bucket * 100_000;
                events.push(slice("cpu_op", "c10d::allreduce_", posted..posted + 10_000, ""));
                let until = start + 9_500_000 + bucket * 100_000;
                let reduction = slice("user_annotation", "gloo:all_reduce", posted + 20_000..until, "");
                events.push(reduction.replace(r#""tid":500"#, &format!(r#""tid":{}"#, 501 + bucket)));
            }
        }
        sandbox.write(&format!("run/rank{rank}.json"), format!("[{}]", events.join(",")));
    }
    lawful(&sandbox, "run --strict", &[]).row("collective_waits", json!({"process": 0, "wait_ns": 5 * 8_100_000}));
}

#[test]
fn a_copy_to_pageable_memory_waits_for_the_kernels_before_it() {
    let copy = slice("kernel", "Memcpy DtoH (Device -> Pageable)", 1_012_000..1_020_000, r#""correlation":2"#);
    let events = [
        slice("cuda_runtime", "cudaLaunchKernel", 0..5000, r#""correlation":1"#),
        slice("kernel", "gemm", 10_000..1_010_000, r#""correlation":1"#),
        slice("cuda_runtime", "cudaMemcpyAsync", 20_000..1_025_000, r#""correlation":2"#),
        copy.replace(r#""cat":"kernel""#, r#""cat":"gpu_memcpy""#),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", format!("[{}]", events.join(",")));
    lawful(&sandbox, "trace.json", &[])
        .row("waits", json!({"path": ["cudaMemcpyAsync"], "uncounted_ns": 990_000 + 8000}));
}

#[test]
fn time_between_slices_is_untraced_and_no_work() {
    let events = [slice("action", "compile", 0..1000, ""), slice("action", "link", 9000..10_000, "")];
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", format!("[{}]", events.join(",")));
    lawful(&sandbox, "trace.json", &[]).row("efficiency", json!({"useful_ns": 2000, "untraced_ns": 8000}));
}

#[test]
fn a_copy_beside_a_run_of_threads_leaves_its_cause() {
    let sandbox = Sandbox::new();
    let copy = slice("kernel", "Memcpy HtoD", 10_000..11_000, r#""correlation":1"#);
    sandbox.write("copy.json", format!("[{}]", copy.replace(r#""cat":"kernel""#, r#""cat":"gpu_memcpy""#)));
    let recording = repository("samples/halo.bin");
    let [alone, with_copy] = ["", "copy.json"].map(|more| lawful(&sandbox, more, &[&recording]));
    assert_eq!(with_copy.rows("causes")[0]["path"], alone.rows("causes")[0]["path"]);
    assert_eq!(with_copy.rows("efficiency")[0]["parallel"], alone.rows("efficiency")[0]["parallel"]);
}

#[test]
fn the_steps_of_a_run_on_one_thread_share_their_paths() {
    let mut events = Vec::new();
    for step in 0..10 {
        let start = step * 100_000;
        events.push(slice("user_annotation", &format!("ProfilerStep#{step}"), start..start + 100_000, ""));
        events.push(slice("user_annotation", "load_batch", start..start + 78_000, ""));
        events.push(slice("user_annotation", "next", start..start + 78_000 - 1, ""));
    }
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", format!("[{}]", events.join(",")));
    let text = verdict(&sandbox, "trace.json");
    assert!(text.contains("The work is 78.0% in load_batch > next"), "{text}");
}

/// A call of Gloo that lasts from `start` to `end`, in milliseconds. `inputs` are there with `record_shapes`.
fn gloo_transfer([call, span]: [&str; 2], inputs: &str, start: u64, end: u64) -> String {
    let [start, end] = [start, end].map(|time| time * 1_000_000);
    let arguments = format!(r#""Concrete Inputs":[{inputs}]"#);
    [slice("cpu_op", call, start..start + 10_000, &arguments), slice("user_annotation", span, start + 5000..end, "")]
        .join(",")
}

/// `step` gives what a rank does from a time on, for 100 ms.
fn gloo_run(step: impl Fn(u64, u64) -> Vec<String>) -> Sandbox {
    let sandbox = Sandbox::new();
    for rank in 0..3 {
        let events = Vec::from_iter((0..5).flat_map(|number| step(rank, number * 100)));
        sandbox.write(&format!("run/rank{rank}.json"), format!("[{}]", events.join(",")));
    }
    sandbox
}

fn work(name: &str, start: u64, end: u64) -> String {
    slice("user_annotation", name, start * 1_000_000..end * 1_000_000, "")
}

#[test]
fn a_receive_from_any_source_waits_for_the_rank_that_sent() {
    let any_source = ["c10d::recv_any_source_", "gloo:recvAnySource"];
    let sandbox = gloo_run(|rank, start| {
        let sent = start + if rank == 2 { 99 } else { 20 };
        match rank {
            0 => vec![
                gloo_transfer(any_source, "", start, start + 21),
                gloo_transfer(any_source, "", start + 21, start + 100),
            ],
            _ => vec![
                work("stage", start, sent),
                gloo_transfer(["c10d::send", "gloo:send"], r#""","","0","0""#, sent, sent + 1),
            ],
        }
    });
    let tables = lawful(&sandbox, "run --strict", &[]);
    tables.row("blame", json!({"process": 2, "path": ["stage"], "direct_ns": 5 * (78_000_000 - 10_000)}));
}

#[test]
fn sends_that_name_no_peer_and_fit_several_ranks_are_not_guessed_at() {
    let sandbox = gloo_run(|rank, start| {
        let posted = start + if rank == 2 { 90 } else { 10 };
        let send = gloo_transfer(["c10d::send", "gloo:send"], "", posted, start + 99);
        vec![
            work("stage", start, posted),
            send,
            gloo_transfer(["c10d::recv_", "gloo:recv"], "", posted + 1, start + 99),
        ]
    });
    assert_eq!(lawful(&sandbox, "run", &[]).anomalies(), [("unpaired_transfer", 30)]);
    let text = verdict(&sandbox, "run");
    assert!(text.contains("it cannot tell") && text.contains("record_shapes=True") && !text.contains("1. "), "{text}");
}

#[test]
fn a_delay_of_a_few_percent_on_a_host_is_not_claimed() {
    for (late, is_claimed) in [(4, false), (12, true)] {
        let sandbox = gloo_run(|rank, start| {
            // Rank 1 is always late, so that the ranks wait much.
            let ready = start + if rank == 1 { 70 } else { 60 };
            let until = ready + if rank == 1 { late } else { 0 };
            let reduction = work("gloo:all_reduce", until + 1, start + 100).replace(r#""tid":500"#, r#""tid":501"#);
            let call = slice("cpu_op", "c10d::allreduce_", until * 1_000_000..until * 1_000_000 + 1000, "");
            vec![work("load_batch", start, ready), work("log", ready, until), call, reduction]
        });
        let text = verdict(&sandbox, "run");
        assert!(text.contains(". load_batch It took") && text.contains(". log It took") == is_claimed, "{text}");
    }
}
