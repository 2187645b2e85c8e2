//! Which files an output may replace, and what it keeps of them.

use crate::support::otf2::Archive;
use crate::support::recording::*;
use crate::support::*;
use flate2::write::GzEncoder;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

const FOREIGN_JSON: &str = r#"{"traceEvents":[{"ph":"X","pid":1,"tid":1,"ts":0,"dur":5,"name":"step"}]}"#;
const FOREIGN_PAJE: &str = "%EventDef PajeDefineContainerType 1\n% Alias string\n%EndEventDef\n";

fn with_samples() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, sample) in [("in.bin", "openmp"), ("recorded.bin", "opencl"), ("eztrace.bin", "solver")] {
        sandbox.write(name, fs::read(repository(&format!("samples/{sample}.bin"))).unwrap());
    }
    sandbox
}

/// Runs a line of the shell in which `tracemill` is the command under test.
fn shell(sandbox: &Sandbox, line: &str) -> Finished {
    let script = format!("tracemill() {{ '{}' \"$@\"; }}; {line}", binary());
    finish(sandbox.command("sh").args(["-c", &script]).env("XDG_CACHE_HOME", sandbox.path("cache")))
}

/// Requires that the line leaves `file` and its folder as they were, and says why.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, line: &str, file: &str, cause: &str) {
    let state = || (fs::read(sandbox.path(file)).unwrap(), sandbox.listing());
    let before = state();
    shell(sandbox, line).fails(1, &[file, cause, "--force"]);
    assert!(state() == before, "{line}");
}

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    sandbox.path(name).metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn a_forgotten_name_before_a_glob_costs_no_trace() {
    let sandbox = Sandbox::new();
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(FOREIGN_JSON.as_bytes()).unwrap();
    for (extension, content, cause) in [
        ("bin", fs::read(repository("samples/halo.bin")).unwrap(), "a recording"),
        ("fxt", fs::read(repository("samples/openmp.bin")).unwrap(), "FxT"),
        ("json", FOREIGN_JSON.into(), "(Trace Event JSON) that tracemill did not write"),
        ("json.gz", packed.finish().unwrap(), "(Trace Event JSON) that tracemill did not write"),
        ("trace", FOREIGN_PAJE.into(), "(Paje) that tracemill did not write"),
    ] {
        for name in ["a", "b"] {
            sandbox.write(&format!("run/{name}.{extension}"), &content);
        }
        let line = format!("tracemill convert -o run/*.{extension}");
        assert_refused(&sandbox, &line, &format!("run/a.{extension}"), cause);
    }
    assert_refused(&sandbox, "tracemill explain -o run/*.bin", "run/a.bin", "a recording");
}

#[test]
fn other_traces_reports_and_programs_are_replaced_only_by_force() {
    let sandbox = with_samples();
    Archive::new(1000, 1, 1).save(&sandbox.path("scorep.otf2"));
    sandbox.write("report.json", sandbox.tracemill("convert in.bin --stats --json", &[]).ok());
    sandbox.write("libplugin.so", b"\x7fELF\x02\x01\x01");
    sandbox.write("job.run", "#!/bin/sh\n");
    sandbox.write("train.py", "import torch\n");
    sandbox.write("solver.xml", fs::read(repository("modules/examples/solver.xml")).unwrap());
    for output in ["own.pftrace", "own.csv.zst", "own.parquet", "own.otf"] {
        sandbox.tracemill(&format!("convert in.bin -o {output}"), &[]).ok();
    }
    for (file, options, cause) in [
        ("eztrace.bin", "", "LiTL"),
        ("scorep.otf2", "", "(OTF2) that tracemill did not write"),
        ("own.pftrace", "-t paje", "another format, perfetto"),
        ("own.csv.zst", "-t paje", "another format, csv"),
        ("own.parquet", "-t csv", "another format, parquet"),
        ("own.otf", "-t csv", "another format, otf"),
        ("report.json", "", "a saved report"),
        ("libplugin.so", "", "library"),
        ("job.run", "", "script"),
        ("train.py", "", "script"),
        ("solver.xml", "-m./solver.xml", "the command line also names"),
        ("in.bin", "", "one of the inputs"),
    ] {
        let line = format!("tracemill convert in.bin {options} -o {file}");
        assert_refused(&sandbox, &line, file, cause);
        let before = fs::read(sandbox.path(file)).unwrap();
        shell(&sandbox, &format!("{line} --force")).ok();
        assert!(fs::read(sandbox.path(file)).unwrap() != before, "{file}");
    }
}

