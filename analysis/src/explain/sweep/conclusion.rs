//! What the sweep hands on: each track with its role, and the workers with their time.

use super::Sweep;
use crate::explain::accounts::{Accounts, FRACTION_BITS};
use crate::explain::causes::Steps;
use crate::explain::history::History;
use crate::explain::result::{ThreadTime, Times, Who};
use crate::explain::roles::{self, Conduct, Role, Structure};
use crate::explain::{Findings, Track, Trail, rank_of, wait_map};
use tracemill_model::{Catalog, WaitKind};
use tracemill_sdk::{Location, LocationKind, Nanos};

pub struct Swept {
    pub findings: Findings,
    pub history: Option<History>,
    pub steps: Steps,
    pub wait_map: Option<wait_map::Collector>,
    pub trail: Option<Trail>,
}

/// A location's own time, and its direct blame.
fn times_of(accounts: &mut Accounts, location: Location) -> (Times, Nanos) {
    let mut times = Times::default();
    let mut blame = 0;
    for &id in accounts.by_location.of(location).iter() {
        let account = &accounts.all[id as usize];
        times.useful += account.useful;
        times.overhead += account.overhead;
        times.untraced += account.untraced;
        times.wait += account.waited();
        times.uncounted += account.uncounted();
        blame += account.direct;
    }
    (times, (blame >> FRACTION_BITS).try_into().unwrap_or(Nanos::MAX))
}

fn slept_by(accounts: &mut Accounts, location: Location) -> Nanos {
    let waits = accounts.by_location.of(location).iter().flat_map(|&id| &accounts.all[id as usize].waits);
    waits.filter(|wait| wait.kind == WaitKind::Sleep).map(|wait| wait.uncounted).sum()
}

impl Sweep {
    fn conducts(&mut self, catalog: &Catalog) -> Vec<Conduct> {
        let mut conducts = Vec::new();
        for (location, thread) in (0..).map(Location).zip(&self.threads) {
            let Some(life) = thread.life.clone().filter(|life| !life.is_empty() || self.now == self.window.start)
            else {
                continue;
            };
            let (times, awaited) = times_of(&mut self.accounts, location);
            conducts.push(Conduct {
                location,
                is_thread: catalog[location].kind == LocationKind::Thread,
                workers_of_process: catalog.workers_at(location),
                life,
                has_states_or_facts: thread.is_seen,
                is_member: thread.is_member,
                is_in_team: thread.is_in_team,
                leads: thread.has_children || (thread.creator.is_none() && catalog[location].number == 0),
                drives: thread.drives,
                serves: thread.serves,
                ran_commands: thread.ran_commands,
                samples: thread.samples,
                times,
                slept: slept_by(&mut self.accounts, location),
                busy_time: thread.busy_time + thread.busy_since.map_or(0, |since| self.now - since),
                awaited,
            });
        }
        conducts
    }

    pub fn finish(mut self, catalog: &Catalog, duration: Nanos) -> Swept {
        let conducts = self.conducts(catalog);
        let structure = Structure {
            has_loose_waits: self.activity.has_loose_waits,
            has_crews: !self.crews.is_empty(),
            most_members: self.cores.most_members,
            length: self.now - self.window.start,
        };
        let cast = roles::assign(&conducts, &structure);
        self.activity.has_unseen_work = cast.has_unseen_work;
        let occupancy = cast.workers_are_cores.then(|| self.finish_cores(cast.paced_threads));
        match &occupancy {
            Some(occupancy) => occupancy.book(&mut self.accounts),
            None => {
                self.book_late_starts();
                self.count_sleeps_of_members_as_work();
            }
        }
        let mut tracks = Vec::new();
        let mut left_out = 0;
        for (Conduct { location, is_thread, life, samples, .. }, role) in conducts.into_iter().zip(cast.roles) {
            let Some(role) = role else {
                left_out += u64::from(is_thread && !life.is_empty());
                continue;
            };
            self.activity.samples += samples;
            let thread = &self.threads[location.index()];
            let life = thread.life.clone().unwrap_or(life);
            // A profile does not tell when a thread or a queue ended, so it lasts as long as it does anything.
            let is_whole = role.is_measured() || role == Role::Coordinator;
            let needed_until = if is_whole { life.end } else { thread.active_until.max(life.start) };
            let (times, _) = times_of(&mut self.accounts, location);
            tracks.push(Track { location, role, group: Location(thread.group), life, needed_until, times });
        }
        tracks.sort_by_key(|track| rank_of(catalog, track.location));
        self.steps.counter = self.counted_calls.of_steps(catalog, self.now - self.window.start);
        let crews = self.crew_times(catalog, &tracks);
        let findings = Findings {
            devices: self.devices.finish(catalog, &self.accounts, duration),
            accounts: self.accounts,
            items: self.items,
            activity: self.activity,
            tracks,
            crews,
            occupancy,
            creators: self.threads.iter().map(|thread| thread.creator).collect(),
            left_out,
            window: self.window.start..self.now,
        };
        Swept { findings, history: self.history, steps: self.steps, wait_map: self.wait_map, trail: self.trail }
    }

    fn crew_times(&self, catalog: &Catalog, tracks: &[Track]) -> Vec<ThreadTime> {
        let mut waits = vec![0; self.crews.len()];
        for track in tracks {
            if let Some(place) = self.threads[track.location.index()].place {
                waits[place.crew] += track.times.wait;
            }
        }
        let mut all = Vec::new();
        for (crew, wait) in self.crews.iter().zip(waits) {
            let Some(life) = crew.life.clone() else { continue };
            let hidden = crew.hidden.min(wait);
            let overhead = (life.end - life.start).saturating_sub(crew.useful + crew.untraced + (wait - hidden));
            let times = Times { useful: crew.useful, overhead, untraced: crew.untraced, wait, hidden, uncounted: 0 };
            all.push(ThreadTime { who: Who::new(catalog, crew.location), role: Role::Worker, times, life });
        }
        all
    }
}
