//! Reads and decodes a file on a thread of its own, a few batches ahead of the modules.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use tracemill_model::{Anomalies, EventBatch, EventReader, ReadError};

const BATCHES_AHEAD: usize = 8;
/// A file that is sorted within a wide window has batches this large, and gets only one ahead.
const LARGE_BATCH_BYTES: usize = 1 << 20;

/// The thread ends when this is dropped.
pub struct Prefetch {
    filled: Receiver<Result<(EventBatch, Anomalies), ReadError>>,
    emptied: Sender<EventBatch>,
}

impl Prefetch {
    pub fn start(mut reader: Box<dyn EventReader>) -> Self {
        let (send, filled) = sync_channel(BATCHES_AHEAD);
        let (emptied, spare) = channel();
        std::thread::spawn(move || {
            let mut is_large = false;
            loop {
                let returned: Option<EventBatch> = if is_large { spare.recv().ok() } else { spare.try_recv().ok() };
                let mut batch = returned.unwrap_or_default();
                let mut anomalies = Anomalies::default();
                let outcome = reader.next_batch(&mut batch, &mut anomalies);
                is_large = batch.bytes.len() > LARGE_BATCH_BYTES;
                let is_last = outcome.is_err() || batch.events.is_empty();
                if send.send(outcome.map(|()| (batch, anomalies))).is_err() || is_last {
                    return;
                }
            }
        });
        Self { filled, emptied }
    }
}

impl EventReader for Prefetch {
    fn next_batch(&mut self, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        let (next, damage) = self.filled.recv().expect("the reader sends its last batch before it ends")?;
        anomalies.absorb(damage);
        // The reader may have finished, and need no more.
        let _ = self.emptied.send(std::mem::replace(batch, next));
        Ok(())
    }
}
