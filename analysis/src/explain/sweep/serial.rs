//! Serial code: the time in which one thread of a process has work, and the others have none.

use super::Sweep;
use crate::explain::sets::fixed_point;
use tracemill_model::{PathId, WaitKind};
use tracemill_sdk::{Location, Nanos};

#[derive(Default)]
pub struct Process {
    /// Its threads that are not idle. One that waits at a barrier or a lock has work.
    with_work: u32,
    /// How long that has been 1, as of `since`.
    serial: Nanos,
    since: Nanos,
    pool_workers: u32,
    most_pool_workers: u32,
    pub first_device: Option<Location>,
}

impl Process {
    #[inline]
    pub fn serial_time(&self, now: Nanos) -> Nanos {
        self.serial + if self.with_work == 1 { now - self.since } else { 0 }
    }
}

impl Sweep {
    pub(super) fn set_has_work(&mut self, location: Location, has_work: bool) {
        if std::mem::replace(&mut self.threads[location.index()].has_work, has_work) != has_work {
            let process = self.processes.of(self.process_of[location.index()]);
            process.serial = process.serial_time(self.now);
            process.since = self.now;
            process.with_work = if has_work { process.with_work + 1 } else { process.with_work - 1 };
        }
    }

    /// A runtime starts its workers at the first region that needs them, but their cores were idle before.
    /// Where stacks tell what the primary thread did meanwhile, that time counts as the worker's wait for it,
    /// as it would between two regions. Returns that wait.
    pub(super) fn join_pool(&mut self, worker: Location, primary: Location) -> Nanos {
        self.threads[worker.index()].is_pool_worker = true;
        self.threads[worker.index()].is_in_team = true;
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
        let waited = born - first;
        self.threads[worker.index()].life.iter_mut().for_each(|life| life.start = first);
        let account = self.accounts.id(worker, PathId::ROOT);
        self.accounts.get(account).add_wait(WaitKind::SerialIdleness, waited, true);
        self.wait_map.iter_mut().for_each(|map| map.add(worker, first..born));
        self.blame_past(primary, waited, first..born);
        waited
    }

    pub(super) fn leave_pool(&mut self, location: Location) {
        let is_pool_worker = std::mem::take(&mut self.threads[location.index()].is_pool_worker);
        self.processes.of(self.process_of[location.index()]).pool_workers -= u32::from(is_pool_worker);
    }

    /// Shares some waiting among all that a thread has done so far.
    fn blame_past(&mut self, culprit: Location, waited: Nanos, during: std::ops::Range<Nanos>) {
        self.charge(culprit, PathId::ROOT);
        let ids = self.accounts.by_location.of(culprit).clone();
        let times = Vec::from_iter(ids.iter().map(|&id| {
            let account = self.accounts.get(id);
            account.useful + account.overhead + account.waited()
        }));
        let whole: Nanos = times.iter().sum();
        for (id, time) in ids.into_iter().zip(times).filter(|past| past.1 > 0) {
            let amount = fixed_point(waited as f64 * time as f64 / whole as f64);
            let account = self.accounts.get(id);
            account.direct += amount;
            account.root_cause += amount;
            account.most_waiters = account.most_waiters.max(1.0);
            if amount > account.worst.0 {
                account.worst = (amount, during.clone());
            }
            *self.accounts.by_site.entry((id, (PathId::ROOT, WaitKind::SerialIdleness))).or_default() += amount;
        }
    }
}
