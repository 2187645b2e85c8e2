//! The table of writers. `-t`, help, completions and messages all come from it, so a new format is its folder and
//! one row here.

use crate::{cf4ocl, chrome, csv, otf, otf2, paje, paraver, parquet, perfetto};
use memchr::memmem;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tracemill_model::{FilePool, Sink};

/// The first is for an output whose name says nothing.
pub const WRITERS: &[Writer] = &[
    Writer {
        name: "paje",
        extensions: &["trace", "paje"],
        recognize_own: paje::recognize_own,
        in_parts: None,
        opener: Opener::Text(|out, _| Ok(paje::writer(out))),
    },
    Writer {
        name: "otf",
        extensions: &["otf"],
        recognize_own: otf::recognize,
        in_parts: None,
        opener: Opener::Archive {
            files: otf::files,
            compresses: true,
            open: |master, pool, options| otf::writer(master, pool, options.compress),
        },
    },
    Writer {
        name: "otf2",
        extensions: &["otf2"],
        recognize_own: otf2::recognize_own,
        in_parts: Some(PartWriter { open: otf2::part_writer, needs_departures: false }),
        opener: Opener::Archive {
            files: otf2::files,
            compresses: false,
            open: |anchor, pool, _| otf2::writer(anchor, pool),
        },
    },
    Writer {
        name: "paraver",
        extensions: &["prv"],
        recognize_own: paraver::recognize_own,
        in_parts: None,
        opener: Opener::Archive {
            files: paraver::own_files,
            compresses: false,
            open: |path, _, _| paraver::writer(path),
        },
    },
    Writer {
        name: "perfetto",
        extensions: &["pftrace", "perfetto-trace"],
        recognize_own: perfetto::recognize_own,
        in_parts: Some(PartWriter { open: perfetto::part_writer, needs_departures: false }),
        opener: Opener::Binary(|out, _| Ok(perfetto::writer(out))),
    },
    Writer {
        name: "chrome",
        extensions: &["json"],
        recognize_own: chrome::recognize_own,
        in_parts: None,
        opener: Opener::Text(|out, options| Ok(chrome::writer(out, options.threads))),
    },
    Writer {
        name: "csv",
        extensions: &["csv"],
        recognize_own: csv::recognize_own,
        in_parts: None,
        opener: Opener::Text(|out, options| csv::writer(out, options.threads)),
    },
    Writer {
        name: "parquet",
        extensions: &["parquet"],
        recognize_own: parquet::recognize,
        in_parts: Some(PartWriter { open: parquet::part_writer, needs_departures: true }),
        opener: Opener::SelfCompressing(|out, options| parquet::writer(out, options.compress)),
    },
    Writer {
        name: "cf4ocl",
        extensions: &["tsv"],
        recognize_own: cf4ocl::recognize,
        in_parts: None,
        opener: Opener::Text(|out, options| Ok(cf4ocl::writer(out, options.cf4ocl))),
    },
    Writer {
        name: "html",
        extensions: &["html", "htm"],
        recognize_own: |head| {
            head.starts_with(b"<!doctype html>") && memmem::find(head, b"<title>tracemill<").is_some()
        },
        in_parts: None,
        opener: Opener::Report,
    },
];

pub struct Writer {
    /// The value of `-t`.
    pub name: &'static str,
    /// The first is the one that a stem gets.
    pub extensions: &'static [&'static str],
    /// Whether this writer made a file that begins like this, so that it may be replaced without asking. Where the
    /// start of a file does not tell who wrote it, any file of the format counts.
    pub recognize_own: fn(&[u8]) -> bool,
    /// For a format that needs no order between processes.
    pub in_parts: Option<PartWriter>,
    pub opener: Opener,
}

/// Each shard writes a part, and the format's own writer then [adds](Sink::add_part) them all.
#[derive(Clone, Copy)]
pub struct PartWriter {
    pub open: fn(OutputPart) -> io::Result<Box<dyn Sink>>,
    /// It must know when each message that its processes receive was sent.
    pub needs_departures: bool,
}

pub struct OutputPart<'a> {
    /// A file or a folder to make.
    pub path: &'a Path,
    pub index: usize,
    pub count: usize,
    pub pool: &'a FilePool,
    pub compress: bool,
}

#[derive(Default)]
pub struct WriteOptions {
    /// For the formats that have a compression of their own.
    pub compress: bool,
    /// How many may encode.
    pub threads: usize,
    pub cf4ocl: cf4ocl::Options,
}

type OpenFile = fn(Box<dyn Write + Send>, WriteOptions) -> io::Result<Box<dyn Sink>>;

#[derive(Clone, Copy)]
pub enum Opener {
    Text(OpenFile),
    Binary(OpenFile),
    /// A binary file that no reader would take as gzip or zstd.
    SelfCompressing(OpenFile),
    Archive {
        /// Lists the files that exist of the archive with this main file.
        files: fn(&Path) -> Vec<PathBuf>,
        compresses: bool,
        /// Is given the path of the main file.
        open: fn(&Path, &FilePool, WriteOptions) -> Box<dyn Sink>,
    },
    /// The page needs the analyses' results too, so `tracemill-report` writes it.
    Report,
    /// The engine has loaded it, and opens it.
    Plugin {
        is_text: bool,
    },
}

impl Writer {
    pub fn of_extension(extension: &str) -> Option<&'static Self> {
        WRITERS.iter().find(|writer| writer.extensions.iter().any(|known| known.eq_ignore_ascii_case(extension)))
    }

    pub fn is_archive(&self) -> bool {
        matches!(self.opener, Opener::Archive { .. })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.opener, Opener::Text(_) | Opener::Report | Opener::Plugin { is_text: true })
    }

    /// Whether its readers could take it as one gzip or zstd file.
    pub fn can_be_packed(&self) -> bool {
        !matches!(self.opener, Opener::Archive { .. } | Opener::SelfCompressing(_))
    }
}
