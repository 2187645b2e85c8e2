//! `explain` against a brute force that applies the definitions to one nanosecond at a time.

use crate::support::codes::*;
use crate::support::script::{Script, WORLD, save_run};
use crate::support::*;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A thread that is a culprit during a stretch of time.
type Culprit = (usize, Range<u64>);

struct Frame {
    thread: usize,
    time: Range<u64>,
    path: Vec<String>,
    /// `None` for work.
    culprits: Option<Vec<Culprit>>,
}

/// Threads that all live from 0 to the end. A frame comes after those that it lies in.
#[derive(Default)]
struct Model {
    scripts: Vec<Script>,
    threads: usize,
    frames: Vec<Frame>,
    /// The frames that wait for the one lock, and who holds it when.
    lock_waits: Vec<usize>,
    holders: Vec<Culprit>,
}

fn under(path: &[String], name: &str) -> Vec<String> {
    [path, &[name.into()]].concat()
}

impl Model {
    fn frame(&mut self, thread: usize, time: Range<u64>, path: Vec<String>, culprits: Option<Vec<Culprit>>) -> usize {
        self.frames.push(Frame { thread, time, path, culprits });
        self.frames.len() - 1
    }

    /// A thread is a rank if there are several scripts.
    fn event(&mut self, thread: usize, time: u64, code: u64, params: &[u64]) {
        let (script, tid) = if self.scripts.len() > 1 { (thread, 1) } else { (0, 1 + thread as u64) };
        self.scripts[script].on(tid, time, code, params);
    }

    fn work(&mut self, random: &mut Rng, thread: usize, start: u64, path: &[String]) -> u64 {
        let function = random.u64(1..4);
        let end = start + random.u64(0..12);
        self.event(thread, start, FUNCTION_ENTRY, &[function]);
        self.event(thread, end, FUNCTION_EXIT, &[function]);
        self.frame(thread, start..end, under(path, &format!("{function:#x}")), None);
        end + random.u64(0..2)
    }

    /// No call waits for its partner, so the run also has what cannot really happen: cycles.
    fn mpi(random: &mut Rng) -> Self {
        let size = random.usize(2..6);
        let mut model = Self {
            scripts: Vec::from_iter((0..size as u64).map(|rank| Script::rank(rank, size as u64, 0))),
            threads: size,
            ..Self::default()
        };
        (0..size).for_each(|rank| model.event(rank, 0, RECORDER_SETUP, &[]));
        let base = ["Working".to_owned()];
        let mut now = vec![0; size];
        for tag in 0..12 {
            let starts = Vec::from_iter((0..size).map(|rank| model.work(random, rank, now[rank], &base)));
            now = Vec::from_iter(starts.iter().map(|start| start + random.u64(0..25)));
            let kind = random.usize(0..6);
            let root = random.usize(0..size);
            let until_entry = |ranks: &mut dyn Iterator<Item = usize>| {
                Some(Vec::from_iter(ranks.map(|rank| (rank, 0..starts[rank]))))
            };
            for rank in 0..size {
                let call = (starts[rank], now[rank]);
                let script = &mut model.scripts[rank];
                let (name, culprits) = match kind {
                    0..4 => {
                        script.collective(
                            call,
                            [MPI_BARRIER_BEGIN, MPI_BCAST_BEGIN, MPI_GATHER_BEGIN, MPI_SCAN_BEGIN][kind],
                            root as u64,
                        );
                        let awaits = |other: &usize| [true, *other == root, rank == root, *other < rank][kind];
                        (["Barrier", "Bcast", "Gather", "Scan"][kind], until_entry(&mut (0..size).filter(awaits)))
                    }
                    _ if rank != root && (kind == 4 || rank == (root + 1) % size) => {
                        script.send(call, root as u64, tag, 8);
                        ("Send", until_entry(&mut (starts[root] <= call.1).then_some(root).into_iter()))
                    }
                    4 => {
                        let senders = (0..size).filter(|&other| other != root);
                        senders.clone().for_each(|from| {
                            _ = script.at(call.0, MPI_IRECV, &[8, from as u64, tag, from as u64, WORLD])
                        });
                        for (time, code) in [(call.0, MPI_WAITALL_BEGIN), (call.1, MPI_WAITALL_END)] {
                            script.at(time, code, &[size as u64 - 1]);
                            senders.clone().for_each(|from| _ = script.at(time, MPI_FOLLOW_UP, &[from as u64]));
                        }
                        ("Waitall", until_entry(&mut senders.clone()))
                    }
                    _ if rank == root => {
                        script.receive(call, (root as u64 + 1) % size as u64, tag);
                        ("Recv", until_entry(&mut [(root + 1) % size].into_iter()))
                    }
                    _ => continue,
                };
                model.frame(rank, call.0..call.1, under(&base, &format!("MPI_{name}")), culprits);
            }
            if tag % 4 == 3 {
                let length = random.usize(2..=size);
                model.deadlock(random, &mut now[..length], 100 + tag);
            }
        }
        model
    }

