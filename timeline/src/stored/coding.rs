//! The fields of an item, to bytes and back. Ids become the run's and times are corrected as they are read.

use super::Retiming;
use crate::context::SourcePosition;
use crate::process::waits;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracemill_model::*;
use tracemill_sdk::*;

/// No item is longer than a byte can count, so no position in one needs a check. The rest is for reading a whole word.
pub const WINDOW: usize = 256 + 8;

const ZERO: u8 = 1;

/// What the next item of a stream is written as a difference from.
#[derive(Clone, Copy)]
pub struct Latest {
    pub time: Nanos,
    id: u64,
    place: u64,
}

impl Latest {
    pub fn at(time: Nanos) -> Self {
        Self { time, id: 0, place: 0 }
    }
}

/// Makes a small number of a small difference of either sign.
#[inline(always)]
fn folded(difference: u64) -> u64 {
    difference << 1 ^ (difference as i64 >> 63) as u64
}

#[inline(always)]
fn unfolded(number: u64) -> u64 {
    number >> 1 ^ (number & 1).wrapping_neg()
}

pub struct Writer<'a> {
    pub bytes: &'a mut [u8; WINDOW],
    pub length: u8,
    pub latest: Latest,
}

impl Writer<'_> {
    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.bytes[usize::from(self.length)] = byte;
        self.length = self.length.wrapping_add(1);
    }

    #[inline(always)]
    fn word(&mut self, word: u64, length: u32) {
        self.bytes[usize::from(self.length)..][..8].copy_from_slice(&word.to_le_bytes());
        self.length = self.length.wrapping_add(length as u8);
    }

    /// Its lowest set bit tells how many bytes it takes, so no branch depends on that. Times vary too much to predict it.
    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        if number >> 56 == 0 {
            let more_bytes = ((number | 1).ilog2() * 37) >> 8;
            self.word((number << 1 | 1) << more_bytes, more_bytes + 1);
        } else {
            self.byte(0);
            self.word(number, 8);
        }
    }

    /// For a number that is often 0. It is written as [`Self::number`] would, but sooner.
    #[inline(always)]
    fn often_zero(&mut self, number: u64) {
        if number == 0 { self.byte(ZERO) } else { self.number(number) }
    }

    /// For a number that mostly fits a byte.
    #[inline(always)]
    fn small(&mut self, number: u64) {
        if number < 0xff {
            self.byte(number as u8);
        } else {
            self.byte(0xff);
            self.number(number);
        }
    }
}

pub struct Reader<'a> {
    pub bytes: &'a [u8; WINDOW],
    pub position: u8,
    pub latest: Latest,
    pub ids: &'a Renumbering,
    pub retiming: &'a Retiming,
    /// That of the item, as corrected.
    pub time: Nanos,
}

impl Reader<'_> {
    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        let byte = self.bytes[usize::from(self.position)];
        self.position = self.position.wrapping_add(1);
        byte
    }

    #[inline(always)]
    fn word(&self) -> u64 {
        self.bytes[usize::from(self.position)..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word))
    }

    #[inline(always)]
    pub fn number(&mut self) -> u64 {
        let word = self.word();
        let length = word.trailing_zeros() + 1;
        if length <= 8 {
            self.position = self.position.wrapping_add(length as u8);
            return word << (64 - 8 * length) >> (64 - 7 * length);
        }
        self.byte();
        let number = self.word();
        self.position = self.position.wrapping_add(8);
        number
    }

    #[inline(always)]
    fn takes_zero(&mut self) -> bool {
        let is_zero = self.bytes[usize::from(self.position)] == ZERO;
        if is_zero {
            self.byte();
        }
        is_zero
    }

    #[inline(always)]
    fn small(&mut self) -> u64 {
        match self.byte() {
            0xff => self.number(),
            small => small.into(),
        }
    }
}

/// One way to write a type. Reading gives `None` only if the bytes were damaged.
pub trait Coding<T> {
    fn put(value: &T, out: &mut Writer);
    fn get(from: &mut Reader) -> Option<T>;
}

/// The one way of most types.
pub struct Usual;
/// A time on the timeline, as against a duration.
pub struct Time;
/// A number from [`Ids`](crate::context::Ids), which lies near the one before.
pub struct Fresh;
/// A small value with no id and no time in it.
pub struct Verbatim;
/// It only has a meaning in the pass that made it.
pub struct Dropped;

macro_rules! codings {
    ($($how:ident for $type:ty: |$value:pat_param, $out:pat_param| $put:expr, |$from:pat_param| $get:expr;)*) => {$(
        impl Coding<$type> for $how {
            #[inline(always)]
            fn put($value: &$type, $out: &mut Writer) {
                $put
            }

            #[inline(always)]
            fn get($from: &mut Reader) -> Option<$type> {
                $get
            }
        }
    )*};
}

macro_rules! renumbered {
    ($($type:ty => $list:ident,)*) => {$(
        codings! { Usual for $type: |id, out| out.small(id.0.into()), |from| from.ids.$list.get(from.small() as usize).copied(); }
    )*};
}

