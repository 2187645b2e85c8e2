//! The threads of a runtime's pool, which wait for their primary thread between its regions.

use super::Sweep;
use crate::explain::accounts::AccountId;
use crate::explain::sets::fixed_point;
use std::ops::Range;
use tracemill_model::{PathId, WaitKind};
use tracemill_sdk::{Location, Nanos};

/// The time before a worker began, in which its core waited for the primary thread.
pub struct LateStart {
    worker: Location,
    during: Range<Nanos>,
    /// What the primary thread had done by then, with the share of each.
    blamed: Vec<(AccountId, f64)>,
}

impl Sweep {
    /// A runtime starts its workers at the first region that needs them, but their cores were idle before.
    /// Where stacks tell what the primary thread did meanwhile, that time counts as the worker's wait for it,
    /// as it would between two regions. Returns that wait.
    pub(super) fn join_pool(&mut self, worker: Location, primary: Location) -> Nanos {
        self.make_member(worker);
        self.threads[worker.index()].is_pool_worker = true;
        self.threads[worker.index()].is_in_team = true;
        let mut pool = std::mem::take(&mut self.threads[primary.index()].pool);
        // Ended workers are dropped whenever the list has doubled.
        if pool.len().is_power_of_two() {
            pool.retain(|other| self.threads[other.index()].is_pool_worker);
        }
        pool.push(worker);
        self.threads[primary.index()].pool = pool;
        let process = self.processes.of(self.process_of[worker.index()]);
        process.pool_workers += 1;
        let enlarges_pool = process.pool_workers > process.most_pool_workers;
        process.most_pool_workers = process.most_pool_workers.max(process.pool_workers);
        let [born, first] = [worker, primary].map(|thread| Some(self.threads[thread.index()].life.as_ref()?.start));
        let Some((born, first)) = born.zip(first).filter(|(born, first)| first < born) else { return 0 };
        if !enlarges_pool || self.threads[primary.index()].place.is_some() || !self.threads[primary.index()].has_stacks
        {
            return 0;
        }
        let blamed = self.past_of(primary);
        self.late_starts.push(LateStart { worker, during: first..born, blamed });
        born - first
    }

    pub(super) fn leave_pool(&mut self, location: Location) {
        let is_pool_worker = std::mem::take(&mut self.threads[location.index()].is_pool_worker);
        self.processes.of(self.process_of[location.index()]).pool_workers -= u32::from(is_pool_worker);
    }

    /// While a primary thread is not busy itself, its pool has nothing to wait for, and leaves the cores to others.
    pub(super) fn update_pool_of(&mut self, primary: Location) {
        for index in 0..self.threads[primary.index()].pool.len() {
            let worker = self.threads[primary.index()].pool[index];
            let thread = &self.threads[worker.index()];
            let idles = thread.waiting.filter(|waiting| waiting.kind == WaitKind::SerialIdleness);
            if idles.is_some_and(|waiting| waiting.counts != self.wait_counts(worker)) {
                self.change(worker, PathId::ROOT, |_| {});
            }
        }
    }

    fn past_of(&mut self, thread: Location) -> Vec<(AccountId, f64)> {
        self.charge(thread, PathId::ROOT);
        let mut times = Vec::new();
        for &id in self.accounts.by_location.of(thread).iter() {
            let account = &self.accounts.all[id as usize];
            times.push((id, (account.useful + account.overhead + account.waited() + account.uncounted()) as f64));
        }
        times.retain(|&(_, time)| time > 0.0);
        let whole: f64 = times.iter().map(|&(_, time)| time).sum();
        times.into_iter().map(|(id, time)| (id, time / whole)).collect()
    }

    /// For a run whose workers are threads. Where they are cores, that time is idle like any other.
    pub(super) fn book_late_starts(&mut self) {
        for LateStart { worker, during, blamed } in std::mem::take(&mut self.late_starts) {
            let waited = during.end - during.start;
            self.threads[worker.index()].life.iter_mut().for_each(|life| life.start = during.start);
            let account = self.accounts.id(worker, PathId::ROOT);
            self.accounts.get(account).add_wait(WaitKind::SerialIdleness, waited, true);
            self.wait_map.iter_mut().for_each(|map| map.add_to_first_step(worker, during.clone()));
            for (id, share) in blamed {
                let site = (PathId::ROOT, WaitKind::SerialIdleness);
                self.accounts.blame(id, site, fixed_point(waited as f64 * share), during.clone());
            }
        }
    }
}
