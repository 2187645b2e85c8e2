//! Which reader a file belongs to: a plugin, or else one that is built in.

use crate::modules::ReaderPlugin;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracemill_import::{Archive, Content, ReadOptions, Reader};
use tracemill_model::{InputFile, ReadError};

pub enum Format {
    Plugin(Arc<ReaderPlugin>),
    BuiltIn(&'static Reader),
}

/// Field order is sort order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    pub is_converted: bool,
    pub of_format: u8,
}

impl Format {
    pub fn of(file: &InputFile, plugins: &[Arc<ReaderPlugin>]) -> Result<Option<Self>, ReadError> {
        let head = file.bytes_at(0, Reader::HEAD_BYTES)?;
        match plugins.iter().find(|plugin| plugin.recognizes(&head)) {
            Some(plugin) => Ok(Some(Self::Plugin(plugin.clone()))),
            None => Ok(Reader::of(file)?.map(Self::BuiltIn)),
        }
    }

    /// Whether a file that begins with these [`Reader::LONG_HEAD_BYTES`] may turn out to be a trace.
    pub fn is_possible(long_head: &[u8], plugins: &[Arc<ReaderPlugin>]) -> bool {
        let head = &long_head[..Reader::HEAD_BYTES];
        plugins.iter().any(|plugin| plugin.recognizes(head))
            || Reader::is_possible(head)
            || Reader::is_possible(long_head)
    }

    /// Of all that are known, for a message.
    pub fn titles(plugins: &[Arc<ReaderPlugin>]) -> String {
        plugins.iter().map(|plugin| format!("{}, ", plugin.name)).chain([Reader::titles()]).collect()
    }

    pub fn title(&self) -> &str {
        match self {
            Self::Plugin(plugin) => &plugin.name,
            Self::BuiltIn(reader) => reader.title,
        }
    }

    /// As [`Reader::distance_from_recording`]. What we converted comes after all else.
    pub fn distance_from_recording(&self, file: &InputFile) -> Result<Distance, ReadError> {
        let head = file.bytes_at(0, Reader::HEAD_BYTES)?;
        Ok(match self {
            Self::Plugin(_) => Distance::default(),
            Self::BuiltIn(reader) => {
                Distance { is_converted: (reader.recognize_own)(&head), of_format: reader.distance_from_recording }
            }
        })
    }

    pub fn has_folder_per_run(&self) -> bool {
        matches!(self, Self::BuiltIn(reader) if reader.has_folder_per_run)
    }

    pub fn has_parts(&self) -> bool {
        matches!(self, Self::BuiltIn(reader) if reader.parts.is_some())
    }

    /// As [`Reader::parts`].
    pub fn parts(&self, main_file: &Path) -> Vec<PathBuf> {
        match self {
            Self::BuiltIn(Reader { parts: Some(parts), .. }) => parts(main_file),
            _ => Vec::new(),
        }
    }

    pub fn archive(&self) -> Option<&'static Archive> {
        match self {
            Self::Plugin(_) => None,
            Self::BuiltIn(reader) => reader.archive.as_ref(),
        }
    }

    pub fn open(&self, file: &InputFile, options: &ReadOptions) -> Result<Content, ReadError> {
        match self {
            Self::Plugin(plugin) => plugin.open(file),
            Self::BuiltIn(reader) => (reader.open)(file, options),
        }
    }
}
