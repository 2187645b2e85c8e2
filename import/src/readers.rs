//! The table of readers. Detection, help and messages all come from it, so a new format is its folder and one row here.

use crate::profile::ReadProfile;
use crate::{cf4ocl, chrome, nsight, otf2, paje, paraver, perfetto, rocpd, xplane};
use std::path::{Path, PathBuf};
use tracemill_formats::shared::database;
use tracemill_formats::{self as formats, fxt, litl, recording};
use tracemill_model::{CodedProcess, Importer, InputFile, ReadError};

/// A file belongs to the first that recognises it.
pub const READERS: &[Reader] = &[
    Reader {
        title: "FxT",
        recognize: fxt::recognize,
        open: |file, _| fxt::open(file).map(Content::Coded),
        distance_from_recording: 0,
        ..USUAL
    },
    Reader {
        title: "LiTL",
        recognize: litl::recognize,
        open: |file, _| litl::open(file).map(Content::Coded),
        distance_from_recording: 0,
        ..USUAL
    },
    Reader {
        title: "tracemill's recording",
        recognize: recording::recognize,
        open: |file, _| recording::open(file).map(Content::Coded),
        distance_from_recording: 0,
        ..USUAL
    },
    Reader {
        title: "OTF2",
        recognize: formats::otf2::recognize,
        recognize_own: formats::otf2::recognize_own,
        open: |file, _| Ok(Content::Described(Box::new(otf2::open(file)?))),
        distance_from_recording: 4,
        has_folder_per_run: true,
        parts: Some(formats::otf2::files),
        archive: Some(Archive { main_extension: "otf2", part_extension: "evt" }),
        ..USUAL
    },
    Reader {
        title: "Paraver",
        recognize: formats::paraver::recognize,
        recognize_own: formats::paraver::recognize_own,
        open: |file, _| paraver::open(file).map(Content::Described),
        distance_from_recording: 3,
        has_folder_per_run: true,
        parts: Some(formats::paraver::files),
        ..USUAL
    },
    Reader {
        title: "Trace Event JSON",
        recognize: formats::chrome::document::recognize,
        recognize_own: formats::chrome::recognize_own,
        open: |_, _| Ok(Content::Profile(chrome::read)),
        distance_from_recording: 5,
        confirm: chrome::is_trace,
        ..USUAL
    },
    Reader {
        title: "rocpd",
        recognize: database::recognize,
        open: |_, _| Ok(Content::Profile(rocpd::read)),
        distance_from_recording: 1,
        confirm: rocpd::is_database,
        ..USUAL
    },
    Reader {
        title: "Nsight SQLite",
        recognize: database::recognize,
        open: |_, _| Ok(Content::Profile(nsight::read)),
        distance_from_recording: 8,
        confirm: nsight::is_export,
        ..USUAL
    },
    Reader {
        title: "XPlane",
        recognize: formats::xplane::recognize,
        open: |_, _| Ok(Content::Profile(xplane::read)),
        distance_from_recording: 2,
        has_folder_per_run: true,
        ..USUAL
    },
    Reader {
        title: "Perfetto",
        recognize: formats::perfetto::recognize,
        recognize_own: formats::perfetto::recognize_own,
        open: |_, _| Ok(Content::Profile(perfetto::read)),
        distance_from_recording: 9,
        ..USUAL
    },
    Reader {
        title: "Paje",
        recognize: formats::paje::recognize,
        recognize_own: formats::paje::recognize_own,
        open: |file, options| paje::open(file, options.time_unit).map(Content::Described),
        distance_from_recording: 6,
        has_folder_per_run: true,
        ..USUAL
    },
    Reader {
        title: "cf4ocl",
        recognize: formats::cf4ocl::recognize,
        open: |file, _| cf4ocl::open(file).map(Content::Described),
        distance_from_recording: 7,
        has_folder_per_run: true,
        ..USUAL
    },
];

/// What a row need not repeat.
const USUAL: Reader = Reader {
    title: "",
    recognize: |_| false,
    recognize_own: |_| false,
    confirm: |_| true,
    open: |_, _| Ok(Content::Coded(Vec::new())),
    distance_from_recording: 0,
    has_folder_per_run: false,
    parts: None,
    archive: None,
};

pub struct Reader {
    /// What messages call the format.
    pub title: &'static str,
    /// Is given the start of a file, as [`Reader::find_in_head`] says.
    pub recognize: fn(&[u8]) -> bool,
    /// Whether we wrote it, where the start of a file tells.
    pub recognize_own: fn(&[u8]) -> bool,
    /// For a format such as JSON or SQLite, whose start does not show whether the file is a trace.
    pub confirm: fn(&InputFile) -> bool,
    pub open: fn(&InputFile, &ReadOptions) -> Result<Content, ReadError>,
    /// A folder often holds a recording beside what was made from it. Only the lowest is read.
    pub distance_from_recording: u8,
    /// The files of a run lie in one folder, so those in two are of two runs.
    pub has_folder_per_run: bool,
    /// Lists the files that exist of the trace with this main file.
    pub parts: Option<fn(&Path) -> Vec<PathBuf>>,
    pub archive: Option<Archive>,
}

/// A trace of many files: `NAME.main_extension`, beside a folder `NAME` of parts.
pub struct Archive {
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
    /// Slices in no order. All such files of a run are read into one [`Profiles`](crate::Profiles), which aligns them.
    Profile(ReadProfile),
}

impl Reader {
    pub const HEAD_BYTES: usize = 4096;

    /// A title, a comment or the largest packet of Perfetto's fits in this.
    pub const LONG_HEAD_BYTES: usize = (2 << 20) + Self::HEAD_BYTES;

    /// Gives `find` the first [`Self::HEAD_BYTES`] of a file, and if it finds nothing the first [`Self::LONG_HEAD_BYTES`].
    pub fn find_in_head<T>(file: &InputFile, find: impl Fn(&[u8]) -> Option<T>) -> Result<Option<T>, ReadError> {
        match find(&file.bytes_at(0, Self::HEAD_BYTES)?) {
            None if file.size() > Self::HEAD_BYTES as u64 => Ok(find(&file.bytes_at(0, Self::LONG_HEAD_BYTES)?)),
            found => Ok(found),
        }
    }

    pub fn is_possible(head: &[u8]) -> bool {
        READERS.iter().any(|reader| (reader.recognize)(head))
    }

    pub fn of(file: &InputFile) -> Result<Option<&'static Self>, ReadError> {
        let found = Self::find_in_head(file, |head| {
            // Only the readers up to the one that takes the file are asked, since a run may have many thousands.
            let mut candidates = READERS.iter().filter(|reader| (reader.recognize)(head)).peekable();
            candidates.peek()?;
            Some(candidates.find(|reader| (reader.confirm)(file)))
        })?;
        Ok(found.flatten())
    }

    /// `FxT, LiTL or OTF2`.
    pub fn titles() -> String {
        let titles = Vec::from_iter(READERS.iter().map(|reader| reader.title));
        let (others, last) = titles.split_at(titles.len() - 1);
        format!("{} or {}", others.join(", "), last[0])
    }
}
