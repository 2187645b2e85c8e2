use super::{open, recognize};
use crate::shared::layout::Layout;
use crate::shared::testing::{Seen, corpus, mangle, read, read_among};
use tracemill_model::FilePool;

const USUAL: Layout = Layout::ALL[0];
const BOOT: u64 = 900_000_000_000;

fn event(layout: Layout, time: u64, tid: u64, code: u64, words: &[u64]) -> Seen {
    let mut bytes = Vec::new();
    words.iter().for_each(|&word| layout.put(&mut bytes, word, layout.word));
    Seen { time: BOOT + time, tid, code, bytes }
}

fn records(layout: Layout, events: &[Seen]) -> Vec<u8> {
    let mut out = Vec::new();
    for event in events {
        layout.put(&mut out, event.time, 8);
        layout.put(&mut out, event.tid, layout.word);
        layout.put(&mut out, event.code << 8 | (event.bytes.len() / layout.word + 1) as u64, layout.word);
        out.extend(&event.bytes);
    }
    out
}

fn block(layout: Layout, kind: u64, fields: &[(u64, usize)], rest: &[u8]) -> Vec<u8> {
    let size = 16 + fields.iter().map(|field| field.1).sum::<usize>() + rest.len();
    let mut out = Vec::new();
    for &(value, size) in [(size as u64, 8), (kind, 4), (0, 4)].iter().chain(fields) {
        layout.put(&mut out, value, size);
    }
    [&out, rest].concat()
}

fn file_of(layout: Layout, records: &[u8]) -> Vec<u8> {
    let children = [
        block(layout, 0x10, &[(1, 4), (1, 4), (2000, 4), (77, 4)], &[0; 40]),
        block(layout, 0x55, &[], b"unknown"),
        block(layout, 0x11, &[(15, 4)], b"Linux node7 6.1"),
        block(layout, 0x13, &[(0x4010, 8), (5, 4)], b"main\0\0\0\0\0\0\0\0\0"),
    ];
    // Old writers label some little-endian machines as big-endian.
    let arch = vec![0, 2, 0, 0];
    let kind = if layout.word == 4 { 0x200 } else { 0x201 };
    [arch, block(layout, 1, &[], &children.concat()), block(layout, kind, &[], records)].concat()
}

fn file(layout: Layout, events: &[Seen]) -> Vec<u8> {
    file_of(layout, &records(layout, events))
}

fn steps(layout: Layout, count: u64) -> Vec<Seen> {
    (0..count)
        .map(|step| event(layout, 100 * step, 0x7000 + step % 2, 0x100 + step % 7, &[step, 2, 3][..step as usize % 4]))
        .collect()
}

/// Threads take a slot, are perhaps preempted for long, and then read the clock.
fn racing(random: &mut fastrand::Rng, threads: u64, count: usize) -> Vec<Seen> {
    let mut events = Vec::new();
    let mut slots = vec![None; threads as usize];
    for now in 0..count as u64 {
        let thread = random.u64(..threads).min(random.u64(..threads));
        match slots[thread as usize].take() {
            None => {
                slots[thread as usize] = Some(events.len());
                events.push(event(USUAL, count as u64, 1 + thread, now, &vec![now; random.usize(..5)]));
            }
            Some(slot) => events[slot].time = BOOT + now / 3,
        }
    }
    events
}

fn sorted(mut events: Vec<Seen>) -> Vec<Seen> {
    events.sort_by_key(|event| event.time);
    events
}

#[test]
fn reads_both_byte_orders_and_both_word_sizes() {
    for layout in Layout::ALL {
        let mut events = steps(layout, 9);
        events.push(event(layout, 1000, 0x7000, 0xff_ffff, &[7; 254]));
        let bytes = file(layout, &events);
        assert!(recognize(&bytes) && !crate::litl::recognize(&bytes));
        let outcome = read_among(open, &bytes, 1 << 20).unwrap();
        assert_eq!((&outcome.events, outcome.kinds()), (&events, vec![]));

        let path = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&path, bytes).unwrap();
        let process = open(&FilePool::default().open(path.path()).unwrap()).unwrap().remove(0);
        assert_eq!((process.host(), process.pid(), process.symbol(0x4010)), ("node7", Some(77), Some("main")));
    }
}

#[test]
fn equals_a_stable_sort_with_any_buffer() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let events = racing(&mut random, 1 + seed * seed, 8000);
        let outcome = read_among(open, &file(USUAL, &events), [0, 30_000][seed as usize % 2]).unwrap();
        assert!(outcome.anomalies.is_empty(), "seed {seed}: {:?}", outcome.anomalies);
        assert!(outcome.events == sorted(events), "seed {seed}");
    }
}

#[test]
fn a_thread_may_be_preempted_for_hours() {
    let mut events = steps(USUAL, 9000);
    events.insert(5, event(USUAL, 1 << 44, 9, 1, &[4]));
    events.push(event(USUAL, 1 << 45, 9, 2, &[]));
    let outcome = read(open, &file(USUAL, &events));
    assert!(outcome.anomalies.is_empty() && outcome.events == sorted(events));
}

