use super::{open, recognize};
use crate::shared::layout::Layout;
use crate::shared::testing::{Seen, corpus, mangle, read, read_among};

const USUAL: Layout = Layout::ALL[0];

/// One process, whose threads take turns to write chunks of three events.
struct Builder {
    layout: Layout,
    padding: usize,
    threads: Vec<Vec<Seen>>,
}

impl Builder {
    fn new(layout: Layout, threads: u64, events: u64) -> Self {
        let event = |thread: u64, step: u64| {
            let bytes = vec![step as u8; (step % 4) as usize * layout.word];
            Seen { time: 10 * step + thread % 3, tid: 0x700 + thread % 2, code: 100 + step % 3, bytes }
        };
        let threads = (0..threads).map(|thread| (0..events).map(|step| event(thread, step)).collect()).collect();
        Self { layout, padding: 0, threads }
    }

    fn merged(&self) -> Vec<Seen> {
        let mut events = self.threads.concat();
        events.sort_by_key(|event| event.time);
        events
    }

    /// Codes 100, 101 and 102 are regular, raw and packed events.
    fn put(&self, out: &mut Vec<u8>, event: &Seen) {
        let layout = self.layout;
        let kind = event.code.saturating_sub(100);
        let size = if kind == 0 { (event.bytes.len() / layout.word, 1) } else { (event.bytes.len(), 4) };
        for (value, size) in [(event.time, layout.word), (event.code, 4), (kind, 1), (size.0 as u64, size.1)] {
            layout.put(out, value, size);
        }
        out.extend(&event.bytes);
    }

    fn bytes(&self) -> Vec<u8> {
        let layout = self.layout;
        let word = self.layout.word;
        let mut out = b"0.1.9\0\0\0Linux node7".to_vec();
        out.resize(136, 0);
        layout.put(&mut out, 1, 2);
        out.resize(138 + self.padding + 256, 0);
        let count = self.threads.len() as u64;
        let base = out.len() + 8 + 2 * word;
        for (value, size) in [(count, 2), (count, 2), (4096, 4), (0, word), (base as u64, word)] {
            layout.put(&mut out, value, size);
        }
        let mut links = Vec::new();
        for thread in &self.threads {
            layout.put(&mut out, thread[0].tid, word);
            links.push(out.len());
            layout.put(&mut out, 0, word);
        }
        out.resize(out.len() + 2 * word, 0);
        for round in 0..self.threads[0].len().div_ceil(3) {
            for (thread, link) in self.threads.iter().zip(&mut links) {
                let mut offset = Vec::new();
                layout.put(&mut offset, (out.len() - base) as u64, word);
                out[*link..][..word].copy_from_slice(&offset);
                thread[3 * round..].iter().take(3).for_each(|event| self.put(&mut out, event));
                self.put(&mut out, &Seen { time: 0, tid: 0, code: 13, bytes: vec![0; word] });
                *link = out.len() - word;
            }
        }
        out
    }
}

#[test]
fn reads_every_layout() {
    for (layout, padding) in Layout::ALL.into_iter().flat_map(|layout| [(layout, 0), (layout, 6)]) {
        let trace = Builder { padding, ..Builder::new(layout, 40, 11) };
        assert!(recognize(&trace.bytes()[..4096]) && !crate::fxt::recognize(&trace.bytes()));
        let outcome = read(open, &trace.bytes());
        assert_eq!((&outcome.events, outcome.kinds()), (&trace.merged(), vec![]));
    }
}

#[test]
fn more_threads_than_the_count_can_hold() {
    let trace = Builder::new(USUAL, 100_000, 2);
    let outcome = read(open, &trace.bytes());
    assert!(outcome.anomalies.is_empty() && outcome.events == trace.merged());
}

#[test]
fn a_32_bit_clock_is_carried_past_its_wrap() {
    let mut trace = Builder::new(Layout::ALL[2], 3, 9);
    trace.threads.iter_mut().flatten().for_each(|event| event.time = (1 << 32) - 1 + event.time * 100_000_000);
    let outcome = read(open, &trace.bytes());
    assert_eq!((&outcome.events, outcome.kinds()), (&trace.merged(), vec!["clock_wrapped"]));
}

#[test]
fn a_chunk_without_a_link_stays_out_of_the_next_one() {
    let trace = Builder::new(USUAL, 2, 3);
    let mut bytes = trace.bytes();
    let second = 418 + bytes[442] as usize;
    bytes.drain(second - 22..second);
    bytes[442] -= 22;
    let outcome = read(open, &bytes);
    assert_eq!((&outcome.events, outcome.kinds()), (&trace.merged(), vec!["unterminated_thread"]));
}

