//! Where each thread of a job that hung was waiting, and for whom.

use super::{Collectives, Messages};
use crate::context::{Context, SyncRole};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tracemill_model::UnfinishedCall;
use tracemill_sdk::{At, Communicator};

const NAMED_PROCESSES: usize = 8;
/// A process may well exit while a thread is about to get a lock. One that has waited this share of the run is stuck.
const STUCK_AT_A_LOCK: f64 = 0.1;

/// What is known of the other side when a thread ends. Who never came is only known when all have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Counterpart {
    Process(u32),
    AnySource,
    Collective(Communicator, u32),
    Finalize,
}

#[derive(Default)]
pub struct UnfinishedCalls(Vec<(UnfinishedCall, Vec<Counterpart>)>);

impl UnfinishedCalls {
    /// Called before the stack of a location is closed.
    pub fn note(&mut self, context: &Context, at: At, messages: &mut Messages, collectives: &Collectives) {
        let location = at.location;
        let process = context.locations.process_of(location);
        let is_finalizing = context.locations.milestones[process.index()].finalizing.is_some();
        let top = context.locations[location].stack.last();
        let Some(call) = top else { return };
        let is_in_mpi = call.traits.mpi && (call.traits.waits || call.open_wait != 0);
        let is_long = at.time.saturating_sub(call.start) as f64 > STUCK_AT_A_LOCK * at.time as f64;
        let is_lock = is_long && matches!(call.role, SyncRole::Lock(_));
        if !is_in_mpi && !is_lock {
            return;
        }
        let counterparts = match call.role {
            SyncRole::Lock(_) => Vec::new(),
            SyncRole::Collective { communicator, instance, .. } => {
                vec![Counterpart::Collective(communicator, instance)]
            }
            SyncRole::BlockingSend(id) => Vec::from_iter(messages.receiver_of(id)),
            _ if is_finalizing => vec![Counterpart::Finalize],
            _ => match messages.blocking_sender(location) {
                Some(sender) => vec![sender],
                None => messages.open_requests(process).into_iter().chain(collectives.open_requests(process)).collect(),
            },
        };
        let call = UnfinishedCall {
            location,
            path: call.full_path,
            since: call.start,
            awaited: Vec::new(),
            awaited_count: 0,
            any_source: counterparts.contains(&Counterpart::AnySource),
            is_lock,
        };
        self.0.push((call, counterparts));
    }

    pub fn finish(&mut self, context: &Context, collectives: &Collectives) -> Vec<UnfinishedCall> {
        let processes_of = |counterpart: Counterpart| match counterpart {
            Counterpart::Process(number) => BTreeSet::from([number]),
            Counterpart::AnySource => BTreeSet::new(),
            Counterpart::Collective(communicator, index) => collectives.absent_from(context, communicator, index),
            Counterpart::Finalize => {
                let all = context.locations.members.iter().zip(&context.locations.milestones);
                all.filter(|(_, own)| own.initialized.is_some() && own.finalizing.is_none())
                    .map(|(member, _)| member.number)
                    .collect()
            }
        };
        // Thousands of ranks may hang in one collective.
        let mut known = FxHashMap::default();
        let mut calls = Vec::new();
        for (mut call, counterparts) in std::mem::take(&mut self.0) {
            let (lowest, count) = known.entry(counterparts).or_insert_with_key(|counterparts| {
                let awaited = BTreeSet::from_iter(counterparts.iter().copied().flat_map(processes_of));
                (Vec::from_iter(awaited.iter().copied().take(NAMED_PROCESSES)), awaited.len())
            });
            call.awaited = lowest.clone();
            call.awaited_count = *count;
            calls.push(call);
        }
        calls
    }
}
