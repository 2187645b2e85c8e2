//! Messages for people. Text from a trace must never act on the terminal.

use crate::progress::Progress;
use anyhow::{Context, Result};
use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use tracemill_engine::Observer;
use tracemill_formats::shared::terminal::guarded;
use tracemill_model::{FilePool, Note};
use tracemill_report::text::printable;

/// Shows what the engine has to tell.
pub struct Terminal {
    verbose: bool,
    progress: Cell<Option<Progress>>,
}

impl Terminal {
    pub fn new(verbose: bool) -> Self {
        Self { verbose, progress: Cell::new(None) }
    }
}

impl Observer for Terminal {
    fn note(&self, message: Note) {
        match message {
            Note::Detail(text) if self.verbose => say(text),
            Note::Detail(_) => {}
            Note::Remark(text) => note(text),
            Note::Warning(text) => warn(text),
        }
    }

    fn pass_begins(&self, activity: &'static str, files: &FilePool) {
        self.progress.set(Some(Progress::show(files, activity)));
    }

    fn pass_ends(&self) {
        self.progress.set(None);
    }
}

/// Prints one line on stderr.
pub fn say(message: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "tracemill: {}", printable(&message.to_string()));
}

pub fn note(message: impl Display) {
    say(format_args!("note: {message}"));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(guarded(io::stdout()));
    write(&mut out).and_then(|()| out.flush()).context("cannot write to stdout")
}
