//! What the shards are to make of a run. In an MPI job, rank 0 decides it and tells the others.

use crate::output::{NamedWriter, PartFormat};
use crate::pass::Sinks;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use tracemill_analysis::explain::Explain;
use tracemill_analysis::{ANALYSES, Options};
use tracemill_model::{Topics, Wants};

#[derive(Clone, Default, Serialize, Deserialize)]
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
    /// For the sums. Each rank has them from its own command line.
    #[serde(skip)]
    pub options: Options,
}

impl Job {
    /// Takes over what the shards can do for the sinks. `analyses` has the position in the table of each of theirs.
    pub fn for_sinks(sinks: &mut Sinks, analyses: &[usize]) -> Self {
        let mut job = Self::default();
        // A filter keeps count over the whole run, so all that comes after it is done in one place.
        sinks.takes_sums = sinks.filter.is_none();
        if let Some(NamedWriter { sink, name, folder, parts }) = &mut sinks.writer {
            parts.take_if(|_| !sinks.takes_sums);
            (job.output_name, job.folder, job.part_format) = (name.clone(), folder.clone(), parts.clone());
            job.add(
                Wants { entries: true, ..sink.wants() },
                if parts.is_some() { Topics::NONE } else { sink.topics() },
            );
        }
        for (analysis, &position) in sinks.analyses.iter_mut().zip(analyses) {
            let is_sum = sinks.takes_sums && analysis.as_partial().is_some();
            job.sums.extend(is_sum.then_some(position));
            job.add(analysis.wants(), if is_sum { Topics::NONE } else { analysis.topics() });
        }
        if sinks.explain.is_some() {
            job.add(Explain::WANTS, Explain::TOPICS);
        }
        if sinks.filter.is_some() {
            job.add(Wants { entries: true, ..Wants::NOTHING }, Topics::ALL);
        }
        if job.ordered.meet(Topics::RECEIVES) {
            // The end of a receive tells the place of its message among the records of one time.
            job.add(Wants::NOTHING, Topics::ENDED_RECEIVES);
        }
        job
    }

    fn add(&mut self, wants: Wants, ordered: Topics) {
        (self.wants, self.ordered) = (self.wants.and(wants), self.ordered.and(ordered));
    }

    /// For a run of one shard, whose part would only have to be copied.
    pub fn drop_parts(&mut self, sinks: &mut Sinks) {
        if let Some(writer) = sinks.writer.as_mut().filter(|writer| writer.parts.is_some()) {
            (writer.parts, self.part_format, self.ordered) = (None, None, Topics::ALL);
        }
    }

    /// Those that read any of these topics.
    pub fn new_sums(&self, topics: Topics) -> Sinks<'static> {
        let sums = self.sums.iter().filter_map(|&position| Some(ANALYSES.get(position)?.create?(&self.options)));
        Sinks { analyses: sums.filter(|sum| sum.topics().meet(topics)).collect(), ..Sinks::default() }
    }

    /// Those of a shard's records that are stored.
    pub fn kept(&self) -> Topics {
        if self.part_format.is_some() { Topics::ALL } else { self.ordered }
    }

    /// Whether any record that matching makes is among those.
    pub fn stores_matches(&self) -> bool {
        self.kept().meet(Topics::MESSAGES.and(Topics::STATES))
    }
}
