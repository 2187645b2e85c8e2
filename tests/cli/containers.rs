//! A trace is found however it is packed, encoded or put away.

use crate::support::*;
use serde_json::json;
use std::io::{Cursor, Write};

const EVENTS: [&str; 2] =
    [r#"{"ph":"X","name":"déjà","pid":1,"ts":0,"dur":7}"#, r#"{"ph":"X","name":"b","pid":1.0,"ts":8,"dur":1}"#];

fn trace() -> String {
    format!(r#"{{"traceEvents":[{}]}}"#, EVENTS.join(","))
}

fn tables_of(content: impl AsRef<[u8]>) -> Tables {
    let sandbox = Sandbox::new();
    sandbox.write("input", content);
    sandbox.tables("convert input --stats=all", &[])
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(content).unwrap();
    packed.finish().unwrap()
}

fn bzip2(content: &[u8]) -> Vec<u8> {
    let mut packed = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    packed.write_all(content).unwrap();
    packed.finish().unwrap()
}

/// The names are not checked, as an ordinary writer would check them.
fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_wrapping_gives_the_clean_result() {
    let text = trace();
    let clean = tables_of(&text);
    clean.row("run", json!({"processes": 1, "duration_ns": 9000}));
    let members = [("run/notes.txt", &b"two runs"[..]), ("run/rank_0/trace.json.gz", &gzip(text.as_bytes()))];
    let long = format!(r#""packages":[{}"last"],"#, r#""package==1.0","#.repeat(300_000));
    for (position, content) in [
        text.replacen('{', &format!("{{{long}"), 1).into_bytes(),
        format!("{}{text}", " \n".repeat(9000)).into_bytes(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("{}\r\n\r\n{}", EVENTS[0], EVENTS[1]).into_bytes(),
        format!("[{}]\n[{}]\n", EVENTS[0], EVENTS[1]).into_bytes(),
        bzip2(text.as_bytes()),
        tar(&members),
        gzip(&tar(&members)),
        zip(&members),
        zip(&[("inner.tar.bz2", &bzip2(&tar(&members)))]),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(tables_of(content), clean, "{position}");
    }
    let by_xz = std::fs::read(repository("tests/fixtures/misread/packed.json.xz")).unwrap();
    tables_of(by_xz).row("states", json!({"state": "packed", "total_ns": 7000}));
}

#[test]
fn an_archive_of_otf2_or_a_long_banner_is_found_too() {
    let sandbox = Sandbox::new();
    let sample = repository("samples/halo.bin");
    std::fs::create_dir(sandbox.path("run")).unwrap();
    sandbox.tracemill("convert -o run/traces.otf2", &[&sample]).ok();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("scorep", sandbox.path("run")).unwrap();
    assert_eq!(tables_of(archive.into_inner().unwrap()), sandbox.tables("convert run --stats=all", &[]));
    let paje = sandbox.tracemill("convert -o -", &[&sample]).ok();
    assert_eq!(tables_of("# a banner\n".repeat(900) + &paje).rows("states"), tables_of(&paje).rows("states"));
}

#[test]
fn a_member_stays_in_the_temporary_folder_and_damage_is_counted() {
    let sandbox = Sandbox::new();
    let text = trace();
    sandbox.write("up.tar", tar(&[("../../../../escaped.json", text.as_bytes())]));
    std::fs::create_dir_all(sandbox.path("a/tmp")).unwrap();
    finish(sandbox.tracemill_command("convert up.tar --stats", &[]).env("TMPDIR", sandbox.path("a/tmp"))).ok();
    assert_eq!((sandbox.listing(), entries(&sandbox.path("a")).len()), (vec!["a".into(), "up.tar".into()], 1));

    let whole = tar(&[("a.json", text.as_bytes()), ("notes", &[b'x'; 4000])]);
    assert_eq!(tables_of(&whole[..3000]).anomalies(), [("damaged_compression", 1)]);
    sandbox.write("cut.zip", &zip(&[("a.json", text.as_bytes())])[..50]);
    sandbox.tracemill("explain cut.zip", &[]).fails(1, &["cut.zip", "cannot unpack"]);
    sandbox.write("other.zip", zip(&[("a.txt", b"text")]));
    sandbox.tracemill("explain other.zip", &[]).fails(1, &["other.zip", "holds no trace"]);
}

#[test]
fn what_is_packed_inside_a_bundle_shares_its_limit() {
    let sandbox = Sandbox::new();
    let blanks = bzip2(&[b' '; 1 << 20]);
    // Each alone is within the limit.
    let member = [bzip2(b"["), blanks.repeat(100)].concat();
    sandbox.write("many.tar.gz", gzip(&tar(&[("a", &member), ("b", &member), ("c", &member)])));
    sandbox.tracemill("explain many.tar.gz", &[]).fails(1, &["many.tar.gz", "256 MiB"]);
}

#[test]
fn subfolders_are_only_searched_where_a_folder_has_no_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("run/config.json", r#"{"layers": [{"name": "a"}]}"#);
    sandbox.write("run/a/trace.json", trace());
    sandbox.write("run/b/deeper/trace.json", trace());
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", sandbox.path("run/b/up")).unwrap();
    sandbox.tables("convert run --stats", &[]).row("run", json!({"processes": 2}));
    sandbox.write("run/trace.json", trace());
    sandbox.tables("convert run --stats", &[]).row("run", json!({"processes": 1}));
    assert!(
        sandbox.tracemill("convert run --stats", &[]).stderr.contains("skipped run/b: the folder holds a trace itself")
    );
}

#[test]
fn an_output_does_not_replace_a_trace_that_is_hard_to_know() {
    let sandbox = Sandbox::new();
    let sample = repository("samples/halo.bin");
    let long_head = trace().replacen('{', &format!(r#"{{"note":"{}","#, "x".repeat(9000)), 1);
    for content in [long_head.into_bytes(), zip(&[("trace.json", trace().as_bytes())])] {
        sandbox.write("out.json", content);
        sandbox.tracemill("convert -o out.json", &[&sample]).fails(1, &["out.json", "did not write"]);
    }
    sandbox.write("out.json", r#"{"plain": 1}"#);
    sandbox.tracemill("convert -o out.json", &[&sample]).ok();
}
