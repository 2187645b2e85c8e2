//! A run in shards gives what it gives whole, on any number of cores. A plugin of ABI 1 keeps a run whole.

use crate::plugins::compile;
use crate::support::script::{Script, save_run};
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

const WHOLE: &str = "-m libpasses.so";

pub fn with_plugin() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "passes", &repository("tests/programs/passes.c"), &[]);
    sandbox
}

fn save(sandbox: &Sandbox, ranks: &[Script]) {
    let _ = std::fs::remove_dir_all(sandbox.path("run"));
    save_run(sandbox, ranks);
}

/// Sums of fractions may be made in another order.
fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().all(|(column, cell)| column == "first" || agree(cell, &b[column]))
        }
        _ if a.is_f64() && b.is_f64() => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-9,
        _ => a == b,
    }
}

fn differences(sandbox: &Sandbox, options: &str, run: &Path) -> Vec<String> {
    let divided = sandbox.tables(&format!("convert {options}"), &[run]);
    let whole = sandbox.tables(&format!("convert {options} {WHOLE}"), &[run]);
    let names = |tables: &Tables| Vec::from_iter(tables.0.as_object().unwrap().keys().cloned());
    assert_eq!(names(&divided), names(&whole), "{}", run.display());
    let differs = |table: &String| {
        let (divided, whole) = (divided.rows(table), whole.rows(table));
        let place = format!("{} {options}, {table}", run.display());
        match divided.iter().zip(whole).find(|(a, b)| !agree(a, b)) {
            Some((a, b)) => Some(format!("{place}: {a} in shards, {b} whole")),
            None => {
                (divided.len() != whole.len()).then(|| format!("{place}: {} rows, not {}", divided.len(), whole.len()))
            }
        }
    };
    names(&whole).iter().filter_map(differs).collect()
}

fn sorted_rows(sandbox: &Sandbox, options: &str, run: &Path) -> Vec<String> {
    let text = sandbox.tracemill(&format!("convert -t csv -o - {options}"), &[run]).ok();
    let mut rows = Vec::from_iter(text.lines().map(String::from));
    rows.sort();
    rows
}

/// Without `explain`, whose label for a call that waits for several things at once follows the order of matching.
pub fn differences_in_conversion(sandbox: &Sandbox, run: &Path) -> Vec<String> {
    let mut found = differences(sandbox, "--stats", run);
    if sorted_rows(sandbox, "", run) != sorted_rows(sandbox, WHOLE, run) {
        found.push(format!("{}: the timelines differ", run.display()));
    }
    found
}

fn all_differences(sandbox: &Sandbox, run: &Path) -> Vec<String> {
    let explained = ["--stats=all", "--stats=all -o out.pftrace"].map(|options| differences(sandbox, options, run));
    [differences_in_conversion(sandbox, run), explained.concat()].concat()
}

#[test]
fn random_runs_give_the_same_in_shards_as_whole() {
    let sandbox = with_plugin();
    for seed in 0..16 {
        let mut ranks = random_run::sound(seed, [3, 4, 7, 40][seed as usize / 4], if seed < 12 { 30 } else { 8 });
        save(&sandbox, &ranks);
        assert_eq!(all_differences(&sandbox, Path::new("run")), [""; 0], "seed {seed}");
        random_run::damage(seed, &mut ranks);
        save(&sandbox, &ranks);
        assert_eq!(all_differences(&sandbox, Path::new("run")), [""; 0], "seed {seed}, damaged");
    }
}

#[test]
fn a_run_too_wide_to_be_open_at_once_gives_the_same_in_shards_as_whole() {
    let sandbox = with_plugin();
    let mut ranks = random_run::sound(3, 4200, 6);
    random_run::damage(3, &mut ranks);
    save(&sandbox, &ranks);
    assert_eq!(differences_in_conversion(&sandbox, Path::new("run")), [""; 0]);
}

#[test]
#[ignore = "needs ../shared"]
fn the_corpus_gives_the_same_in_shards_as_whole() {
    let sandbox = with_plugin();
    let cases = ["eztrace", "otf2", "starpu"].into_iter().flat_map(|folder| entries(&corpus(folder)));
    let is_divided = |case: &std::path::PathBuf| {
        let finished = sandbox.tracemill("convert --stats=run -v", &[case]);
        finished.status == Some(0) && finished.stderr.contains("shards") && !finished.stderr.contains("not divided")
    };
    let divided = Vec::from_iter(cases.filter(is_divided));
    assert!(divided.len() >= 10, "{divided:?}");
    assert_eq!(Vec::from_iter(divided.iter().flat_map(|case| all_differences(&sandbox, case))), [""; 0]);
}

