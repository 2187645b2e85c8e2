//! Small runs for unit tests, written call by call.

use crate::shards::{LogMatcher, RunCatalog, unfinished_calls};
use crate::stored::{Address, Block, BlockStore, Input, Merged, Retiming, Streams};
use crate::{Builder, Consumer, Division, Member, Outcome, Pass, Settings};
use anyhow::Result;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use tracemill_model::{Catalog, Clock, ImportTimeline, Place, ProcessInfo, Record, Summary, Topics, Wants};
use tracemill_sdk::{
    At, Class, Communicator, Envelope, Fact, Location, Nanos, Operation, ProcessIdentity, Stack, StateSpec, Timeline,
};
use tracemill_spill::Extent;

/// All the ranks of a script.
pub const WORLD: Communicator = Communicator(0);

type Action = Box<dyn Fn(&mut dyn Timeline, At)>;

struct Step {
    time: Nanos,
    rank: u32,
    thread: u64,
    action: Action,
}

/// Steps are played in order of time, and at one time in the order in which they were written.
#[derive(Default)]
pub struct Script {
    steps: Vec<Step>,
    rank: u32,
    thread: u64,
    /// Its ranks are then plain processes.
    recorded_on_cores: Option<u32>,
}

pub struct Played {
    pub catalog: Catalog,
    pub records: Vec<Record>,
    pub summary: Summary,
}

impl Script {
    /// A run of processes that are no ranks, as our recorder sees it on a machine with so many cores.
    pub fn recorded_on(cores: u32) -> Self {
        Self { recorded_on_cores: Some(cores), ..Self::default() }
    }

    /// What follows happens on the first thread of this rank.
    pub fn rank(&mut self, rank: u32) -> &mut Self {
        self.rank = rank;
        self.thread(0)
    }

    /// What follows happens on this thread of the current rank.
    pub fn thread(&mut self, thread: u64) -> &mut Self {
        self.thread = thread;
        self
    }

    pub fn at(&mut self, time: Nanos, action: impl Fn(&mut dyn Timeline, At) + 'static) -> &mut Self {
        self.steps.push(Step { time, rank: self.rank, thread: self.thread, action: Box::new(action) });
        self
    }

    pub fn enter(&mut self, time: Nanos, name: &str, class: Class) -> &mut Self {
        let name = name.to_owned();
        self.at(time, move |timeline, at| {
            let state = timeline.state(&StateSpec::new(&name, class));
            timeline.push(at, state);
        })
    }

    pub fn leave(&mut self, time: Nanos) -> &mut Self {
        self.at(time, |timeline, at| timeline.pop(at))
    }

    pub fn fact(&mut self, time: Nanos, fact: Fact) -> &mut Self {
        self.at(time, move |timeline, at| timeline.fact(at, fact))
    }

    pub fn work(&mut self, name: &str, time: Range<Nanos>) -> &mut Self {
        self.enter(time.start, name, Class::Work).leave(time.end)
    }

    pub fn sample(&mut self, time: Nanos, functions: &'static [&str]) -> &mut Self {
        self.at(time, move |timeline, at| {
            let stack = stack(timeline, functions);
            timeline.fact(at, Fact::Sample { stack });
        })
    }

    pub fn called_from(&mut self, time: Nanos, functions: &'static [&str]) -> &mut Self {
        self.at(time, move |timeline, at| {
            let stack = stack(timeline, functions);
            timeline.fact(at, Fact::CalledFrom { stack });
        })
    }

    /// A waiting call, with what is reported as it begins and as it ends.
    pub fn wait(&mut self, name: &str, time: Range<Nanos>, first: Option<Fact>, last: Option<Fact>) -> &mut Self {
        self.enter(time.start, name, Class::Wait);
        for (time, fact) in [(time.start, first), (time.end, last)] {
            fact.into_iter().for_each(|fact| _ = self.fact(time, fact));
        }
        self.leave(time.end)
    }

    pub fn send(&mut self, to: u32, time: Range<Nanos>) -> &mut Self {
        let send = Fact::Send { request: None, envelope: envelope(to), bytes: 8, stamped_late: false };
        self.wait("send", time, Some(send), None)
    }

    pub fn receive(&mut self, from: u32, time: Range<Nanos>) -> &mut Self {
        let post = Fact::Post { request: None, envelope: Some(envelope(from)) };
        self.wait("recv", time, Some(post), Some(Fact::Complete { request: None, received: None }))
    }

    pub fn collective(&mut self, operation: Operation, root: Option<u32>, time: Range<Nanos>) -> &mut Self {
        let fact = Fact::Collective { communicator: WORLD, operation, root, bytes: 8 };
        self.wait(operation.name(), time, Some(fact), None)
    }

    pub fn barrier(&mut self, time: Range<Nanos>) -> &mut Self {
        self.collective(Operation::Barrier, None, time)
    }