#[test]
fn the_same_conversion_works_twice_and_keeps_the_mode() {
    let sandbox = with_samples();
    let plain = ["trace", "otf", "otf2", "pftrace", "json", "csv", "parquet", "tsv", "html"];
    for extension in plain.into_iter().chain(["trace.gz", "json.zst", "pftrace.gz", "other"]) {
        let name = format!("out.{extension}");
        let line = format!("convert recorded.bin -o {name}");
        sandbox.tracemill(&line, &[]).ok();
        fs::set_permissions(sandbox.path(&name), Permissions::from_mode(0o600)).unwrap();
        sandbox.tracemill(&line, &[]).ok();
        assert_eq!(mode(&sandbox, &name), 0o600, "{name}");
    }
    fs::set_permissions(sandbox.path("out/0.evt"), Permissions::from_mode(0o640)).unwrap();
    fs::remove_file(sandbox.path("out.def")).unwrap();
    sandbox.tracemill("convert recorded.bin -o out.otf2", &[]).ok();
    assert_eq!([mode(&sandbox, "out/0.evt"), mode(&sandbox, "out.def")], [0o640, 0o600]);
}

#[test]
fn a_recording_replaces_no_file_that_its_program_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("in.dat", "precious");
    sandbox.write("my in.dat", "precious");
    symlink("in.dat", sandbox.path("link")).unwrap();
    fs::hard_link(sandbox.path("in.dat"), sandbox.path("twin")).unwrap();
    for (file, words) in [
        ("in.dat", "touch ran in.dat"),
        ("in.dat", "touch ran \"$PWD\"/link"),
        ("in.dat", "touch ran twin"),
        ("in.dat", "touch ran --reference=in.dat"),
        ("in.dat", "touch ran -rin.dat"),
        ("in.dat", "dd if=in.dat of=ran"),
        ("in.dat", "sh -c 'wc<in.dat|cat >ran'"),
        ("my in.dat", "sh -c 'cat <\"my in.dat\" >ran'"),
        ("my in.dat", "dd 'if=my in.dat' of=ran"),
    ] {
        assert_refused(&sandbox, &format!("tracemill record -o '{file}' -- {words}"), file, "also names");
    }
    assert_refused(&sandbox, "tracemill record -o in.dat -- tee ran <in.dat", "in.dat", "standard input");
    assert_refused(&sandbox, "tracemill record -o in.dat -- echo more >>in.dat", "in.dat", "standard output");
    assert_refused(&sandbox, "tracemill explain -o in.dat -- cp in.dat ran", "in.dat", "also names");
    assert_eq!(shell(&sandbox, "tracemill record --force -o in.dat -- cat in.dat").ok(), "precious");
    sandbox.tracemill("convert in.dat --stats", &[]).ok();
}

#[test]
fn a_recording_replaces_an_earlier_one_but_no_other_trace_or_program() {
    let sandbox = with_samples();
    compile(&sandbox, "cc", "tests/programs/late_thread.c");
    sandbox.write("trace.rank3.bin", FOREIGN_JSON);
    sandbox.write("tracemill-touch.bin", FOREIGN_JSON);
    sandbox.write("naps.c", "int main(void) {}\n");
    sandbox.write("trace.bin", [0; 4096]);
    sandbox.write("empty", "");
    for (line, file, cause) in [
        ("tracemill record -o program -- ./program", "program", "also names"),
        ("tracemill record -o program -- touch ran", "program", "a program"),
        ("tracemill record -o eztrace.bin -- touch ran", "eztrace.bin", "(LiTL) that tracemill did not write"),
        ("PMI_RANK=3 PMI_SIZE=4 tracemill record -- touch ran", "trace.rank3.bin", "JSON"),
        ("tracemill record -o naps.c -- touch ran", "naps.c", "not a recording"),
        ("tracemill explain -o trace.bin -- touch ran", "trace.bin", "not a recording"),
        ("tracemill record -- touch ran", "trace.bin", "not a recording"),
        ("tracemill explain -o in.bin -- touch ran", "in.bin", "FxT"),
        ("tracemill explain -- touch ran", "tracemill-touch.bin", "JSON"),
    ] {
        assert_refused(&sandbox, line, file, cause);
    }
    for output in ["recorded.bin", "recorded.bin", "empty", "naps.c --force"] {
        assert_eq!(shell(&sandbox, &format!("tracemill record -o {output} -- echo hello")).ok(), "hello\n");
    }
}

#[test]
fn man_pages_replace_earlier_ones_but_no_trace() {
    let sandbox = with_samples();
    for _ in 0..2 {
        sandbox.tracemill("manual man", &[]).ok();
    }
    fs::copy(sandbox.path("in.bin"), sandbox.path("man/tracemill-dump.1")).unwrap();
    assert_refused(&sandbox, "tracemill manual man", "man/tracemill-dump.1", "FxT");
}
