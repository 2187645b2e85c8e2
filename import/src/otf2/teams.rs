//! Parallel regions, tasks, and threads that create and wait for one another.

use super::Step;
use super::regions::Region;
use crate::roles::Role;
use rustc_hash::FxHashMap;
use tracemill_formats::otf2::codes::{UNDEFINED, event::*};
use tracemill_sdk::{Class, Fact, StateSpec};

#[derive(Default)]
pub struct OfProcess {
    forks: u64,
    /// The communicator of each open team, if that is known.
    open: std::collections::BTreeMap<u64, u64>,
    latest_of_comm: FxHashMap<u64, u64>,
    /// The thread that ended, by the key that a wait for it has.
    ended: FxHashMap<u64, u64>,
}

#[derive(Clone, Copy)]
struct Membership {
    /// `None` once its end is reported, or if no fork is known.
    team: Option<u64>,
    /// Only a region of the implicit task tells of it.
    implicit: bool,
}

#[derive(Default)]
pub struct OfThread {
    forks: Vec<u64>,
    /// Its own fork, until it begins the body.
    forked: Option<u64>,
    memberships: Vec<Membership>,
    /// For each open `TeamBegin`, whether it stood for a fork.
    begins: Vec<bool>,
    key: Option<u64>,
    pub begun: bool,
}

impl Step<'_, '_> {
    pub fn thread_record(&mut self) {
        let [comm, second, generation, ..] = self.event.fields;
        let thread = comm.rotate_left(40) ^ second;
        // EZTrace's tasks have no team, and each thread calls itself their creator.
        let task =
            if comm == UNDEFINED { generation } else { comm.rotate_left(48) ^ second.rotate_left(32) ^ generation };
        self.thread.teams.begun = true;
        match self.event.id {
            FORK => self.fork(),
            JOIN => self.join(),
            // EZTrace's OMPT module marks only the primary thread, and writes no fork.
            TEAM_BEGIN => {
                let is_fork = comm == UNDEFINED && self.thread.teams.forked.is_none() && self.by_eztrace();
                self.thread.teams.begins.push(is_fork);
                if is_fork { self.fork() } else { self.begin_body(comm, false) }
            }
            TEAM_END if self.thread.teams.begins.pop() == Some(true) => self.join(),
            TEAM_END => self.leave_team(),
            TASK_CREATE => self.fact(Fact::TaskCreate { task }),
            // Generation 0 is the thread's own part of the region. EZTrace writes no completions.
            TASK_SWITCH => {
                self.fact(Fact::TaskEnd { finished: generation == 0 && self.by_eztrace() });
                if generation != 0 {
                    self.fact(Fact::TaskBegin { task });
                }
            }
            TASK_COMPLETE => self.fact(Fact::TaskEnd { finished: true }),
            _ if comm == UNDEFINED => {}
            THREAD_CREATE => self.fact(Fact::ThreadCreate { thread }),
            THREAD_BEGIN => {
                self.thread.teams.key = Some(thread);
                self.fact(Fact::ThreadBegin { thread });
            }
            THREAD_END => self
                .process
                .teams
                .ended
                .extend(self.thread.teams.key.filter(|&key| key != thread).map(|key| (thread, key))),
            _ => {
                let thread = self.process.teams.ended.remove(&thread).unwrap_or(thread);
                self.fact(Fact::ThreadJoin { thread });
            }
        }
    }

    /// The region is the first that the primary thread enters as a member.
    fn fork(&mut self) {
        let (comm, body) = {
            let mut ahead = self.thread.ahead().take_while(|&(id, _)| !matches!(id, FORK | JOIN | TEAM_END));
            let comm = match self.event.id {
                FORK => ahead.find(|&(id, _)| id == TEAM_BEGIN).map(|(_, fields)| fields[0]),
                _ => None,
            };
            (comm.unwrap_or(UNDEFINED), ahead.next().filter(|&(id, _)| id == ENTER))
        };
        let region = match body {
            Some((_, fields)) => self.region(fields[0]).state,
            None => self.timeline.state(&StateSpec::new("parallel region", Class::Work)),
        };
        let teams = &mut self.process.teams;
        teams.forks += 1;
        let team = teams.forks;
        teams.open.insert(team, comm);
        teams.latest_of_comm.insert(comm, team);
        self.thread.teams.forks.push(team);
        self.thread.teams.forked = Some(team);
        self.fact(Fact::Fork { team, region });
    }

    fn join(&mut self) {
        self.thread.teams.forked = None;
        // With no fork, the timeline counts it.
        let team = self.thread.teams.forks.pop().unwrap_or(0);
        if let Some(comm) = self.process.teams.open.remove(&team) {
            self.process.teams.latest_of_comm.remove(&comm);
        }
        self.fact(Fact::Join { team });
    }

    fn begin_body(&mut self, comm: u64, implicit: bool) {
        let teams = &self.process.teams;
        let of_comm = teams.latest_of_comm.get(&comm).or(teams.open.keys().next_back()).copied();
        let team = self.thread.teams.forked.take().or(of_comm);
        self.thread.teams.memberships.push(Membership { team, implicit });
        if let Some(team) = team {
            self.fact(Fact::TeamBegin { team, size: self.archive.comm_size(comm) as u32 });
        }
    }

    pub fn begin_implicit_task(&mut self) {
        let teams = &mut self.thread.teams;
        if teams.forked.is_none() && teams.memberships.last().is_some_and(|membership| !membership.implicit) {
            teams.memberships.push(Membership { team: None, implicit: true });
        } else {
            self.begin_body(UNDEFINED, true);
        }
    }

    pub fn end_implicit_task(&mut self) {
        if self.thread.teams.memberships.last().is_some_and(|membership| membership.implicit) {
            self.leave_team();
        }
    }

    fn current_team(&self) -> Option<u64> {
        self.thread.teams.memberships.last()?.team.filter(|team| self.process.teams.open.contains_key(team))
    }

    fn end_body(&mut self) {
        if let Some(team) = self.current_team() {
            self.fact(Fact::TeamEnd { team });
        }
        if let Some(membership) = self.thread.teams.memberships.last_mut() {
            membership.team = None;
        }
    }

    fn leave_team(&mut self) {
        self.end_body();
        self.thread.teams.memberships.pop();
    }

    /// A team's barriers are known by their count, so one that some members lack would shift all that
    /// follow. Where only a role says that it is one, its members are those that are seen in it.
    pub fn team_barrier(&mut self, region: Region) {
        match self.current_team() {
            None => self.fact(Fact::Barrier { object: 0 }),
            Some(_) if region.role == Role::ImplicitBarrier && self.barrier_ends_the_body() => self.end_body(),
            Some(team) if region.is_named_barrier => self.fact(Fact::TeamBarrier { team }),
            Some(_) => self.fact(Fact::Barrier { object: region.state.index() as u64 }),
        }
    }

    /// Whether the thread leaves its team with nothing more to do, apart from tasks run in the barrier.
    fn barrier_ends_the_body(&self) -> bool {
        let role = |region| self.declared.regions.get(&region).map(|region| region.role);
        let mut left = false;
        for (id, [first, ..]) in self.thread.ahead() {
            match id {
                TEAM_END | THREAD_END => return true,
                LEAVE if role(first) == Some(Role::ImplicitTask) => return true,
                LEAVE if role(first) == Some(Role::ImplicitBarrier) => left = true,
                ENTER if left || role(first) == Some(Role::ImplicitBarrier) => return false,
                _ => {}
            }
        }
        false
    }
}
