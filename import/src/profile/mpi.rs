//! MPI calls whose arguments a profile holds, and the communicators that they name.

use super::{Process, Text};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_sdk::Operation;

/// One process's view of a communicator.
#[derive(Clone, Copy, Default)]
pub struct MpiCommunicator {
    /// The same on all its members, if the profile says so.
    pub identity: Option<u64>,
    pub local_rank: Option<u32>,
    pub size: Option<u32>,
    pub name: Option<Text>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct MpiEnvelope {
    pub handle: u64,
    /// A rank of the communicator.
    pub peer: u32,
    pub tag: Option<i32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Transmission {
    Blocking,
    Immediate {
        request: u64,
    },
    /// It only begins when the request is started.
    Persistent {
        request: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MpiCall {
    Message {
        is_send: bool,
        envelope: MpiEnvelope,
        bytes: u64,
        transmission: Transmission,
    },
    Collective {
        handle: u64,
        operation: Operation,
        root: Option<u32>,
        bytes: u64,
        request: Option<u64>,
    },
    Starts {
        request: u64,
    },
    Completes {
        request: u64,
    },
    /// These two are the ends of a message that was matched before, and name ranks of the run. It arrives a nanosecond later.
    Sent {
        to: u32,
        tag: i32,
        bytes: u64,
    },
    ReceivesNext {
        from: u32,
        tag: i32,
    },
}

/// A communicator as the whole run knows it.
pub struct Group {
    pub name: String,
    /// Its members, as ranks of the run. One that is not in the trace has a number that no process has.
    pub ranks: Vec<u32>,
}

#[derive(Default)]
pub struct Groups {
    pub all: Vec<Group>,
    /// By process and handle, a position among those. A communicator that is not here cannot be told from others.
    pub of_handle: FxHashMap<(usize, u64), usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    World,
    Stated(u64),
}

#[derive(Default)]
struct Members {
    /// By their ranks in the communicator, or in the run where those are not known.
    ranks: BTreeMap<u32, u32>,
    size: Option<u32>,
    has_local_ranks: bool,
    name: Option<Text>,
    handles: Vec<(usize, u64)>,
}

/// Each process only knows its own place in a communicator, so the members are put together from all of them.
pub fn groups(processes: &[Process], order: &[usize], texts: &[Arc<str>]) -> Groups {
    let ranks = || order.iter().filter_map(|&index| Some((index, processes[index].info.rank?)));
    let world_size = ranks().map(|(_, rank)| rank.saturating_add(1)).max().unwrap_or(0);
    let mut gathered = BTreeMap::<Identity, Members>::new();
    for (index, rank) in ranks() {
        let communicators = &processes[index].communicators;
        for (&handle, communicator) in communicators {
            let is_whole = communicator.size.map_or(communicators.len() == 1, |size| size >= world_size);
            let is_in_order = communicator.local_rank.is_none_or(|local| local == rank);
            let identity = communicator.identity.map(Identity::Stated);
            let Some(identity) = identity.or((is_whole && is_in_order).then_some(Identity::World)) else { continue };
            let members = gathered.entry(identity).or_default();
            members.ranks.insert(communicator.local_rank.unwrap_or(rank), rank);
            members.size = members.size.max(communicator.size);
            members.has_local_ranks |= communicator.local_rank.is_some() || is_whole;
            members.name = communicator.name;
            members.handles.push((index, handle));
        }
    }
    let mut groups = Groups::default();
    for (identity, members) in gathered {
        let name = match (members.name, identity) {
            (Some(name), _) => texts[name.0 as usize].to_string(),
            (None, Identity::World) => "MPI_COMM_WORLD".into(),
            (None, Identity::Stated(_)) => format!("communicator {}", groups.all.len()),
        };
        let size = members.size.unwrap_or(world_size).min(tracemill_model::limits::LOCATIONS as u32);
        let ranks = match members.has_local_ranks {
            true => (0..size).map(|local| members.ranks.get(&local).copied().unwrap_or(u32::MAX - local)).collect(),
            false => members.ranks.into_values().collect(),
        };
        groups.of_handle.extend(members.handles.into_iter().map(|handle| (handle, groups.all.len())));
        groups.all.push(Group { name, ranks });
    }
    groups
}
