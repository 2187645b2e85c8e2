//! Whatever is stored comes back, in the order of a stable sort.

use super::*;
use crate::script::InMemory;
use std::cell::RefCell;
use tracemill_model::{Clock, Culprit, CulpritSet, Kind, Link, PathId, Record, Renumbering, WaitKind};
use tracemill_sdk::{Communicator, Counter, Location, Name, State, Value};

/// More than fit in two bytes.
const IDS: u32 = 70_000;

/// Gives a record as its shard makes it, if `id` changes nothing and `shift` is 0, and else as the run should have it.
fn random_record(seed: u64, time: Nanos, ids_in_use: u32, id: impl Fn(u32) -> u32, shift: Nanos) -> Record {
    let random = RefCell::new(fastrand::Rng::with_seed(seed));
    let id = || id(random.borrow_mut().u32(..ids_in_use));
    let number = || {
        let random = &mut random.borrow_mut();
        random.u64(..) >> random.u32(..64)
    };
    let args = |count: u64| Some(Box::new(Vec::from_iter((0..count).map(|_| (Name(id()), Value::from(number()))))));
    let kind = match number() % 10 {
        0 => Kind::Enter { state: State(id()), path: PathId(id()), full_path: PathId(id()), line: None, args: None },
        1 => Kind::Leave {
            state: State(id()),
            path: PathId(id()),
            start: number() % (time + 1) + shift,
            inner: number(),
            recursive: number() % 2 == 0,
            folded_from: PathId(id()),
        },
        2 => Kind::Send {
            id: number(),
            to: Location(id()),
            communicator: Communicator(id()),
            tag: number() as i32,
            bytes: number(),
        },
        3 => Kind::Sample { counter: Counter(id()), value: number() as f64 / 3.0 },
        4 => Kind::Instant { name: Name(id()), args: args(if number() % 100 == 7 { 700 } else { 2 }) },
        5 => {
            Kind::WaitBegin { id: number(), depth: 2, kind: WaitKind::Lock, culprit: Culprit::Location(Location(id())) }
        }
        6 => Kind::WaitEnd { id: number() },
        7 => Kind::JoinSet { set: CulpritSet(number() % 1000) },
        8 => Kind::Follow {
            set: CulpritSet(number() % 1000),
            link: [Link::Creation, Link::Only, Link::OneOfMany][number() as usize % 3],
        },
        _ => Kind::Serves,
    };
    Record { time: time + shift, location: Location(id()), kind }
}

fn read_all(mut merged: Merged) -> Vec<Record> {
    let (mut all, mut batch) = (Vec::new(), Vec::new());
    while merged.take_records(&mut batch).unwrap() {
        all.append(&mut batch);
    }
    all
}

#[test]
fn at_one_time_a_message_follows_the_end_of_its_receive_and_a_location_ends_last() {
    let (communicator, tag, bytes) = (Communicator(0), 0, 8);
    let at = |time, location, kind| Record { time, location: Location(location), kind };
    let done = |location| at(5, location, Kind::RequestDone { send: false, total: 1, waited: 1 });
    let other = |location| at(5, location, Kind::Serves);
    let send = |id| at(5, 0, Kind::Send { id, to: Location(1), communicator, tag, bytes });
    let receive = |id, location| at(5, location, Kind::Receive { id, from: Location(0), communicator, tag, bytes });
    let [before, end, after] = [at(4, 1, Kind::Serves), at(5, 1, Kind::End), at(6, 2, Kind::Serves)];
    let own = [before.clone(), done(1), other(1), done(1), end.clone(), done(2), other(2), after.clone()];
    let matched = [receive(1, 2), send(2), receive(2, 1), receive(3, 1), receive(4, 1), send(5)];
    let mut batch = Vec::from_iter(own.into_iter().chain(matched));
    batch.sort_by_key(|record| record.time);
    ties::put_in_order(&mut batch);
    let first = [before, done(1), send(2), receive(2, 1), other(1), done(1), receive(3, 1)];
    let second = [done(2), receive(1, 2), other(2), receive(4, 1), send(5), end, after];
    assert_eq!(batch, [first, second].concat());
}

#[test]
fn a_location_ends_last_however_many_records_share_its_time() {
    let store = InMemory::default();
    let mut writer = Streams::new(&store);
    let record = |location, kind| Record { time: 7, location: Location(location), kind };
    writer.add_record(Address { source: 0, reader: 0 }, &record(0, Kind::End));
    (0..600_000).for_each(|_| writer.add_record(Address { source: 1, reader: 0 }, &record(0, Kind::Serves)));
    writer.add_record(Address { source: 2, reader: 0 }, &record(1, Kind::End));
    let stored = writer.finish().unwrap();
    let ids = &Renumbering { locations: vec![Location(0), Location(1)], ..Renumbering::default() };
    let retiming = &Retiming::between(Clock::default(), Clock::default());
    let read = read_all(Merged::new(stored.iter().map(|stream| Input { store: &store, stream, ids, retiming })));
    assert_eq!(read[600_000..], [record(0, Kind::End), record(1, Kind::End)]);
}

#[test]
fn records_come_back_with_the_runs_ids_and_times() {
    let reversed = |id: u32| IDS - 1 - id;
    let ids = Renumbering {
        locations: (0..IDS).map(reversed).map(Location).collect(),
        names: (0..IDS).map(reversed).map(Name).collect(),
        states: (0..IDS).map(reversed).map(State).collect(),
        counters: (0..IDS).map(reversed).map(Counter).collect(),
        communicators: (0..IDS).map(reversed).map(Communicator).collect(),
        paths: (0..IDS).map(reversed).map(PathId).collect(),
        ..Renumbering::default()
    };
    // The cases have narrow ids and wide ones, in one stream or in many.
    for (seed, (streams, ids_in_use)) in (0..).zip([(1, 2), (1, 40), (3, IDS), (5, 3), (700, 9)]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let shifts = Vec::from_iter((0..streams).map(|_| random.u64(..50)));
        let store = InMemory::default();
        let mut writer = Streams::new(&store);
        let mut expected = Vec::new();
        let mut time = 0;
        for _ in 0..30_000 {
            time += if random.u8(..) == 0 { random.u64(..1 << 40) } else { random.u64(..3) };
            let (source, seed) = (random.u32(..streams), random.u64(..));
            writer.add_record(Address { source, reader: 0 }, &random_record(seed, time, ids_in_use, |id| id, 0));
            expected.push((source, random_record(seed, time, ids_in_use, reversed, shifts[source as usize])));
        }
        expected.sort_by_key(|(source, record)| (record.time, *source));

        let stored = writer.finish().unwrap();
        let shifted = |&shift: &u64| Clock { offset: shift.into(), ..Clock::default() };
        let retimings = Vec::from_iter(shifts.iter().map(|shift| Retiming::between(Clock::default(), shifted(shift))));
        let inputs = stored.iter().map(|stream| Input {
            store: &store,
            stream,
            ids: &ids,
            retiming: &retimings[stream.address.source as usize],
        });
        let read = read_all(Merged::new(inputs));
        assert_eq!(read.len(), expected.len(), "seed {seed}");
        for (record, (_, expected)) in read.iter().zip(&expected) {
            assert_eq!(record, expected, "seed {seed}");
        }
    }
}
