//! Sends the fuzzers' bytes through tracemill. An error is fine; a panic or a hang is not.
//!
//! Most inputs go through their parser alone, which is quick. A few go on through the modules and the timeline, and
//! fewer still through the whole command.

mod parser;

use rustc_hash::FxBuildHasher;
use std::ffi::OsString;
use std::fs;
use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use tracemill_analysis::Selection;
use tracemill_engine::{ModuleOptions, Run, RunOptions, Silence, analyze};

/// Starts each file of a run, and is followed by the file's name and a line end.
const MARK: &[u8] = b"\n--8<-- ";
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples");
const TIMELINE_EVERY: usize = 32;
const WHOLE_COMMAND_EVERY: usize = 256;

const JOBS: [&str; 11] = [
    "convert -t paje --stats=all --json",
    "convert -t perfetto --stats",
    "convert -t otf2 --clocks keep",
    "convert -t otf --eztrace-names",
    "convert -t chrome --begin 1ms --end 50ms --stats=all",
    "convert -t csv --min-duration 1us",
    "convert -t html",
    "convert -t cf4ocl --stats=command_list,command_instants",
    "convert -t paje --ranks 0 --begin 20us --min-duration 5us",
    "convert -t parquet",
    "explain",
];

/// `.fuzz/run` removes it with the rest of `TMPDIR`.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap().keep();
    fs::create_dir_all(folder.join("in/t")).unwrap();
    folder
});

enum Depth {
    Parser,
    Timeline,
    WholeCommand(&'static str),
}

/// The input's hash chooses, so that any real file is a seed as it is, and every mutation draws again.
fn depth_for(data: &[u8]) -> Depth {
    let draw = FxBuildHasher.hash_one(data) as usize % (WHOLE_COMMAND_EVERY * JOBS.len());
    match JOBS.get(draw) {
        Some(job) => Depth::WholeCommand(job),
        None if draw.is_multiple_of(TIMELINE_EVERY) => Depth::Timeline,
        None => Depth::Parser,
    }
}

fn whole_command(job: &str, paths: &[&Path]) {
    let out = tempfile::tempdir().unwrap();
    let mut arguments: Vec<OsString> =
        ["tracemill"].into_iter().chain(job.split(' ')).chain(["-j1"]).map(Into::into).collect();
    arguments.extend(paths.iter().map(Into::into));
    if job.starts_with("convert") {
        arguments.extend(["-o".into(), out.path().join("out").into()]);
    }
    tracemill::run(arguments);
}

fn read(traces: &[PathBuf], modules: ModuleOptions) {
    let options = RunOptions { modules, jobs: NonZeroUsize::new(1), ..RunOptions::default() };
    if let Ok(run) = Run::open(traces, options, &Silence) {
        let _ = analyze(&run, None, &Selection::Nothing, &Default::default());
    }
}

/// The files that an input holds, each with its name.
fn files_of(data: &[u8]) -> Vec<(&str, &[u8])> {
    let marks: Vec<usize> = memchr::memmem::find_iter(data, MARK).take(16).chain([data.len()]).collect();
    let named = marks.windows(2).filter_map(|pair| {
        let file = data.get(pair[0] + MARK.len()..pair[1])?;
        let end = file.iter().take(40).position(|&byte| byte == b'\n')?;
        let name = str::from_utf8(&file[..end]).ok()?;
        let plain = name.strip_prefix("t/").unwrap_or(name);
        let is_plain =
            plain.len() > 2 && plain.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
        is_plain.then_some((name, &file[end + 1..]))
    });
    (marks[0] > 0).then_some(("trace", &data[..marks[0]])).into_iter().chain(named).collect()
}

/// `title` is the format's, in the table of readers. `entry` names the file to open, or is empty for all of them.
pub fn run_of_files(data: &[u8], title: &str, entry: &str) {
    let input = FOLDER.join("in");
    let files = files_of(data);
    files.iter().for_each(|(name, content)| fs::write(input.join(name), content).unwrap());
    match depth_for(data) {
        Depth::Parser => {
            let opened = files.iter().filter(|(name, _)| entry.is_empty() || *name == entry);
            opened.for_each(|(name, _)| drop(parser::parse(title, &input.join(name))));
        }
        Depth::Timeline => read(&[input.join(entry)], ModuleOptions::default()),
        Depth::WholeCommand(job) => whole_command(job, &[&input.join(entry)]),
    }
    // Two files may have had one name.
    files.iter().for_each(|(name, _)| drop(fs::remove_file(input.join(name))));
}

/// A module that compiles may then be given events.
pub fn module(extension: &str, data: &[u8], compiles: impl Fn(&[u8]) -> bool) {
    let depth = depth_for(data);
    if !compiles(data) || matches!(depth, Depth::Parser) {
        return;
    }
    let module = FOLDER.join("module").with_extension(extension);
    fs::write(&module, data).unwrap();
    let traces = ["kitchen.bin", "solver.bin"].map(|sample| Path::new(SAMPLES).join(sample));
    match depth {
        Depth::WholeCommand(_) => whole_command("convert --stats", &[Path::new("-m"), &module, &traces[0], &traces[1]]),
        _ => read(&traces, ModuleOptions { files: vec![module], ..ModuleOptions::default() }),
    }
}
