//! Which reader a file belongs to: a plugin, or else one that is built in.

use crate::modules::ReaderPlugin;
use std::sync::Arc;
use tracemill_import::{Archive, Content, ReadOptions, Reader};
use tracemill_model::{InputFile, ReadError};

pub enum Format {
    Plugin(Arc<ReaderPlugin>),
    BuiltIn(&'static Reader),
}

impl Format {
    pub fn of(head: &[u8], plugins: &[Arc<ReaderPlugin>]) -> Option<Self> {
        let plugin = plugins.iter().find(|plugin| plugin.recognizes(head));
        plugin.cloned().map(Self::Plugin).or_else(|| Reader::of(head).map(Self::BuiltIn))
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

    /// As [`Reader::distance_from_recording`].
    pub fn distance_from_recording(&self) -> u8 {
        match self {
            Self::Plugin(_) => 0,
            Self::BuiltIn(reader) => reader.distance_from_recording,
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
