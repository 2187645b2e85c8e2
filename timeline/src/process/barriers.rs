//! Barriers between the threads of one process.

use super::rendezvous::{self, Part, Rendezvous};
use crate::context::{Context, SyncRole};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

/// A member reaches the n-th barrier of its team, whose size may be unknown (0).
#[derive(Clone, Copy)]
pub struct Arrival {
    pub team: CulpritSet,
    pub nth: u64,
    pub size: u32,
}

#[derive(Clone, Copy)]
enum Owner {
    Team(CulpritSet, u64),
    Object(Location, u64),
}

struct Barrier {
    owner: Owner,
    size: usize,
    inside: usize,
    has_tasks: bool,
    parts: Vec<Part>,
}

#[derive(Default)]
pub struct Barriers {
    open: FxHashMap<u64, Barrier>,
    of_teams: BTreeMap<(CulpritSet, u64), u64>,
    /// Those that nobody has left yet.
    of_objects: FxHashMap<(Location, u64), u64>,
}

impl Barriers {
    pub fn enter_team(&mut self, context: &mut Context, at: At, arrival: Arrival) -> SyncRole {
        let id = *self.of_teams.entry((arrival.team, arrival.nth)).or_insert_with(|| context.ids.fresh());
        if let Some(membership) = context.locations[at.location].teams.last_mut() {
            membership.barrier = Some(CulpritSet(id));
        }
        self.enter(context, at, id, Owner::Team(arrival.team, arrival.nth), arrival.size as usize)
    }

    pub fn enter_open(&mut self, context: &mut Context, at: At, object: u64) -> SyncRole {
        let process = context.locations.process_of(at.location);
        let id = *self.of_objects.entry((process, object)).or_insert_with(|| context.ids.fresh());
        self.enter(context, at, id, Owner::Object(process, object), 0)
    }

    fn enter(&mut self, context: &mut Context, at: At, id: u64, owner: Owner, size: usize) -> SyncRole {
        context.diagnostics.within_limit(self.open.len(), limits::OPEN_THINGS, "open barriers");
        let barrier =
            self.open.entry(id).or_insert(Barrier { owner, size, inside: 0, has_tasks: false, parts: Vec::new() });
        barrier.inside += 1;
        barrier.parts.push(Part::entering(context, at));
        SyncRole::Barrier { id, part: barrier.parts.len() as u32 - 1 }
    }

    pub fn leave(&mut self, context: &mut Context, at: At, id: u64, part: u32) {
        let Some(barrier) = self.open.get_mut(&id) else { return };
        if let Owner::Object(process, object) = barrier.owner
            && barrier.inside == barrier.parts.len()
        {
            self.of_objects.remove(&(process, object));
        }
        barrier.parts[part as usize].leave(context, at);
        barrier.inside -= 1;
        let teams = &mut context.locations[at.location].teams;
        if let Some(membership) = teams.last_mut().filter(|membership| membership.barrier == Some(CulpritSet(id))) {
            membership.barrier = None;
            barrier.has_tasks |= std::mem::take(&mut membership.ran_task_in_barrier);
        }
        let team_is_over = matches!(barrier.owner, Owner::Team(team, nth) if !self.of_teams.contains_key(&(team, nth)));
        if barrier.inside == 0 && (barrier.parts.len() >= barrier.size || team_is_over) {
            self.resolve(context, id);
        }
    }

    /// No more members will come to the barriers of this team.
    #[inline]
    pub fn end_team(&mut self, context: &mut Context, team: CulpritSet) {
        while let Some((&key, &id)) = self.of_teams.range((team, 0)..=(team, u64::MAX)).next() {
            self.of_teams.remove(&key);
            if self.open.get(&id).is_some_and(|barrier| barrier.inside == 0) {
                self.resolve(context, id);
            }
        }
    }

    fn resolve(&mut self, context: &mut Context, id: u64) {
        let Some(Barrier { owner, size, parts, has_tasks, .. }) = self.open.remove(&id) else { return };
        if let Owner::Team(team, nth) = owner {
            self.of_teams.remove(&(team, nth));
        }
        let awaited =
            Rendezvous { set: CulpritSet(id), kind: WaitKind::Barrier, some_missing: parts.len() < size, has_tasks };
        awaited.emit(context, parts.iter(), parts.iter());
        rendezvous::release(context, &parts);
    }
}
