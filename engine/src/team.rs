//! Shares out numbered tasks among threads and, in an MPI job, among its ranks.

use crate::cluster::Cluster;
use anyhow::{Context, Result, bail};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use tracemill_model::Stored;

#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub threads: usize,
    /// Only if it has several ranks. All of them must make the same calls here, in the same order.
    pub cluster: Option<&'a Cluster>,
}

impl Team<'_> {
    pub const ALONE: Self = Self { threads: 1, cluster: None };

    pub fn rank(self) -> usize {
        self.cluster.map_or(0, Cluster::rank)
    }

    pub fn size(self) -> usize {
        self.cluster.map_or(1, Cluster::size)
    }

    /// A number that all ranks agree on, and that is no less than their threads together.
    pub fn most_threads(self) -> Result<usize> {
        let Some(cluster) = self.cluster else { return Ok(self.threads) };
        Ok(cluster.exchange(Ok(self.threads))?.into_iter().fold(1, usize::max) * self.size())
    }

    /// Every rank gets the results of all tasks, in order.
    pub fn map<T: Stored + Send>(self, count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.map_with(count, || (), |(), task| work(task))
    }

    /// Likewise, and each thread keeps one state for all its tasks.
    pub fn map_with<S, T: Stored + Send>(
        self,
        count: usize,
        new_state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let own = Vec::from_iter((self.rank()..count).step_by(self.size()));
        let results = on_threads(self.threads, &own, new_state, |state, &task| work(state, task));
        let Some(cluster) = self.cluster else { return results };
        let mut by_rank = Vec::from_iter(cluster.exchange(results)?.into_iter().map(Vec::into_iter));
        (0..count).map(|task| by_rank[task % self.size()].next().context("a rank left out some of its work")).collect()
    }

    /// What rank 0 gives.
    pub fn broadcast<T: Stored>(self, value: Option<T>) -> Result<Option<T>> {
        let Some(cluster) = self.cluster else { return Ok(value) };
        Ok(cluster.exchange(Ok(value))?.swap_remove(0))
    }

    pub fn check_agreement<T: Stored + PartialEq>(self, what: &str, own: T) -> Result<()> {
        let Some(cluster) = self.cluster else { return Ok(()) };
        let all = cluster.exchange(Ok(own))?;
        match all.iter().position(|other| *other != all[0]) {
            Some(rank) => bail!(
                "ranks 0 and {rank} of this job see different {what}; the run must be complete, and on a shared file system"
            ),
            None => Ok(()),
        }
    }
}

/// The result of each task, or else the failure of the first that fails. Each thread keeps one state for all its tasks.
pub fn on_threads<S, Task: Sync, T: Send>(
    threads: usize,
    tasks: &[Task],
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &Task) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work_through = || {
        let mut state = None;
        let mut done = Vec::new();
        loop {
            let position = next.fetch_add(1, Relaxed);
            let Some(task) = tasks.get(position) else { return done };
            let outcome = work(state.get_or_insert_with(&new_state), task);
            // All lower tasks have been taken, so the first failure is the same for any number of threads.
            if outcome.is_err() {
                next.store(tasks.len(), Relaxed);
            }
            done.push((position, outcome));
        }
    };
    let mut done = thread::scope(|scope| {
        // A thread that the system refuses only makes the rest take longer.
        let start = |_| thread::Builder::new().spawn_scoped(scope, work_through).ok();
        let others = Vec::from_iter((1..threads.min(tasks.len())).map_while(start));
        let mut done = work_through();
        others.into_iter().for_each(|other| done.extend(joined(other)));
        done
    });
    done.sort_by_key(|&(position, _)| position);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

pub fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
