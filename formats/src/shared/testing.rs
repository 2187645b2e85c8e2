//! Helpers for the tests of the readers.

use std::io::Write;
use std::path::{Path, PathBuf};
use tracemill_model::{Anomalies, CodedProcess, EventBatch, FilePool, InputFile, ReadError};

pub type Open = fn(&InputFile) -> Result<Vec<Box<dyn CodedProcess>>, ReadError>;

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub time: u64,
    pub tid: u64,
    pub code: u64,
    pub bytes: Vec<u8>,
}

pub struct Outcome {
    /// Process after process.
    pub events: Vec<Seen>,
    pub anomalies: Anomalies,
    pub largest_batch: usize,
}

impl Outcome {
    pub fn kinds(&self) -> Vec<&str> {
        self.anomalies.iter().map(|(kind, _)| kind).collect()
    }
}

/// Reads a file as one among this many streams, which sets the size of its buffers.
pub fn read_among(open: Open, bytes: &[u8], streams: usize) -> Result<Outcome, ReadError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let pool = FilePool::default();
    pool.add_streams(streams);
    let mut outcome = Outcome { events: Vec::new(), anomalies: Anomalies::default(), largest_batch: 0 };
    for process in open(&pool.open(file.path())?)? {
        let mut reader = process.read();
        let mut batch = EventBatch::default();
        loop {
            reader.next_batch(&mut batch, &mut outcome.anomalies)?;
            if batch.events.is_empty() {
                break;
            }
            outcome.largest_batch = outcome.largest_batch.max(batch.bytes.len());
            for event in &batch.events {
                let bytes = batch.payload(event).bytes.to_vec();
                outcome.events.push(Seen { time: event.time, tid: event.tid, code: event.code, bytes });
            }
        }
    }
    Ok(outcome)
}

pub fn read(open: Open, bytes: &[u8]) -> Outcome {
    read_among(open, bytes, 0).unwrap()
}

/// The cases in a folder of the reference corpus.
pub fn corpus(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus").join(folder);
    let cases = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    cases.filter(|path| path.is_dir()).collect()
}

/// Overwrites a few bytes at random.
pub fn mangle(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..6) {
        let at = random.usize(..bytes.len());
        let value = [0, 0xff, random.u8(..)][random.usize(..3)];
        bytes[at..].iter_mut().take(random.usize(1..9)).for_each(|byte| *byte = value);
    }
    bytes
}