    /// Each of some ranks receives from the one before it, and only then sends to the one after.
    fn deadlock(&mut self, random: &mut Rng, now: &mut [u64], tag: u64) {
        let ends = Vec::from_iter(now.iter().map(|start| start + random.u64(0..40)));
        for (rank, (start, &end)) in now.iter_mut().zip(&ends).enumerate() {
            let previous = (rank + ends.len() - 1) % ends.len();
            let next = (rank + 1) % ends.len();
            self.scripts[rank].receive((*start, end), previous as u64, tag).send((end, end), next as u64, tag, 8);
            self.frame(
                rank,
                *start..end,
                vec!["Working".into(), "MPI_Recv".into()],
                Some(vec![(previous, 0..ends[previous])]),
            );
            *start = end;
        }
    }

    fn openmp(random: &mut Rng) -> Self {
        let mut model = Self { scripts: vec![Script::default()], threads: 1, ..Self::default() };
        model.event(0, 0, RECORDER_SETUP, &[]);
        (0..2).fold(1, |now, _| {
            let start = model.work(random, 0, now, &["Working".into()]);
            model.region(random, 0, start, &["Working".into()])
        });
        for index in std::mem::take(&mut model.lock_waits) {
            model.frames[index].culprits = Some(model.holders.clone());
        }
        model
    }

    fn body(&mut self, random: &mut Rng, thread: usize, start: u64, path: &[String]) -> u64 {
        let now = self.work(random, thread, start, path);
        match random.u8(0..4) {
            0 | 1 if path.len() == 2 => self.region(random, thread, now, path),
            0 => now,
            _ => {
                let acquired = now + random.u64(0..15);
                self.event(thread, now, POMP_LOCK_WAIT, &[7]);
                self.event(thread, acquired, POMP_LOCK_ACQUIRED, &[7]);
                let wait = self.frame(thread, now..acquired, under(path, "OpenMP lock wait"), None);
                let released = self.work(random, thread, acquired, path);
                self.event(thread, released, POMP_LOCK_RELEASED, &[7]);
                self.lock_waits.push(wait);
                self.holders.push((thread, acquired..released));
                released
            }
        }
    }

