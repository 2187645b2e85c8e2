//! How each type of field is stored, and comes back with the run's ids and corrected times.

use super::numbers::{Reader, Writer};
use crate::context::SourcePosition;
use crate::process::{span_among, waits};
use std::num::NonZeroU32;
use tracemill_model::*;
use tracemill_sdk::*;

/// One way to store a type.
pub trait Coding<T> {
    fn put(value: &T, out: &mut Writer);
    fn get(from: &mut Reader) -> T;
}

pub struct Usual;
/// A time on the timeline, as against a duration.
pub struct Time;
/// A number that is given out in order, and so lies near the one before.
pub struct Fresh;
/// It only has a meaning in the pass that made it, or is stored in another way.
pub struct Dropped;

macro_rules! codings {
    ($(
        $(<$inner:ident>)? $how:ident for $type:ty: |$value:pat_param, $out:pat_param| $put:expr, |$from:pat_param| $get:expr;
    )*) => {$(
        impl$(<$inner>)? Coding<$type> for $how $(where Self: Coding<$inner>)? {
            #[inline(always)]
            fn put($value: &$type, $out: &mut Writer) {
                $put
            }

            #[inline(always)]
            fn get($from: &mut Reader) -> $type {
                $get
            }
        }
    )*};
}

macro_rules! families {
    (ids: $($id:ident),*; choices: $($choice:ty),*; options: $($how:ident),*;) => {
        codings! {
            $(Usual for $id: |id, out| out.small(id.0.into()), |from| from.ids[$id(from.small() as u32)];)*
            $(Usual for $choice: |&choice, out| out.byte(choice as u8),
                |from| postcard::from_bytes(&[from.byte()]).expect("serde numbers the variants as a cast does");)*
            $(<T> $how for Option<T>: |option, out| {
                out.byte(option.is_some().into());
                if let Some(value) = option { Self::put(value, out) }
            }, |from| if from.byte() == 0 { None } else { Some(Self::get(from)) };)*
        }
    };
}

families! {
    ids: Location, Name, State, Counter, Communicator, LockId, PathId;
    choices: Operation, WaitKind, Link, Purpose, LaunchTime;
    options: Usual, Time;
}

codings! {
    Usual for bool: |&flag, out| out.byte(flag.into()), |from| from.byte() != 0;
    Usual for u32: |&number, out| out.small(number.into()), |from| from.small() as u32;
    Usual for i32: |&tag, out| out.small((tag as u32).into()), |from| from.small() as i32;
    Usual for u64: |&number, out| out.number(number), |from| from.number().unwrap_or(0);
    Usual for f64: |value, out| out.number(value.to_bits().swap_bytes()),
        |from| f64::from_bits(from.number().unwrap_or(0).swap_bytes());
    Usual for NonZeroU32: |number, out| out.small((number.get() - 1).into()),
        |from| NonZeroU32::MIN.saturating_add(from.small() as u32);
    Usual for Span: |span, out| out.number(span.0), |from| span_among(from.ids, Span(Self::get(from)));
    Usual for CulpritSet: |set, out| { let step = step_to(&mut out.latest.set, set.0); out.small(step) },
        |from| waits::renumbered(CulpritSet(take_step(from.small(), &mut from.latest.set)), from.ids);
    Usual for (PathId, Purpose): |(path, purpose), out| { Self::put(path, out); Self::put(purpose, out) },
        |from| (Self::get(from), Self::get(from));
    Usual for Usage: |usage, out| {
        [usage.cpu, usage.system, usage.preempted, usage.blocked, usage.page_faults].iter().for_each(|&n| out.number(n))
    }, |from| {
        let mut usage = Usage::default();
        [usage.cpu, usage.system, usage.preempted, usage.blocked, usage.page_faults] = [(); 5].map(|()| Self::get(from));
        usage
    };
    <T> Usual for Box<T>: |boxed, out| Self::put(&**boxed, out), |from| Box::new(Self::get(from));
    Usual for SourcePosition: |position, out| {
        let (kind, number) = position.place.parts();
        let step = number.wrapping_sub(std::mem::replace(&mut out.latest.place, number));
        out.small((position.file as u64) << 2 | u64::from(kind));
        out.number(step);
    }, |from| {
        let file_and_kind = from.small();
        from.latest.place = from.latest.place.wrapping_add(Self::get(from));
        let place = Place::from_parts(file_and_kind as u8 & 3, from.latest.place);
        SourcePosition { file: from.ids.first_file + (file_and_kind >> 2) as usize, place }
    };
    Fresh for u64: |&id, out| { let step = step_to(&mut out.latest.id, id); out.small(step) },
        |from| take_step(from.small(), &mut from.latest.id);
    Fresh for u32: |&id, out| Self::put(&u64::from(id), out), |from| <Self as Coding<u64>>::get(from) as u32;
    Time for Nanos: |&time, out| out.number(step_to(&mut { out.latest.time }, time)),
        |from| from.number().map_or(from.time, |step| from.retiming.apply(take_step(step, &mut { from.latest.time })));
    Dropped for Nanos: |_, _| (), |_| 0;
    Dropped for Hold: |_, _| (), |_| Hold(0);
    Dropped for Args: |_, _| (), |_| None;
}

/// Moves on to a number. The step is small if the difference is, whatever its sign.
#[inline(always)]
fn step_to(latest: &mut u64, number: u64) -> u64 {
    let difference = number.wrapping_sub(std::mem::replace(latest, number));
    difference << 1 ^ (difference as i64 >> 63) as u64
}

#[inline(always)]
fn take_step(step: u64, latest: &mut u64) -> u64 {
    *latest = latest.wrapping_add(step >> 1 ^ (step & 1).wrapping_neg());
    *latest
}
