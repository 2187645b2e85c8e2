//! Reads the files of profilers on many threads, and puts them together in their own order.

use crate::team::on_threads;
use anyhow::Result;
use std::sync::{Mutex, PoisonError};
use tracemill_import::{ProfileReader, Profiles, ReadProfile};
use tracemill_model::{Importer, InputFile};

/// Each sorts in some tens of megabytes.
const MOST_THREADS: usize = 16;
/// Until a file is added to the run, it has its own copy of every name.
const WAITING_FILES_PER_THREAD: usize = 4;

pub fn read_all(files: &[(ReadProfile, InputFile)], threads: usize) -> Result<Option<Box<dyn Importer>>> {
    let threads = threads.min(MOST_THREADS);
    // Each has a temporary file, so they serve again.
    let idle_readers = Mutex::new(Vec::<ProfileReader>::new());
    let idle = || idle_readers.lock().unwrap_or_else(PoisonError::into_inner);
    let read_one = |(): &mut (), (read, file): &(ReadProfile, InputFile)| {
        let mut reader = idle().pop().unwrap_or_default();
        let profile = reader.read(*read, file)?;
        idle().push(reader);
        Ok(profile)
    };
    let mut profiles = Profiles::default();
    for some in files.chunks(WAITING_FILES_PER_THREAD * threads) {
        for profile in on_threads(threads, some, || (), read_one)? {
            profiles.add_file(profile)?;
        }
    }
    Ok(profiles.into_importer()?)
}
