//! How each type of field is stored. It is either a part of its item's form, or a number that varies from item to item.

use super::Retiming;
use super::numbers::{self, folded, unfolded};
use crate::context::SourcePosition;
use crate::process::{span_among, waits};
use std::num::NonZeroU32;
use tracemill_model::*;
use tracemill_sdk::*;

/// What the next item of a stream is written as a difference from.
#[derive(Clone, Copy)]
pub struct Latest {
    pub time: Nanos,
    id: u64,
    set: u64,
    place: u64,
}

impl Latest {
    pub fn at(time: Nanos) -> Self {
        Self { time, id: 0, set: 0, place: 0 }
    }
}

/// All that makes up a form, side by side. No item has more than fits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FormKey {
    ids: [u64; 2],
    choices: u64,
}

impl FormKey {
    /// A byte that seldom is the same for two forms of one stream, or for one form of two.
    #[inline(always)]
    pub fn place(self, stream: usize) -> usize {
        let mixed = self.ids[0] ^ self.ids[1].rotate_left(7) ^ self.choices.rotate_left(25) ^ (stream as u64) << 10;
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize
    }
}

pub struct Writer<'a> {
    pub numbers: numbers::Writer<'a>,
    pub latest: &'a mut Latest,
    pub key: FormKey,
    /// The bits of all its ids together.
    pub widest: u32,
}

impl Writer<'_> {
    #[inline(always)]
    fn id(&mut self, id: u32) {
        let [low, high] = self.key.ids;
        debug_assert!(high >> 48 == 0);
        self.key.ids = [low << 16 | u64::from(id as u16), high << 16 | low >> 48];
        self.widest |= id;
    }

    /// It must follow whatever depends on it, so that a key can only be read in one way.
    #[inline(always)]
    pub fn choice(&mut self, choice: u8, bits: u32) {
        debug_assert!(u32::from(choice) >> bits == 0 && self.key.choices.leading_zeros() >= bits);
        self.key.choices = self.key.choices << bits | u64::from(choice);
    }

    /// Nothing, if the key does not tell the whole form.
    #[inline(always)]
    pub fn whole_key(&self) -> Option<FormKey> {
        (self.widest >> 16 == 0).then_some(self.key)
    }
}

pub struct Reader<'a> {
    pub numbers: numbers::Reader<'a>,
    pub latest: &'a mut Latest,
    pub ids: &'a Renumbering,
    pub retiming: &'a Retiming,
    /// That of the item, as corrected.
    pub time: Nanos,
}

/// One way to store a type.
pub trait Coding<T> {
    fn put(value: &T, out: &mut Writer);
    /// `form` is the same field of an earlier item of the same form.
    fn get(form: &T, from: &mut Reader) -> T;
    /// Gives a form the run's ids.
    fn renumber(_form: &mut T, _ids: &Renumbering) {}
}

/// The usual way of a type. Ids, flags and numbers of 32 bits are a part of the form, and wider numbers vary.
pub struct Usual;
/// For what is usually a part of the form, but here has too many values.
pub struct Varying;
/// A time on the timeline, as against a duration.
pub struct Time;
/// A number that is given out in order, and so lies near the one before.
pub struct Fresh;
/// It only has a meaning in the pass that made it.
pub struct Dropped;

macro_rules! codings {
    ($($how:ident for $type:ty:
        |$value:pat_param, $out:pat_param| $put:expr,
        |$form:pat_param, $from:pat_param| $get:expr
        $(, |$own:pat_param, $ids:pat_param| $renumber:expr)?;
    )*) => {$(
        impl Coding<$type> for $how {
            #[inline(always)]
            fn put($value: &$type, $out: &mut Writer) {
                $put
            }

            #[inline(always)]
            fn get($form: &$type, $from: &mut Reader) -> $type {
                $get
            }

            $(fn renumber($own: &mut $type, $ids: &Renumbering) {
                $renumber
            })?
        }
    )*};
}

macro_rules! ids {
    ($($type:ty),*) => {$(
        codings! { Usual for $type: |id, out| out.id(id.0), |&id, _| id, |id, ids| *id = ids[*id]; }
    )*};
}

macro_rules! choices {
    ($($type:ty: $bits:literal),*) => {$(
        codings! { Usual for $type: |&choice, out| out.choice(choice as u8, $bits), |&choice, _| choice; }
    )*};
}

ids!(Location, Name, State, Counter, Communicator, LockId, PathId);
choices!(bool: 1, Operation: 6, WaitKind: 6, Link: 3, Purpose: 3, LaunchTime: 2);

