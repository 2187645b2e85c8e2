//! The MPI job of `--distributed`.
//!
//! Its ranks do nothing together but exchange results, each of which may be an error. So a rank that fails anywhere
//! meets the others at their next exchange, and all end in good order.

mod library;
mod search;

use anyhow::{Context, Result, anyhow, bail};
use library::Library;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracemill_model::Stored;

/// Only the thread that joined it may exchange and leave.
pub struct Cluster {
    library: Library,
    has_failed: AtomicBool,
}

impl Cluster {
    /// Loads the launcher's MPI library, and initialises it.
    pub fn join() -> Result<Self> {
        let library = Library::start(&search::candidates())?;
        if let Some(launched) = search::launched_ranks().filter(|&launched| launched != library.size) {
            bail!(
                "{launched} ranks were launched, but {} sees {}; set {} to the launcher's own MPI library",
                library.path.display(),
                library.size,
                search::VARIABLE
            );
        }
        Ok(Self { library, has_failed: AtomicBool::new(false) })
    }

    pub fn rank(&self) -> usize {
        self.library.rank
    }

    pub fn size(&self) -> usize {
        self.library.size
    }

    /// Every rank's result, or the error of the lowest that has one.
    pub(crate) fn exchange<T: Stored>(&self, own: Result<T>) -> Result<Vec<T>> {
        self.has_failed.store(true, Relaxed);
        let sent = postcard::to_stdvec(&own.as_ref().map_err(|error| format!("{error:#}")))?;
        let received = self.library.all_gather(&sent)?;
        own?;
        let results = received.iter().enumerate().map(|(rank, bytes)| {
            let result: Result<T, String> = postcard::from_bytes(bytes)
                .with_context(|| format!("rank {rank} of this job runs another tracemill"))?;
            result.map_err(|message| anyhow!("{message} (found by rank {rank} of this job)"))
        });
        results.collect::<Result<_>>().inspect(|_| self.has_failed.store(false, Relaxed))
    }

    /// Ends the job. Only rank 0 is left with an error, so that it is told once.
    pub fn leave(&self, own: Result<()>) -> Result<()> {
        let outcome = if self.has_failed.load(Relaxed) { own } else { self.exchange(own).map(drop) };
        self.library.finalize();
        if self.rank() == 0 { outcome } else { Ok(()) }
    }
}
