//! The verdict of `explain`, in plain sentences.
//!
//! `judgement` decides what may be claimed, and the other files find the words.

mod causes;
mod devices;
mod hang;
mod judgement;
mod machine;
mod overview;
mod recording;
mod remarks;
mod runtimes;
#[cfg(test)]
mod tests;
mod text;
mod trust;
mod words;

pub use text::write;

use judgement::{Finding, Judgement, MOST_CAUSES};
use std::cmp::Reverse;
use tracemill_analysis::explain::{Cause, Explanation, Occurrence};
use tracemill_model::Anomalies;

/// Names from the trace are in these as they are, and must still be made safe to show.
pub struct Verdict {
    pub overview: Vec<String>,
    /// The dearest first.
    pub causes: Vec<NamedCause>,
    /// The most important first.
    pub remarks: Vec<String>,
    /// How many causes matter, of which the dearest are named.
    pub cause_count: usize,
    pub trust: String,
}

pub struct NamedCause {
    /// The function, and where it is called from.
    pub heading: String,
    pub details: String,
    /// What stands for the details where room is short.
    pub in_brief: String,
    pub worst: Option<Occurrence>,
}

impl Verdict {
    pub fn new(explanation: &Explanation, anomalies: &Anomalies) -> Self {
        let judgement = Judgement::new(explanation, anomalies);
        let mishap = crate::ending::mishap(&explanation.diagnosis.ending);
        let mut overview = Vec::from_iter(mishap.map(|mishap| format!("This may be only part of a run: {mishap}.")));
        let trust =
            Vec::from_iter([trust::sentence(&judgement)].into_iter().chain(recording::sentences(&judgement))).join(" ");
        if judgement.available == 0.0 {
            overview.push(
                "No thread has a state or a synchronisation in this window, so there is nothing to explain.".into(),
            );
            return Self { overview, causes: Vec::new(), remarks: Vec::new(), cause_count: 0, trust };
        }
        overview.extend(hang::sentences(&judgement));
        overview.extend(machine::crowded_cpus(&judgement));
        overview.extend(overview::sentences(&judgement));
        let mut remarks = Vec::new();
        let place_of_kernel = if judgement.kernel_matters_most() { &mut overview } else { &mut remarks };
        place_of_kernel.extend(machine::kernel(&judgement));
        if judgement.has_crews() {
            overview.extend(devices::overview(&judgement));
            remarks.extend(devices::remarks(&judgement));
        }
        remarks.extend(remarks::sentences(&judgement));
        let knows_launches = judgement.of_devices(|device| device.host_late) > 0;
        remarks.extend(devices::idleness(&judgement).filter(|_| knows_launches && !judgement.has_crews()));
        let describe = |cause: &&Cause| match cause.harm {
            Some(harm) => devices::describe(&judgement, cause, harm),
            None => causes::describe(&judgement, cause),
        };
        let mut named = Vec::from_iter(judgement.claimed.iter().map(|cause| (cause.cost, describe(cause))));
        if judgement.finding == Finding::Serial && judgement.crowded_cpus().next().is_none() {
            named.extend(judgement.serial_parts().map(|part| (part.time, causes::describe_serial(&judgement, part))));
            named.sort_by_key(|&(time, _)| Reverse(time));
        }
        let causes = named.into_iter().take(MOST_CAUSES).map(|(_, cause)| cause).collect();
        Self { overview, causes, remarks, cause_count: judgement.cause_count, trust }
    }

    /// If more causes matter than so many.
    pub fn where_other_causes_are(&self, shown: usize) -> Option<String> {
        let count = self.cause_count.max(self.causes.len());
        (count > shown).then(|| format!("There are {count} causes that matter; --stats=causes lists them all."))
    }
}
