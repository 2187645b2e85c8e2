//! Everyday jobs in the HTML report. Each scenario is in `tests/browser/jobs.js` or `pictures.js`.

use crate::support::browser::{browse, browse_in_both, browse_page};
use crate::support::codes::MPI_BARRIER_BEGIN;
use crate::support::otf2::*;
use crate::support::recording::{compile, record};
use crate::support::script::{Script, save_run};
use crate::support::*;
use crate::view::Server;
use serde_json::json;

const MS: u64 = 1_000_000;
const LATE_RANK: u64 = 37;

fn report(sandbox: &Sandbox, arguments: &str) {
    sandbox.tracemill(&format!("convert -o report.html {arguments}"), &[]).ok();
}

fn recorded_uneven() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O2 -g -fopenmp", "samples/uneven.c");
    record(&sandbox, "./program").ok();
    sandbox
}

/// Each of 5 steps has 1 ms of work, a message to the next rank, and a barrier. One rank is 2 ms late for
/// each, and 9 ms for the fourth. Rank 0 begins 1 ms before the others have initialised.
fn late_rank(ranks: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let scripts = (0..ranks).map(|rank| {
        let mut script = Script::rank(rank, ranks, if rank == 0 { 0 } else { MS });
        let mut start = MS;
        for delay in [2, 2, 2, 9, 2].map(|delay| delay * MS) {
            script.send((start + 1000, start + 2000), (rank + 1) % ranks, 0, 1024 * (rank + 1));
            script.receive((start + 3000, start + MS), (rank + ranks - 1) % ranks, 0);
            let arrival = start + MS + if rank == LATE_RANK % ranks { delay } else { 0 };
            start += MS + delay + 1000;
            script.collective((arrival, start), MPI_BARRIER_BEGIN, 0);
        }
        script
    });
    save_run(&sandbox, &Vec::from_iter(scripts));
    report(&sandbox, "run --clocks keep");
    sandbox
}

fn saved(archive: Archive, options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    archive.save(&sandbox.path("in.otf2"));
    report(&sandbox, &format!("in.otf2 {options}"));
    sandbox
}

