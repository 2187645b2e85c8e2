//! Decides whether an output may replace the file that has its name.
//!
//! `convert -o run/*.bin`, with the output's name forgotten, would destroy the first recording. Yet the same command
//! must work twice in a row, so an output may replace what tracemill wrote in the same format, and any plain file.
//! A recording is always known by its first bytes, so it replaces only another, or an empty file.

use crate::input::format_within;
use crate::modules::ReaderPlugin;
use anyhow::{Error, Result, anyhow};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_formats::shared::compression::Packed;
use tracemill_formats::{WRITERS, recording, saved_report};
use tracemill_import::Reader;

/// ELF, a script, a static library, Mach-O, a universal Mach-O or a Java class, Windows, and WebAssembly.
const PROGRAM_STARTS: [&[u8]; 7] =
    [b"\x7fELF", b"#!", b"!<arch>\n", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0", b"\0asm"];
/// An interpreter takes a script that does not begin with `#!`.
const SCRIPT_EXTENSIONS: [&str; 10] = ["sh", "bash", "py", "pl", "rb", "js", "lua", "jl", "R", "jar"];
const STANDARD_STREAMS: [(&str, &str); 3] =
    [("/dev/stdin", "input"), ("/dev/stdout", "output"), ("/dev/stderr", "error")];

/// What the command line says about the files that an output could replace.
#[derive(Clone, Default)]
pub struct Safeguard {
    /// `--force` allows everything.
    pub is_off: bool,
    /// All else on the command line that may name a file.
    pub named_files: Vec<PathBuf>,
}

/// An output that is about to be written.
pub(super) struct Planned<'a> {
    pub path: &'a Path,
    /// The files of an earlier archive of that name, which would go too.
    pub parts: Vec<PathBuf>,
    /// Whether a file that begins like this is what the same command wrote before.
    pub is_earlier_output: &'a dyn Fn(&[u8]) -> bool,
    /// The files that the run is read from, which a folder or an archive may stand for on the command line.
    pub inputs: &'a [PathBuf],
    pub readers: &'a [Arc<ReaderPlugin>],
}

impl Safeguard {
    pub fn check_recording(&self, path: &Path) -> Result<()> {
        self.check_file(path, recording::recognize_own)?;
        let has_content = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
        if !self.is_off && has_content && !unpacked_head(path).is_ok_and(|head| recording::recognize_own(&head)) {
            return Err(refusal(path, "it exists, and is not a recording"));
        }
        Ok(())
    }

    /// For an output of one file that is not made from a run.
    pub fn check_file(&self, path: &Path, is_earlier_output: fn(&[u8]) -> bool) -> Result<()> {
        self.check(&Planned {
            path,
            parts: Vec::new(),
            is_earlier_output: &is_earlier_output,
            inputs: &[],
            readers: &[],
        })
    }

    pub(super) fn check(&self, output: &Planned) -> Result<()> {
        if self.is_off {
            return Ok(());
        }
        match self.other_use(output).or_else(|| precious_content(output)) {
            Some(cause) => Err(refusal(output.path, &cause)),
            None => Ok(()),
        }
    }

    fn other_use(&self, output: &Planned) -> Option<String> {
        let files = output.parts.iter().map(PathBuf::as_path).chain([output.path]);
        let replaced: HashSet<_> = files.filter_map(identity).collect();
        if replaced.is_empty() {
            return None;
        }
        let is_replaced = |path: &Path| identity(path).is_some_and(|file| replaced.contains(&file));
        if let Some(input) = output.inputs.iter().find(|input| is_replaced(input)) {
            return Some(format!("that would replace {}, one of the inputs", input.display()));
        }
        if let Some(named) = self.named_files.iter().find(|named| is_replaced(named)) {
            return Some(format!("that would replace {}, which the command line also names", named.display()));
        }
        let (_, stream) = STANDARD_STREAMS.iter().find(|(device, _)| is_replaced(Path::new(device)))?;
        Some(format!("it is also the standard {stream}"))
    }
}

fn refusal(path: &Path, cause: &str) -> Error {
    anyhow!("cannot write {}: {cause}; choose another name, or add --force to replace it", path.display())
}

/// What tells a regular file from all others, by whichever name or link it is reached.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|path| path.is_file())
}

fn precious_content(output: &Planned) -> Option<String> {
    if !output.path.is_file() {
        return None;
    }
    let head = match unpacked_head(output.path) {
        Ok(head) => head,
        Err(error) => return Some(format!("it exists, and cannot be read to see what it holds ({error})")),
    };
    let extension = output.path.extension().unwrap_or_default();
    if head.is_empty() {
        None
    } else if PROGRAM_STARTS.iter().any(|start| head.starts_with(start)) {
        Some("it is a program, a script or a library".into())
    } else if (output.is_earlier_output)(&head) {
        None
    } else if SCRIPT_EXTENSIONS.iter().any(|known| extension == *known) {
        Some("it is a script".into())
    } else if saved_report::recognize(&head) {
        Some("it is a saved report".into())
    } else if recording::recognize_own(&head) {
        Some("it is a recording".into())
    } else if let Some(writer) = WRITERS.iter().find(|writer| (writer.recognize_own)(&head)) {
        Some(format!("it holds a run in another format, {}", writer.name))
    } else {
        let title = format_within(output.path, output.readers)?;
        Some(format!("it is a trace ({title}) that tracemill did not write"))
    }
}

fn unpacked_head(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut head = Vec::new();
    file.by_ref().take(Reader::HEAD_BYTES as u64).read_to_end(&mut head)?;
    let Some(compression) = Packed::recognize(&head) else { return Ok(head) };
    let mut unpacked = [0; Reader::HEAD_BYTES];
    let mut room = &mut unpacked[..];
    // This fails once the room is full, or at any damage. What came before is all that we need.
    let _ = compression.unpack(BufReader::new(head.chain(file)), &mut room);
    let length = Reader::HEAD_BYTES - room.len();
    Ok(unpacked[..length].to_vec())
}
