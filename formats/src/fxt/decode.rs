//! Finds the records in a piece of the file, and tells good ones from holes and leftovers.
//!
//! ```text
//! time: u64 | tid: word | code << 8 | (n + 1): word | n words
//! ```

use crate::shared::layout::Layout;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_model::{Anomalies, Anomaly, InputFile, Place, RawEvent, ReadError, limits};
use tracemill_sdk::{Encoding, Nanos};

const USUAL_LAYOUT: Layout = Layout::ALL[0];
const SETUP: u64 = 0xffff;
const FLUSH_START: u64 = 0xfff5;
const FLUSH_STOP: u64 = 0xfff4;
/// A record this close to the one before needs no other proof that it is one.
const NEAR: Nanos = 60_000_000_000;
/// About ten hours. A new thread that leaps further, alone, is an address read as a time.
const LONGEST_LEAP: Nanos = 1 << 45;
/// How far back an event is moved into place at once. One that is later calls for a sort.
const INSERTION_REACH: usize = 32;

const HOLE: Anomaly = Anomaly {
    kind: "skipped_bytes",
    advice: "These bytes hold no valid record, usually because threads were recording while the buffer was written. They were skipped. Record with a larger buffer.",
};
const STALE: Anomaly = Anomaly {
    kind: "stale_record",
    advice: "A record is out of order within its own thread, so it is a leftover or its time is damaged. It was dropped. Record with a larger buffer.",
};
const BUFFER_FULL: Anomaly = Anomaly {
    kind: "buffer_full",
    advice: "The recorder's buffer was full and later events were lost. Record with a larger buffer, or turn flushing on.",
};
const ENDS_ON_FLUSH: Anomaly = Anomaly {
    kind: "ends_on_flush",
    advice: "The trace ends on a flush, so the program was probably killed and the end of its run is missing.",
};

#[derive(Clone, Copy)]
struct Head {
    time: Nanos,
    tid: u64,
    code: u64,
    /// Of the whole record; 0 where the slot was never filled.
    length: usize,
}

impl Head {
    #[inline]
    fn event(self, offset: u64, params: Range<usize>, thread: u32) -> RawEvent {
        let Self { time, code, tid, .. } = self;
        let start = params.start as u32;
        let length = (params.end - params.start) as u32;
        RawEvent { time, code, tid, offset, start, length, thread, encoding: Encoding::Words }
    }
}

/// Keeps the events in order while they are `sorted` and this one's place is near the end.
#[inline]
fn insert(events: &mut Vec<RawEvent>, event: RawEvent, sorted: &mut bool) {
    let is_late = events.last().is_some_and(|last| last.time > event.time);
    events.push(event);
    if is_late && *sorted {
        *sorted = move_last_back(events);
    }
}

#[inline(never)]
fn move_last_back(events: &mut [RawEvent]) -> bool {
    let reach = events.len().saturating_sub(INSERTION_REACH);
    for place in (reach.max(1)..events.len()).rev() {
        if events[place - 1].time <= events[place].time {
            return true;
        }
        events.swap(place - 1, place);
    }
    reach <= 1
}

#[inline]
fn head_at(layout: Layout, bytes: &[u8], at: usize) -> Option<Head> {
    let bytes = bytes.get(at..)?.get(..8 + 2 * layout.word)?;
    let packed = layout.word_at(bytes, 8 + layout.word)?;
    let words = packed as u8 as usize;
    let length = if words == 0 { 0 } else { 8 + (1 + words) * layout.word };
    Some(Head { time: layout.uint(bytes, 0, 8)?, tid: layout.word_at(bytes, 8)?, code: packed >> 8, length })
}

struct Thread {
    number: u32,
    time: Nanos,
    /// If its last record leapt ahead: where that is, and the thread's time before it.
    leap: Option<(u64, Nanos)>,
}

/// Bytes from the file, and the events found so far.
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    /// Where decoding starts in `bytes`, and where that is in the file.
    pub start: usize,
    pub offset: u64,
    pub is_last: bool,
    /// In order of time, before and after.
    pub events: &'a mut Vec<RawEvent>,
}

