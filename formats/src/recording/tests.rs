use super::*;
use tracemill_model::{Anomalies, EventBatch, FilePool};
use tracemill_sdk::Encoding;

/// Its time, thread, code, whether it is packed, and its bytes.
type Plain = (Nanos, u32, u32, bool, Vec<u8>);

/// Three threads that mostly go round a loop of events, in order of time and then of thread.
fn some_events(seed: u64, count: usize) -> Vec<Plain> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut events = Vec::new();
    for thread in 0..3 {
        let mut time = random.u64(..1 << 60);
        for step in 0..count {
            time += random.u64(..3) * random.u64(..5000);
            let (code, is_packed) = (step as u32 % 5, step % 3 == 0);
            let body = match random.u8(..10) {
                0 => std::iter::repeat_with(|| random.u8(..)).take(8 * (step % 7)).collect(),
                _ => vec![code as u8; 8 * code as usize],
            };
            events.push((time % (1 << 40) + seed * step as u64 / 2, thread, code, is_packed, body));
        }
    }
    events.sort_by_key(|event| (event.0, event.1));
    events
}

fn written(events: &[Plain]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes).unwrap();
    for thread in 0..3 {
        let own = events.iter().filter(|event| event.1 == thread);
        let own = own.map(|&(time, _, code, is_packed, ref body)| Event { time, code, is_packed, body });
        encode(own, |block| writer.add(7, thread, &block)).unwrap();
    }
    writer.finish().unwrap();
    bytes
}

fn read(bytes: &[u8]) -> Result<(Vec<Plain>, Vec<String>), ReadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (mut events, mut batch, mut anomalies) = (Vec::new(), EventBatch::default(), Anomalies::default());
    for process in open(&FilePool::default().open(file.path())?)? {
        let mut reader = process.read();
        while reader.next_batch(&mut batch, &mut anomalies).map(|()| !batch.events.is_empty())? {
            for raw in &batch.events {
                let body = batch.bytes[raw.start as usize..][..raw.length as usize].to_vec();
                events.push((raw.time, raw.tid as u32 - 1, raw.code as u32, raw.encoding == Encoding::Packed, body));
            }
        }
    }
    Ok((events, anomalies.iter().map(|(kind, _)| kind.to_string()).collect()))
}

#[test]
fn what_is_written_is_read_in_order_of_time() {
    for (seed, count) in [(1, 1), (2, 300), (3, 20_000)] {
        let events = some_events(seed, count);
        assert!(read(&written(&events)).unwrap() == (events, Vec::new()), "seed {seed}");
    }
}

#[test]
fn a_cut_anywhere_is_noticed_and_keeps_only_true_events() {
    let events = some_events(4, 40);
    let bytes = written(&events);
    let mut most = 0;
    for length in SIGNATURE.len() + HEADER_SIZE..bytes.len() {
        let (kept, anomalies) = read(&bytes[..length]).unwrap();
        assert_eq!(anomalies, ["truncated_file"], "{length}");
        assert!(kept.iter().all(|event| events.contains(event)) && kept.len() >= most, "{length}");
        most = kept.len();
    }
    assert_eq!(most, events.len());
}

#[test]
fn a_damaged_block_costs_no_other() {
    let events = some_events(5, 20_000);
    let mut bytes = written(&events);
    bytes[SIGNATURE.len() + HEADER_SIZE + 500] ^= 0x10;
    let (kept, anomalies) = read(&bytes).unwrap();
    assert_eq!(anomalies, ["damaged_block"]);
    assert!(kept.len() > 50_000 && kept.len() < events.len());
}

#[test]
fn a_later_format_is_refused_by_its_number() {
    let error = read(b"\0tracemill recording 3\n").unwrap_err().to_string();
    assert!(error.contains("format 3") && error.contains("upgrade"), "{error}");
}
