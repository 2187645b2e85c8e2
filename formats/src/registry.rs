//! The table of readers and the table of writers. Detection, `-t`, help, completions and messages
//! all come from these, so a new format is its folder and one row here.

use crate::shared::profile::Profiles;
use crate::{cf4ocl, chrome, csv, fxt, litl, nsight, otf, otf2, paje, parquet, perfetto};
use memchr::memmem;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tracemill_model::{CodedProcess, FilePool, Importer, InputFile, ReadError, Sink};

/// A file belongs to the first that recognises it.
pub const READERS: &[Reader] = &[
    Reader {
        title: "FxT",
        recognize: fxt::recognize,
        open: |file, _| fxt::open(file).map(Content::Coded),
        distance_from_recording: 0,
        archive: None,
    },
    Reader {
        title: "LiTL",
        recognize: litl::recognize,
        open: |file, _| litl::open(file).map(Content::Coded),
        distance_from_recording: 0,
        archive: None,
    },
    Reader {
        title: "OTF2",
        recognize: otf2::recognize,
        open: |file, _| otf2::open(file).map(Content::Described),
        distance_from_recording: 1,
        archive: Some(Archive { files: otf2::files, main_extension: "otf2", part_extension: "evt" }),
    },
    // What we wrote comes after all else in a folder.
    Reader {
        title: "Trace Event JSON",
        recognize: chrome::recognize_own,
        open: |_, _| Ok(Content::Profile(chrome::read)),
        distance_from_recording: 7,
        archive: None,
    },
    Reader {
        title: "Trace Event JSON",
        recognize: chrome::recognize,
        open: |_, _| Ok(Content::Profile(chrome::read)),
        distance_from_recording: 2,
        archive: None,
    },
    Reader {
        title: "Nsight SQLite",
        recognize: nsight::recognize,
        open: |file, _| Ok(if nsight::is_export(file)? { Content::Profile(nsight::read) } else { Content::NoTrace }),
        distance_from_recording: 5,
        archive: None,
    },
    Reader {
        title: "Perfetto",
        recognize: perfetto::recognize,
        open: |_, _| Ok(Content::Profile(perfetto::read)),
        distance_from_recording: 6,
        archive: None,
    },
    Reader {
        title: "Paje",
        recognize: paje::recognize,
        open: |file, options| paje::open(file, options.time_unit).map(Content::Described),
        distance_from_recording: 3,
        archive: None,
    },
    Reader {
        title: "cf4ocl",
        recognize: cf4ocl::recognize,
        open: |file, _| cf4ocl::open(file).map(Content::Described),
        distance_from_recording: 4,
        archive: None,
    },
];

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
        opener: Opener::Text(|out, _| Ok(chrome::writer(out))),
    },
    Writer {
        name: "csv",
        extensions: &["csv"],
        recognize_own: csv::recognize_own,
        in_parts: None,
        opener: Opener::Text(|out, _| csv::writer(out)),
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

pub struct Reader {
    /// What messages call the format.
    pub title: &'static str,
    /// Is given the first [`Reader::HEAD_BYTES`] of a file, or all of a shorter one.
    pub recognize: fn(&[u8]) -> bool,
    pub open: fn(&InputFile, &ReadOptions) -> Result<Content, ReadError>,
    /// A folder often holds a recording beside what was made from it. Only the lowest is read.
    pub distance_from_recording: u8,
    pub archive: Option<Archive>,
}

/// A trace of many files: `NAME.main_extension`, beside a folder `NAME` of parts.
pub struct Archive {
    /// Lists the files that exist of the archive with this main file.
    pub files: fn(&Path) -> Vec<PathBuf>,
    pub main_extension: &'static str,
    pub part_extension: &'static str,
}

#[derive(Clone, Default)]
pub struct ReadOptions {
    pub time_unit: Option<paje::TimeUnit>,
}

/// What an opened file holds.
pub enum Content {
    /// Events whose codes only a module can explain.
    Coded(Vec<Box<dyn CodedProcess>>),
    Described(Box<dyn Importer>),
    /// Slices in no order. All such files of a run are read into one [`Profiles`], which aligns them.
    Profile(fn(&InputFile, &mut Profiles) -> Result<(), ReadError>),
    /// It only began like one, as any SQLite database does.
    NoTrace,
}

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
        /// As [`Archive::files`].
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

impl Reader {
    pub const HEAD_BYTES: usize = 4096;

    pub fn of(head: &[u8]) -> Option<&'static Self> {
        READERS.iter().find(|reader| (reader.recognize)(head))
    }

    /// `FxT, LiTL or OTF2`.
    pub fn titles() -> String {
        let mut titles = Vec::from_iter(READERS.iter().map(|reader| reader.title));
        titles.dedup();
        let (others, last) = titles.split_at(titles.len() - 1);
        format!("{} or {}", others.join(", "), last[0])
    }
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
