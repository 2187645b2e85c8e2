//! Sends the fuzzers' bytes through the whole command. An error is fine; a panic or a hang is not.
//! The targets for traces differ in their seeds, since a format is known from its content.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

/// Starts each file of a run, and is followed by the file's name and a line end.
const MARK: &[u8] = b"\n--8<-- ";
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples");

/// The length of the input chooses among these, so that any real file is a seed as it is.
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

fn run(job: &str, folder: &Path, paths: &[&Path]) {
    let mut arguments: Vec<OsString> =
        ["tracemill"].into_iter().chain(job.split(' ')).chain(["-j1"]).map(Into::into).collect();
    arguments.extend(paths.iter().map(Into::into));
    if job.starts_with("convert") {
        arguments.extend(["-o".into(), folder.join("out").into()]);
    }
    tracemill::run(arguments);
}

/// `entry` names the file to open, or is empty for the whole folder.
pub fn run_of_files(data: &[u8], entry: &str) {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in");
    fs::create_dir_all(input.join("t")).unwrap();
    let marks: Vec<usize> = memchr::memmem::find_iter(data, MARK).take(16).chain([data.len()]).collect();
    if marks[0] > 0 {
        fs::write(input.join("trace"), &data[..marks[0]]).unwrap();
    }
    for file in marks.windows(2).map(|pair| &data[pair[0] + MARK.len()..pair[1]]) {
        let Some(end) = file.iter().take(40).position(|&byte| byte == b'\n') else { continue };
        let name = String::from_utf8_lossy(&file[..end]);
        let plain = name.strip_prefix("t/").unwrap_or(&name);
        if plain.len() > 2 && plain.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte)) {
            fs::write(input.join(&*name), &file[end + 1..]).unwrap();
        }
    }
    run(JOBS[data.len() % JOBS.len()], folder.path(), &[&input.join(entry)]);
}

pub fn module(extension: &str, data: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("module").with_extension(extension);
    fs::write(&module, data).unwrap();
    let [fxt, litl] = ["kitchen.bin", "solver.bin"].map(|sample| Path::new(SAMPLES).join(sample));
    run("convert --stats", folder.path(), &[Path::new("-m"), &module, &fxt, &litl]);
}
