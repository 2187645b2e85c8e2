//! What the shards are to make of a run. In an MPI job, rank 0 decides it and tells the others.

use crate::output::PartFormat;
use crate::pass::Sinks;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use tracemill_analysis::explain::Explain;
use tracemill_analysis::{ANALYSES, Options};
use tracemill_model::{Analysis, Topics, Wants};

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub wants: Wants,
    /// The positions in the table of analyses of those that each shard and each share runs for itself.
    pub sums: Vec<usize>,
    pub part_format: Option<PartFormat>,
    /// What messages call the output.
    pub output_name: String,
    /// The records that other sinks need in one order for the whole run.
    pub ordered: Topics,
    /// For parts. In an MPI job also for all else that passes between ranks.
    pub folder: Option<PathBuf>,
}

impl Job {
    /// `analyses` has the position in the table of each of the sinks'.
    pub fn for_sinks(sinks: &mut Sinks, analyses: &[usize], will_explain: bool) -> Self {
        // A filter keeps count over the whole run, so all that comes after it is done in one place.
        let is_divided = sinks.filter.is_none();
        let mut sums = Vec::new();
        for (analysis, &position) in sinks.analyses.iter_mut().zip(analyses) {
            sums.extend(analysis.as_partial().filter(|_| is_divided).map(|_| position));
        }
        Self {
            wants: sinks.wants().and(if will_explain { Explain::WANTS } else { Wants::NOTHING }),
            sums,
            part_format: sinks.writer.as_ref().and_then(|writer| writer.parts.clone()).filter(|_| is_divided),
            output_name: sinks.writer.as_ref().map(|writer| writer.name.clone()).unwrap_or_default(),
            ordered: sinks.topics(is_divided).and(if will_explain { Explain::TOPICS } else { Topics::NONE }),
            folder: sinks.writer.as_ref().and_then(|writer| writer.folder.clone()),
        }
    }

    /// One part would only have to be copied.
    pub fn without_parts(self) -> Self {
        let ordered = if self.part_format.is_some() { Topics::ALL } else { self.ordered };
        Self { part_format: None, ordered, ..self }
    }

    /// Tells the sinks which of them get the shards' results instead of records.
    pub fn tell(&self, sinks: &mut Sinks) {
        sinks.takes_sums = !self.sums.is_empty();
        sinks.takes_parts = self.part_format.is_some();
    }

    pub fn new_sums(&self, options: &Options) -> Vec<Box<dyn Analysis>> {
        self.sums.iter().filter_map(|&position| ANALYSES.get(position)?.create).map(|create| create(options)).collect()
    }

    /// Whether any record that matching makes must be stored.
    pub fn stores_matches(&self) -> bool {
        self.part_format.is_some() || self.ordered.meet(Topics::MESSAGES.and(Topics::STATES))
    }
}
