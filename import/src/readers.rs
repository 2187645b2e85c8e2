//! The table of readers. Detection, help and messages all come from it, so a new format is its folder and one row here.

use crate::profile::Profiles;
use crate::{cf4ocl, chrome, nsight, otf2, paje, perfetto};
use std::path::{Path, PathBuf};
use tracemill_formats::{self as formats, fxt, litl};
use tracemill_model::{CodedProcess, Importer, InputFile, ReadError};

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
        recognize: formats::otf2::recognize,
        open: |file, _| Ok(Content::Described(Box::new(otf2::open(file)?))),
        distance_from_recording: 1,
        archive: Some(Archive { files: formats::otf2::files, main_extension: "otf2", part_extension: "evt" }),
    },
    // What we wrote comes after all else in a folder.
    Reader {
        title: "Trace Event JSON",
        recognize: formats::chrome::recognize_own,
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
        recognize: formats::nsight::recognize,
        open: |file, _| Ok(if nsight::is_export(file)? { Content::Profile(nsight::read) } else { Content::NoTrace }),
        distance_from_recording: 5,
        archive: None,
    },
    Reader {
        title: "Perfetto",
        recognize: formats::perfetto::recognize,
        open: |_, _| Ok(Content::Profile(perfetto::read)),
        distance_from_recording: 6,
        archive: None,
    },
    Reader {
        title: "Paje",
        recognize: formats::paje::recognize,
        open: |file, options| paje::open(file, options.time_unit).map(Content::Described),
        distance_from_recording: 3,
        archive: None,
    },
    Reader {
        title: "cf4ocl",
        recognize: formats::cf4ocl::recognize,
        open: |file, _| cf4ocl::open(file).map(Content::Described),
        distance_from_recording: 4,
        archive: None,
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
    pub time_unit: Option<formats::paje::time::TimeUnit>,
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