    /// A thread begins at its first step, and a rank ends at its last.
    pub fn play(&self, wants: Wants) -> Played {
        let mut steps = Vec::from_iter(&self.steps);
        steps.sort_by_key(|step| step.time);
        let ranks = Vec::from_iter(0..=steps.iter().map(|step| step.rank).max().unwrap_or(0));
        let mut members = Vec::from_iter(ranks.iter().map(|&rank| member(rank)));
        for (Member { info, number, .. }, cores) in members.iter_mut().zip(self.recorded_on_cores.iter().cycle()) {
            info.rank = None;
            info.identity = ProcessIdentity { id: u64::from(*number) + 1, cores: *cores, ..Default::default() };
        }
        let last_steps = BTreeMap::from_iter(steps.iter().enumerate().map(|(index, step)| (step.rank, index)));
        let mut collected = Collected::default();
        let settings = Settings::default();
        let store = InMemory::default();
        let division = Division { members: &members, shards: 1 };
        let clocks = &vec![Clock::default(); members.len()];
        let (consumer, log) = (&mut collected, &store);
        let mut builder = Builder::new(Pass {
            division,
            shard: 0,
            settings: &settings,
            clocks,
            wants,
            topics: Topics::ALL,
            consumer,
            log,
        });
        builder.communicator("world", &ranks);
        let mut threads = BTreeMap::new();
        for (index, step) in steps.iter().enumerate() {
            let process = Location(step.rank);
            builder.play(process);
            builder.tick(step.time, Place::Line(index as u64));
            let add_thread = || builder.add_thread(process, step.thread + 1, step.time);
            let location = *threads.entry((step.rank, step.thread)).or_insert_with(add_thread);
            (step.action)(&mut builder, At { location, time: step.time });
            if last_steps[&step.rank] == index {
                builder.end_process(process);
            }
        }
        let outcome = builder.finish().expect("a script makes no mistake that fails a run");
        match_and_merge(division, &store, wants, outcome, &collected.0).expect("nothing fails in memory")
    }
}

/// The steps that follow the scan of a run's only shard.
fn match_and_merge(
    division: Division,
    store: &InMemory,
    wants: Wants,
    outcome: Outcome,
    own: &[Record],
) -> Result<Played> {
    let Outcome { declared, events, anomalies, log, milestones, open_calls, .. } = outcome;
    let end = declared.lives.iter().filter_map(|&[_, end]| end).max().unwrap_or(0);
    let mut summary = Summary { events, anomalies, end, ..Summary::default() };
    let (run, ids) = RunCatalog::of(vec![declared])?;
    let members = division.members;
    let clocks = vec![Clock::default(); members.len()];
    let retimings = vec![Retiming::between(Clock::default(), Clock::default()); members.len()];
    let input = |stream| Input { store, stream, ids: &ids[0], retiming: &retimings[0] };

    let settings = Settings::default();
    let mut matcher = LogMatcher::new(&run, members, &settings, &clocks, &retimings, wants, Topics::ALL);
    let processes = Vec::from_iter(log.iter().map(|stream| Location(stream.address.source)));
    let logs = Merged::new(log.iter().map(input));
    let mut matched = Collected::default();
    let mut collect = |records: &mut [Record]| matched.consume(&run.catalog, &[], &mut records.to_vec());
    let found = matcher.run(division.stripe_of_share(0), logs, &processes, None, &mut collect)?;
    summary.anomalies.absorb(found.anomalies);
    summary.unfinished_calls = unfinished_calls(open_calls, found.absences, members, &milestones);

    matched.0.sort_by_key(|record| record.time);
    let stored = |records: &[Record]| {
        let mut streams = Streams::new(store);
        records.iter().for_each(|record| streams.add_record(Address { source: 0, reader: 0 }, record));
        streams.finish()
    };
    let [own, matched] = [&stored(own)?, &stored(&matched.0)?];
    let mut all = Merged::new(own.iter().chain(matched).map(input));
    let mut records = Vec::new();
    let mut batch = Vec::new();
    while all.take_records(&mut batch)? {
        records.append(&mut batch);
    }
    Ok(Played { catalog: run.catalog, records, summary })
}

fn stack(timeline: &mut dyn Timeline, functions: &[&str]) -> Stack {
    functions.iter().fold(Stack::EMPTY, |caller, name| {
        let function = timeline.state(&StateSpec::new(name, Class::Work));
        timeline.stack(caller, function)
    })
}

/// For a message with tag 0 in [`WORLD`].
pub fn envelope(peer: u32) -> Envelope {
    Envelope { communicator: WORLD, peer: Some(peer), tag: Some(0) }
}

/// A rank on a machine of its own.
pub fn member(rank: u32) -> Member {
    let info = ProcessInfo { file: "script".into(), rank: Some(rank), host: rank.to_string(), ..Default::default() };
    Member { info, number: rank, first_of_group: 0, spawn: 0 }
}

#[derive(Default)]
struct Collected(Vec<Record>);

impl Consumer for Collected {
    fn consume(&mut self, _: &Catalog, _: &[Location], records: &mut Vec<Record>) -> Result<()> {
        self.0.append(records);
        Ok(())
    }
}

#[derive(Default)]
pub struct InMemory(Mutex<Vec<u8>>);

impl BlockStore for InMemory {
    fn put(&self, pieces: &[&[u8]]) -> io::Result<Vec<Block>> {
        let mut bytes = self.0.lock().expect("no test has panicked");
        let mut blocks = Vec::new();
        for piece in pieces {
            let extent = Extent { offset: bytes.len() as u64, length: piece.len() as u64 };
            blocks.push(Block::InFile { rank: 0, extent });
            bytes.extend_from_slice(piece);
        }
        Ok(blocks)
    }

    fn read(&self, block: &Block, skip: usize, most: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let Block::InFile { extent, .. } = block else { unreachable!() };
        let length = (extent.length as usize - skip).min(most);
        out.extend_from_slice(&self.0.lock().expect("no test has panicked")[extent.offset as usize + skip..][..length]);
        Ok(length)
    }
}
