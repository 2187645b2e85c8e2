//! Opens a run for a command, alone or as one rank of an MPI job.

use crate::arguments::RunArguments;
use crate::terminal::Terminal;
use anyhow::Result;
use std::path::PathBuf;
use std::sync::Arc;
use tracemill_analysis::Options;
use tracemill_engine::{Cluster, Run, RunOptions, Silence, assist};

/// In a job only rank 0 runs the command. The others help it to read the run, and say nothing.
pub fn with_run(
    traces: &[PathBuf],
    arguments: &RunArguments,
    is_distributed: bool,
    analysis: &Options,
    command: impl FnOnce(&Run) -> Result<()>,
) -> Result<()> {
    let cluster = is_distributed.then(Cluster::join).transpose()?.map(Arc::new);
    let options = RunOptions { cluster: cluster.clone(), ..arguments.options() };
    let outcome = match &cluster {
        Some(cluster) if cluster.rank() > 0 => {
            Run::open(traces, options, &Silence).and_then(|run| assist(&run, analysis))
        }
        _ => Run::open(traces, options, &Terminal::new(arguments.verbose)).and_then(|run| command(&run)),
    };
    match cluster {
        Some(cluster) => cluster.leave(outcome),
        None => outcome,
    }
}
