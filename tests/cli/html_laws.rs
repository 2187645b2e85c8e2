//! The laws of the page, in both browsers: its pictures agree with the tables, and a worst occurrence shows its function.

use crate::support::browser::{browse_in_both, data};
use crate::support::mpi::Mpi;
use crate::support::recording::{compile, record};
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

/// The pages that `tests/browser/laws.js` will open, each with the sums of its run's tables.
struct Pages {
    sandbox: Sandbox,
    runs: Vec<Value>,
}

impl Pages {
    fn new() -> Self {
        Self { sandbox: Sandbox::new(), runs: Vec::new() }
    }

    fn add(&mut self, run: &Path, options: &str, fewest_occurrences: u64) -> Value {
        let page = format!("report.html-{}.html", self.runs.len());
        self.sandbox.tracemill(&format!("convert -o {page} {options}"), &[run]).ok();
        std::fs::copy(self.sandbox.path(page), self.sandbox.path("report.html")).unwrap();
        let tables = self.sandbox.tables(&format!("convert --stats=all {options}"), &[run]);
        let sum_where = |table: &str, column: &str, counts: &dyn Fn(&Value) -> bool| -> u64 {
            tables.rows(table).iter().filter(|row| counts(row)).filter_map(|row| row[column].as_u64()).sum()
        };
        let sum = |table: &str, column: &str| sum_where(table, column, &|_| true);
        let is_thread = |row: &Value| !row["process"].is_null();
        let has_steps = tables.rows("steps").iter().any(|step| !step["wait_ns"].is_null());
        let of_threads = ["useful_ns", "overhead_ns", "wait_ns", "uncounted_ns", "untraced_ns"];
        let of_devices = ["compute_ns", "host_late_ns", "dependency_ns", "latency_ns", "unknown_ns"];
        let sums = json!({
            "wait": sum("efficiency", "wait_ns"),
            "waitInSteps": has_steps.then(|| sum("steps", "wait_ns")),
            "threads": of_threads.map(|column| sum_where("thread_time", column, &is_thread)),
            "devices": of_devices.map(|column| sum("device_balance", column)),
            "delays": sum("delays", "cost_ns"),
            "profile": sum_where("profile", "total_ns", &|row| row["depth"] == 0),
            "lines": sum("lines", "self_ns"),
            "messages": sum("messages", "bytes"),
            "overlaps": sum("overlaps", "overlap_ns"),
        });
        let run = format!("{} {options}", run.display());
        self.runs.push(json!({"run": run, "tables": sums, "fewestOccurrences": fewest_occurrences}));
        data(&self.sandbox, "report")
    }

    /// Takes the sandbox's latest recording.
    fn add_recorded(&mut self, name: &str, fewest_occurrences: u64) -> Value {
        std::fs::rename(self.sandbox.path("trace.bin"), self.sandbox.path(name)).unwrap();
        self.add(name.as_ref(), "", fewest_occurrences)
    }

    fn check(self) {
        browse_in_both(&self.sandbox, "laws", self.runs.into());
    }
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_laws_hold_for_the_samples() {
    let mut pages = Pages::new();
    for sample in entries(&repository("samples")) {
        if sample.is_dir() || sample.extension().is_some_and(|extension| extension == "bin") {
            pages.add(&sample, "", 0);
        }
    }
    // Its cause lies outside any traced call, and has a frame all the same.
    let report = pages.add(&repository("samples/halo.bin"), "", 1);
    let dearest =
        report["flame"]["frames"].as_array().unwrap().iter().max_by_key(|frame| frame[7].as_f64().unwrap() as u64);
    assert_eq!(dearest.unwrap()[0], "(outside any traced call)");
    pages.check();
}

#[test]
#[ignore = "needs the browsers, npm ci and ../shared"]
fn the_laws_hold_for_the_corpus() {
    let mut pages = Pages::new();
    for folder in ["chrome", "eztrace", "otf2", "paraver", "pipeline", "rocpd", "starpu", "xplane"] {
        for case in entries(&corpus(folder)).into_iter().filter(|case| case.is_dir()) {
            // A few cases hold several runs, or are there to be refused.
            if pages.sandbox.tracemill("convert --stats=run", &[&case]).status == Some(0) {
                pages.add(&case, "", 0);
            }
        }
    }
    assert!(pages.runs.len() > 40, "{}", pages.runs.len());

    let nanogpt = corpus("chrome/public-nanogpt-8-ranks");
    let whole = pages.add(&nanogpt, "", 1);
    let longest =
        whole["overlaps"]["cells"].as_array().unwrap().iter().map(|cell| cell[2].as_f64().unwrap() as u64).max();
    assert!(longest < whole["duration"].as_u64(), "{longest:?}");
    let narrowed = pages.add(&nanogpt, "--ranks 1,2", 0);
    assert_eq!(narrowed["devices"]["count"], 2);
    // Rank 1 is the late one, so no other may seem never to wait.
    let cut = pages.add(&nanogpt, "--begin 120ms --end 170ms", 0);
    for row in cut["waiting"]["rows"].as_array().unwrap() {
        let waited: u64 = row["waits"].as_array().unwrap().iter().filter_map(Value::as_u64).sum();
        assert_eq!(waited < 2_000_000, row["name"] == "rank 1 (python)", "{row}");
    }
    pages.check();
}

/// Each row's waiting in one step.
fn waits_in_step(report: &Value, step: usize) -> Vec<u64> {
    let column = report["waiting"]["columns"].as_array().unwrap().iter().position(|column| column["steps"][0] == step);
    report["waiting"]["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["waits"][column.unwrap()].as_u64().unwrap())
        .collect()
}

#[test]
#[ignore = "needs the browsers, npm ci, Open MPI and Python"]
fn the_laws_hold_for_threads_processes_and_python() {
    const SOURCE: &str = "tests/programs/steps.c";
    const DELAY: u64 = 300_000_000;
    let mut pages = Pages::new();
    compile(&pages.sandbox, "cc -O1 -g", SOURCE);
    record(&pages.sandbox, "./program").ok();
    let waits = waits_in_step(&pages.add_recorded("threads.bin", 1), 3);
    assert_eq!(waits.iter().filter(|&&wait| wait > DELAY / 2).count(), 3, "{waits:?}");

    compile(&pages.sandbox, "mpicc -O1 -g -fopenmp -DHYBRID", SOURCE);
    finish(&mut Mpi::Open.shell(&pages.sandbox, "$RECORD -- $MPIRUN -n 2 ./program")).ok();
    let waits = waits_in_step(&pages.add_recorded("hybrid.bin", 1), 3);
    assert!(waits[0] > DELAY / 2 && waits[1] < DELAY / 2, "{waits:?}");

    compile(&pages.sandbox, "cc -O2 -g", "tests/programs/lines.c");
    pages.sandbox.write("build.sh", "./program & ./program; wait; ./program");
    record(&pages.sandbox, "sh build.sh").ok();
    // On a busy machine, work that needs a core may not be claimed as a cause.
    pages.add_recorded("processes.bin", 0);

    let script = "import multiprocessing\ndef crunch(turns):\n    return sum(turn * turn for turn in range(turns))\n\
                  with multiprocessing.get_context('fork').Pool(2) as pool:\n    pool.map(crunch, [5_000_000, 15_000_000], 1)\n";
    pages.sandbox.write("pool.py", script);
    record(&pages.sandbox, "python3 pool.py").ok();
    let report = pages.add_recorded("python.bin", 0);
    assert!(report["flame"]["frames"].to_string().contains("crunch") && !report["idleCores"].is_null());
    pages.check();
}
