//! Finds the paths of files in a text.
//!
//! Names such as `GET /api/users` or `/device:GPU:0` only look like paths, and must stay as they are. So a path
//! counts if it begins in a folder that is usual or that the trace uses, or if it ends in a name with an extension.

use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::ops::Range;

pub const SEPARATORS: [char; 2] = ['/', '\\'];
const USUAL_TOP_FOLDERS: [&str; 18] = [
    "home",
    "Users",
    "root",
    "usr",
    "opt",
    "tmp",
    "var",
    "lib",
    "lib64",
    "mnt",
    "media",
    "nix",
    "private",
    "scratch",
    "gpfs",
    "lustre",
    "work",
    "workspace",
];
/// Each is tried wherever a path may begin.
const MOST_UNUSUAL_STARTS: usize = 256;

pub struct Finder {
    top_folders: FxHashSet<String>,
    /// The starts of known paths that hold a blank or the like, where a path would else seem to end. Longest first.
    unusual_starts: Vec<String>,
}

fn ends_path(character: char) -> bool {
    character.is_whitespace() || "\"'`()[]{}<>,;:=|".contains(character)
}

/// The names in a path, with `.` and `..` resolved.
pub fn components(path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for name in path.split(SEPARATORS) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    names
}

impl Finder {
    pub fn knowing<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut top_folders = FxHashSet::from_iter(USUAL_TOP_FOLDERS.map(String::from));
        let mut unusual_starts = Vec::new();
        for path in paths {
            if path.starts_with('/') {
                top_folders.extend(components(path).first().map(|&top| top.to_owned()));
            }
            let Some(last_unusual) = path.rfind(ends_path) else { continue };
            let end = path[last_unusual..].find(SEPARATORS).map_or(path.len(), |length| last_unusual + length);
            if unusual_starts.len() < MOST_UNUSUAL_STARTS && !unusual_starts.iter().any(|known| known == &path[..end]) {
                unusual_starts.push(path[..end].to_owned());
            }
        }
        unusual_starts.sort_by_key(|start| Reverse(start.len()));
        Self { top_folders, unusual_starts }
    }

    pub fn paths_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut searched = 0;
        for (start, character) in text.char_indices() {
            if start < searched || !(character == '…' || may_begin_after(&text[..start])) {
                continue;
            }
            let Some(length) = self.length_at_start_of(&text[start..]) else { continue };
            searched = start + length;
            if self.tells_of_machine(&text[start..searched]) {
                found.push(start..searched);
            }
        }
        found
    }

    fn length_at_start_of(&self, text: &str) -> Option<usize> {
        let opening = match text.as_bytes() {
            // This is the `//host` of an address.
            [b'/', b'/', ..] => return None,
            [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] => 0,
            [drive, b':', b'\\', ..] if drive.is_ascii_alphabetic() => 2,
            // A long text has lost its middle, and with that perhaps the start of a path.
            _ if text.starts_with('…') => 0,
            _ => return None,
        };
        let known = self.unusual_starts.iter().find(|start| text.starts_with(*start));
        let sure = known.map_or(0, String::len).max(opening);
        Some(text[sure..].find(ends_path).map_or(text.len(), |length| sure + length))
    }

    fn tells_of_machine(&self, path: &str) -> bool {
        let names = components(path);
        let [top, .., last] = names[..] else { return false };
        if path.starts_with('.') {
            // One that stays below the current folder is as short as we would make it.
            path.split('/').any(|name| name == "..")
        } else if path.starts_with('/') {
            self.top_folders.contains(top) || last.contains('.')
        } else {
            true
        }
    }
}

/// A path begins a word, or follows a short option as in `-I/opt/include`.
fn may_begin_after(before: &str) -> bool {
    let before_option = before.strip_suffix(|c: char| c.is_ascii_alphabetic()).and_then(|rest| rest.strip_suffix('-'));
    let is_between_words = |text: &str| text.chars().next_back().is_none_or(|last| ends_path(last) || last == '@');
    is_between_words(before) || before_option.is_some_and(is_between_words) || before.ends_with("file://")
}
