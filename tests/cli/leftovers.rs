//! A run that meets a limit or is killed leaves nothing behind for good.

use crate::support::recording::*;
use crate::support::*;
use std::io::Write;
use std::process::{Child, Stdio};

fn with_sample() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.bin", std::fs::read(repository("samples/openmp.bin")).unwrap());
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    sandbox
}

fn after(sandbox: &Sandbox, setup: &str, line: &str) -> Finished {
    let mut shell = sandbox.command("sh");
    shell.args(["-c", &format!("{setup}; exec '{}' {line}", binary())]);
    finish(shell.env("TMPDIR", sandbox.path("tmp")).env("XDG_CACHE_HOME", sandbox.path("cache")))
}

#[test]
fn a_limit_on_file_size_is_an_error_that_names_the_file() {
    let sandbox = with_sample();
    sandbox.tracemill("convert in.bin -o in.gz", &[]).ok();
    sandbox.write("log", [0; 1024]);
    std::fs::create_dir(sandbox.path("man")).unwrap();
    let before = sandbox.listing();
    for (line, file) in [
        ("convert in.bin", "out.trace"),
        ("convert in.bin -o out.otf2", "out.otf2"),
        ("convert in.bin -o out.parquet", "out.parquet"),
        ("convert in.gz --stats", "in.gz"),
        ("explain in.bin -o report.html", "report.html"),
        ("view in.bin --no-browser", "the index"),
        ("manual man", "man/tracemill.1"),
        ("modules new solver", "solver/"),
        ("convert in.bin --stats >>log", "stdout"),
        ("compare in.bin in.bin --json >>log", "stdout"),
        ("dump in.bin >>log", "stdout"),
        ("--help >>log", "stdout"),
        ("header >>log", "stdout"),
    ] {
        after(&sandbox, "ulimit -f 1", line).fails(1, &[file, "too large"]);
        assert_eq!(sandbox.listing(), before, "{line}");
        assert!(entries(&sandbox.path("tmp")).is_empty() && entries(&sandbox.path("man")).is_empty(), "{line}");
    }
}

#[test]
fn a_recorded_program_meets_the_limit_as_it_would_alone() {
    let sandbox = with_sample();
    sandbox.write("full", vec![0; 5 << 20]);
    sandbox.write("dispositions", "grep SigIgn /proc/self/status");
    for setup in ["ulimit -f 4096", "ulimit -f 4096; trap '' XFSZ"] {
        let alone = finish(sandbox.command("sh").args(["-c", &format!("{setup}; exec sh dispositions")])).ok();
        let is_ignored = |line: &str| u64::from_str_radix(line["SigIgn:".len()..].trim(), 16).unwrap() >> 24 & 1 == 1;
        assert_eq!(is_ignored(&alone), setup.contains("trap"));
        for command in ["record", "explain"] {
            let recorded = after(&sandbox, setup, &format!("{command} -- sh dispositions")).ok();
            assert_eq!(is_ignored(recorded.lines().next().unwrap()), is_ignored(&alone), "{setup}; {command}");
        }
    }
    after(&sandbox, "ulimit -f 4096", "explain -- true >>full").fails(1, &["stdout", "too large"]);
}

/// A conversion that has made its folder in `tmp`, and waits for the rest of its input.
fn stalled(sandbox: &Sandbox, folders_then: usize) -> Child {
    let mut command = sandbox.tracemill_command("convert - --stats", &[]);
    let mut child = command.env("TMPDIR", sandbox.path("tmp")).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"%EventDef").unwrap();
    eventually(|| {
        entries(&sandbox.path("tmp")).iter().filter(|folder| folder.join("1").exists()).count() == folders_then
    });
    child
}

#[test]
fn the_next_run_clears_the_folder_of_a_killed_one_and_spares_a_live_one() {
    let sandbox = with_sample();
    let mut live = stalled(&sandbox, 1);
    let live_folder = entries(&sandbox.path("tmp"));
    for next in ["convert - --stats <in.bin", "convert in.bin -o tmp/out.trace"] {
        let mut killed = stalled(&sandbox, 2);
        killed.kill().unwrap();
        killed.wait().unwrap();
        assert_eq!(entries(&sandbox.path("tmp")).len(), 2);
        after(&sandbox, "true", next).ok();
        let mut left = entries(&sandbox.path("tmp"));
        left.retain(|path| !path.ends_with("out.trace"));
        assert_eq!(left, live_folder);
    }
    live.kill().unwrap();
    live.wait().unwrap();
}
