//! Who is in each set, and what that costs them.

use super::Sweep;
use crate::explain::accounts::NOBODY;
use crate::explain::history::Change;
use crate::explain::items::UNATTRIBUTED;
use crate::explain::member_threads::{Dormant, Standing};
use crate::explain::sets::{ChargedTo, SetId};
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use tracemill_model::{Culprit, CulpritSet};
use tracemill_sdk::{Location, Nanos};

const FEW_MEMBERS: usize = 8;
const MANY_MEMBERSHIPS: usize = 64;

pub type FewMembers = SmallVec<[(u32, Nanos); 2]>;

impl Sweep {
    pub(super) fn open_set(&mut self, name: Option<Culprit>) -> SetId {
        let set = self.sets.open(name, self.now);
        self.graph.add_set(set);
        set
    }

    pub(super) fn set_of(&mut self, culprit: Culprit) -> SetId {
        if let Some(&set) = self.named.get(&culprit) {
            return set;
        }
        let set = self.open_set(Some(culprit));
        self.named.insert(culprit, set);
        match culprit {
            Culprit::Location(location) => self.add_member(set, location),
            Culprit::Unknown => self.add_unknown(set),
            Culprit::Set(name) => {
                let members = self.unawaited.remove(&name).unwrap_or_default();
                members.iter().for_each(|&(member, joined)| self.add_member_since(set, Location(member), joined));
                self.sets.all[set as usize].filled_at = members.iter().map(|member| member.1).min().unwrap_or(0);
            }
        }
        set
    }

    pub(super) fn join(&mut self, name: CulpritSet, location: Location) {
        if !self.named.contains_key(&Culprit::Set(name)) {
            let members = self.unawaited.entry(name).or_default();
            if members.iter().any(|member| member.0 == location.0) {
                return;
            } else if members.len() < FEW_MEMBERS {
                return members.push((location.0, self.now));
            }
        }
        let set = self.set_of(Culprit::Set(name));
        self.add_member(set, location);
    }

    pub(super) fn leave(&mut self, name: CulpritSet, location: Location) {
        if let Some(&set) = self.named.get(&Culprit::Set(name)) {
            self.remove_member(set, location);
            self.drop_if_unused(set);
        } else if let Entry::Occupied(mut members) = self.unawaited.entry(name) {
            members.get_mut().retain(|member| member.0 != location.0);
            if members.get().is_empty() {
                members.remove();
            }
        }
    }

    /// Turns a small set whose members have all become dormant back into a list.
    fn shrink(&mut self, id: SetId) {
        let set = self.sets.get(id);
        let dormant = set.threads.dormant();
        let is_small = set.members as usize == dormant.len() && dormant.len() <= FEW_MEMBERS;
        let Some(Culprit::Set(name)) = set.name.filter(|_| is_small) else { return };
        let since = |thread| dormant.iter().find(|member| member.thread == thread).map_or(0, |member| member.since);
        let members = FewMembers::from_iter(set.threads.iter().map(|thread| (thread, since(thread))));
        members.iter().for_each(|member| self.remove_member(id, Location(member.0)));
        self.drop_if_unused(id);
        self.unawaited.insert(name, members);
    }

    pub(super) fn drop_if_unused(&mut self, set: SetId) {
        if self.sets.get(set).waiters > 0 {
            return;
        }
        let name = self.sets.get(set).name;
        match name {
            Some(Culprit::Location(location)) => self.remove_member(set, location),
            Some(Culprit::Unknown) => self.remove_unknown(set),
            Some(Culprit::Set(_)) | None => {}
        }
        if self.sets.get(set).members == 0 {
            name.and_then(|name| self.named.remove(&name));
            self.unused_sets.push(set);
        }
    }

    pub(super) fn add_member(&mut self, id: SetId, location: Location) {
        self.add_member_since(id, location, self.now);
    }

    fn add_member_since(&mut self, id: SetId, location: Location, joined: Nanos) {
        let set = self.sets.at(id, self.now);
        if !set.threads.add(location.0, joined) {
            return;
        }
        set.has_unseen_member |= !self.threads[location.index()].is_seen;
        if set.waiters > 0 {
            self.activate_members(id);
        }
        self.count_member(id, Some(location), true);
    }

    pub(super) fn remove_member(&mut self, id: SetId, location: Location) {
        let Some(standing) = self.sets.at(id, self.now).threads.remove(location.0) else { return };
        if standing == Standing::Active {
            let thread = &mut self.threads[location.index()];
            if let Some(index) = thread.memberships.iter().rposition(|membership| membership.set == id) {
                let mut membership = thread.memberships.swap_remove(index);
                self.sets.charge(&mut membership, thread.charged_to(), self.now, &mut self.accounts, &mut self.items);
            }
            self.mark_stale(location.0);
        }
        self.count_member(id, Some(location), false);
    }

    #[cold]
    pub(super) fn begin_blaming_all(&mut self) {
        self.blames_all = true;
        for id in 0..self.sets.all.len() as SetId {
            if self.sets.at(id, self.now).waiters > 0 {
                self.activate_members(id);
            }
        }
    }

