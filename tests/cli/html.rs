//! The HTML report. What is done in the browser is in `tests/browser`.

use crate::support::browser::{browse, browse_in_both, data};
use crate::support::otf2::*;
use crate::support::script::{Script, save_run};
use crate::support::*;
use serde_json::{Value, json};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--/*script*/";
const RANKS: u64 = 300;
const SLOW_RANK: u64 = 299;
const STEPS: u64 = 1500;

/// Each mark of a row as its label's name, its length and its count.
fn marks<'a>(timeline: &'a Value, row: &Value) -> Vec<(&'a str, u64, u64)> {
    let lanes = row["lanes"].as_array().unwrap().iter().filter(|lane| lane["kind"] != "functions");
    let numbers = lanes.flat_map(|lane| lane["marks"].as_str().unwrap().split(','));
    let numbers: Vec<u64> = numbers.map(|number| number.parse().unwrap()).collect();
    let name = |label: u64| timeline["labels"][label as usize]["name"].as_str().unwrap();
    numbers.chunks(5).map(|mark| (name(mark[2]), mark[1], mark[3])).collect()
}

/// The facts come from the CSV output.
fn check_sample(sample: &str, name: &str, pictures: &[&str]) {
    let sandbox = Sandbox::new();
    let trace = repository(sample);
    sandbox.tracemill("convert -o report.html", &[&trace]).ok();
    let table = sandbox.tracemill("convert -t csv -o -", &[&trace]).ok();
    let rows = table.lines().map(|line| Vec::from_iter(line.split(','))).filter(|row| row[1] == name);
    let times: Vec<[u64; 2]> = rows.map(|row| [5, 7].map(|column| row[column].parse().unwrap())).collect();
    let [start, nanos] = times.iter().min().unwrap();
    let facts = json!({"name": name, "count": times.len(), "start": start, "nanos": nanos, "pictures": pictures});
    browse_in_both(&sandbox, "sample", facts);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_openmp_sample_works_in_a_browser() {
    check_sample("samples/openmp.bin", "OpenMP join wait", &["waiting", "threads", "flame"]);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_mpi_sample_works_in_a_browser() {
    check_sample("samples/mpi-collectives", "MPI_Barrier", &["waiting", "threads", "flame"]);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_opencl_sample_works_in_a_browser() {
    check_sample("samples/opencl.bin", "render", &["devices", "waiting", "threads", "flame", "overlaps"]);
}

#[test]
fn a_small_run_has_all_that_the_csv_output_has() {
    for sample in ["samples/starpu.bin", "samples/opencl.bin", "samples/mpi-collectives"] {
        let sandbox = Sandbox::new();
        let trace = repository(sample);
        sandbox.tracemill("convert -o report.html", &[&trace]).ok();
        let table = sandbox.tracemill("convert -t csv -o -", &[&trace]).ok();
        let lines = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(','))));
        let of_kind = |kinds: &[&str]| Vec::from_iter(lines.iter().filter(|line| kinds.contains(&line[0])));
        let timeline = data(&sandbox, "timeline");
        let rows = timeline["rows"].as_array().unwrap();

        let expected = of_kind(&["state", "span", "instant"]).into_iter();
        let mut expected =
            Vec::from_iter(expected.map(|line| (line[4].to_owned(), (line[1], line[7].parse().unwrap_or(0), 1))));
        let mut found = Vec::new();
        for (row, names) in rows.iter().zip(timeline["names"].as_array().unwrap()) {
            // The page has the label of a thread's process in its name too.
            let [name, process] = ["name", "process"].map(|part| names[part].as_str().unwrap());
            let own = name.strip_prefix(process).filter(|own| !own.is_empty());
            let name = own.map_or(name.into(), |own| format!("{}{own}", process.split(" (").next().unwrap()));
            found.extend(marks(&timeline, row).into_iter().map(|mark| (name.clone(), mark)));
        }
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{sample}");
        let counters = rows.iter().flat_map(|row| row["counters"].as_array().unwrap());
        let levels: usize = counters.map(|counter| counter["levels"].as_array().unwrap().len()).sum();
        assert_eq!(levels, of_kind(&["counter"]).len(), "{sample}");
    }
}

/// Every rank makes short steps. One has a single short `checkpoint`, and the last ends with a long step.
fn large_report() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(1_000_000_000, RANKS, 1);
    let [step, rare] = ["step", "checkpoint"].map(|name| archive.region(name, role::FUNCTION, paradigm::USER));
    for (events, rank) in archive.events.iter_mut().zip(0..) {
        for index in 0..STEPS {
            let start = index * 10_000;
            let end = index * 10_000 + 7_000;
            match (rank, index) {
                (151, 700) => events.call(start, start + 1234, rare),
                (SLOW_RANK, _) if index == STEPS - 1 => events.call(start, start + 3_000_000, step),
                _ => events.call(start, end, step),
            };
        }
    }
    archive.save(&sandbox.path("in.otf2"));
    sandbox.tracemill("convert in.otf2 --strict -o report.html", &[]).ok();
    sandbox
}