/// The bytes of a file, or of every file of an archive.
pub fn contents(sandbox: &Sandbox, output: &str) -> Vec<Vec<u8>> {
    let mut files = vec![sandbox.path(output)];
    if let Some(stem) = output.strip_suffix(".otf2") {
        files.push(sandbox.path(format!("{stem}.def")));
        files.extend(entries(&sandbox.path(stem)));
    }
    files.iter().map(|file| std::fs::read(file).unwrap()).collect()
}

#[test]
fn no_output_depends_on_the_cores_or_on_the_tables() {
    let sandbox = Sandbox::new();
    let mut ranks = random_run::sound(1, 3, 2000);
    random_run::damage(0, &mut ranks);
    save(&sandbox, &ranks);
    for output in ["out.trace", "out.pftrace", "out.otf2", "out.parquet", "out.csv", "out.json"] {
        let written = |options: &str| {
            sandbox.tracemill(&format!("convert run -o {output} {options}"), &[]).ok();
            contents(&sandbox, output)
        };
        let alone = written("-j 1");
        assert!(alone == written("-j 3 --stats") && alone == written("-j 16 --stats=all"), "{output}");
    }
    assert_eq!(sandbox.tables("explain run -j 1", &[]), sandbox.tables("explain run -j 7", &[]));
}

#[test]
fn an_archive_of_parts_reads_back_with_every_message_and_state() {
    let sandbox = Sandbox::new();
    let mut ranks = random_run::sound(2, 6, 40);
    // Each part then numbers its regions in another order.
    for (rank, script) in (0..).zip(&mut ranks) {
        script.send((10 + rank, 20 + rank), rank ^ 1, 7, 1).receive((30, 40), rank ^ 1, 7);
        script.collective((50 - 44 * (rank % 2), 60 - 52 * (rank % 2)), codes::MPI_GATHER_BEGIN, 0);
    }
    save(&sandbox, &ranks);
    let before = sandbox.tables("convert run --clocks keep -o out.otf2 --stats", &[]);
    let after = sandbox.tables("convert out.otf2 --clocks keep --stats", &[]);
    for table in ["messages", "states", "collectives"] {
        assert_eq!(before.rows(table), after.rows(table), "{table}");
    }
}

/// More than is kept in memory, so that the logs go through a file.
#[test]
fn a_long_run_leaves_no_temporary_file_and_says_when_it_cannot_make_one() {
    let sandbox = Sandbox::new();
    let ranks = [0, 1].map(|rank| {
        let mut script = Script::rank(rank, 2, 0);
        for time in (1..=100_000).map(|step| step * 1000) {
            script.send((time, time + 10), 1 - rank, 0, 8).receive((time + 20, time + 30), 1 - rank, 0);
        }
        script
    });
    save(&sandbox, &ranks);
    let convert = || {
        finish(sandbox.tracemill_command("convert run --stats=messages --csv", &[]).env("TMPDIR", sandbox.path("tmp")))
    };
    convert().fails(1, &["temporary file", "TMPDIR"]);
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    assert_eq!(Vec::from_iter(convert().ok().lines().skip(1)), ["0,1,100000,800000", "1,0,100000,800000"]);
    assert!(entries(&sandbox.path("tmp")).is_empty());
}

#[test]
fn a_plugin_may_say_that_it_is_divisible() {
    let sandbox = with_plugin();
    let ranks = [0, 1, 2].map(|rank| Script::rank(rank, 3, 0).at(5, 0x7001, &[]).at(9 + rank, 0x7002, &[]).clone());
    save(&sandbox, &ranks);
    let said = || sandbox.tracemill("convert run -m libpasses.so --stats -v", &[]).stderr;
    assert!(said().contains("module passes (libpasses.so) is not divisible"), "{}", said());
    compile(&sandbox, "passes", &repository("tests/programs/passes.c"), &["-DDIVISIBLE"]);
    assert!(said().contains("3 shards"), "{}", said());
    let tables = sandbox.tables("convert run -m libpasses.so --stats", &[]);
    tables.row("states", json!({"class": "wait", "count": 3, "total_ns": 4 + 5 + 6}));
}

#[test]
fn a_paje_file_gives_the_same_in_shards_as_whole() {
    let sandbox = with_plugin();
    for seed in 0..4 {
        save(&sandbox, &random_run::sound(seed, 5, 30));
        sandbox.tracemill("convert run -o run.paje", &[]).ok();
        let paje = Path::new("run.paje");
        assert!(sandbox.tracemill("convert --stats=run -v", &[paje]).stderr.contains("scanned 5 shards"));
        assert_eq!(all_differences(&sandbox, paje), [""; 0], "seed {seed}");
    }
}