    /// In an outermost region the primary thread creates tasks, which workers run as they wait.
    fn region(&mut self, random: &mut Rng, primary: usize, fork: u64, outer: &[String]) -> u64 {
        let id = self.threads as u64;
        let size = random.usize(2..4);
        let depth = outer.len() as u64;
        let members = Vec::from_iter([primary].into_iter().chain(self.threads..self.threads + size - 1));
        self.threads += size - 1;
        members[1..].iter().for_each(|&worker| self.event(worker, 0, 0x1, &[]));
        self.event(primary, fork, OMP_REGION_START, &[depth, 0, 0, id]);
        let path = under(outer, &format!("OpenMP region {depth}"));
        let waiting = under(outer, "OpenMP join wait");
        let mut bodies = Vec::new();
        let mut ends = Vec::new();
        for (number, &member) in (0..).zip(&members) {
            let begin = fork + 1 + random.u64(0..4);
            self.event(member, begin, OMP_MEMBER_ENTERS, &[id, number, size as u64]);
            bodies.push(self.frame(member, begin..0, path.clone(), None));
            ends.push(self.body(random, member, begin, &path));
        }
        let mut tasks = Vec::new();
        let mut free_at = ends.iter().max().unwrap() + 1;
        for _ in 0..if depth == 1 { random.usize(0..4) } else { 0 } {
            [POMP_TASK_CREATION_BEGIN, POMP_TASK_CREATION_END]
                .into_iter()
                .for_each(|code| self.event(primary, ends[0], code, &[]));
            tasks.push((members[random.usize(1..size)], free_at..free_at + random.u64(1..9)));
            free_at = tasks[tasks.len() - 1].1.end + random.u64(1..3);
        }
        if !tasks.is_empty() && random.bool() {
            self.event(primary, ends[0], POMP_TASK_WAIT_BEGIN, &[]);
            self.event(primary, free_at, POMP_TASK_WAIT_END, &[]);
            self.frame(primary, ends[0]..free_at, under(&path, "OpenMP task wait"), Some(tasks.clone()));
            ends[0] = free_at;
        }
        let join = free_at + random.u64(1..4);
        let at_work =
            Vec::from_iter(members.iter().zip(&ends).map(|(&member, &end)| (member, fork..end)).chain(tasks.clone()));
        for ((&member, &end), body) in members.iter().zip(&ends).zip(bodies) {
            self.frames[body].time.end = end;
            self.event(member, end, OMP_MEMBER_FINISHES, &[0]);
            self.frame(member, end..join, waiting.clone(), Some(at_work.clone()));
            if member != primary {
                self.frame(
                    member,
                    join..u64::MAX,
                    under(&outer[..1], "OpenMP idle"),
                    Some(vec![(primary, 0..u64::MAX)]),
                );
            }
        }
        for (runner, time) in tasks {
            self.event(runner, time.start, POMP_TASK_BEGIN, &[]);
            self.event(runner, time.end, POMP_TASK_END, &[]);
            self.frame(runner, time, under(&waiting, "OpenMP task"), None);
        }
        self.event(primary, join, OMP_REGION_END, &[]);
        join
    }
}

