//! Merges the threads of a process by time. At equal times the earlier entry of the table goes first.

use super::chunks::Chunks;
use super::cursor::{Cursor, Head, Next};
use super::header::Body;
use crate::shared::damage::{CUT, TIME_GOES_BACK};
use std::sync::Arc;
use tracemill_model::{Anomalies, Anomaly, EventBatch, EventReader, Place, RawEvent, ReadError};
use tracemill_sdk::{Encoding, Nanos};
use tracemill_spill::MergeQueue;

/// Where the clock of a 32-bit recorder starts again.
const WRAP: Nanos = 1 << 32;

const UNTERMINATED: Anomaly = Anomaly {
    kind: "unterminated_thread",
    advice: "A thread's events stop without an end mark: the file is cut short, or was closed while recording was paused. Every whole event was kept.",
};
const BAD_CHUNK: Anomaly = Anomaly {
    kind: "damaged_thread",
    advice: "A thread has an invalid event or link. Its events up to there were kept, and the rest are lost.",
};
const WRAPPED: Anomaly = Anomaly {
    kind: "clock_wrapped",
    advice: "The clock of a 32-bit recorder starts again every 4.29 s. Times were carried on, but a longer pause in a thread cannot be seen. Record with a 64-bit program.",
};
const CLIPPED_TEXT: Anomaly = Anomaly {
    kind: "clipped_text",
    advice: "LiTL up to 0.1.7 overwrites the last two characters of a raw event. The rest was kept. Record with a later version.",
};

pub struct Reader {
    body: Arc<Body>,
    merge: Option<Merge>,
}

impl Reader {
    pub fn new(body: Arc<Body>) -> Self {
        Self { body, merge: None }
    }
}

#[derive(Default)]
struct Merge {
    threads: Threads,
    /// The time of each thread's next event.
    turns: MergeQueue,
}

#[derive(Default)]
struct Threads {
    cursors: Vec<Cursor>,
    heads: Vec<Option<Head>>,
    chunks: Chunks,
}

impl Merge {
    fn start(body: &Body, anomalies: &mut Anomalies) -> Result<Self, ReadError> {
        for &(anomaly, count, place) in &body.damage {
            anomalies.record(anomaly, count, body.file.name(), place);
        }
        let mut merge = Self { turns: MergeQueue::new(body.threads.len()), ..Self::default() };
        let threads = &mut merge.threads;
        threads.cursors.resize_with(body.threads.len(), Cursor::default);
        threads.heads.resize(body.threads.len(), None);
        for table in &body.tables {
            threads.chunks.finish(table.clone());
        }
        let mut entered: Vec<_> = (0..body.threads.len()).collect();
        entered.retain(|&thread| threads.enter(body, thread, body.threads[thread].first_chunk, anomalies));
        let mut first_time = None;
        for thread in entered {
            if let Some(mut time) = threads.advance(body, thread, anomalies)? {
                if body.variant.layout.word == 4 && time + WRAP / 2 < *first_time.get_or_insert(time) {
                    anomalies.record(WRAPPED, 1, body.file.name(), Place::Byte(threads.cursors[thread].position));
                    time += WRAP;
                }
                merge.turns.set(thread, Some(time));
            }
        }
        Ok(merge)
    }
}

impl Threads {
    fn enter(&mut self, body: &Body, thread: usize, chunk: u64, anomalies: &mut Anomalies) -> bool {
        let entered = chunk < body.extent.end && self.chunks.claim(chunk, body.extent.end, thread, &mut self.cursors);
        if !entered {
            let anomaly = if chunk >= body.file.size() { CUT } else { BAD_CHUNK };
            anomalies.record(anomaly, 1, body.file.name(), Place::Byte(chunk.min(body.file.size())));
        }
        entered
    }

    /// Finds a thread's next event, and returns its time as recorded.
    #[inline(always)]
    fn advance(&mut self, body: &Body, thread: usize, anomalies: &mut Anomalies) -> Result<Option<Nanos>, ReadError> {
        loop {
            match self.cursors[thread].peek(body)? {
                Next::Event(head) => {
                    self.heads[thread] = Some(head);
                    return Ok(Some(head.time));
                }
                end if self.leave_chunk(body, thread, end, anomalies) => {}
                _ => return Ok(None),
            }
        }
    }