#[derive(Default)]
pub struct Decoder {
    threads: FxHashMap<u64, Thread>,
    /// A thread takes its slot after it has timed its previous record, and reads the clock after
    /// that. So no record to come is older than any that has a successor in its thread.
    pub watermark: Nanos,
    first_time: Option<Nanos>,
    previous_time: Option<Nanos>,
    in_hole: bool,
    /// The offsets of records whose leap ahead turned out to be damage.
    false_leaps: Vec<u64>,
    last_code: u64,
    longest: usize,
    buffer_words: Option<u64>,
}

impl Decoder {
    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    /// Returns how many bytes it has used.
    pub fn decode(
        &mut self,
        layout: Layout,
        piece: Piece,
        file: &InputFile,
        anomalies: &mut Anomalies,
    ) -> Result<usize, ReadError> {
        let used = self.run(layout, piece, file, anomalies);
        if self.threads.len() > limits::LOCATIONS {
            return Err(file.error(Place::WholeFile, format!("more than {} threads", limits::LOCATIONS)));
        }
        Ok(used)
    }

    fn run(&mut self, layout: Layout, piece: Piece, file: &InputFile, anomalies: &mut Anomalies) -> usize {
        let Piece { bytes, start, offset, is_last, events } = piece;
        let head_length = 8 + 2 * layout.word;
        let mut sorted = true;
        let mut at = start;
        loop {
            if layout == USUAL_LAYOUT && !self.in_hole {
                at = self.take_usual(bytes, at, offset.wrapping_sub(start as u64), events, &mut sorted);
            }
            let Some(head) = head_at(layout, bytes, at) else { break };
            let offset = offset + (at - start) as u64;
            let near = self.previous_time.is_some_and(|previous| previous.abs_diff(head.time) <= NEAR);
            if !near || self.in_hole || head.length == 0 {
                match self.is_record(layout, &bytes[at..], head, is_last) {
                    None => break,
                    Some(true) => (self.in_hole, self.first_time) = (false, self.first_time.or(Some(head.time))),
                    Some(false) => {
                        self.in_hole = true;
                        anomalies.record(HOLE, layout.word as u64, file.name(), Place::Byte(offset));
                        at += layout.word;
                        continue;
                    }
                }
            }
            if bytes.len() - at < head.length {
                break;
            }
            let params = at + head_length..at + head.length;
            at = params.end;
            self.longest = self.longest.max(head.length);
            self.last_code = head.code;
            if head.code == SETUP {
                self.buffer_words = layout.word_at(&bytes[params.clone()], 2 * layout.word).or(self.buffer_words);
            }
            let Some(thread) = self.thread_of(head, offset, near) else {
                anomalies.record(STALE, 1, file.name(), Place::Byte(offset));
                continue;
            };
            self.previous_time = Some(head.time);
            insert(events, head.event(offset, params, thread), &mut sorted);
        }
        if is_last && self.in_hole {
            anomalies.record(HOLE, (bytes.len() - at) as u64, file.name(), Place::End);
            at = bytes.len();
        }
        if !sorted {
            events.sort_by_key(|event| event.time);
        }
        self.drop_false_leaps(events, file, anomalies);
        at - start
    }

    /// A short way through records that need no judgement: near the one before, and next in a known
    /// thread. Returns where they end. `origin` is the file's offset at the first of the bytes.
    #[inline(never)]
    fn take_usual(
        &mut self,
        bytes: &[u8],
        mut at: usize,
        origin: u64,
        events: &mut Vec<RawEvent>,
        sorted: &mut bool,
    ) -> usize {
        let Some(mut previous) = self.previous_time else { return at };
        let (mut watermark, mut longest) = (self.watermark, self.longest);
        let mut latest = events.last().map_or(0, |last| last.time);
        let usual_at = |at: usize, previous: Nanos| {
            let head = head_at(USUAL_LAYOUT, bytes, at)?;
            let is_whole = (1..=bytes.len() - at).contains(&head.length);
            (is_whole && previous.abs_diff(head.time) <= NEAR && !(FLUSH_STOP..=SETUP).contains(&head.code))
                .then_some(head)
        };
        // Each turn takes the records that one thread has in a row.
        while let Some(mut head) = usual_at(at, previous)
            && let Some(thread) = self.threads.get_mut(&head.tid).filter(|thread| thread.time <= head.time)
        {
            let (tid, number, mut time) = (head.tid, thread.number, thread.time);
            loop {
                if tid != 0 {
                    watermark = watermark.max(time);
                    time = head.time;
                }
                longest = longest.max(head.length);
                let params = at + 8 + 2 * USUAL_LAYOUT.word..at + head.length;
                let is_late = head.time < latest;
                events.push(head.event(origin.wrapping_add(at as u64), params, number));
                if is_late && *sorted {
                    *sorted = move_last_back(events);
                }
                (previous, latest, at) = (head.time, latest.max(head.time), at + head.length);
                match usual_at(at, previous) {
                    Some(next) if next.tid == tid && time <= next.time => head = next,
                    _ => break,
                }
            }
            if tid != 0 {
                (thread.time, thread.leap) = (time, None);
            }
            self.last_code = head.code;
        }
        (self.previous_time, self.watermark, self.longest) = (Some(previous), watermark, longest);
        at
    }

