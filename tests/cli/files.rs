//! Names of outputs, compression, pipes, and archives written over older ones.

use crate::support::otf2::*;
use crate::support::*;
use std::fs::File;
use std::process::Stdio;

fn with_sample() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", std::fs::read(repository("samples/openmp.bin")).unwrap());
    sandbox
}

fn ranks(sandbox: &Sandbox, name: &str, count: u64) {
    let mut archive = Archive::new(1000, count, 1);
    let work = archive.region("work", role::FUNCTION, paradigm::USER);
    for events in &mut archive.events {
        events.call(0, 1, work);
    }
    archive.save(&sandbox.path(name));
}

#[test]
fn a_stem_gets_the_extension_of_its_format() {
    let sandbox = with_sample();
    for options in ["-t Perfetto", "-t chrome -o c", "-t csv -z", "-z -o p.parquet", "-t otf2 -o v1.2"] {
        sandbox.tracemill(&format!("convert in {options}"), &[]).ok();
    }
    assert_eq!(
        sandbox.listing(),
        ["c.json", "in", "out.csv.gz", "out.pftrace", "p.parquet", "v1.2", "v1.2.def", "v1.2.otf2"]
    );
    sandbox.tracemill("convert in -t otf2 -o -", &[]).fails(2, &["many files"]);
    sandbox.tracemill("convert in -o a.parquet.gz", &[]).fails(2, &["-z"]);
}

#[test]
fn compressed_and_piped_input_gives_the_same() {
    let sandbox = with_sample();
    for name in ["a.trace", "a.trace.gz", "a.trace.zst"] {
        sandbox.tracemill(&format!("convert in -o {name}"), &[]).ok();
    }
    let plain = sandbox.tracemill("convert a.trace -t csv -o -", &[]).ok();
    assert!(plain.lines().count() > 50);
    for name in ["a.trace.gz", "a.trace.zst"] {
        assert!(sandbox.path(name).metadata().unwrap().len() < sandbox.path("a.trace").metadata().unwrap().len() / 2);
        assert_eq!(sandbox.tracemill(&format!("convert {name} -t csv -o -"), &[]).ok(), plain);
        for input in ["-", "/dev/stdin"] {
            let mut cat = sandbox.command("cat").arg(name).stdout(Stdio::piped()).spawn().unwrap();
            let mut command = sandbox.tracemill_command(&format!("convert {input} -t csv -o -"), &[]);
            assert_eq!(finish(command.stdin(cat.stdout.take().unwrap())).ok(), plain);
            cat.wait().unwrap();
        }
    }
}

#[test]
fn a_cut_compressed_file_is_read_as_far_as_it_goes() {
    let sandbox = with_sample();
    sandbox.tracemill("convert in -o a.gz", &[]).ok();
    let packed = std::fs::read(sandbox.path("a.gz")).unwrap();
    sandbox.write("a.gz", &packed[..packed.len() - 200]);
    assert!(sandbox.tables("convert a.gz --stats=anomalies", &[]).anomalies().contains(&("damaged_compression", 1)));
    sandbox.write("a.gz", &packed[..12]);
    sandbox.tracemill("convert a.gz", &[]).fails(1, &["a.gz", "cannot unpack"]);
}

#[test]
fn an_endless_or_empty_pipe_is_refused() {
    let sandbox = Sandbox::new();
    for (device, cause) in [("/dev/zero", "not a trace"), ("/dev/null", "empty")] {
        finish(sandbox.tracemill_command("convert -", &[]).stdin(File::open(device).unwrap()))
            .fails(1, &["stdin", cause]);
    }
}

#[test]
fn a_folder_is_read_without_what_was_made_from_it() {
    let sandbox = with_sample();
    let alone = sandbox.tables("convert in --stats=run", &[]);
    sandbox.tracemill("convert in -o a.otf2", &[]).ok();
    sandbox.tracemill("convert in", &[]).ok();
    assert_eq!(sandbox.tables("convert . --stats=run", &[]), alone);
}