    /// The set must be up to now.
    pub(super) fn activate_members(&mut self, id: SetId) {
        if !self.blames_all && !self.sets.get(id).has_unseen_member {
            return;
        }
        while let Some(Dormant { thread: member, since }) = self.sets.all[id as usize].threads.activate_one() {
            let thread = &mut self.threads[member as usize];
            thread.memberships.push(self.sets.membership(id, since.max(thread.blamed_at)));
            if thread.memberships.len() >= MANY_MEMBERSHIPS && thread.memberships.len().is_power_of_two() {
                self.overdue.push(member);
            }
            self.mark_stale(member);
        }
    }

    /// Charges a thread for each set that it is in, and makes it dormant in those that nobody waits for.
    #[inline(always)]
    pub(super) fn charge_blame(&mut self, member: u32) {
        let thread = &mut self.threads[member as usize];
        thread.blamed_at = self.now;
        if !thread.memberships.is_empty() {
            self.charge_memberships(member);
        }
    }

    #[inline(never)]
    fn charge_memberships(&mut self, member: u32) {
        let thread = &mut self.threads[member as usize];
        let charged_to = thread.charged_to();
        let mut dormant_in = SmallVec::<[SetId; 4]>::new();
        thread.memberships.retain_mut(|membership| {
            self.sets.charge(membership, charged_to, self.now, &mut self.accounts, &mut self.items);
            let set = &mut self.sets.all[membership.set as usize];
            if set.waiters == 0 {
                set.threads.make_dormant(member, self.now);
                dormant_in.push(membership.set);
            }
            set.waiters > 0
        });
        for set in dormant_in {
            self.mark_stale(member);
            self.shrink(set);
        }
    }

    pub(super) fn add_unknown(&mut self, id: SetId) {
        self.sets.at(id, self.now);
        let membership = self.sets.membership(id, self.now);
        self.sets.all[id as usize].unknown.push(membership);
        self.count_member(id, None, true);
    }

    pub(super) fn remove_unknown(&mut self, id: SetId) {
        let Some(mut membership) = self.sets.all[id as usize].unknown.pop() else { return };
        let charged_to = ChargedTo { account: NOBODY, item: UNATTRIBUTED, is_root_cause: true, is_direct_cause: true };
        self.sets.charge(&mut membership, charged_to, self.now, &mut self.accounts, &mut self.items);
        self.count_member(id, None, false);
    }

    fn count_member(&mut self, id: SetId, member: Option<Location>, joins: bool) {
        self.remember(Change::Member { joins, set: id, member });
        self.graph.members_change(id);
        let set = &mut self.sets.all[id as usize];
        set.members = if joins { set.members + 1 } else { set.members - 1 };
        if set.members == u32::from(joins) {
            // Those who wait for an empty set are in overhead, and pass nothing on.
            set.filled_at = if joins { self.now } else { set.filled_at };
            for index in 0..set.awaited_waiters.len() {
                self.mark_stale(self.sets.get(id).awaited_waiters[index]);
            }
        }
        for member in self.graph.sole_waiting_members(id).into_iter().flatten() {
            self.mark_stale(member);
        }
    }

    #[inline]
    pub(super) fn mark_stale(&mut self, index: u32) {
        let thread = &mut self.threads[index as usize];
        let matters = thread.listed_in.is_some() || (thread.waiting.is_some() && !thread.memberships.is_empty());
        if matters && !std::mem::replace(&mut thread.is_stale, true) {
            self.stale.push(index);
        }
    }

    /// Works out where root-cause blame flows, from now until the next change.
    #[inline]
    pub(super) fn update_graph(&mut self) {
        // All the old edges go first: a set's new member must not find the edge of its former one.
        for index in 0..self.stale.len() {
            self.remove_edges(self.stale[index]);
        }
        while let Some(thread) = self.stale.pop() {
            self.add_edges(thread);
        }
        self.graph.solve(&mut self.sets, self.now);
        for set in self.unused_sets.drain(..) {
            self.graph.remove_set(set);
            self.sets.close(set);
        }
    }

    fn remove_edges(&mut self, index: u32) {
        let thread = &mut self.threads[index as usize];
        if let Some(set) = thread.listed_in.take() {
            self.sets.all[set as usize].awaited_waiters.swap_remove(&index);
        }
        if thread.is_intermediary {
            self.charge_blame(index);
            self.threads[index as usize].is_intermediary = false;
            self.threads[index as usize].passes_direct_blame = false;
            self.graph.remove_thread(index);
        }
    }

    fn add_edges(&mut self, index: u32) {
        let waits_at = self.threads[index as usize].waiting.map(|waiting| waiting.set);
        let passes_on = waits_at.is_some_and(|set| self.sets.get(set).members > 0);
        if passes_on {
            self.charge_blame(index);
        }
        let thread = &mut self.threads[index as usize];
        thread.is_stale = false;
        let Some(waits_at) = waits_at.filter(|_| !thread.memberships.is_empty()) else { return };
        thread.listed_in = Some(waits_at);
        self.sets.all[waits_at as usize].awaited_waiters.insert(index);
        if passes_on {
            thread.is_intermediary = true;
            let sets = thread.memberships.iter().map(|membership| membership.set);
            let sets = sets.map(|set| (set, self.sets.get(set).members == 1));
            if let Some(direct) =
                self.graph.direct.as_mut().filter(|_| thread.waiting.is_some_and(|waiting| !waiting.counts))
            {
                thread.passes_direct_blame = true;
                direct.add_thread(index, waits_at, sets.clone());
            }
            self.graph.root_cause.add_thread(index, waits_at, sets);
        }
    }
}