/// Keyed by table, column, thread and path.
type Figures = BTreeMap<(&'static str, Option<usize>, Vec<String>), f64>;

struct Instant {
    paths: Vec<Vec<String>>,
    culprits: Vec<BTreeSet<usize>>,
    works: Vec<bool>,
}

impl Instant {
    fn of(model: &Model, time: u64) -> Self {
        let top =
            |thread: usize| model.frames.iter().rfind(|frame| frame.thread == thread && frame.time.contains(&time));
        let culprits = |thread: usize| {
            let all = top(thread).into_iter().flat_map(|frame| frame.culprits.iter().flatten());
            all.filter(|(other, during)| *other != thread && during.contains(&time)).map(|culprit| culprit.0).collect()
        };
        Self {
            paths: (0..model.threads)
                .map(|thread| top(thread).map_or(vec!["Working".into()], |frame| frame.path.clone()))
                .collect(),
            culprits: (0..model.threads).map(culprits).collect(),
            works: (0..model.threads).map(|thread| top(thread).is_none_or(|frame| frame.culprits.is_none())).collect(),
        }
    }

    fn on_cycle(&self, thread: usize) -> bool {
        let spread = |reached: BTreeSet<usize>, _| {
            reached.iter().flat_map(|&one| &self.culprits[one]).chain(&reached).copied().collect()
        };
        (0..self.paths.len()).fold(self.culprits[thread].clone(), spread).contains(&thread)
    }

    fn pass_on(&self, waiter: usize, amount: f64, figures: &mut Figures) {
        for &culprit in &self.culprits[waiter] {
            let share = amount / self.culprits[waiter].len() as f64;
            match () {
                () if self.culprits[culprit].is_empty() => {
                    *figures.entry(("root_cause_ns", Some(culprit), self.paths[culprit].clone())).or_default() += share
                }
                () if self.on_cycle(culprit) => {
                    *figures.entry(("root_cause_ns", None, Vec::new())).or_default() += share
                }
                () => self.pass_on(culprit, share, figures),
            }
        }
    }
}

fn brute_force(model: &Model, window: Range<u64>) -> Figures {
    let mut figures = Figures::new();
    let mut on_path = 0;
    for now in window.rev().map(|time| Instant::of(model, time)) {
        for (thread, culprits) in now.culprits.iter().enumerate() {
            let (column, path) = match () {
                () if !culprits.is_empty() => ("wait_ns", now.paths[thread].clone()),
                () => (if now.works[thread] { "useful_ns" } else { "overhead_ns" }, Vec::new()),
            };
            *figures.entry((column, Some(thread), path)).or_default() += 1.0;
            for &culprit in culprits {
                *figures.entry(("direct_ns", Some(culprit), now.paths[culprit].clone())).or_default() +=
                    1.0 / culprits.len() as f64;
            }
            now.pass_on(thread, 1.0, &mut figures);
        }
        let hops = std::iter::successors(Some(on_path), |&thread| now.culprits[thread].first().copied());
        on_path = hops.take(model.threads + 1).find(|&thread| now.culprits[thread].is_empty()).unwrap_or(on_path);
        *figures.entry(("time_ns", None, now.paths[on_path].clone())).or_default() += 1.0;
    }
    figures
}

fn reported(tables: &Tables) -> Figures {
    let mut figures = Figures::new();
    let columns = [
        ("waits", "wait_ns"),
        ("thread_time", "useful_ns"),
        ("thread_time", "overhead_ns"),
        ("blame", "direct_ns"),
        ("blame", "root_cause_ns"),
        ("critical_path", "time_ns"),
    ];
    for (table, column) in columns {
        for row in tables.rows(table) {
            let thread = row["process"]
                .as_u64()
                .zip(row["thread"].as_u64())
                .map(|(process, thread)| (process + thread) as usize);
            let path = serde_json::from_value(row["path"].clone()).unwrap_or_default();
            *figures.entry((column, thread, path)).or_default() += row[column].as_f64().unwrap();
        }
    }
    figures
}

#[test]
fn waits_blame_and_the_critical_path_are_those_of_the_definitions() {
    let mut with_cycles = 0;
    for seed in 0..160 {
        let mut random = Rng::with_seed(seed);
        let mut model = if seed % 2 == 0 { Model::mpi(&mut random) } else { Model::openmp(&mut random) };
        let end = 1 + model.scripts.iter().flat_map(|script| &script.0).map(|event| event.0).max().unwrap();
        (0..model.threads).for_each(|thread| model.event(thread, end, RECORDER_SETUP, &[]));
        let window = if seed % 8 < 4 { 0..end } else { random.u64(0..end / 2)..random.u64(end / 2..end) };
        let sandbox = Sandbox::new();
        save_run(&sandbox, &model.scripts);
        let tables = sandbox
            .tables(&format!("explain run --clocks keep --begin {}ns --end {}ns", window.start, window.end), &[]);
        let ours = reported(&tables);
        let truth = brute_force(&model, window.clone());
        for key in ours.keys().chain(truth.keys()) {
            let [found, expected] = [&ours, &truth].map(|figures| figures.get(key).copied().unwrap_or(0.0));
            assert!((found - expected).abs() < 1.0, "seed {seed}: {key:?} is {found}, and should be {expected}");
        }
        let sum = |column: &str| ours.iter().filter(|figure| figure.0.0 == column).map(|figure| figure.1).sum::<f64>();
        let length = (window.end - window.start) as f64;
        assert_eq!(
            [sum("direct_ns"), sum("root_cause_ns"), sum("time_ns")],
            [sum("wait_ns"), sum("wait_ns"), length],
            "seed {seed}"
        );
        let lost = model.threads as f64 * length * (1.0 - tables.rows("efficiency")[0]["parallel"].as_f64().unwrap());
        assert!((lost - sum("wait_ns") - sum("overhead_ns")).abs() < 1e-6, "seed {seed}");
        with_cycles += u32::from(truth.contains_key(&("root_cause_ns", None, Vec::new())));
    }
    assert!(with_cycles > 5, "only {with_cycles} runs had a cycle");
}