    /// The number of the record's thread, or `None` if the record is stale.
    fn thread_of(&mut self, head: Head, offset: u64, near: bool) -> Option<u32> {
        let number = self.threads.len() as u32;
        let thread = match self.threads.get_mut(&head.tid) {
            Some(thread) => thread,
            None => self.threads.entry(head.tid).or_insert(Thread { number, time: 0, leap: None }),
        };
        // Without thread ids there is no program order, and a flush is timed outside of it.
        if head.tid == 0 || matches!(head.code, FLUSH_START | FLUSH_STOP) {
            return Some(thread.number);
        }
        if head.time < thread.time {
            let (leap, before) =
                thread.leap.filter(|&(_, before)| before <= head.time && thread.time - head.time > NEAR)?;
            self.false_leaps.push(leap);
            thread.time = before;
        }
        self.watermark = self.watermark.max(thread.time);
        thread.leap = (!near).then_some((offset, thread.time));
        thread.time = head.time;
        Some(thread.number)
    }

    fn drop_false_leaps(&mut self, events: &mut Vec<RawEvent>, file: &InputFile, anomalies: &mut Anomalies) {
        self.false_leaps.sort_unstable();
        if let Some(&first) = self.false_leaps.first() {
            events.retain(|event| self.false_leaps.binary_search(&event.offset).is_err());
            anomalies.record(STALE, self.false_leaps.len() as u64, file.name(), Place::Byte(first));
            self.false_leaps.clear();
        }
    }

    /// Judges a doubtful record by the one after it. `None` asks for more bytes.
    #[cold]
    fn is_record(&self, layout: Layout, bytes: &[u8], head: Head, is_last: bool) -> Option<bool> {
        let near = |time: Nanos| self.previous_time.is_none_or(|previous| previous.abs_diff(time) <= NEAR);
        let known = |head: Head| self.threads.contains_key(&head.tid);
        if head.length == 0 {
            return Some(false);
        }
        // Out of step, zeros and parameters can pass for a time and a tid.
        let familiar = known(head) && (head.tid != 0 || near(head.time));
        let too_early = head.time.saturating_add(NEAR) < self.watermark.max(self.first_time.unwrap_or(0));
        if too_early && !familiar || self.in_hole && head.time == 0 && self.previous_time != Some(0) {
            return Some(false);
        }
        let Some(next) = head_at(layout, bytes, head.length) else {
            let fits = bytes.len() >= head.length;
            return is_last
                .then_some(!self.in_hole || fits && near(head.time) && (familiar || self.threads.is_empty()));
        };
        let goes_on = next.length > 0 && next.time.abs_diff(head.time) <= NEAR;
        Some(if self.in_hole {
            goes_on && (near(head.time) || familiar) || near(head.time) && familiar && next.length == 0
        } else {
            let resumes = next.length > 0 && (near(next.time) || next.time > head.time);
            let leap = self.previous_time.map(|previous| previous.abs_diff(head.time));
            leap.is_none_or(|leap| goes_on || resumes && (known(head) || leap < LONGEST_LEAP))
        })
    }

    /// Reports what the end of a file with this many bytes of records says about the run.
    pub fn finish(&self, layout: Layout, data_length: u64, file: &InputFile, anomalies: &mut Anomalies) {
        let capacity = self.buffer_words.map(|words| words.saturating_mul(layout.word as u64));
        if self.last_code == FLUSH_STOP {
            anomalies.record(ENDS_ON_FLUSH, 1, file.name(), Place::End);
        } else if capacity
            .is_some_and(|capacity| capacity.abs_diff(data_length) <= self.longest.max(12 * layout.word) as u64)
        {
            anomalies.record(BUFFER_FULL, 1, file.name(), Place::End);
        }
    }
}