codings! {
    Usual for u32: |&number, out| out.id(number), |&number, _| number;
    Usual for u64: |&number, out| out.numbers.number(number), |_, from| from.numbers.number().unwrap_or(0);
    Usual for f64: |value, out| out.numbers.number(value.to_bits().swap_bytes()),
        |_, from| f64::from_bits(from.numbers.number().unwrap_or(0).swap_bytes());
    Usual for Span: |span, out| out.numbers.number(span.0),
        |_, from| span_among(from.ids, Span(from.numbers.number().unwrap_or(0)));
    Usual for CulpritSet: |set, out| put_near(&mut out.latest.set, set.0, &mut out.numbers),
        |_, from| waits::renumbered(CulpritSet(get_near(&mut from.latest.set, &mut from.numbers)), from.ids);
    // An item with one of these two is a form of its own.
    Usual for Box<Usage>: |_, out| out.widest = u32::MAX, |usage, _| copy_of(usage);
    Usual for Args: |args, out| out.widest |= if args.is_some() { u32::MAX } else { 0 },
        |args, _| args.as_ref().map(copy_of),
        |args, ids| args.iter_mut().flat_map(|args| &mut **args).for_each(|(name, _)| *name = ids[*name]);
    Varying for u32: |&number, out| out.numbers.number(number.into()), |_, from| from.numbers.number().unwrap_or(0) as u32;
    Varying for NonZeroU32: |number, out| out.numbers.number(number.get().into()),
        |&form, from| NonZeroU32::new(from.numbers.number().unwrap_or(0) as u32).unwrap_or(form);
    Varying for i32: |&tag, out| out.numbers.small((tag as u32).into()), |_, from| from.numbers.small() as i32;
    Varying for Location: |location, out| out.numbers.small(location.0.into()),
        |_, from| from.ids[Location(from.numbers.small() as u32)];
    Fresh for u64: |&id, out| put_near(&mut out.latest.id, id, &mut out.numbers),
        |_, from| get_near(&mut from.latest.id, &mut from.numbers);
    Fresh for u32: |&id, out| Self::put(&u64::from(id), out), |_, from| Self::get(&0u64, from) as u32;
    Time for Nanos: |&time, out| out.numbers.number(folded(time.wrapping_sub(out.latest.time))),
        |_, from| match from.numbers.number() {
            Some(difference) => from.retiming.apply(from.latest.time.wrapping_add(unfolded(difference))),
            None => from.time,
        };
    Dropped for Nanos: |_, _| (), |_, _| 0;
    Dropped for Hold: |_, _| (), |_, _| Hold(0);
}

#[cold]
fn copy_of<T: Clone>(value: &T) -> T {
    value.clone()
}

#[inline(always)]
fn put_near(latest: &mut u64, number: u64, out: &mut numbers::Writer) {
    out.small(folded(number.wrapping_sub(std::mem::replace(latest, number))));
}

#[inline(always)]
fn get_near(latest: &mut u64, from: &mut numbers::Reader) -> u64 {
    *latest = latest.wrapping_add(unfolded(from.small()));
    *latest
}

impl Coding<SourcePosition> for Usual {
    #[inline(always)]
    fn put(position: &SourcePosition, out: &mut Writer) {
        let (kind, number) = position.place.parts();
        out.id(position.file as u32);
        out.choice(kind, 2);
        out.numbers.number(number.wrapping_sub(std::mem::replace(&mut out.latest.place, number)));
    }

    #[inline(always)]
    fn get(form: &SourcePosition, from: &mut Reader) -> SourcePosition {
        from.latest.place = from.latest.place.wrapping_add(from.numbers.number().unwrap_or(0));
        SourcePosition { file: form.file, place: form.place.moved_to(from.latest.place) }
    }

    fn renumber(form: &mut SourcePosition, ids: &Renumbering) {
        form.file += ids.first_file;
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
                if let Some(value) = value {
                    Self::put(value, out);
                }
                out.choice(value.is_some().into(), 1);
            }

            #[inline(always)]
            fn get(form: &Option<T>, from: &mut Reader) -> Option<T> {
                Some(<Self as Coding<T>>::get(form.as_ref()?, from))
            }

            fn renumber(form: &mut Option<T>, ids: &Renumbering) {
                form.iter_mut().for_each(|form| <Self as Coding<T>>::renumber(form, ids));
            }
        }
    )*};
}

optional!(Usual, Varying, Time);
