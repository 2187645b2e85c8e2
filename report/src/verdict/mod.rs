//! The verdict of `explain`, in plain sentences.
//!
//! `judgement` decides what may be claimed, and the other files find the words.

mod causes;
mod gpu;
mod hang;
mod judgement;
mod overview;
mod recording;
mod remarks;
#[cfg(test)]
mod tests;
mod text;
mod trust;
mod words;

pub use text::write;

use judgement::Judgement;
use tracemill_analysis::explain::{Explanation, Occurrence};
use tracemill_model::Anomalies;

/// Names from the trace are in these as they are, and must still be made safe to show.
pub struct Verdict {
    pub overview: Vec<String>,
    /// The dearest first.
    pub causes: Vec<NamedCause>,
    /// The most important first.
    pub remarks: Vec<String>,
    pub trust: String,
}

pub struct NamedCause {
    /// The function, and where it is called from.
    pub heading: String,
    pub details: String,
    pub worst: Option<Occurrence>,
}

impl Verdict {
    pub fn new(explanation: &Explanation, anomalies: &Anomalies) -> Self {
        let mut verdict = Self::of_findings(explanation, anomalies);
        if let Some(mishap) = crate::ending::mishap(&explanation.diagnosis.ending) {
            verdict.overview.insert(0, format!("This may be only part of a run: {mishap}."));
        }
        for sentence in recording::sentences(explanation, anomalies) {
            verdict.trust = format!("{} {sentence}", verdict.trust);
        }
        verdict
    }

    fn of_findings(explanation: &Explanation, anomalies: &Anomalies) -> Self {
        if explanation.gpu.has_links {
            return gpu::verdict(explanation, anomalies);
        }
        let judgement = Judgement::new(explanation);
        let trust = trust::sentence(anomalies, &explanation.efficiency, judgement.unattributed_share());
        if judgement.available == 0.0 {
            let nothing = "No thread has a state or a synchronisation in this window, so there is nothing to explain.";
            return Self { overview: vec![nothing.into()], causes: Vec::new(), remarks: Vec::new(), trust };
        }
        let knows_launches = explanation.gpu.of_devices(|device| device.host_late) > 0;
        let idle_devices = gpu::idleness(explanation).filter(|_| knows_launches);
        Self {
            overview: [hang::sentences(explanation), overview::sentences(&judgement, anomalies)].concat(),
            causes: judgement.claimed.iter().map(|cause| causes::describe(&judgement, cause)).collect(),
            remarks: remarks::sentences(&judgement).into_iter().chain(idle_devices).collect(),
            trust,
        }
    }
}
