//! Every profile of the corpus, against the figures that an independent script found in it.

use crate::support::law::lawful;
use crate::support::readers::perfetto_query;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The profiler's own window and cost, and the events that only say what a call waits for.
const NO_SLICES: [&str; 3] = ["Trace", "overhead", "cuda_sync"];

fn expected_of(case: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn totals(figures: &Value) -> [u64; 2] {
    [number(&figures["count"]), number(&figures["total_ns"])]
}

fn sum(totals: impl Iterator<Item = [u64; 2]>) -> [u64; 2] {
    totals.fold([0; 2], |sum, more| [sum[0] + more[0], sum[1] + more[1]])
}

/// The states and spans of a run.
struct Slices(Vec<HashMap<String, String>>);

impl Slices {
    fn of(sandbox: &Sandbox, file: &Path) -> Self {
        let mut rows = sandbox.csv_rows("convert", &[file]);
        rows.retain(|row| matches!(&*row["kind"], "state" | "span"));
        Self(rows)
    }

    fn all(&self, is_wanted: impl Fn(&HashMap<String, String>) -> bool) -> [u64; 2] {
        sum(self.0.iter().filter(|row| is_wanted(row)).map(|row| [1, row["duration_ns"].parse().unwrap()]))
    }

    fn on_host(&self, is_wanted: impl Fn(&str) -> bool) -> [u64; 2] {
        self.all(|row| row["location"].contains(" thread ") && is_wanted(&row["name"]))
    }
}

/// The count and the time of clang's sums, which stand on threads that it made up.
fn sums_of_clang(file: &Path) -> [u64; 2] {
    let trace: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let sums =
        items(&trace["traceEvents"]).iter().filter(|event| event["name"].as_str().unwrap().starts_with("Total "));
    sum(sums.map(|event| [1, 1000 * number(&event["dur"])]))
}

fn check_slices(sandbox: &Sandbox, file: &Path, expected: &Value) {
    let slices = Slices::of(sandbox, file);
    let is_clang = file.parent().unwrap().ends_with("clang");
    let kept = members(&expected["categories"]).filter(|(category, _)| !NO_SLICES.contains(&category.as_str()));
    let wanted = sum(kept.map(|(_, figures)| totals(figures)).chain([totals(&expected["async"])]));
    let found = sum([slices.all(|_| true)].into_iter().chain(is_clang.then(|| sums_of_clang(file))));
    assert_eq!(found, wanted, "{}", file.display());
    if expected["categories"]["Trace"].is_null() && !is_clang {
        let times = |column| slices.0.iter().map(move |row| row[column].parse::<u64>().unwrap());
        let extent = times("end_ns").max().unwrap() - times("start_ns").min().unwrap();
        assert_eq!(extent, number(&expected["last_ns"]) - number(&expected["first_ns"]));
    }
    for (name, figures) in members(&expected["top_host_names"]) {
        let name = name.rsplit_once(" at 0x").map_or(name.clone(), |(start, _)| format!("{start}>"));
        let found = slices.on_host(|own| own == name || (is_clang && own.starts_with(&format!("{name} "))));
        assert_eq!(found, totals(figures), "{name} in {}", file.display());
    }
}

fn check_device(tables: &Tables, expected: &Value) {
    let columns = ["commands", "span_ns", "busy_ns", "compute_ns", "communication_ns", "overlap_ns"];
    let device =
        tables.row("device_balance", columns.into_iter().map(|column| (column, expected[column].clone())).collect());
    let idle = ["host_late_ns", "dependency_ns", "latency_ns", "unknown_ns"].map(|column| number(&device[column]));
    assert_eq!(idle.iter().sum::<u64>(), expected["idle_ns"]);
    tables.row(
        "device_time",
        json!({"scope": "run", "total_ns": expected["total_ns"], "effective_ns": expected["busy_ns"]}),
    );
    for (ids, stream) in members(&expected["streams"]) {
        let name = format!("stream {}", ids.split_once('/').unwrap().1.trim_start_matches("stream "));
        tables.row("device_time", json!({"scope": name, "count": stream["commands"], "total_ns": stream["total_ns"]}));
        // HTA's rule gives the host each whole gap in which a launch begins, and we only the part until then.
        let queue = tables.row("queue_balance", json!({ "queue": name }));
        assert!(number(&queue["host_late_ns"]) <= number(&stream["host_wait_ns"]), "{queue}");
    }
    for (name, figures) in members(&expected["top_commands"]) {
        tables.row("commands", json!({"command": name, "count": figures["count"], "total_ns": figures["total_ns"]}));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_json_file_agrees_with_its_expected_figures() {
    let sandbox = Sandbox::new();
    let mut files = 0;
    for case in entries(&corpus("chrome")).into_iter().filter(|case| case.is_dir()) {
        for (name, expected) in members(&expected_of(&case)["files"]) {
            let file = case.join(name);
            println!("{}", file.display());
            check_slices(&sandbox, &file, expected);
            let tables = sandbox
                .tables("convert --stats=anomalies,clocks,commands,device_time,device_balance,queue_balance", &[&file]);
            // What overlaps there are Gloo's sends and receives, which are messages and need no repair.
            let on_host = members(&expected["partial_overlaps"])
                .filter(|_| !case.ends_with("gloo-late-rank"))
                .filter(|(category, _)| !matches!(category.as_str(), "kernel" | "cuda_sync"));
            // Python's frames cross other slices by design, and in these files nothing else does.
            let on_host = on_host.filter(|_| expected["categories"]["python_function"].is_null());
            let repairs = [
                ("overlapping_slice", on_host.map(|(_, count)| number(count)).sum()),
                ("stray_end", number(&expected["stray_ends"])),
            ];
            let found = tables.anomalies().into_iter().filter(|(kind, _)| *kind != "missing_ranks");
            assert_eq!(Vec::from_iter(found), Vec::from_iter(repairs.into_iter().filter(|repair| repair.1 > 0)));
            tables.row("clocks", json!({"process": number(&expected["rank"])}));
            match &expected["device"] {
                Value::Null => assert!(tables.rows("device_balance").is_empty()),
                device => check_device(&tables, device),
            }
            files += 1;
        }
    }
    assert_eq!(files, 28);
}

fn check_waits(tables: &Tables, case: &Path, tolerance: u64) {
    let expected = &expected_of(case)["collectives"];
    for (rank, figures) in members(&expected["ranks"]) {
        let row = tables.row("collective_waits", json!({"process": rank.parse::<u32>().unwrap()}));
        for (own, other) in [("wait_ns", "wait_ns"), ("direct_ns", "direct_blame_ns")] {
            assert!(number(&row[own]).abs_diff(number(&figures[other])) <= tolerance, "{row} against {figures}");
        }
        assert!(tolerance > 1 || row["last"] == figures["last"], "{row} against {figures}");
    }
}

#[test]
#[ignore = "needs ../shared and Perfetto's engine"]
fn rank_1_of_nanogpt_gets_206_of_269_ms_also_with_a_clock_moved_by_an_hour() {
    let sandbox = Sandbox::new();
    let case = corpus("chrome/public-nanogpt-8-ranks");
    let tables = sandbox.tables("explain", &[&case]);
    check_waits(&tables, &case, 1);
    assert_eq!(tables.anomalies(), [("unaligned_collective", 5 + 3 * 8)]);
    let blame_of = |rank: u32| -> u64 {
        tables.rows("blame").iter().filter(|row| row["process"] == rank).map(|row| number(&row["root_cause_ns"])).sum()
    };
    assert_eq!((0..8).max_by_key(|&rank| blame_of(rank)), Some(1));
    let on_rank_1 = tables.rows("critical_segments").iter().filter(|segment| segment["process"] == 1);
    let critical: u64 = on_rank_1.map(|segment| number(&segment["end_ns"]) - number(&segment["begin_ns"])).sum();
    assert!(critical > tables.sum("critical_path", "time_ns") * 9 / 10, "{critical}");
    // The compiled graphs under the optimiser are its own, though the model's have the same name. The spec finds 57%.
    let cause = &tables.rows("causes")[0];
    assert_eq!(cause["path"], serde_json::json!(["Optimizer.step#NorMuon.step"]));
    assert!((cause["share"].as_f64().unwrap() - 0.57).abs() < 0.03, "{cause}");
    let cut = sandbox.tracemill("explain --begin 120ms --end 170ms", &[&case]).ok();
    assert!(!cut.contains("\n1. ") && cut.contains("removing that alone"), "{cut}");
    // The threads that poll for events are no part of the work.
    assert!(
        tables.rows("thread_time").iter().all(|row| row["role"] != "helper" || number(&row["useful_ns"]) < 1_000_000)
    );

    let expected = expected_of(&case);
    let base = number(&expected["files"]["rank1.json.gz"]["base_time_ns"]);
    let text = finish(sandbox.command("gzip").arg("-dc").arg(case.join("rank1.json.gz"))).ok();
    sandbox.write("moved.json", text.replace(&base.to_string(), &(base + 3_600_000_000_000).to_string()));
    let others = (0..8).filter(|&rank| rank != 1).map(|rank| case.join(format!("rank{rank}.json.gz")));
    let others = Vec::from_iter(others);
    let others = Vec::from_iter(others.iter().map(PathBuf::as_path));
    let tables =
        sandbox.tables("convert moved.json -o merged.pftrace --stats=collective_waits,clocks,anomalies", &others);
    // The ends of the collectives give the offset to within 2 µs, and seven ranks wait for it in each of 76.
    check_waits(&tables, &case, 2000 * 7 * 76);
    let offset = tables.row("clocks", json!({"process": 1}))["offset_ns"].as_i64().unwrap();
    assert!((offset + 3_600_000_000_000).abs() <= 2000, "{offset}");
    let verdict = sandbox.tracemill("explain moved.json", &others).ok().replace('\n', " ");
    assert!(verdict.contains("waited 269 ms") && verdict.contains("206 ms of that"), "{verdict}");

    let commands =
        sum(members(&expected["files"])
            .map(|(_, file)| ["commands", "total_ns"].map(|key| number(&file["device"][key]))));
    let queries = [
        "select count(*), sum(dur) from slice s join track t on t.id = s.track_id where t.name glob '* queue *' and category = 'work'",
        "select name from stats where value > 0 and severity != 'info'",
        "select max(ts) < 1e9 from slice",
    ];
    assert_eq!(perfetto_query(&sandbox, "merged.pftrace", &queries), [json!([commands]), json!([]), json!([[1]])]);
}

#[test]
#[ignore = "needs ../shared"]
fn load_batch_on_rank_2_makes_the_other_gloo_ranks_wait() {
    let sandbox = Sandbox::new();
    let case = corpus("chrome/gloo-late-rank");
    let tables = sandbox.tables("explain", &[&case]);
    check_waits(&tables, &case, 1);
    let cause = &tables.rows("causes")[0];
    assert_eq!([&cause["path"], &cause["process"]], [&json!(["load_batch"]), &json!(2)]);
    assert!(sandbox.tracemill("explain", &[&case]).ok().contains("1. load_batch\n   It took longer on rank 2 than"));
}

#[test]
#[ignore = "needs ../shared"]
fn rescale_on_rank_2_holds_up_the_pipeline_and_the_run_without_it_is_predicted() {
    let sandbox = Sandbox::new();
    let case = corpus("pipeline/gloo-pipeline");
    let tables = lawful(&sandbox, "--strict", &[&case]);
    let cause = &tables.rows("causes")[0];
    assert_eq!([&cause["path"], &cause["process"]], [&json!(["rescale"]), &json!(2)]);
    let planted = &expected_of(&case)["planted"];
    let predicted = number(&planted["run_ns"]) - number(&cause["gain_ns"]);
    let measured = number(&planted["run_without_it_ns"]);
    assert!(predicted.abs_diff(measured) < measured / 20, "{predicted} against {measured}");
}

#[test]
#[ignore = "needs ../shared"]
fn two_sampled_ranks_of_128_are_not_forced_into_pairs() {
    let tables = Sandbox::new().tables("explain", &[&corpus("chrome/public-hta-2-of-128-ranks")]);
    // Of each rank's ten, only the two on stream 203 are on both ranks throughout.
    assert_eq!(tables.anomalies(), [("missing_ranks", 126), ("unaligned_collective", 16)]);
}

#[test]
#[ignore = "needs ../shared and xz"]
fn every_nsight_export_agrees_with_its_expected_figures() {
    let sandbox = Sandbox::new();
    let cases = entries(&corpus("nsight"));
    assert_eq!(cases.len(), 4);
    for case in cases {
        println!("{}", case.display());
        let expected = expected_of(&case);
        let file = sandbox.write(
            "report.sqlite",
            sandbox.command("xz").arg("-dc").arg(case.join("report.sqlite.xz")).output().unwrap().stdout,
        );
        let tables = sandbox.tables("convert --stats=all", &[&file]);
        let slices = Slices::of(&sandbox, &file);
        let process_of = |pid: &Value| {
            let device = items(&expected["devices"]).iter().find(|device| device["pid"] == *pid).unwrap();
            let mut cells = json!({"device": format!("GPU {}", device["device"])});
            ["commands", "span_ns", "busy_ns"].into_iter().for_each(|column| cells[column] = device[column].clone());
            tables.row("device_balance", cells)["process"].clone()
        };
        for stream in items(&expected["streams"]) {
            let scope = format!("stream {}", stream["stream"]);
            let process = process_of(&stream["pid"]);
            tables.row("device_time", json!({"scope": scope, "process": process, "count": stream["commands"], "total_ns": stream["total_ns"]}));
        }
        for kernel in items(&expected["top_kernels"]) {
            tables.row(
                "commands",
                json!({"command": kernel["name"], "count": kernel["count"], "total_ns": kernel["total_ns"]}),
            );
        }
        for copy in items(&expected["copies"]) {
            tables
                .row("commands", json!({"count": copy["count"], "total_ns": copy["total_ns"], "bytes": copy["bytes"]}));
        }
        for slice in items(&expected["calls"]).iter().chain(items(&expected["top_ranges"])) {
            let name = slice["name"].as_str().unwrap();
            let name = name.split("_v").next().filter(|_| name.starts_with("cu")).unwrap_or(name);
            assert_eq!(slices.on_host(|own| own == name), totals(slice), "{name}");
        }
        for waits in items(&expected["collectives"]) {
            let process = process_of(&waits["pid"]);
            tables.row("collective_waits", json!({"process": process, "collectives": waits["instances"], "wait_ns": waits["wait_ns"], "last": waits["last"]}));
        }
    }
}
