//! Turns the folder of parts into the trace.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::litl::{self, LIMIT, Opening};
use super::names::Names;
use super::parts::{self, Definition, Part, word_at};
use crate::codes::{self, loss};
use crate::{Error, part};

const SPARE_FILE: &str = "spare";
const SPARE_SIZE: u64 = 256 << 10;

/// Sets room aside for the names and tables, in case the program's events fill the disk.
pub fn reserve_room(folder: &Path) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    if let Ok(file) = File::create(folder.join(SPARE_FILE)) {
        // SAFETY: the descriptor is open, and `limit` is valid. Without the room we still try.
        unsafe {
            libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
            libc::posix_fallocate(file.as_raw_fd(), 0, SPARE_SIZE.min(limit.rlim_cur) as i64);
        }
    }
}

/// Writes the trace and removes the folder, or leaves the folder as the error found it.
pub fn assemble(folder: &Path, trace: &Path, rank: Option<u64>, warnings: &mut Vec<String>) -> Result<(), Error> {
    let _ = fs::remove_file(folder.join(SPARE_FILE));
    let parts = read_parts(folder, warnings).map_err(super::cannot_write(trace))?;
    if !parts.is_empty() {
        write(&parts, folder, trace, rank).map_err(super::cannot_write(trace))?;
    }
    let _ = fs::remove_dir_all(folder);
    if parts.is_empty() { Err(Error::NothingRecorded) } else { Ok(()) }
}

/// The parts that hold events, in the order in which their processes started.
fn read_parts(folder: &Path, warnings: &mut Vec<String>) -> io::Result<Vec<Part>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "part"));
    paths.sort();
    let mut parts = Vec::new();
    for path in paths {
        let Some(part) = Part::read(path)? else { continue };
        let mut warn = |what: String| warnings.push(format!("process {}: {what}", part.pid));
        if let Some(cause) = &part.stopped_by {
            warn(format!("recording stopped early, and the program went on: {cause}"));
        }
        if part.outlived_program {
            warn("it is still running; the trace holds its events so far".into());
        }
        if part.bad_annotations > 0 {
            warn(format!("{} annotations had bad arguments and were not recorded", part.bad_annotations));
        }
        if part.threads.len() >= LIMIT {
            warn(format!("only {} of its {} threads fit in a LiTL file", LIMIT - 1, part.threads.len()));
        }
        if !part.threads.is_empty() {
            parts.push(part);
        }
    }
    if parts.len() > LIMIT {
        warnings.push(format!("only {LIMIT} of the {} processes fit in a LiTL file", parts.len()));
        parts.truncate(LIMIT);
    }
    Ok(parts)
}

fn write(parts: &[Part], folder: &Path, trace: &Path, rank: Option<u64>) -> io::Result<()> {
    let mut names = Names::default();
    let mut processes = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        // The rank belongs to one process. Those that it started have none.
        let opening = opening(part, rank.filter(|_| index == 0), &mut names)?;
        processes.push(litl::complete(part, &opening, format!("process-{index}"))?);
    }
    if let [only] = parts {
        return fs::rename(&only.path, trace);
    }
    let archive = folder.join("archive");
    match litl::join(parts, &processes, &mut File::create(&archive)?) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
            litl::join_consuming(parts, &processes, &File::create(&archive)?)?;
        }
        joined => joined.inspect_err(|_| _ = fs::remove_file(&archive))?,
    }
    fs::rename(&archive, trace)
}

fn opening(part: &Part, rank: Option<u64>, names: &mut Names) -> io::Result<Opening> {
    let mut opening = Opening::of(part);
    opening.words(codes::VERSION, &[codes::FORMAT_VERSION, part.pid, rank.unwrap_or(codes::NO_RANK)]);
    let stopped = part.stopped_by.is_some() || part.outlived_program || part.threads.len() >= LIMIT;
    let losses = [
        (loss::INTERRUPTED, part.interrupted),
        (loss::BAD_ANNOTATION, part.bad_annotations),
        (loss::STOPPED, stopped.into()),
    ];
    for (reason, count) in losses.into_iter().filter(|&(_, count)| count > 0) {
        opening.words(codes::LOSS, &[reason, count]);
    }
    for definition in parts::definitions(&part.read_definitions()?) {
        match definition {
            Definition::Packed { code: part::UNNAMED_SITE, payload } => {
                let path = payload.get(16..payload.len().saturating_sub(1)).unwrap_or_default();
                let name = names.of(Path::new(OsStr::from_bytes(path)), word_at(payload, 8));
                let mut site = [word_at(payload, 0), name.line.into()].map(u64::to_le_bytes).concat();
                for text in [&name.name, &name.file, &name.object] {
                    site.extend(text.bytes().take(4095).chain([0]));
                }
                opening.packed(codes::SITE, &site);
            }
            Definition::Packed { code, payload } => opening.packed(code, payload),
            Definition::Words { code, words } => {
                let words: Vec<u64> = words.chunks(8).map(|word| word_at(word, 0)).collect();
                opening.words(code, &words);
            }
        }
    }
    Ok(opening)
}