#[test]
fn a_bad_entry_costs_only_its_thread() {
    let mut trace = Builder::new(USUAL, 2, 3);
    let bytes = trace.bytes();
    trace.threads.pop();
    let first_chunk = bytes[426];
    for (offset, kind) in [(0, "unflushed_thread"), (first_chunk, "damaged_thread"), (1, "damaged_thread_table")] {
        let mut bytes = bytes.clone();
        bytes[442] = offset;
        let outcome = read(open, &bytes);
        assert_eq!((&outcome.events, outcome.kinds()), (&trace.merged(), vec![kind]));
    }
}

#[test]
fn a_link_that_points_back_ends_the_thread() {
    let trace = Builder::new(USUAL, 1, 3);
    let mut bytes = trace.bytes();
    let link = bytes.len() - 8;
    bytes[link] = bytes[426];
    let outcome = read(open, &bytes);
    assert_eq!((&outcome.events, outcome.kinds()), (&trace.merged(), vec!["damaged_thread"]));
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_events() {
    let trace = Builder::new(USUAL, 2, 5);
    let bytes = trace.bytes();
    let all = trace.merged();
    let mut kept = 0;
    for length in 0..bytes.len() {
        let Ok(outcome) = read_among(open, &bytes[..length], 0) else {
            assert!(length < 418);
            continue;
        };
        assert!(
            !outcome.anomalies.is_empty() && outcome.events.iter().all(|event| all.contains(event)),
            "cut at {length}"
        );
        assert!(outcome.events.len() >= kept);
        kept = outcome.events.len();
    }
    assert_eq!(kept, all.len());
}

#[test]
fn any_damage_gives_sorted_events_or_an_error() {
    let mut random = fastrand::Rng::with_seed(2);
    for layout in Layout::ALL.repeat(500) {
        if let Ok(outcome) = read_among(open, &mangle(&Builder::new(layout, 4, 9).bytes(), &mut random), 0) {
            assert!(outcome.events.is_sorted_by_key(|event| event.time));
        }
    }
}

#[test]
#[ignore = "needs the reference corpus"]
fn real_traces_have_the_events_that_litl_print_shows() {
    for case in corpus("litl") {
        let outcome = read(open, &std::fs::read(case.join("trace.bin")).unwrap());
        let name = case.file_name().unwrap().to_str().unwrap();
        match name {
            "damaged-unflushed" => assert_eq!((outcome.events.len(), outcome.kinds()), (84, vec!["unflushed_thread"])),
            "damaged-no-terminator" => {
                assert_eq!((outcome.events.len(), outcome.kinds()), (8, vec!["unterminated_thread"]))
            }
            "damaged-table-overflow" => {
                assert!(outcome.kinds().contains(&"damaged_thread_table") && outcome.events.len() > 32);
                assert!(outcome.events.iter().all(|event| matches!(event.code, 0x100..=0x102 | 0x1ff)));
            }
            _ => {
                let text = std::fs::read_to_string(case.join("expected.txt")).unwrap();
                let head = |line: &str| {
                    let words: Vec<_> = line.split_whitespace().collect();
                    Some((
                        words.first()?.parse().ok()?,
                        words.get(1)?.parse().ok()?,
                        u64::from_str_radix(words.get(3)?, 16).ok()?,
                    ))
                };
                let events: Vec<_> = outcome.events.iter().map(|event| (event.time, event.tid, event.code)).collect();
                assert_eq!((events, outcome.kinds()), (text.lines().filter_map(head).collect(), vec![]), "{name}");
            }
        }
    }
}

#[test]
fn a_long_text_of_an_old_release_is_reported_as_clipped() {
    const RAW: u64 = 101;
    let text = [b'x'; 24];
    let threads = vec![vec![Seen { time: 1, tid: 1, code: RAW, bytes: text.into() }]];
    let mut bytes = Builder { layout: USUAL, padding: 0, threads }.bytes();
    bytes[..5].copy_from_slice(b"0.1.7");
    // That release counts three bytes of the size itself.
    let size = bytes.windows(text.len()).position(|window| window == text).unwrap() - 4;
    bytes[size] += 3;
    assert_eq!(read(open, &bytes).kinds(), ["clipped_text"]);
}
