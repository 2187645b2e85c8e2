//! Random programs with every kind of wait, against the definitions: each thread carries the whole
//! profile of its critical path, and a second clock.

use super::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use tracemill_timeline::script::envelope;

const FUNCTIONS: [&str; 4] = ["a", "b", "c", "d"];
const WHAT_IF: [&str; 3] = ["a=0", "b=2.5", "kernel=0.5"];

type Profile = BTreeMap<&'static str, f64>;

#[derive(Clone, Default)]
struct Thread {
    now: u64,
    what_if: f64,
    profile: Profile,
}

/// A thread begins or ends a wait for a signal, at the end of this path.
struct Turn {
    thread: usize,
    stops: bool,
    at: Thread,
}

struct Simulation {
    random: Rng,
    script: Script,
    has_ranks: bool,
    threads: Vec<Thread>,
    /// By site, its waiting and its excess.
    sites: BTreeMap<&'static str, (f64, Profile)>,
    held_up: Profile,
    turns: Vec<Turn>,
    last_id: u64,
}

impl Simulation {
    fn on(&mut self, thread: usize) -> &mut Script {
        if self.has_ranks { self.script.rank(thread as u32) } else { self.script.thread(thread as u64) }
    }

    fn now(&self, thread: usize) -> u64 {
        self.threads[thread].now
    }

    fn fact(&mut self, thread: usize, fact: Fact) {
        let now = self.now(thread);
        self.on(thread).fact(now, fact);
    }

    fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn pass(&mut self, thread: usize, name: &'static str, time: u64) {
        let factor = WHAT_IF.iter().find_map(|what_if| what_if.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
        let thread = &mut self.threads[thread];
        thread.now += time;
        thread.what_if += time as f64 * factor.unwrap_or(1.0);
        *thread.profile.entry(name).or_default() += time as f64;
    }

    /// Lengths are long and random, so that no two threads arrive together.
    fn work(&mut self, thread: usize) -> (&'static str, std::ops::Range<u64>) {
        let name = FUNCTIONS[self.random.usize(..FUNCTIONS.len())];
        let start = self.now(thread);
        let end = start + self.random.u64(2_000_000..1_000_000_000);
        self.pass(thread, name, end - start);
        self.on(thread).work(name, start..end);
        (name, start..end)
    }

    fn depend(&mut self, thread: usize, site: &'static str, on: &[Thread]) {
        let waiter = &mut self.threads[thread];
        waiter.what_if = on.iter().map(|other| other.what_if).fold(waiter.what_if, f64::max);
        let Some(last) = on.iter().max_by_key(|other| other.now).filter(|last| last.now > waiter.now) else { return };
        if site == "condition" {
            self.turns.push(Turn { thread, stops: true, at: waiter.clone() });
            self.turns.push(Turn { thread, stops: false, at: last.clone() });
        } else if site != "lock" {
            let (waited, excess) = self.sites.entry(site).or_default();
            *waited += (last.now - waiter.now) as f64;
            last.profile.iter().for_each(|(name, time)| *excess.entry(name).or_default() += time);
            waiter.profile.iter().for_each(|(name, time)| *excess.entry(name).or_default() -= time);
        }
        waiter.now = last.now;
        waiter.profile = last.profile.clone();
    }

    /// A call that waits for these, and then has some overhead.
    fn wait(&mut self, thread: usize, site: &'static str, on: &[Thread], facts: [Option<Fact>; 2], overhead: u64) {
        let start = self.now(thread);
        self.depend(thread, site, on);
        self.pass(thread, site, overhead);
        let end = self.now(thread);
        self.on(thread).wait(site, start..end, facts[0], facts[1]);
    }

    fn overhead(&mut self) -> u64 {
        self.random.u64(1..1000)
    }

    fn two(&mut self) -> [usize; 2] {
        let count = self.threads.len();
        let first = self.random.usize(..count);
        [first, (first + self.random.usize(1..count)) % count]
    }

    fn collective(&mut self, operation: Operation) {
        let entries = self.threads.clone();
        let root = self.random.usize(..entries.len());
        let communicator = tracemill_timeline::script::WORLD;
        let fact = Fact::Collective { communicator, operation, root: Some(root as u32), bytes: 8 };
        for rank in 0..entries.len() {
            let awaited = match operation {
                Operation::Broadcast => &entries[root..=root],
                Operation::Reduce if rank != root => &[],
                Operation::Scan => &entries[..rank],
                _ => &entries,
            };
            let overhead = self.overhead();
            self.wait(rank, operation.name(), awaited, [Some(fact), None], overhead);
        }
    }

    /// A send that does not block depends on nothing. One that does is only known to if it waited.
    fn message(&mut self, blocks: bool) {
        let [from, to] = self.two();
        let [sender, receiver] = [from, to].map(|rank| self.threads[rank].clone());
        let request = (!blocks).then(|| self.id());
        let send = Fact::Send { request, envelope: envelope(to as u32), bytes: 8, stamped_late: false };
        let awaited = Vec::from_iter((blocks && receiver.now > sender.now).then_some(receiver));
        let overhead = self.overhead();
        self.wait(
            from,
            "send",
            &awaited,
            [Some(send), request.map(|_| Fact::Complete { request, received: None })],
            overhead,
        );
        let post = Fact::Post { request: None, envelope: Some(envelope(from as u32)) };
        self.wait(
            to,
            "recv",
            &[sender],
            [Some(post), Some(Fact::Complete { request: None, received: None })],
            overhead + 1,
        );
    }

    fn signal(&mut self, from: usize, to: usize) {
        let object = self.id();
        self.fact(from, Fact::Signal { object, broadcast: false });
        let overhead = self.overhead();
        self.wait(to, "condition", &[self.threads[from].clone()], [None, Some(Fact::Woken { object })], overhead);
    }

    fn barrier(&mut self, site: &'static str, fact: Fact) {
        let entries = self.threads.clone();
        for thread in 0..entries.len() {
            let overhead = self.overhead();
            self.wait(thread, site, &entries, [Some(fact), None], overhead);
        }
    }

    fn lock(&mut self) {
        let lock = self.id();
        let kind = LockKind::Mutex;
        let mut order = Vec::from_iter(0..self.threads.len());
        order.sort_by_key(|&thread| self.now(thread));
        let mut released = Vec::new();
        let mut holdings = Vec::<(&str, std::ops::Range<u64>)>::new();
        for thread in order {
            for (name, held) in &holdings {
                *self.held_up.entry(name).or_default() +=
                    held.end.saturating_sub(held.start.max(self.now(thread))) as f64;
            }
            self.wait(
                thread,
                "lock",
                &released,
                [Some(Fact::LockWait { lock, kind }), Some(Fact::LockAcquire { lock, kind })],
                0,
            );
            holdings.push(self.work(thread));
            self.fact(thread, Fact::LockRelease { lock, kind });
            released = vec![self.threads[thread].clone()];
        }
    }

    fn task(&mut self) {
        let [creator, runner] = self.two();
        let task = self.id();
        self.fact(creator, Fact::TaskCreate { task });
        self.signal(creator, runner);
        self.fact(runner, Fact::TaskBegin { task });
        self.signal(runner, creator);
        self.work(creator);
        self.work(runner);
        self.fact(runner, Fact::TaskEnd { finished: true });
        let overhead = self.overhead();
        let facts = [Some(Fact::TaskWait { descendants: false }), None];
        self.wait(creator, "taskwait", &[self.threads[runner].clone()], facts, overhead);
    }

    fn region(&mut self) {
        let team = self.id();
        let size = self.threads.len() as u32;
        let fork = self.threads[0].clone();
        self.on(0).at(fork.now, move |timeline, at| {
            let region = timeline.state(&StateSpec::new("region", Class::Work));
            timeline.fact(at, Fact::Fork { team, region });
        });
        // The process is location 0, and its first thread location 1.
        let idle = Fact::Idle { primary: tracemill_sdk::Location(1) };
        for thread in 0..self.threads.len() {
            if thread > 0 && self.now(thread) < fork.now {
                self.wait(thread, "idle", std::slice::from_ref(&fork), [Some(idle), None], 0);
            }
            self.depend(thread, "idle", std::slice::from_ref(&fork));
            self.fact(thread, Fact::TeamBegin { team, size });
            self.work(thread);
        }
        self.barrier("team barrier", Fact::TeamBarrier { team });
        (0..self.threads.len()).for_each(|thread| _ = self.work(thread));
        self.barrier("end", Fact::TeamEnd { team });
        self.fact(0, Fact::Join { team });
    }

    fn device(&mut self) {
        let [thread, _] = self.two();
        let start = self.now(thread);
        let end = start + self.random.u64(1..500_000_000);
        self.on(thread).enter(start, "finish", Class::Wait).at(start, move |timeline, at| {
            let device = timeline.location(at.location, LocationKind::Queue, "");
            let kernel = timeline.state(&StateSpec::new("kernel", Class::Work));
            timeline.fact(at.on(device), Fact::Command(Command::new(kernel, end)));
            timeline.fact(at, Fact::DeviceWait { device });
        });
        self.on(thread).leave(end);
        self.pass(thread, "kernel", end - start);
        *self.held_up.entry("kernel").or_default() += (end - start) as f64;
    }

    fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let threads = vec![Thread::default(); random.usize(2..6)];
        let has_ranks = seed.is_multiple_of(2);
        // Threads either run regions, or signal each other.
        let has_regions = seed % 4 == 1;
        let (script, sites, held_up, turns) = Default::default();
        let mut run = Self { random, script, has_ranks, threads, sites, held_up, turns, last_id: 0 };
        for _ in 0..12 {
            (0..run.threads.len()).for_each(|thread| _ = run.work(thread));
            match (has_ranks, run.random.usize(..7)) {
                (_, 0) => run.device(),
                (true, 1) => run.message(true),
                (true, 2) => run.message(false),
                (true, other) => {
                    run.collective(
                        [Operation::Allreduce, Operation::Broadcast, Operation::Reduce, Operation::Scan][other - 3],
                    );
                }
                (false, 1) => run.lock(),
                (false, 2 | 3 | 5) if has_regions => run.region(),
                (false, 2) => run.task(),
                (false, other) if other == 4 || has_regions => {
                    let object = run.id();
                    run.barrier("barrier", Fact::Barrier { object });
                }
                (false, _) => {
                    let [from, to] = run.two();
                    run.signal(from, to);
                }
            }
        }
        // All end together.
        for thread in 0..run.threads.len() {
            (0..8).for_each(|_| _ = run.work(thread));
        }
        let entries = run.threads.clone();
        let barrier = Fact::Collective {
            communicator: tracemill_timeline::script::WORLD,
            operation: Operation::Barrier,
            root: None,
            bytes: 0,
        };
        let last = if has_ranks { barrier } else { Fact::Barrier { object: 0 } };
        (0..entries.len()).for_each(|thread| run.wait(thread, "last", &entries, [Some(last), None], 1));
        run
    }

