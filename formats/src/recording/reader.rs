//! Merges the threads of a process by time. At equal times the lower thread goes first.

use super::block::Decoder;
use super::{Body, Stored};
use crate::shared::damage::TIME_GOES_BACK;
use std::sync::Arc;
use tracemill_model::{Anomalies, Anomaly, EventBatch, EventReader, Place, RawEvent, ReadError};
use tracemill_sdk::{Encoding, Nanos};
use tracemill_spill::MergeQueue;

pub const BAD_BLOCK: Anomaly = Anomaly {
    kind: "damaged_block",
    advice: "A block of a recording is damaged, so some thousand events of one thread are lost. If its header is, so is the rest of the file.",
};

/// With their bytes, they stay in the first cache.
const EVENTS_IN_BATCH: usize = 512;
const BYTES_IN_BATCH: usize = 64 << 10;

#[derive(Default)]
struct Thread {
    number: u32,
    /// How many of its blocks have been loaded, and where the latest lies.
    loaded: usize,
    offset: u64,
    /// It has moved to an event that is yet to be given out.
    has_event: bool,
    is_cut: bool,
    decoder: Decoder,
}

pub struct Reader {
    body: Arc<Body>,
    threads: Vec<Thread>,
    /// The time of each thread's next event, or of its next block.
    turns: MergeQueue,
    batches: u32,
}

impl Reader {
    pub fn new(body: Arc<Body>) -> Self {
        let mut turns = MergeQueue::new(body.threads.len());
        body.threads.values().enumerate().for_each(|(index, blocks)| turns.set(index, Some(blocks[0].first_time)));
        let threads = body.threads.keys().map(|&number| Thread { number, ..Thread::default() }).collect();
        Self { body, threads, turns, batches: 0 }
    }
}

impl Thread {
    /// Gives the time of the first event of the next block that has one.
    #[cold]
    fn next_block(&mut self, body: &Body, anomalies: &mut Anomalies) -> Result<Option<Nanos>, ReadError> {
        loop {
            if !self.decoder.is_at_end() && !self.is_cut {
                anomalies.record(BAD_BLOCK, 1, body.file.name(), Place::Byte(self.offset));
            }
            let Some(&Stored { offset, size, first_time }) = body.threads[&self.number].get(self.loaded) else {
                self.decoder = Decoder::default();
                return Ok(None);
            };
            let bytes = body.file.bytes_at(offset, size as usize)?;
            (self.loaded, self.offset, self.is_cut) = (self.loaded + 1, offset, bytes.len() < size as usize);
            // What comes before a cut is good, and is reported with the file. Of a damaged block nothing is sure to be.
            if self.decoder.load(first_time, &bytes).is_err() && !self.is_cut {
                self.decoder.forget_events();
                anomalies.record(BAD_BLOCK, 1, body.file.name(), Place::Byte(offset));
            }
            if let Some(time) = self.decoder.advance() {
                return Ok(Some(time));
            }
        }
    }
}

impl EventReader for Reader {
    fn next_batch(&mut self, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        let body = &*self.body;
        if let Some((anomaly, place)) = body.damage.filter(|_| self.batches == 0) {
            anomalies.record(anomaly, 1, body.file.name(), place);
        }
        self.batches = self.batches.wrapping_add(1).max(1);
        batch.events.clear();
        batch.bytes.clear();
        (batch.word_size, batch.big_endian) = (8, false);
        let has_room = |batch: &EventBatch| batch.events.len() < EVENTS_IN_BATCH && batch.bytes.len() < BYTES_IN_BATCH;
        while let Some((mut time, index)) = self.turns.first().filter(|_| has_room(batch)) {
            self.turns.set(index, None);
            let rival = self.turns.first().unwrap_or((Nanos::MAX, usize::MAX));
            let thread = &mut self.threads[index];
            let next = loop {
                if thread.has_event {
                    let (form, bytes) = thread.decoder.current();
                    if form.copied.0 != self.batches {
                        form.copied = (self.batches, batch.bytes.len() as u32);
                        batch.bytes.extend_from_slice(bytes);
                    }
                    batch.events.push(RawEvent {
                        time,
                        code: form.code.into(),
                        tid: u64::from(thread.number) + 1,
                        offset: thread.offset,
                        start: form.copied.1,
                        length: form.length,
                        thread: index as u32,
                        encoding: if form.is_packed { Encoding::Packed } else { Encoding::Words },
                    });
                }
                let next = match thread.decoder.advance() {
                    Some(next) => Some(next),
                    None => thread.next_block(body, anomalies)?,
                };
                thread.has_event = next.is_some();
                let Some(next) = next else { break None };
                if next < time {
                    anomalies.record(TIME_GOES_BACK, 1, body.file.name(), Place::Byte(thread.offset));
                }
                time = time.max(next);
                if (time, index) > rival || !has_room(batch) {
                    break Some(time);
                }
            };
            self.turns.set(index, next);
        }
        Ok(())
    }
}
