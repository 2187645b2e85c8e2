//! Finds in a program's command line all that could be the name of a file.
//!
//! Only the program knows its syntax, so this guesses widely. A wrong guess names no file, and does no harm.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use tracemill_model::OptionError;

/// These stand beside a name in `--input=FILE`, `@FILE`, `FILE,FILE` and a shell's `wc<FILE|sort`.
const SEPARATORS: [char; 12] = ['=', '@', ',', ':', ';', '<', '>', '|', '&', '(', ')', '`'];

pub fn named_files(command: &[OsString]) -> Vec<PathBuf> {
    let mut names = Vec::from_iter(command.iter().map(PathBuf::from));
    for word in command {
        let word = word.to_string_lossy();
        // The word may be a whole script, as after `sh -c`, whose quotes hold names with blanks together.
        let script_words = shlex::split(&word).unwrap_or_default();
        for text in script_words.iter().map(String::as_str).chain([&*word]) {
            let value = text.split_once('=').map(|(_, value)| value);
            let after_short_option = text.strip_prefix('-').and_then(|option| option.get(1..));
            let ends_any_name = |c: char| SEPARATORS.contains(&c) || c.is_whitespace() || matches!(c, '"' | '\'');
            let pieces = text.split(SEPARATORS).chain(text.split(ends_any_name));
            names.extend(pieces.chain([text]).chain(value).chain(after_short_option).map(PathBuf::from));
        }
    }
    names.sort();
    names.dedup();
    names
}

/// A run that is counted twice would make the noise seem smaller than it is.
pub fn refuse_repeats(runs: &[PathBuf], place: &str) -> Result<(), OptionError> {
    let mut seen = BTreeSet::new();
    match runs.iter().find(|path| path.canonicalize().is_ok_and(|real| !seen.insert(real))) {
        Some(path) => Err(OptionError(format!("{} is named twice{place}", path.display()))),
        None => Ok(()),
    }
}
