//! `tracemill scale`. The division of the losses is tested beside its code.

use crate::support::codes::*;
use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

/// After 200 µs of serial code, the threads share a region of 800 µs evenly.
fn save(sandbox: &Sandbox, name: &str, threads: u64) {
    let (fork, join) = (200_000, 200_000 + 800_000 / threads);
    let mut script = Script::default();
    for (id, begin, end) in [(0, 0, 0), (1, fork, join)] {
        script.at(begin, OMP_REGION_START, &[0x4000, 0, threads, id]);
        for member in 0..threads {
            script.on(member + 1, begin, OMP_MEMBER_ENTERS, &[id, member, threads]);
            script.on(member + 1, end, OMP_MEMBER_FINISHES, &[member]);
        }
        script.at(end, OMP_REGION_END, &[]);
    }
    script.save(sandbox, name);
}

fn runs() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, threads) in [("1.bin", 1), ("2.bin", 2), ("4.bin", 4), ("again.bin", 4)] {
        save(&sandbox, name, threads);
    }
    sandbox
}

#[test]
fn the_speed_up_is_amdahls_and_the_loss_is_serial() {
    let sandbox = runs();
    let tables = sandbox.tables("scale 4.bin 1.bin again.bin 2.bin", &[]);
    tables.row("scaling", json!({"workers": 1, "duration_ns": 1_000_000, "speed_up": 1.0, "efficiency": 1.0}));
    tables
        .row("scaling", json!({"workers": 4, "duration_ns": 400_000, "speed_up": 2.5, "efficiency": 0.625, "runs": 2}));
    tables.row("scaling_losses", json!({"workers": 2, "reason": "serial", "lost_ns": 100_000}));
    tables.row("scaling_losses", json!({"workers": 4, "reason": "serial", "lost_ns": 150_000}));
    assert_eq!(tables.rows("scaling_losses").len(), 2);

    for _ in 0..2 {
        let text = sandbox.tracemill("scale 1.bin 2.bin 4.bin -o page.html", &[]).ok();
        let sentence = "On 4 workers the run is 2.50 times as fast as on 1: 62.5% efficient.";
        assert!(text.starts_with(sentence) && sandbox.read("page.html").contains(sentence), "{text}");
    }
}

#[test]
fn what_is_no_series_of_runs_is_refused() {
    let sandbox = runs();
    sandbox.tracemill("scale 1.bin", &[]).fails(2, &["two sizes"]);
    sandbox.tracemill("scale 4.bin again.bin", &[]).fails(2, &["all the runs have 4 workers"]);
    sandbox.tracemill("scale 1.bin 2.bin ./1.bin", &[]).fails(2, &["1.bin is named twice"]);
    sandbox.tracemill("scale 1.bin missing.bin", &[]).fails(1, &["missing.bin"]);
    sandbox.tracemill("scale 1.bin 2.bin -o out.csv", &[]).fails(2, &["out.csv", "browser"]);
    sandbox.tracemill("scale 1.bin 2.bin -o 4.bin", &[]).fails(1, &["4.bin", "--force"]);
}