#[test]
fn an_archive_replaces_the_old_one_and_nothing_else() {
    let sandbox = Sandbox::new();
    ranks(&sandbox, "in/many.otf2", 12);
    ranks(&sandbox, "in/one.otf2", 1);
    sandbox.tracemill("convert in/many.otf2 -o t.otf2", &[]).ok();
    sandbox.tracemill("convert in/many.otf2 -o t.otf -z", &[]).ok();
    for bystander in ["t/notes.txt", "t/my.evt", "t.notes", "t.face.events", "t2.1.events"] {
        sandbox.write(bystander, "mine");
    }
    sandbox.tracemill("convert in/one.otf2 -o t.otf2", &[]).ok();
    sandbox.tracemill("convert in/one.otf2 -o t.otf", &[]).ok();
    assert_eq!(
        sandbox.listing(),
        ["in", "t", "t.0.def", "t.1.events", "t.def", "t.face.events", "t.notes", "t.otf", "t.otf2", "t2.1.events"]
    );
    assert_eq!(
        entries(&sandbox.path("t")),
        ["0.def", "0.evt", "my.evt", "notes.txt"].map(|name| sandbox.path("t").join(name))
    );
}

#[test]
fn an_archive_never_overwrites_an_input_or_a_stranger() {
    let sandbox = Sandbox::new();
    ranks(&sandbox, "a.otf2", 2);
    sandbox.write("program", "mine");
    sandbox.write("exports.def", "mine");
    let before = sandbox.listing();
    sandbox.tracemill("convert a.otf2 -o a.otf2", &[]).fails(1, &["one of the inputs"]);
    sandbox.tracemill("convert a.otf2 -t csv -o a/1.evt", &[]).fails(1, &["one of the inputs"]);
    sandbox.tracemill("convert a.otf2 -o program.otf2", &[]).fails(1, &["in the way"]);
    sandbox.tracemill("convert a.otf2 -o exports.otf2", &[]).fails(1, &["exports.def", "in the way"]);
    assert_eq!((sandbox.listing(), sandbox.read("exports.def")), (before, "mine".into()));
}

#[test]
fn a_full_disk_is_an_error_in_every_format() {
    let sandbox = with_sample();
    for options in ["-t perfetto", "-t chrome", "-t csv", "-t parquet", "-z"] {
        sandbox.tracemill(&format!("convert in {options} -o /dev/full"), &[]).fails(1, &["/dev/full", "No space"]);
    }
}

#[test]
#[ignore = "needs gzip, zstd and otfdecompress"]
fn compression_agrees_with_the_usual_tools() {
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(1000, 1, 1);
    let work = archive.region("work", role::FUNCTION, paradigm::USER);
    for call in 0..150_000 {
        archive.events[0].call(2 * call, 2 * call + 1, work);
    }
    archive.save(&sandbox.path("in.otf2"));
    for output in ["a.trace", "b.gz", "b.zst", "a.otf", "z.otf -z"] {
        sandbox.tracemill(&format!("convert in.otf2 -o {output}"), &[]).ok();
    }
    let expected = sandbox.tables("convert a.trace --stats=states", &[]);
    for (tool, suffix) in [("gzip", "gz"), ("zstd", "zst")] {
        assert!(finish(sandbox.command(tool).args(["-dc", &format!("b.{suffix}")])).ok() == sandbox.read("a.trace"));
        finish(sandbox.command(tool).args(["-k", "a.trace"])).ok();
        assert_eq!(sandbox.tables(&format!("convert a.trace.{suffix} --stats=states"), &[]), expected);
    }
    finish(sandbox.command("otfdecompress").arg("z.1.events.z")).ok();
    assert!(sandbox.read("z.1.events") == sandbox.read("a.1.events"));
}

#[test]
fn a_file_that_cannot_be_unpacked_does_not_stop_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("run/openmp.bin", std::fs::read(repository("samples/openmp.bin")).unwrap());
    sandbox.write("run/log.gz", [0x1f, 0x8b, 8, 0, 0, 0]);
    let finished = sandbox.tracemill("convert run --stats=run", &[]);
    assert!(finished.stderr.contains("skipped run/log.gz: too little of it can be unpacked"), "{}", finished.stderr);
    finished.ok();
    sandbox.tracemill("convert run/log.gz", &[]).fails(1, &["cannot unpack it"]);
}
