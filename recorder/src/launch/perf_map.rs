//! Names for generated code, from the `/tmp/perf-PID.map` that its runtime has written.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::{Duration, UNIX_EPOCH};

use super::names::Name;

/// The clock that dates files is a tick behind.
const TICK: Duration = Duration::from_millis(10);
const MOST_BYTES: u64 = 1 << 30;

/// By address. An empty list is for code that only leads to a function which has a frame of its own.
pub fn names(process: u64, run_began: Duration, addresses: impl Iterator<Item = u64>) -> BTreeMap<u64, Vec<Name>> {
    let mut entries = BTreeMap::from_iter(addresses.map(|address| (address, None)));
    let Some(mut map) = open(process, run_began).filter(|_| !entries.is_empty()) else { return BTreeMap::new() };
    let mut line = Vec::new();
    while map.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        // A runtime reuses the room of code that it has thrown away, so the last line for an address holds.
        if let Some((start, size, name)) = entry(&String::from_utf8_lossy(&line)) {
            entries.range_mut(start..start.saturating_add(size)).for_each(|(_, known)| *known = Some(name.to_owned()));
        }
        line.clear();
    }
    entries.into_iter().filter_map(|(address, name)| Some((address, Vec::from_iter(function(&name?))))).collect()
}

/// Anyone can write in that folder, and an earlier process with the same id may have left a map.
fn open(process: u64, run_began: Duration) -> Option<impl BufRead> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(format!("/tmp/perf-{process}.map")).ok()?;
    let status = file.metadata().ok()?;
    // SAFETY: the call has no arguments, and cannot fail.
    let is_ours = status.is_file() && status.uid() == unsafe { libc::geteuid() };
    let is_new = status.modified().ok()? + TICK >= UNIX_EPOCH + run_began;
    (is_ours && is_new).then(|| BufReader::new(file.take(MOST_BYTES)))
}

fn entry(line: &str) -> Option<(u64, u64, &str)> {
    let mut fields = line.trim().splitn(3, ' ');
    let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
    Some((number()?, number()?, fields.next()?))
}

fn function(entry: &str) -> Option<Name> {
    if entry.starts_with("py::") {
        return None;
    }
    let of_node =
        entry.split_once(':').filter(|(kind, _)| ["JS", "LazyCompile", "Function", "Script", "Eval"].contains(kind));
    let Some((_, rest)) = of_node else {
        // Java puts the type of a method's result first.
        let of_java = entry
            .split_once(' ')
            .filter(|(result, method)| !result.contains('(') && method.contains('.') && method.ends_with(')'));
        return Some(Name::bare(of_java.map_or(entry, |(_, method)| method).into()));
    };
    // A mark says how well the function is compiled. Its place follows the name, and may hold blanks itself.
    let rest = rest.trim_start_matches(['*', '~', '^', '+', '\'']);
    let place_start = [" /", " file:", " node:"].iter().filter_map(|start| rest.find(start)).min().or(rest.rfind(' '));
    let (name, mut file) = rest.split_at(place_start.unwrap_or(rest.len()));
    let mut line = 0;
    while let Some((before, Ok(number))) = file.rsplit_once(':').map(|(before, last)| (before, last.parse())) {
        (file, line) = (before, number);
    }
    let name = if name.is_empty() { "(anonymous)" } else { name };
    Some(Name { name: name.into(), file: file.trim_start().trim_start_matches("file://").into(), line })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_runtime_has_its_spelling() {
        for (line, name, file, number) in [
            ("7f10 40 JS:*relax /my app/grid.js:12:15", "relax", "/my app/grid.js", 12),
            ("7f10 40 LazyCompile:~get size file:///a.mjs:3", "get size", "/a.mjs", 3),
            ("7f10 40 JS:^ node:internal/timers:7:1", "(anonymous)", "node:internal/timers", 7),
            ("0x00007f10 0x0040 long Grid.relax(int, double[])", "Grid.relax(int, double[])", "", 0),
            ("0x00007f10 0x0040 StubRoutines (2)", "StubRoutines (2)", "", 0),
        ] {
            let (start, size, entry) = super::entry(line).unwrap();
            let function = super::function(entry).unwrap();
            assert_eq!(
                (start, size, &*function.name, &*function.file, function.line),
                (0x7f10, 0x40, name, file, number)
            );
        }
    }
}