    /// By brevity, the idle time of cores and its excess. All threads work at once for long, so each has a core.
    fn idle_cores(&self) -> BTreeMap<u32, (f64, Profile)> {
        let mut turns = Vec::from_iter(&self.turns);
        turns.sort_by_key(|turn| (turn.at.now, !turn.stops));
        let mut started = vec![0; self.threads.len()];
        let mut idle = Vec::new();
        let mut sites = BTreeMap::<u32, (f64, Profile)>::new();
        for Turn { thread, stops, at } in turns {
            if *stops {
                idle.push((at, at.now - started[*thread]));
                continue;
            }
            started[*thread] = at.now;
            let Some((left, work)) = idle.pop().filter(|(left, _)| left.now < at.now) else { continue };
            let time = at.now - left.now;
            let (waited, excess) = sites.entry(u32::from(work >= 8 * time) + u32::from(work >= 64 * time)).or_default();
            *waited += time as f64;
            at.profile.iter().for_each(|(name, time)| *excess.entry(name).or_default() += time);
            left.profile.iter().for_each(|(name, time)| *excess.entry(name).or_default() -= time);
        }
        let available = self.threads.len() as f64 * self.now(0) as f64;
        let matters = sites.values().map(|site| site.0).sum::<f64>() >= 0.005 * available;
        if matters { sites } else { BTreeMap::new() }
    }

