//! The events that open a process: its version and its definitions. They are a thread of their own, which comes first in the
//! file. So one that is cut anywhere has the names for the events that it keeps.

use super::parts::{self, Event};
use crate::part;

pub struct Opening {
    time: u64,
    bytes: Vec<u8>,
}

impl Opening {
    pub fn at(time: u64) -> Self {
        Self { time, bytes: Vec::new() }
    }

    pub fn words(&mut self, code: u32, words: &[u64]) {
        self.bytes.extend(part::words_head(self.time, code, words.len()));
        self.bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    pub fn packed(&mut self, code: u32, payload: &[u8]) {
        self.bytes.extend(part::packed_head(self.time, code, payload.len()));
        self.bytes.extend(payload);
    }

    /// Adds a last event, at a later time.
    pub fn close(&mut self, time: u64, code: u32) {
        self.bytes.extend(part::words_head(time, code, 0));
    }

    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        parts::events(&self.bytes)
    }
}