renumbered! {
    Location => locations,
    Name => names,
    State => states,
    Counter => counters,
    Communicator => communicators,
    LockId => locks,
    PathId => paths,
}

codings! {
    Usual for bool: |&flag, out| out.byte(flag.into()), |from| Some(from.byte() != 0);
    Usual for u32: |&number, out| out.small(number.into()), |from| Some(from.small() as u32);
    Usual for i32: |&number, out| out.small((number as u32).into()), |from| Some(from.small() as i32);
    Usual for u64: |&number, out| out.often_zero(number), |from| Some(if from.takes_zero() { 0 } else { from.number() });
    Usual for Span: |span, out| out.number(span.0), |from| crate::process::span_among(&from.ids.locations, Span(from.number()));
    Usual for CulpritSet:
        |set, out| Fresh::put(&set.0, out),
        |from| Some(waits::renumbered(CulpritSet(Fresh::get(from)?), from.ids));
    Usual for Operation: |&operation, out| out.byte(operation as u8), |from| Operation::ALL.get(usize::from(from.byte())).copied();
    // The arguments themselves follow their record, since they may have any length.
    Usual for Args: |args, out| out.byte(args.is_some().into()), |from| Some((from.byte() != 0).then(Box::default));
    Dropped for Nanos: |_, _| (), |_| Some(0);
    Dropped for Hold: |_, _| (), |_| Some(Hold(0));
    Dropped for Option<Hold>: |_, _| (), |_| Some(None);
}

impl Coding<Nanos> for Time {
    #[inline(always)]
    fn put(&time: &Nanos, out: &mut Writer) {
        if time == out.latest.time { out.byte(ZERO) } else { out.number(folded(time.wrapping_sub(out.latest.time))) }
    }

    #[inline(always)]
    fn get(from: &mut Reader) -> Option<Nanos> {
        if from.takes_zero() {
            return Some(from.time);
        }
        Some(from.retiming.apply(from.latest.time.wrapping_add(unfolded(from.number()))))
    }
}

impl Coding<u64> for Fresh {
    #[inline(always)]
    fn put(&id: &u64, out: &mut Writer) {
        let before = std::mem::replace(&mut out.latest.id, id);
        out.small(folded(id.wrapping_sub(before)));
    }

    #[inline(always)]
    fn get(from: &mut Reader) -> Option<u64> {
        from.latest.id = from.latest.id.wrapping_add(unfolded(from.small()));
        Some(from.latest.id)
    }
}

impl Coding<SourcePosition> for Usual {
    #[inline(always)]
    fn put(position: &SourcePosition, out: &mut Writer) {
        let (kind, number) = match position.place {
            Place::WholeFile => (0, out.latest.place),
            Place::Byte(offset) => (1, offset),
            Place::Line(line) => (2, line),
            Place::End => (3, out.latest.place),
        };
        out.small((position.file as u64) << 2 | kind);
        let before = std::mem::replace(&mut out.latest.place, number);
        out.number(folded(number.wrapping_sub(before)));
    }

    #[inline(always)]
    fn get(from: &mut Reader) -> Option<SourcePosition> {
        let file_and_kind = from.small();
        from.latest.place = from.latest.place.wrapping_add(unfolded(from.number()));
        let place = match file_and_kind & 3 {
            0 => Place::WholeFile,
            1 => Place::Byte(from.latest.place),
            2 => Place::Line(from.latest.place),
            _ => Place::End,
        };
        Some(SourcePosition { file: from.ids.first_file + (file_and_kind >> 2) as usize, place })
    }
}

impl<T: Serialize + DeserializeOwned> Coding<T> for Verbatim {
    #[inline(always)]
    fn put(value: &T, out: &mut Writer) {
        let written = postcard::to_slice(value, &mut out.bytes[usize::from(out.length)..]);
        out.length = out.length.wrapping_add(written.map_or(0, |bytes| bytes.len() as u8));
    }

    #[inline(always)]
    fn get(from: &mut Reader) -> Option<T> {
        let (value, rest) = postcard::take_from_bytes(&from.bytes[usize::from(from.position)..]).ok()?;
        from.position = (WINDOW - rest.len()) as u8;
        Some(value)
    }
}

macro_rules! optional {
    ($($how:ident),*) => {$(
        impl<T> Coding<Option<T>> for $how
        where
            Self: Coding<T>,
        {
            #[inline(always)]
            fn put(value: &Option<T>, out: &mut Writer) {
                out.byte(value.is_some().into());
                if let Some(value) = value {
                    Self::put(value, out);
                }
            }

            #[inline(always)]
            fn get(from: &mut Reader) -> Option<Option<T>> {
                if from.byte() == 0 { Some(None) } else { Some(Some(<Self as Coding<T>>::get(from)?)) }
            }
        }
    )*};
}

optional!(Usual, Time);