    /// Returns whether the thread goes on in another chunk.
    #[cold]
    fn leave_chunk(&mut self, body: &Body, thread: usize, end: Next, anomalies: &mut Anomalies) -> bool {
        let cursor = &self.cursors[thread];
        let link_length = if matches!(end, Next::Link(_)) { 6 + 2 * body.variant.layout.word as u64 } else { 0 };
        let position = cursor.position;
        let after = cursor.position + link_length;
        self.chunks.finish(cursor.chunk.start..after.max(cursor.chunk.start + 1));
        let fault = match end {
            Next::Link(0) => None,
            Next::Link(offset) => match body.extent.start.saturating_add(offset) {
                next if next < after => Some(BAD_CHUNK),
                next if self.enter(body, thread, next, anomalies) => return true,
                _ => None,
            },
            Next::Overrun if cursor.room() == 0 => Some(UNTERMINATED),
            Next::Overrun if cursor.chunk.end == body.file.size() => Some(CUT),
            _ => Some(BAD_CHUNK),
        };
        if let Some(fault) = fault {
            anomalies.record(fault, 1, body.file.name(), Place::Byte(position));
        }
        self.cursors[thread] = Cursor::default();
        false
    }
}

/// The time of an event that is dated before the previous one of its thread.
#[cold]
fn later_time(body: &Body, previous: Nanos, recorded: Nanos, place: Place, anomalies: &mut Anomalies) -> Nanos {
    let step = recorded.wrapping_sub(previous) % WRAP;
    let (time, anomaly) = match body.variant.layout.word {
        4 if recorded >= previous % WRAP => return previous.saturating_add(step),
        4 => (previous.saturating_add(step), WRAPPED),
        _ => (previous, TIME_GOES_BACK),
    };
    anomalies.record(anomaly, 1, body.file.name(), place);
    time
}

impl EventReader for Reader {
    fn next_batch(&mut self, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        let body = &*self.body;
        let Merge { threads, turns } = match &mut self.merge {
            Some(merge) => merge,
            none => none.insert(Merge::start(body, anomalies)?),
        };
        batch.events.clear();
        batch.bytes.clear();
        batch.word_size = body.variant.layout.word as u8;
        batch.big_endian = body.variant.layout.big_endian;
        let size = body.file.pool().buffer_size().saturating_mul(body.threads.len()).min(128 << 10);
        while batch.bytes.len() + batch.events.len() * size_of::<RawEvent>() < size
            && let Some((time, index)) = turns.first()
        {
            let cursor = &mut threads.cursors[index];
            // Another thread may have claimed these bytes since they were looked at.
            if let Some(head) = threads.heads[index].filter(|head| u64::from(head.length) <= cursor.room()) {
                let offset = cursor.position;
                let start = batch.bytes.len() as u32;
                batch.bytes.extend_from_slice(cursor.take(head));
                let length = head.length - head.params;
                let encoding = head.encoding;
                let tid = body.threads[index].tid;
                let thread = body.threads[index].number;
                batch.events.push(RawEvent {
                    time,
                    code: head.code.into(),
                    tid,
                    offset,
                    start,
                    length,
                    thread,
                    encoding,
                });
                if body.variant.old_events
                    && encoding == Encoding::Raw
                    && head.length as usize > body.variant.layout.word + 7
                {
                    anomalies.record(CLIPPED_TEXT, 1, body.file.name(), Place::Byte(offset));
                }
            }
            let next = threads.advance(body, index, anomalies)?.map(|next| match next {
                next if next >= time => next,
                next => later_time(body, time, next, Place::Byte(threads.cursors[index].position), anomalies),
            });
            turns.set(index, next);
        }
        if turns.first().is_none() {
            self.merge = Some(Merge::default());
        }
        Ok(())
    }
}
