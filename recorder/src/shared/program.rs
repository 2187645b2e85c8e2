//! Whether a program can take our library, told from its file before it is run.

use core::ffi::CStr;

const HEAD_SIZE: usize = 256;
/// A script's interpreter may be a script, this many times over.
const MOST_SCRIPTS: usize = 4;
const MOST_SEGMENTS: u16 = 64;
const PT_INTERP: u32 = 3;
const GLIBC_LOADERS: [&str; 5] = ["ld-linux", "ld64.so", "ld.so", "ld-2.", "ld-lsb"];

unsafe extern "C" {
    safe fn getuid() -> u32;
    safe fn getgid() -> u32;
    /// The linker puts this at the header of the file that we are in.
    safe static __ehdr_start: [u8; 20];
}

#[derive(Clone, Copy, PartialEq)]
pub enum Linking {
    /// To glibc, as far as can be told.
    Usual,
    /// It ignores `LD_PRELOAD`, which may still reach its children.
    Static,
    /// Its loader would print an error for our library.
    OtherMachine,
    /// As with musl, whose loader would refuse to start it.
    OtherLibrary,
}

/// `open` gives a regular file, and `read_at` fills a buffer from a position in it and gives the size.
pub fn linking<File>(
    path: &CStr,
    open: impl Fn(&CStr) -> Option<File>,
    read_at: impl Fn(&File, u64, &mut [u8]) -> usize,
) -> Linking {
    let mut file = open(path);
    for _ in 0..=MOST_SCRIPTS {
        let Some(current) = file.take() else { break };
        // The last byte stays 0, and ends a path.
        let mut head = [0; HEAD_SIZE + 1];
        read_at(&current, 0, &mut head[..HEAD_SIZE]);
        if head.starts_with(b"\x7fELF") {
            let read_at = |offset, buffer: &mut [u8]| read_at(&current, offset, buffer);
            return of_executable(path, &mut head, read_at).unwrap_or(Linking::Usual);
        }
        drop(current);
        file = interpreter(&mut head).and_then(&open);
    }
    Linking::Usual
}

/// Whether a file with this mode, owner and group runs under other ids than ours. The loader then ignores `LD_PRELOAD`.
pub fn changes_ids(mode: u32, owner: u32, group: u32) -> bool {
    const SETS_USER: u32 = 0o4000;
    const SETS_GROUP: u32 = 0o2000;
    (mode & SETS_USER != 0 && owner != getuid()) || (mode & SETS_GROUP != 0 && group != getgid())
}

fn interpreter(head: &mut [u8]) -> Option<&CStr> {
    let start = head.len() - head.strip_prefix(b"#!")?.trim_ascii_start().len();
    let end = start + head[start..].iter().position(|byte| b" \t\n\0".contains(byte))?;
    head[end] = 0;
    CStr::from_bytes_until_nul(&head[start..]).ok()
}

fn of_executable(path: &CStr, head: &mut [u8], read_at: impl Fn(u64, &mut [u8]) -> usize) -> Option<Linking> {
    // The size of a word, the order of its bytes, and the machine.
    if [4, 5, 18, 19].into_iter().any(|index| head[index] != __ehdr_start[index]) {
        return Some(Linking::OtherMachine);
    }
    let table = u64::from_le_bytes(*head[32..].first_chunk()?);
    let count = u16::from_le_bytes(*head[56..].first_chunk()?);
    let mut segment = [0; 56];
    for index in 0..count.min(MOST_SEGMENTS) {
        read_at(table.checked_add(u64::from(index) * segment.len() as u64)?, &mut segment);
        if u32::from_le_bytes(*segment.first_chunk()?) == PT_INTERP {
            read_at(u64::from_le_bytes(*segment[8..].first_chunk()?), head);
            let is_glibc = is_glibc_loader(CStr::from_bytes_until_nul(head).ok()?);
            return Some(if is_glibc { Linking::Usual } else { Linking::OtherLibrary });
        }
    }
    // A loader has none of its own, and may be run by name.
    Some(match () {
        () if is_glibc_loader(path) => Linking::Usual,
        () if file_name(path).starts_with(b"ld-musl") => Linking::OtherLibrary,
        () => Linking::Static,
    })
}

fn file_name(path: &CStr) -> &[u8] {
    path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

fn is_glibc_loader(path: &CStr) -> bool {
    GLIBC_LOADERS.iter().any(|start| file_name(path).starts_with(start.as_bytes()))
}
