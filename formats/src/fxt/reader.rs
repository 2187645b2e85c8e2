//! Sorts the records as they stream by.
//!
//! A batch is a piece of the file as it is, with an index in order of time. Only the few events
//! that something older may still follow are copied, to open the next batch.

use super::decode::{Decoder, Piece};
use super::header::Header;
use crate::shared::damage::CUT;
use std::sync::Arc;
use tracemill_model::{Anomalies, Anomaly, EventBatch, EventReader, InputFile, Place, RawEvent, ReadError};
use tracemill_sdk::Nanos;

/// Holds the longest record and the head of the next.
const SHORTEST_READ: usize = 2560;
/// What all files together may hold back where no watermark helps.
const WINDOW_BUDGET: usize = 24 << 20;
/// The watermark leaves each thread's last record waiting.
const BYTES_PER_THREAD: usize = 128;
/// Held even below the watermark, for writers that keep to its rule only roughly.
const SLACK_EVENTS: usize = 64;

const LATE: Anomaly = Anomaly {
    kind: "late_record",
    advice: "A record came too long after later ones to be sorted in, and was given their time. Times near it are less exact.",
};

pub struct Reader {
    file: InputFile,
    header: Arc<Header>,
    decoder: Decoder,
    /// Of the next record; `None` after the last.
    offset: Option<u64>,
    started: bool,
    held: Vec<RawEvent>,
    held_bytes: Vec<u8>,
    released: Nanos,
}

impl Reader {
    pub fn new(file: InputFile, header: Arc<Header>) -> Self {
        let offset = Some(header.records);
        let decoder = Decoder::default();
        Self { file, header, decoder, offset, started: false, held: Vec::new(), held_bytes: Vec::new(), released: 0 }
    }

    fn read_piece(&mut self, offset: u64, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        let file = &self.file;
        let layout = self.header.layout;
        let start = self.held_bytes.len();
        // Reading in proportion to what is held keeps the copying linear.
        let wanted = file.pool().buffer_size().max(SHORTEST_READ).max((start + self.held.len() * 24) / 2);
        let left = file.size() - offset;
        let length = left.min(wanted as u64) as usize;
        batch.bytes.resize(start + length, 0);
        batch.bytes[..start].copy_from_slice(&self.held_bytes);
        batch.events.append(&mut self.held);
        file.read_at(offset, &mut batch.bytes[start..])?;

        let is_last = length as u64 == left;
        let piece = Piece { bytes: &batch.bytes, start, offset, is_last, events: &mut batch.events };
        let end = offset + self.decoder.decode(layout, piece, file, anomalies)? as u64;
        self.offset = (!is_last).then_some(end);
        if !is_last {
            self.hold_back(batch);
        } else if self.header.cut || end < file.size() {
            anomalies.record(CUT, 1, file.name(), Place::Byte(end));
        } else {
            self.decoder.finish(layout, end - self.header.records, file, anomalies);
        }
        Ok(())
    }

    fn hold_back(&mut self, batch: &mut EventBatch) {
        let window = self.file.pool().share_of(WINDOW_BUDGET).clamp(1 << 10, 6 << 20);
        let mut room = Some(window + self.decoder.threads() * BYTES_PER_THREAD);
        let waits = |(count, event): &(usize, &RawEvent)| {
            room = room.and_then(|room| room.checked_sub(size_of::<RawEvent>() + event.length as usize));
            room.is_some() && (event.time > self.decoder.watermark || *count < SLACK_EVENTS)
        };
        let ready = batch.events.len() - batch.events.iter().rev().enumerate().take_while(waits).count();
        self.held_bytes.clear();
        for event in batch.events.drain(ready..) {
            self.held.push(RawEvent { start: self.held_bytes.len() as u32, ..event });
            self.held_bytes.extend_from_slice(&batch.bytes[event.start as usize..][..event.length as usize]);
        }
    }
}

impl EventReader for Reader {
    fn next_batch(&mut self, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        if !std::mem::replace(&mut self.started, true) {
            for &(anomaly, place) in &self.header.damage {
                anomalies.record(anomaly, 1, self.file.name(), place);
            }
        }
        batch.events.clear();
        batch.word_size = self.header.layout.word as u8;
        batch.big_endian = self.header.layout.big_endian;
        while let Some(offset) = self.offset.filter(|_| batch.events.is_empty()) {
            self.read_piece(offset, batch, anomalies)?;
        }
        if self.offset.is_none() {
            self.decoder = Default::default();
            self.held = Default::default();
            self.held_bytes = Default::default();
        }
        for late in batch.events.iter_mut().take_while(|event| event.time < self.released) {
            late.time = self.released;
            anomalies.record(LATE, 1, self.file.name(), Place::Byte(late.offset));
        }
        self.released = batch.events.last().map_or(self.released, |last| last.time);
        Ok(())
    }
}
