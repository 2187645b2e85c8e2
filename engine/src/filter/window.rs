//! Clips records to a stretch of time. What is open at an edge is cut there and kept.
//!
//! Arrows are not its business: the timeline, which sees both ends, only makes those that fit.

use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

/// What an interval is known by, while it is open before the window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Life(Location),
    Frame(Location, usize),
    Span(Span),
    Command(Span),
    Stopwatch(Location),
    Value(Location, Counter),
    Once(u64),
}

pub struct Window {
    range: Range<Nanos>,
    is_open: bool,
    /// What is to be said when the window opens, each with its place in the stream.
    early: BTreeMap<Key, (u64, Record)>,
    seen: u64,
    last_span: Span,
    /// The clipped time in the children of each open frame.
    inner: PerLocation<Vec<Nanos>>,
    /// The locations that began too late.
    unborn: PerLocation<bool>,
}

impl Window {
    pub fn new(range: Range<Nanos>) -> Self {
        let (early, inner, unborn) = Default::default();
        Self { is_open: range.start == 0, range, early, seen: 0, last_span: Span(0), inner, unborn }
    }

    fn clamp(&self, time: Nanos) -> Nanos {
        time.clamp(self.range.start, self.range.end)
    }

    pub fn clip(&mut self, record: &Record, out: &mut Vec<Record>) {
        if !self.is_open && record.time > self.range.start {
            self.is_open = true;
            let mut early: Vec<_> = std::mem::take(&mut self.early).into_values().collect();
            early.sort_by_key(|entry| entry.0);
            out.extend(early.into_iter().map(|entry| entry.1));
        }
        let mut clipped = Record { time: self.clamp(record.time), ..record.clone() };
        // When it began, and whether this record is its beginning, its end, or all of it.
        let (start, key, ends) = self.shorten(record.time, &mut clipped);
        if start >= self.range.end {
            return;
        }
        if self.is_open {
            return out.push(clipped);
        }
        self.seen += 1;
        if let Some(key) = key.filter(|_| !ends) {
            self.early.insert(key, (self.seen, clipped));
        } else if start == self.range.start {
            // It lies wholly on the window's first instant, and so does its beginning, if it has one.
            if let Some((place, beginning)) = key.and_then(|key| self.early.remove(&key)) {
                self.early.insert(Key::Once(place), (place, beginning));
            }
            self.early.insert(Key::Once(self.seen), (self.seen, clipped));
        } else if let Some(key) = key {
            self.early.remove(&key);
            if let Key::Span(id) = key {
                self.early.remove(&Key::Command(id));
            }
        }
    }

    fn shorten(&mut self, time: Nanos, clipped: &mut Record) -> (Nanos, Option<Key>, bool) {
        let location = clipped.location;
        let end = clipped.time;
        let range = self.range.clone();
        let clamp = |time: Nanos| time.clamp(range.start, range.end);
        let lasting = |duration: &mut Nanos| {
            let start = time.saturating_sub(*duration);
            *duration = end - clamp(start);
            start
        };
        match &mut clipped.kind {
            Kind::Begin => {
                *self.unborn.of(location) = time >= range.end;
                (time, Some(Key::Life(location)), false)
            }
            Kind::End if *self.unborn.of(location) => (Nanos::MAX, None, true),
            Kind::End if time == range.start => (time, Some(Key::Life(location)), true),
            Kind::End => {
                let values = Key::Value(location, Counter(0))..=Key::Value(location, Counter(u32::MAX));
                while let Some((&key, _)) = self.early.range(values.clone()).next() {
                    self.early.remove(&key);
                }
                (0, Some(Key::Life(location)), true)
            }
            Kind::Enter { .. } => {
                let frames = self.inner.of(location);
                frames.push(0);
                (time, Some(Key::Frame(location, frames.len())), false)
            }
            Kind::Leave { start, inner, .. } => {
                let frames = self.inner.of(location);
                let began = std::mem::replace(start, clamp(*start));
                let key = Key::Frame(location, frames.len());
                *inner = frames.pop().unwrap_or(0);
                frames.last_mut().into_iter().for_each(|outer| *outer += end - *start);
                (began, Some(key), true)
            }
            Kind::SpanBegin { id, .. } => {
                self.last_span = *id;
                (time, Some(Key::Span(*id)), false)
            }
            Kind::SpanEnd { id, start, .. } => (std::mem::replace(start, clamp(*start)), Some(Key::Span(*id)), true),
            Kind::Command(command) => {
                command.end = clamp(command.end);
                command.device_start = command.device_start.map(|start| start.saturating_add(end.saturating_sub(time)));
                (time, Some(Key::Command(self.last_span)), false)
            }
            Kind::Stopwatch { running } => (time, Some(Key::Stopwatch(location)), !*running),
            Kind::Sample { counter, .. } => (time, Some(Key::Value(location, *counter)), false),
            Kind::Join { start, imbalance, .. } => {
                let began = std::mem::replace(start, clamp(*start));
                *imbalance = (*imbalance).min(end - *start);
                (began, None, true)
            }
            Kind::LockAcquired { waited: duration, .. } | Kind::LockReleased { held: duration, .. } => {
                (lasting(duration), None, true)
            }
            Kind::RequestDone { total, waited, .. } => {
                lasting(waited);
                (lasting(total), None, true)
            }
            Kind::CollectiveBegin { .. } => (time, Some(Key::Frame(location, usize::MAX)), false),
            Kind::CollectiveEnd { start, .. } => {
                (std::mem::replace(start, clamp(*start)), Some(Key::Frame(location, usize::MAX)), true)
            }
            _ => (time, None, true),
        }
    }
}
