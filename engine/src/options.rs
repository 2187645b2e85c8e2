//! How a run is to be read.

use crate::cluster::Cluster;
use crate::team::Team;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use tracemill_import::ReadOptions;
use tracemill_timeline::Settings;

#[derive(Clone, Default)]
pub struct RunOptions {
    pub modules: ModuleOptions,
    pub reading: ReadOptions,
    pub timeline: Settings,
    pub clocks: ClockPolicy,
    /// Any repair fails the run.
    pub strict: bool,
    /// With none, there is a thread for each core.
    pub jobs: Option<NonZeroUsize>,
    /// The MPI job whose ranks share the work.
    pub cluster: Option<Arc<Cluster>>,
}

#[derive(Clone, Default)]
pub struct ModuleOptions {
    pub files: Vec<PathBuf>,
    pub disabled: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ClockPolicy {
    /// Clocks that contradict the run's messages and collectives are corrected.
    #[default]
    Repair,
    Keep,
}

impl RunOptions {
    pub(crate) fn team(&self) -> Team<'_> {
        Team { threads: self.threads(), cluster: self.cluster.as_deref().filter(|cluster| cluster.size() > 1) }
    }

    pub fn threads(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}