    fn costs(&self) -> Profile {
        let mut costs = self.held_up.clone();
        for (waited, excess) in self.sites.values().chain(self.idle_cores().values()) {
            let whole: f64 = excess.values().map(|excess| excess.max(0.0)).sum();
            excess
                .iter()
                .for_each(|(name, excess)| *costs.entry(name).or_default() += waited * excess.max(0.0) / whole);
        }
        costs
    }
}

#[test]
fn costs_and_predictions_are_those_of_the_definitions() {
    let mut kinds = std::collections::BTreeSet::new();
    for seed in 0..300 {
        let run = Simulation::random(seed);
        let what_if = if run.held_up.contains_key("kernel") { &WHAT_IF[..] } else { &WHAT_IF[..2] };
        let explanation = explain_with(&run.script, what_if);
        kinds.extend(explanation.waits.iter().map(|wait| wait.kind.name()));
        let causes = explanation.causes.unwrap();
        let ranked: u64 = causes.ranked.iter().map(|cause| cause.cost).sum();
        assert_eq!([ranked + causes.other, causes.unattributed], [explanation.efficiency.total.wait, 0], "seed {seed}");
        let mut ours = BTreeMap::<String, f64>::new();
        causes.delays.iter().for_each(|delay| *ours.entry(text(&delay.path)).or_default() += delay.cost as f64);
        for (name, cost) in run.costs() {
            let found = ours.remove(name).unwrap_or(0.0);
            assert!((found - cost).abs() < 10.0, "seed {seed}: {name} costs {found}, and should cost {cost}");
        }
        assert!(ours.is_empty(), "seed {seed}: {ours:?}");
        let predicted = explanation.prediction.unwrap().predicted as f64;
        assert!(
            (predicted - run.threads[0].what_if).abs() <= 1.0,
            "seed {seed}: {predicted} for {}",
            run.threads[0].what_if
        );
        assert_eq!(explain_with(&run.script, &["*=1"]).prediction.unwrap().predicted, run.now(0), "seed {seed}");
        // With factors of 1 the second clock must keep the real time, or doubling all could not double the run.
        assert_eq!(explain_with(&run.script, &["*=2"]).prediction.unwrap().predicted, 2 * run.now(0), "seed {seed}");
    }
    assert_eq!(kinds.len(), 13, "all kinds of MPI, threads and devices but joins and unknown waits, among {kinds:?}");
}

#[test]
fn leaving_out_the_blame_changes_no_other_table() {
    let other_tables = |explanation: &Explanation| {
        let tables = explanation.tables().into_iter().filter(|table| table.name != "blame");
        Vec::from_iter(tables.map(|table| (table.name, table.rows)))
    };
    for seed in 0..300 {
        let run = Simulation::random(seed).script;
        let whole = explain_as(&run, &Options::default());
        let lean = explain_as(&run, &Options { unread: vec!["blame"], ..Options::default() });
        assert!(lean.blame.is_empty());
        assert_eq!(other_tables(&lean), other_tables(&whole), "seed {seed}");
    }
}
