//! What the packets of one writer share: interned texts and stacks, defaults, and clocks.

use crate::profile::{Profiles, StackId};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracemill_formats::perfetto::messages::{ClockSnapshot, Defaults, EventDefaults, Interned, InternedText};
use tracemill_model::limits::LATEST_TIME;

/// A trace's times are on this clock unless they say otherwise.
const BOOT_TIME: u32 = 6;
/// Clocks with these ids belong to a sequence.
const OWN_CLOCKS: std::ops::Range<u32> = 64..128;
const MOST_CLOCKS: usize = 1 << 16;
/// What an entry of a table takes, besides its text.
const ENTRY_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    Category,
    EventName,
    AnnotationName,
    AnnotationText,
    FunctionName,
}

#[derive(Clone, Copy)]
pub struct Clock {
    /// What must be added to its nanoseconds.
    offset: i128,
    unit: u64,
    /// Its last reading, if times are differences.
    latest: Option<u64>,
}

pub type Clocks = FxHashMap<u32, Clock>;

#[derive(Default)]
pub struct Sequence {
    texts: FxHashMap<(Table, u64), Rc<str>>,
    frames: FxHashMap<u64, u64>,
    stacks: FxHashMap<u64, Option<StackId>>,
    clocks: Clocks,
    default_clock: Option<u32>,
    pub defaults: EventDefaults,
    /// It has started afresh, and has lost no packet since. Otherwise what its packets refer to may be missing.
    pub has_state: bool,
    /// What it holds in memory.
    pub bytes: usize,
}

impl Sequence {
    pub fn text(&self, table: Table, id: u64) -> Option<Rc<str>> {
        self.texts.get(&(table, id)).cloned()
    }

    pub fn stack(&self, id: u64) -> Option<StackId> {
        *self.stacks.get(&id)?
    }

    pub fn clear(&mut self) {
        let clocks = std::mem::take(&mut self.clocks);
        *self = Self { bytes: clocks.len() * ENTRY_BYTES, clocks, has_state: true, ..Self::default() };
    }

    pub fn set_defaults(&mut self, defaults: Defaults) {
        self.default_clock = defaults.clock;
        self.defaults = defaults.event.unwrap_or_default();
        self.bytes += size_of::<u64>() * (self.defaults.integer_counters.len() + self.defaults.double_counters.len());
    }

    pub fn intern(&mut self, interned: &Interned, profiles: &mut Profiles) {
        let tables = [
            (Table::Category, &interned.categories),
            (Table::EventName, &interned.event_names),
            (Table::AnnotationName, &interned.annotation_names),
            (Table::AnnotationText, &interned.annotation_texts),
            (Table::FunctionName, &interned.function_names),
        ];
        for (table, entries) in tables {
            for InternedText { id, text } in entries {
                self.bytes += ENTRY_BYTES + text.len();
                self.texts.insert((table, *id), String::from_utf8_lossy(text).into());
            }
        }
        self.bytes += ENTRY_BYTES * (interned.frames.len() + interned.stacks.len());
        self.frames.extend(interned.frames.iter().map(|frame| (frame.id, frame.name_id)));
        for stack in &interned.stacks {
            let innermost = stack.frames.iter().fold(None, |caller, frame| {
                let name = self.frames.get(frame).and_then(|&name| self.text(Table::FunctionName, name));
                let function = profiles.text(name.as_deref().unwrap_or("(unknown)"));
                Some(profiles.stack(caller, function))
            });
            self.stacks.insert(stack.id, innermost);
        }
    }

    /// Relates each clock to one that is known already. Those of the machine keep their first offset.
    pub fn set_clocks(&mut self, snapshot: &ClockSnapshot, shared: &mut Clocks) {
        let nanos = |clock: &tracemill_formats::perfetto::messages::Clock| {
            i128::from(clock.timestamp).saturating_mul(clock.unit_nanos.unwrap_or(1).min(u32::MAX.into()).into())
        };
        let offset_of = |id: u32| if id == BOOT_TIME { Some(0) } else { shared.get(&id).map(|clock| clock.offset) };
        let known = snapshot.clocks.iter().find_map(|clock| Some(nanos(clock) + offset_of(clock.id)?));
        let of_machine = snapshot.clocks.iter().find(|clock| !OWN_CLOCKS.contains(&clock.id));
        let Some(now) = known.or(of_machine.map(nanos)) else { return };
        for own in &snapshot.clocks {
            let unit = own.unit_nanos.unwrap_or(1).min(u32::MAX.into());
            let clock = Clock { offset: now - nanos(own), unit, latest: own.is_incremental.then_some(own.timestamp) };
            if OWN_CLOCKS.contains(&own.id) {
                self.bytes += if self.clocks.insert(own.id, clock).is_none() { ENTRY_BYTES } else { 0 };
            } else if own.id != BOOT_TIME && shared.len() < MOST_CLOCKS {
                shared.entry(own.id).or_insert(clock);
            }
        }
    }

    /// Whether it is a clock of the machine that no snapshot has related to the others yet.
    pub fn is_unrelated(&self, clock: Option<u32>, shared: &Clocks) -> bool {
        clock
            .or(self.default_clock)
            .is_some_and(|id| id != BOOT_TIME && !OWN_CLOCKS.contains(&id) && !shared.contains_key(&id))
    }

    /// `None` if the clock is unknown, or the time out of range.
    pub fn time(&mut self, timestamp: u64, clock: Option<u32>, shared: &Clocks) -> Option<i64> {
        let id = clock.or(self.default_clock).unwrap_or(BOOT_TIME);
        // A clock that no snapshot relates to the others could be anywhere, unless it is one of the kernel's.
        if id >= OWN_CLOCKS.end && !shared.contains_key(&id) {
            return None;
        }
        let mut of_machine = shared.get(&id).copied().unwrap_or(Clock { offset: 0, unit: 1, latest: None });
        let clock = if OWN_CLOCKS.contains(&id) { self.clocks.get_mut(&id)? } else { &mut of_machine };
        let reading = clock.latest.unwrap_or(0).checked_add(timestamp)?;
        clock.latest = clock.latest.map(|_| reading);
        let time = i64::try_from(i128::from(reading) * i128::from(clock.unit) + clock.offset).ok()?;
        (-LATEST_TIME..=LATEST_TIME).contains(&time).then_some(time)
    }
}
