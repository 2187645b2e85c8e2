//! What the sweep hands on: each track with its role, and the workers with their time.

use super::Sweep;
use crate::explain::accounts::{Accounts, FRACTION_BITS};
use crate::explain::causes::Steps;
use crate::explain::history::History;
use crate::explain::result::{ThreadTime, Times, Who};
use crate::explain::roles::{self, Conduct, Role};
use crate::explain::{Findings, Track, rank_of};
use tracemill_model::Catalog;
use tracemill_sdk::{Location, LocationKind, Nanos};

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

impl Sweep {
    pub fn finish(mut self, catalog: &Catalog, duration: Nanos) -> (Findings, Option<History>, Steps) {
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
                active_until: thread.active_until,
                has_states_or_facts: thread.is_seen,
                is_in_team: thread.is_in_team,
                drives: thread.drives,
                ran_commands: thread.ran_commands,
                samples: thread.samples,
                times,
                awaited,
            });
        }
        let cast = roles::assign(&conducts);
        self.activity.has_unseen_work = cast.has_unseen_work;
        let mut tracks = Vec::new();
        let mut left_out = 0;
        for (conduct, role) in conducts.into_iter().zip(cast.roles) {
            let Conduct { location, life, active_until, times, .. } = conduct;
            let Some(role) = role else {
                left_out += u64::from(conduct.is_thread && !life.is_empty());
                continue;
            };
            self.activity.samples += conduct.samples;
            // A profile does not tell when a thread or a queue ended, so it lasts as long as it does anything.
            let needed_until = if role.is_measured() { life.end } else { active_until.max(life.start) };
            tracks.push(Track { location, role, life, needed_until, times });
        }
        tracks.sort_by_key(|track| rank_of(catalog, track.location));
        let crews = self.crew_times(catalog, &tracks);
        let findings = Findings {
            devices: self.devices.finish(catalog, &self.accounts, duration),
            accounts: self.accounts,
            items: self.items,
            activity: self.activity,
            tracks,
            crews,
            left_out,
            window: self.window.start..self.now,
        };
        (findings, self.history, self.steps)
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
