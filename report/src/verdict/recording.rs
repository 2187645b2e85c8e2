//! What recording itself did to the run: what it only counted, and what it cost. And what a conversion lost.

use super::judgement::Judgement;
use super::words;
use tracemill_model::Anomalies;

/// The anomalies for constructs that were counted, each with what they are.
pub const COUNTED: [(&str, &str); 4] = [
    ("locks_counted", "OpenMP locks and critical sections"),
    ("tasks_counted", "OpenMP tasks"),
    ("worksharing_counted", "OpenMP worksharing constructs"),
    ("calls_counted", "instrumented calls"),
];

pub fn sentences(judgement: &Judgement) -> impl Iterator<Item = String> {
    [counted(judgement.anomalies), cost(judgement), conversion(judgement)].into_iter().flatten()
}

fn counted(anomalies: &Anomalies) -> Option<String> {
    let found = COUNTED.iter().filter(|(kind, _)| anomalies.count(kind) > 0);
    let constructs = Vec::from_iter(found.map(|&(_, constructs)| constructs.to_owned()));
    (!constructs.is_empty()).then(|| {
        format!(
            "Short {} came too often to be recorded, and were counted (--stats=counted). Their own overhead reads as work, and may be much of it.",
            words::list(constructs)
        )
    })
}

fn cost(judgement: &Judgement) -> Option<String> {
    judgement.share_of_recording().map(|share| {
        format!(
            "Recording was itself a large cost, roughly {:.0}% of the threads' time, so short calls look longer than they are; record --skip leaves a kind out.",
            (share * 10.0).round().min(9.0) * 10.0
        )
    })
}

fn conversion(judgement: &Judgement) -> Option<String> {
    let lacks = &judgement.explanation.diagnosis.lacks;
    (!lacks.is_empty()).then(|| {
        format!(
            "tracemill converted this file from another, and it does not hold {lacks}. The original may explain more."
        )
    })
}
