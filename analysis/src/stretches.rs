//! What each sample weighs.
//!
//! A stretch is a thread's work between two recorded events, and its length is exact. The samples in
//! a long one share it equally. Short ones seldom hold a sample, so those of one thread with the
//! same call path and the same next call are pooled, and the pool's samples share all its time. A thread
//! may end before it has had any sample, so the first stretches of all that a process starts can be pooled too.
//!
//! ```text
//! work      [──●────●────●──]  [─] [─●] [─] [──] [●─] [─]
//!              a third each      one pool: each sample stands for half of it
//! ```

use rustc_hash::FxHashMap;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Location, Nanos, PerLocation};

/// Two samples, at the slowest tick that Linux has.
const LONG: Nanos = 20_000_000;
const MOST_SAMPLES_IN_STRETCH: usize = 1024;

pub type PoolId = u32;

/// What a stretch turns out to consist of.
#[derive(Clone, Copy)]
pub enum Piece {
    /// `visits` is in how many unbroken series its samples came, which sets how uncertain they are.
    Timed {
        path: PathId,
        time: Nanos,
        samples: u32,
        visits: u32,
    },
    /// The whole of a short stretch, and then each sample in it.
    Pooled {
        pool: PoolId,
        time: Nanos,
    },
    PoolSample {
        pool: PoolId,
        path: PathId,
    },
}

pub struct Pool {
    pub location: Location,
    frame: PathId,
    next: PathId,
    pub time: Nanos,
    pub samples: u64,
}

impl Pool {
    /// What one of its samples stands for.
    pub fn weight(&self) -> f64 {
        self.time as f64 / self.samples as f64
    }

    /// Where its time goes if it has no sample. Outside any state, that is the function that makes the next call.
    pub fn path_without_samples(&self, catalog: &Catalog) -> PathId {
        if self.frame == PathId::ROOT { catalog[self.next].parent } else { self.frame }
    }
}

#[derive(Default)]
struct OpenStretch {
    /// The thread has had a sample. Until then, no time is pooled.
    is_sampled: bool,
    samples: Vec<PathId>,
    blocked: Vec<(PathId, Nanos)>,
    /// While it shares the pools of this process's new threads; and its time so far.
    young_in: Option<Location>,
    age: Nanos,
}

#[derive(Default)]
pub struct Stretches {
    open: PerLocation<OpenStretch>,
    pub pools: Vec<Pool>,
    pool_ids: FxHashMap<(Location, PathId, PathId), PoolId>,
}

impl Stretches {
    pub fn note_new_thread(&mut self, thread: Location, process: Location) {
        self.open.of(thread).young_in = Some(process);
    }

    /// For a process, so that its new threads are pooled from the start.
    pub fn note_sampled(&mut self, process: Location) {
        self.open.of(process).is_sampled = true;
    }

    /// Says whether the stretch should now be closed, so that its samples take no more memory.
    pub fn add_sample(&mut self, location: Location, path: PathId) -> bool {
        let open = self.open.of(location);
        open.is_sampled = true;
        open.samples.push(path);
        open.samples.len() >= MOST_SAMPLES_IN_STRETCH
    }

    /// Likewise.
    pub fn add_blocked(&mut self, location: Location, path: PathId, time: Nanos) -> bool {
        let open = self.open.of(location);
        open.is_sampled = true;
        open.blocked.push((path, time));
        open.blocked.len() >= MOST_SAMPLES_IN_STRETCH
    }

    /// Ends a stretch of work in `frame`, which `next` follows.
    #[inline(always)]
    pub fn close(&mut self, location: Location, frame: PathId, next: PathId, time: Nanos, mut out: impl FnMut(Piece)) {
        let open = self.open.of(location);
        open.age = open.age.saturating_add(time);
        if open.is_sampled || open.young_in.is_some() {
            self.divide(location, frame, next, time, out);
        } else {
            out(Piece::Timed { path: frame, time, samples: 0, visits: 0 });
        }
    }

    #[inline(never)]
    fn divide(&mut self, location: Location, frame: PathId, next: PathId, time: Nanos, mut out: impl FnMut(Piece)) {
        let open = self.open.of(location);
        let young_in = open.young_in.filter(|_| open.age < LONG);
        let young_in = young_in.filter(|&process| self.open.of(process).is_sampled);
        let open = self.open.of(location);
        if !open.is_sampled && young_in.is_none() {
            return out(Piece::Timed { path: frame, time, samples: 0, visits: 0 });
        }
        let mut running = time;
        for (path, blocked) in open.blocked.drain(..) {
            let time = blocked.min(running);
            running -= time;
            out(Piece::Timed { path, time, samples: 0, visits: 0 });
        }
        if running < LONG {
            let pool = *self.pool_ids.entry((young_in.unwrap_or(location), frame, next)).or_insert_with(|| {
                self.pools.push(Pool { location, frame, next, time: 0, samples: 0 });
                self.pools.len() as PoolId - 1
            });
            self.pools[pool as usize].time += running;
            self.pools[pool as usize].samples += open.samples.len() as u64;
            out(Piece::Pooled { pool, time: running });
            open.samples.drain(..).for_each(|path| out(Piece::PoolSample { pool, path }));
        } else if open.samples.is_empty() {
            out(Piece::Timed { path: frame, time: running, samples: 0, visits: 0 });
        } else {
            share_equally(&open.samples, running, out);
            open.samples.clear();
        }
    }
}

/// The pieces add up to `time` exactly.
fn share_equally(samples: &[PathId], time: Nanos, mut out: impl FnMut(Piece)) {
    let mut series = Vec::from_iter(samples.chunk_by(PathId::eq).map(|series| (series[0], series.len())));
    series.sort_unstable();
    let time_of = |count: usize| (u128::from(time) * count as u128 / samples.len() as u128) as Nanos;
    let mut before = 0;
    for same_path in series.chunk_by(|a, b| a.0 == b.0) {
        let count: usize = same_path.iter().map(|series| series.1).sum();
        let time = time_of(before + count) - time_of(before);
        out(Piece::Timed { path: same_path[0].0, time, samples: count as u32, visits: same_path.len() as u32 });
        before += count;
    }
}
