//! The call in which a thread was waiting when its trace ended.

use super::entry::{Awaiting, Entry, EntrySink};
use super::{OwnCollectives, OwnMessages};
use crate::context::{Context, SyncRole};
use serde::{Deserialize, Serialize};
use tracemill_model::UnfinishedCall;
use tracemill_sdk::At;

/// A process may well exit while a thread is about to get a lock. One that has waited this share of the run is stuck.
const STUCK_AT_A_LOCK: f64 = 0.1;

/// An unfinished call, before it is known who never came.
#[derive(Serialize, Deserialize)]
pub struct OpenCall {
    pub call: UnfinishedCall,
    pub awaits_finalize: bool,
}

/// Called before the stack of a location is closed. Tells the matcher what the call waits for.
pub fn open_call(
    context: &mut Context,
    out: &mut impl EntrySink,
    at: At,
    messages: &mut OwnMessages,
    collectives: &OwnCollectives,
) -> Option<OpenCall> {
    let thread = at.location;
    let process = context.locations.process_of(thread);
    let frame = *context.locations[thread].stack.last()?;
    let is_in_mpi = frame.traits.mpi && (frame.traits.waits || frame.open_wait != 0);
    let is_long = at.time.saturating_sub(frame.start) as f64 > STUCK_AT_A_LOCK * at.time as f64;
    let is_lock = is_long && matches!(frame.role, SyncRole::Lock(_));
    if !is_in_mpi && !is_lock {
        return None;
    }
    let mut awaits_finalize = false;
    let awaited = match frame.role {
        SyncRole::Lock(_) => Vec::new(),
        SyncRole::Collective(kept) => vec![collectives.awaiting(kept)],
        SyncRole::BlockingSend { ordinal, to } => vec![Awaiting::Send { ordinal, to }],
        _ if context.locations.milestones[process.index()].finalizing.is_some() => {
            awaits_finalize = true;
            Vec::new()
        }
        _ => match messages.blocking_receive(thread) {
            Some(receive) => vec![receive],
            None => messages.open_requests(process).chain(collectives.open_requests(process)).collect(),
        },
    };
    awaited.into_iter().for_each(|on| out.take(context, process, Entry::Stuck { thread, on }));
    let call = UnfinishedCall {
        location: thread,
        path: frame.full_path,
        since: frame.start,
        awaited: Vec::new(),
        awaited_count: 0,
        any_source: false,
        is_lock,
    };
    Some(OpenCall { call, awaits_finalize })
}