#[test]
fn without_thread_ids_nothing_is_dropped_and_memory_is_bounded() {
    let mut events: Vec<_> = (0..20_000).map(|step| event(USUAL, 10 * (step ^ 5), 0, 1, &[step])).collect();
    let outcome = read_among(open, &file(USUAL, &events), 4096).unwrap();
    assert!(outcome.anomalies.is_empty() && outcome.events == sorted(events.clone()));
    // One read of 16 KiB, and what the window holds back.
    assert!(outcome.largest_batch < (16 + 4) << 10);

    events.push(event(USUAL, 0, 0, 2, &[]));
    let outcome = read_among(open, &file(USUAL, &events), 4096).unwrap();
    assert_eq!((outcome.events.len(), outcome.kinds()), (20_001, vec!["late_record"]));
    assert!(outcome.events.is_sorted_by_key(|event| event.time));
}

#[test]
fn records_after_a_flush_may_be_older_than_it() {
    let events =
        [(1, 1), (50, 0xfff5), (90, 0xfff4), (20, 2), (95, 3)].map(|(time, code)| event(USUAL, time, 5, code, &[]));
    let outcome = read(open, &file(USUAL, &events));
    assert_eq!((&outcome.events, outcome.kinds()), (&sorted(events.to_vec()), vec![]));
    assert_eq!(read(open, &file(USUAL, &events[..3])).kinds(), ["ends_on_flush"]);
}

#[test]
fn a_block_size_that_is_zero_or_short_loses_nothing() {
    let events = steps(USUAL, 9);
    let size_field = file(USUAL, &[]).len() - 16;
    for size in [0, 16 + 24] {
        let mut bytes = file(USUAL, &events);
        bytes[size_field..][..8].copy_from_slice(&u64::to_le_bytes(size));
        let outcome = read(open, &bytes);
        assert_eq!((&outcome.events, outcome.kinds()), (&events, vec!["unfinished_file"]));
    }
}

#[test]
fn a_full_buffer_is_reported() {
    for (words, kinds) in [(462, vec!["buffer_full"]), (4620, vec![])] {
        let events = [vec![event(USUAL, 0, 0x7000, 0xffff, &[0, 0, words])], steps(USUAL, 100)].concat();
        assert_eq!(read(open, &file(USUAL, &events)).kinds(), kinds);
    }
}

#[test]
fn holes_are_crossed_and_measured() {
    for layout in Layout::ALL {
        let events = steps(layout, 12);
        for (before, words) in (0..=12).flat_map(|before| [3, 4, 5, 9, 2000].map(|words| (before, words))) {
            let hole = vec![0; words * layout.word + 4 * (layout.word % 8 / 4)];
            let data = [records(layout, &events[..before]), hole.clone(), records(layout, &events[before..])].concat();
            let outcome = read_among(open, &file_of(layout, &data), 1 << 20).unwrap();
            assert_eq!(outcome.events, events, "{layout:?}, {words} words after {before}");
            assert_eq!(
                (outcome.kinds(), outcome.anomalies.count("skipped_bytes")),
                (vec!["skipped_bytes"], hole.len() as u64)
            );
        }
    }
}

#[test]
fn leftovers_of_older_records_are_dropped() {
    let events = steps(USUAL, 20);
    let old = records(USUAL, &events[2..6]);
    for leftover in [&old[..40], &old[8..48], &old[16..], &old[32..64]] {
        let data = [&records(USUAL, &events[..10]), leftover, &records(USUAL, &events[10..])].concat();
        let outcome = read(open, &file_of(USUAL, &data));
        assert_eq!(outcome.events, events);
        assert!(!outcome.anomalies.is_empty());
    }
}

#[test]
fn one_damaged_time_costs_one_record() {
    let mut events = steps(USUAL, 20);
    events[7].time |= 1 << 60;
    let outcome = read(open, &file(USUAL, &events));
    events.remove(7);
    assert_eq!((&outcome.events, outcome.kinds()), (&events, vec!["stale_record"]));
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_records() {
    for layout in Layout::ALL {
        let events = steps(layout, 8);
        let bytes = file(layout, &events);
        for length in 0..bytes.len() {
            let whole = (0..=8).rfind(|&count| file(layout, &events[..count]).len() <= length);
            match (read_among(open, &bytes[..length], 0), whole) {
                (Ok(outcome), Some(whole)) => {
                    assert_eq!((&outcome.events[..], outcome.kinds()), (&events[..whole], vec!["truncated_file"]))
                }
                (outcome, whole) => assert!(outcome.is_err() && whole.is_none(), "cut at {length}"),
            }
        }
    }
}

#[test]
fn kernel_traces_are_refused() {
    let mut bytes = file(USUAL, &[]);
    bytes[36] = 0;
    assert!(read_among(open, &bytes, 0).err().unwrap().cause.contains("kernel"));
}

#[test]
fn any_damage_gives_sorted_events_or_an_error() {
    let mut random = fastrand::Rng::with_seed(1);
    for layout in Layout::ALL.repeat(300) {
        if let Ok(outcome) = read_among(open, &mangle(&file(layout, &steps(layout, 150)), &mut random), 1 << 20) {
            assert!(outcome.events.is_sorted_by_key(|event| event.time));
        }
    }
}

#[test]
#[ignore = "needs the reference corpus"]
fn real_traces_need_no_repair() {
    let cases = [corpus("eztrace"), corpus("starpu")].concat();
    let files = cases
        .iter()
        .flat_map(|case| std::fs::read_dir(case).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file());
    let traces: Vec<_> =
        files.map(|path| (std::fs::read(&path).unwrap(), path)).filter(|(bytes, _)| recognize(bytes)).collect();
    assert!(traces.len() > 20);
    for (bytes, path) in traces {
        assert_eq!(read(open, &bytes).kinds(), [""; 0], "{}", path.display());
    }
}
