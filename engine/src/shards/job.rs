//! What the shards are to make of a run. In an MPI job, rank 0 decides it and tells the others.

use super::MOST_OPEN_PROCESSES;
use crate::output::PartFormat;
use crate::pass::Sinks;
use crate::run::Run;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use tracemill_model::{Topics, Wants};

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub wants: Wants,
    /// The positions in the table of analyses of those that each shard runs for itself.
    pub analyses: Vec<usize>,
    pub part_format: Option<PartFormat>,
    /// What messages call the output.
    pub output_name: String,
    /// The records that other sinks need in one order for the whole run.
    pub ordered: Topics,
    /// Those go straight to the sinks, and not through a file.
    pub is_streamed: bool,
    /// For parts. In an MPI job also for all else that passes between ranks.
    pub folder: Option<PathBuf>,
}

impl Job {
    /// `analyses` has the position in the table of each of the sinks'.
    pub fn for_sinks(sinks: &mut Sinks, analyses: &[usize], will_explain: bool, run: &Run) -> Self {
        let wants =
            sinks.wants().and(if will_explain { tracemill_analysis::explain::Explain::WANTS } else { Wants::NOTHING });
        // A filter keeps count over the whole run, so all that comes after it is done in one place.
        let may_take_parts = sinks.filter.is_none();
        let part_format = sinks.writer.as_ref().and_then(|writer| writer.parts.clone()).filter(|_| may_take_parts);
        let ordered = if will_explain { Topics::ALL } else { sinks.topics(may_take_parts) };
        let may_be_open_together = run.options.team().cluster.is_none() && run.members.len() <= MOST_OPEN_PROCESSES;
        let is_streamed = ordered == Topics::ALL && part_format.is_none() && may_be_open_together;
        let takes_parts = may_take_parts && !is_streamed;
        let merging = sinks
            .analyses
            .iter_mut()
            .zip(analyses)
            .filter_map(|(analysis, &position)| analysis.as_partial().filter(|_| takes_parts).map(|_| position));
        Self {
            wants,
            analyses: merging.collect(),
            part_format,
            output_name: sinks.writer.as_ref().map(|writer| writer.name.clone()).unwrap_or_default(),
            ordered,
            is_streamed,
            folder: sinks.writer.as_ref().and_then(|writer| writer.folder.clone()),
        }
    }

    pub fn has_sinks_in_shards(&self) -> bool {
        !self.analyses.is_empty() || self.part_format.is_some()
    }
}
