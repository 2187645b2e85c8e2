//! Whom each thread of a job that hung was waiting for.

use crate::context::Milestones;
use crate::process::communication::OpenCall;
use crate::settings::Member;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tracemill_model::UnfinishedCall;
use tracemill_sdk::Location;

const NAMED_PROCESSES: usize = 8;

/// The numbers of the processes that never came to meet some threads.
#[derive(Serialize, Deserialize)]
pub struct Absence {
    pub threads: Vec<Location>,
    pub processes: Vec<u32>,
    pub any_source: bool,
}

/// `members` and `milestones` are those of the whole run.
pub fn unfinished_calls(
    calls: Vec<OpenCall>,
    mut absences: Vec<Absence>,
    members: &[Member],
    milestones: &[Milestones],
) -> Vec<UnfinishedCall> {
    let running =
        members.iter().zip(milestones).filter(|(_, own)| own.initialized.is_some() && own.finalizing.is_none());
    absences.push(Absence {
        threads: calls.iter().filter(|open| open.awaits_finalize).map(|open| open.call.location).collect(),
        processes: running.map(|(member, _)| member.number).collect(),
        any_source: false,
    });
    let mut by_thread = FxHashMap::<Location, Vec<usize>>::default();
    for (index, absence) in absences.iter().enumerate() {
        absence.threads.iter().for_each(|&thread| by_thread.entry(thread).or_default().push(index));
    }
    // Thousands of ranks may hang in one collective.
    let mut known = FxHashMap::default();
    let complete = |OpenCall { call, .. }| {
        let own = by_thread.remove(&call.location).unwrap_or_default();
        let any_source = own.iter().any(|&index| absences[index].any_source);
        let (lowest, count) = known.entry(own).or_insert_with_key(|own| {
            let awaited = BTreeSet::from_iter(own.iter().flat_map(|&index| &absences[index].processes).copied());
            (Vec::from_iter(awaited.iter().copied().take(NAMED_PROCESSES)), awaited.len())
        });
        UnfinishedCall { awaited: lowest.clone(), awaited_count: *count, any_source, ..call }
    };
    calls.into_iter().map(complete).collect()
}