fn function(archive: &mut Archive, name: &str) -> u64 {
    archive.region(name, role::FUNCTION, paradigm::USER)
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_flame_graph_has_the_culprit_inside_its_parents() {
    let sandbox = recorded_uneven();
    report(&sandbox, "trace.bin");
    browse_in_both(&sandbox, "flame", json!({}));
    compile(&sandbox, "cc -g -fopenmp -finstrument-functions", "samples/uneven.c");
    record(&sandbox, "./program").ok();
    for options in ["trace.bin", "trace.bin --hide-states main"] {
        report(&sandbox, options);
        browse(&sandbox, "flame", json!({}));
    }
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_timeline_shows_the_functions_of_an_optimised_program() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O2 -g -fopenmp -Wno-unused-function", "benches/programs/planted/openmp.c");
    record(&sandbox, "env OMP_NUM_THREADS=2 ./program early 2").ok();
    report(&sandbox, "trace.bin");
    browse(&sandbox, "sampled", json!({"name": "planted"}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_click_on_a_cause_shows_the_late_rank_beside_one_that_waited() {
    let fourth_wait = [11 * MS + 3000, 20 * MS + 3000];
    browse_in_both(&late_rank(60), "cause", json!({"late": LATE_RANK, "wait": fourth_wait}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_map_of_waiting_shows_the_late_rank_and_its_worst_step() {
    browse(&late_rank(60), "waiting", json!({"ranks": 60, "late": LATE_RANK}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn each_match_comes_into_a_low_window_and_the_legend_starts_a_search() {
    browse_in_both(&late_rank(60), "stepping", json!({"name": "MPI_Barrier", "count": 300}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_window_marks_what_it_cuts() {
    let sandbox = late_rank(4);
    // The fourth barrier lasts from 11 to 20 ms, and the messages before it fly from 10 to 11 ms.
    report(&sandbox, "run --clocks keep --begin 10.5ms --end 15ms");
    browse(&sandbox, "window", json!({"messages": 4}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_keyboard_reaches_everything() {
    browse_in_both(&late_rank(60), "keyboard", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn what_is_left_out_is_never_left_out_in_silence() {
    const THREADS: u64 = 1100;
    const IDLEST: u64 = 700;
    let mut archive = Archive::new(1_000_000_000, 1, THREADS);
    for thread in 0..THREADS {
        let task = function(&mut archive, &format!("task {thread};"));
        archive.events[thread as usize].call(0, if thread == IDLEST { 10 } else { 1000 + thread }, task);
    }
    browse(&saved(archive, ""), "leftOut", json!({"idlest": IDLEST}));

    let sandbox = late_rank(4);
    report(&sandbox, "run --clocks keep --ranks 0");
    browse(&sandbox, "causeLeftOut", json!({"late": LATE_RANK % 4}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn matrices_and_tables_are_readable() {
    let sandbox = Sandbox::new();
    let kernels = (0..10)
        .map(|index| format!("queue{index}\t{}\t{}\tadvec_cell_kernel_x{index}\n", index + 1, 100 * (index + 1)));
    sandbox.write("events.tsv", String::from_iter(kernels));
    report(&sandbox, "events.tsv");
    browse(&sandbox, "overlaps", json!({"kernels": 10}));
    browse(&late_rank(16), "contrast", json!({}));
    let sandbox = recorded_uneven();
    report(&sandbox, "trace.bin");
    browse(&sandbox, "tables", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_parts_of_a_threads_time_add_up() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    for (thread, start, end) in [(1, 0, 1000), (2, 700, 900)] {
        script.on(thread, start, codes::OMP_CRITICAL_WAIT, &[]).on(thread, start, codes::OMP_CRITICAL_ENTER, &[]);
        script.on(thread, end, codes::OMP_CRITICAL_LEAVE, &[]);
    }
    script.save(&sandbox, "in.bin");
    report(&sandbox, "in.bin");
    browse(&sandbox, "lateStart", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_view_survives_back_and_a_reload_and_has_a_link() {
    browse_in_both(&late_rank(60), "address", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_search_finds_rows_counters_and_arrows() {
    let sandbox = Sandbox::new();
    let trace = repository("samples/starpu.bin");
    sandbox.tracemill("convert -o report.html", &[&trace]).ok();
    let tables = sandbox.tables("convert --stats=counters", &[&trace]);
    browse(&sandbox, "searchCounter", json!({"name": tables.rows("counters")[0]["counter"]}));
    browse(&late_rank(4), "searchRowsAndArrows", json!({"messages": 20}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn arrows_keep_off_names_and_the_verdicts_window_is_marked() {
    browse(&late_rank(4), "overlays", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_child_differs_from_its_parent_and_addresses_sort() {
    let mut archive = Archive::new(1_000_000_000, 1, 1);
    let [recursive, addresses @ ..] = ["walk", "0xa0", "0x9f", "0x100"].map(|name| function(&mut archive, name));
    archive.events[0].enter(0, recursive).call(0, 900, recursive).leave(900, recursive);
    for (address, start) in addresses.into_iter().zip([900, 910, 920]) {
        archive.events[0].call(start, start + 10, address);
    }
    browse(&saved(archive, ""), "nesting", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn two_matches_in_one_slice_both_show() {
    let mut archive = Archive::new(1_000_000_000, 1, 1);
    let [step, rare] = ["step", "checkpoint"].map(|name| function(&mut archive, name));
    for index in 0..300_000 {
        archive.events[0].call(
            index * 16,
            index * 16 + 8,
            if [131_072, 131_073].contains(&index) { rare } else { step },
        );
    }
    browse(&saved(archive, ""), "twoInSlice", json!({}));
}

#[test]
#[ignore = "needs the browsers, npm ci and ../shared"]
fn a_training_run_shows_its_late_rank_and_why_its_gpu_was_idle() {
    let sandbox = Sandbox::new();
    let report_of = |run: &str| {
        let files = entries(&corpus(run)).into_iter().filter(|file| !file.ends_with("expected.json"));
        let files = Vec::from_iter(files.filter(|file| file.to_string_lossy().contains(".json")));
        let files = Vec::from_iter(files.iter().map(|file| file.as_path()));
        sandbox.tracemill("convert -o report.html", &files).ok();
        serde_json::from_slice::<serde_json::Value>(&std::fs::read(corpus(run).join("expected.json")).unwrap()).unwrap()
    };
    report_of("chrome/gloo-late-rank");
    browse(&sandbox, "training", json!({"late": 2, "name": "load_batch"}));
    let expected = report_of("chrome/public-hta-alexnet");
    let device = &expected["files"].as_object().unwrap().values().next().unwrap()["device"];
    browse(&sandbox, "devices", json!({"idle": device["idle_ns"], "span": device["span_ns"]}));
}

/// Runs a scenario on the file in both browsers, and on the served page.
fn browse_file_and_served(sandbox: &Sandbox, arguments: &str, scenario: &str, facts: serde_json::Value) {
    report(sandbox, arguments);
    browse_in_both(sandbox, scenario, facts.clone());
    let server = Server::of(sandbox, arguments);
    browse_page(sandbox, "chromium", &server.address, scenario, &facts);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_click_on_a_wait_goes_to_what_ended_it_and_back() {
    let facts = json!({"wait": [12 * MS, 19 * MS], "call": "MPI_Barrier", "waiter": "rank 0 thread 0", "late": "rank 37 thread 0"});
    browse_file_and_served(&late_rank(60), "run --clocks keep", "release", facts);
}

#[test]
#[ignore = "needs the browsers, npm ci and ../shared"]
fn a_click_on_a_kernel_goes_to_its_launch_and_back() {
    let run = corpus("chrome/public-nanogpt-8-ranks/rank1.json.gz");
    let facts = json!({"kernel": "FlashAttnBwdSm90", "call": "cudaLaunchKernel", "caller": "flash_attn_3::bwd"});
    browse_file_and_served(&Sandbox::new(), run.to_str().unwrap(), "launch", facts);
}

#[test]
#[ignore = "needs the browsers, npm ci and ../shared"]
fn a_click_on_a_waiting_kernel_goes_to_the_rank_that_came_last() {
    let run = corpus("chrome/public-nanogpt-8-ranks");
    let facts = json!({
        "wait": [152 * MS, 155 * MS], "call": "ReduceScatter", "waiter": "rank 0 (python) queue 1",
        "late": "rank 1 (python) queue 1 (stream 37)",
    });
    let sandbox = Sandbox::new();
    report(&sandbox, &format!("{} --ranks 0,1", run.display()));
    browse_in_both(&sandbox, "release", facts);
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_search_goes_on_from_the_view_and_stops_at_each_of_several_at_one_instant() {
    let facts = json!({"name": "MPI_Barrier", "here": 9 * MS, "next": 10 * MS + 2000});
    browse_file_and_served(&late_rank(4), "run --clocks keep", "searchFromHere", facts);

    let sandbox = Sandbox::new();
    let event =
        |name, phase, time| json!({"ph": phase, "pid": 1, "tid": 1, "name": name, "ts": time, "dur": 1000, "s": "t"});
    let ticks =
        [("tick", 200), ("tick", 200), ("tick2", 200), ("tick", 700)].map(|(name, time)| event(name, "i", time));
    sandbox.write("ties.json", json!([&[event("outer", "X", 0)], &ticks[..]].concat()).to_string());
    browse_file_and_served(&sandbox, "ties.json", "ties", json!({"name": "tick", "count": 4}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn back_undoes_a_zoom_the_link_is_copied_and_typing_changes_no_switch() {
    browse_in_both(&late_rank(4), "manners", json!({}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn the_late_one_of_600_ranks_is_named_and_reached_on_a_narrow_screen() {
    let sandbox = Sandbox::new();
    let scripts = (0..600).map(|rank| {
        let mut script = Script::rank(rank, 600, 0);
        for start in (0..5).map(|step| step * 10 * MS) {
            let arrival = start + if rank == LATE_RANK { 9 * MS } else { 5 * MS };
            script.collective((arrival, start + 9 * MS + 1000), MPI_BARRIER_BEGIN, 0);
        }
        script
    });
    save_run(&sandbox, &Vec::from_iter(scripts));
    report(&sandbox, "run --clocks keep");
    browse_in_both(&sandbox, "wideMap", json!({"late": LATE_RANK}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn short_lived_processes_share_a_row() {
    let sandbox = Sandbox::new();
    sandbox
        .write("naps.sh", "for nap in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do sleep 0.05; done; exit 0");
    record(&sandbox, "sh naps.sh").ok();
    browse_file_and_served(&sandbox, "trace.bin", "folded", json!({"command": "sleep", "count": 20}));
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_served_critical_path_is_exact_and_a_stalled_server_is_told_of() {
    const STEPS: u64 = 30_000;
    let sandbox = Sandbox::new();
    // The ranks are late in turn, so the path changes rank in every step.
    let scripts = [0, 1].map(|rank| {
        let mut script = Script::rank(rank, 2, 0);
        for step in 0..STEPS {
            let arrival = step * 1000 + if step % 2 == rank { 900 } else { 100 };
            script.collective((arrival, step * 1000 + 950), MPI_BARRIER_BEGIN, 0);
        }
        script
    });
    save_run(&sandbox, &scripts);
    let server = Server::of(&sandbox, "run --clocks keep");
    let moments = [20_001, 20_002, 20_003, 20_004].map(|step| [step * 1000 + 500, step % 2]);
    browse_page(&sandbox, "chromium", &server.address, "exactPath", &json!({"moments": moments}));
    browse_page(&sandbox, "chromium", &server.address, "stalled", &json!({}));
}