#[test]
fn a_large_run_is_summarised_and_keeps_what_stands_out() {
    let sandbox = large_report();
    assert!(sandbox.read("report.html").len() < 10_000_000);
    let timeline = data(&sandbox, "timeline");
    let rows = Vec::from_iter(timeline["rows"].as_array().unwrap().iter().map(|row| marks(&timeline, row)));
    assert!(timeline["slice"].as_u64() > Some(0) && timeline["rowCount"] == RANKS && rows.len() == 256);
    assert!(rows.iter().all(|row| row.iter().map(|mark| mark.2).sum::<u64>() == STEPS));
    assert!(rows.iter().flatten().any(|&mark| mark == ("checkpoint", 1234, 1)));
    assert!(rows[255].contains(&("step", 3_000_000, 1)));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_large_run_works_in_a_browser() {
    let facts = json!({"rare": "checkpoint", "nanos": 1234, "ranks": RANKS, "slowRank": SLOW_RANK});
    browse(&large_report(), "large", facts);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn many_ranks_share_the_cells_of_the_matrix() {
    const RING: u64 = 100;
    let sandbox = Sandbox::new();
    let ranks = (0..RING).map(|rank| {
        let mut script = Script::rank(rank, RING, 0);
        script.send((10, 20), (rank + 1) % RING, 0, 1024).receive((30, 90), (rank + RING - 1) % RING, 0);
        script
    });
    save_run(&sandbox, &Vec::from_iter(ranks));
    sandbox.tracemill("convert run -o report.html", &[]).ok();
    browse(&sandbox, "messages", json!({"ranks": RING}));
}

/// One thread calls each of these in turn.
fn report_of_calls(names: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(1_000_000_000, 1, 1);
    for (name, start) in names.iter().zip((0..).step_by(5000)) {
        let region = archive.region(name, role::FUNCTION, paradigm::USER);
        archive.events[0].call(start, start + 5000, region);
    }
    archive.save(&sandbox.path("in.otf2"));
    sandbox.tracemill("convert in.otf2 -o report.html", &[]).ok();
    sandbox
}

#[test]
fn a_name_cannot_leave_its_element() {
    let sandbox = report_of_calls(&[HOSTILE.into()]);
    assert!(!sandbox.read("report.html").contains("<img"));
    assert_eq!(data(&sandbox, "timeline")["labels"][1]["name"], HOSTILE);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_hostile_name_shows_as_typed() {
    browse(&report_of_calls(&[HOSTILE.into()]), "hostile", json!({"name": HOSTILE}));
}

#[test]
fn long_names_do_not_make_the_page_large() {
    let sandbox = report_of_calls(&Vec::from_iter((0..7000).map(|index| format!("{index}{}", "<".repeat(290)))));
    assert!(sandbox.read("report.html").len() < 10_000_000);
    let timeline = data(&sandbox, "timeline");
    assert_eq!(marks(&timeline, &timeline["rows"][0]).iter().map(|mark| mark.2).sum::<u64>(), 7000);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_run_of_one_instant_has_a_page() {
    let sandbox = Sandbox::new();
    Script::default().at(5, 0x1, &[]).save(&sandbox, "in.bin");
    sandbox.tracemill("convert in.bin -o report.html", &[]).ok();
    browse(&sandbox, "empty", json!({}));
}

#[test]
fn a_page_changes_no_statistics_and_depends_on_no_core_count() {
    let sandbox = Sandbox::new();
    let trace = repository("samples/opencl.bin");
    let mut pages = Vec::new();
    for options in ["--stats -j1", "--stats --json", "--stats=all --json", "--stats=states --sort count"] {
        let [with, without] =
            [" -o report.html", ""].map(|page| sandbox.tracemill(&format!("convert {options}{page}"), &[&trace]).ok());
        assert_eq!(with, without, "{options}");
        pages.push(sandbox.read("report.html"));
    }
    assert!(pages.iter().all(|page| *page == pages[0]));
}

#[test]
fn the_command_for_a_view_reads_the_run_in_the_same_way() {
    let sandbox = Sandbox::new();
    let trace = sandbox.write("my run.bin", std::fs::read(repository("samples/openmp.bin")).unwrap());
    let line = "convert -t html -o report --begin 10ms --end 20ms --eztrace-names --hide-states STV_*";
    sandbox.tracemill(line, &[trace.file_name().unwrap().as_ref()]).ok();
    assert_eq!(data(&sandbox, "report")["arguments"], "'my run.bin' --eztrace-names --hide-states 'STV_*'");
    let timeline = data(&sandbox, "timeline");
    assert_eq!([&timeline["begin"], &timeline["end"], &timeline["slice"]], [10_000_000, 20_000_000, 0]);
}
