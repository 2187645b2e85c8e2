//! The numbers that states, spans, instants and counters get, and the `.pcf` that names them. No name has the value 0.

use crate::paraver::codes::*;
use crate::shared::buffer::shortened;
use crate::shared::numbering::Numbering;
use crate::shared::own_facts::{FINALIZING, INITIALIZED};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use tracemill_model::Catalog;
use tracemill_sdk::{Class, Counter, Name, State};

/// The calls that we know no number of Extrae's for come after all that it has.
const FIRST_OTHER_CALL: u64 = 1000;
const LONGEST_NAME: usize = 4096;
const MILLION: f64 = 1e6;
/// Paraver holds values as doubles.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

/// Some readers refuse a file that opens otherwise.
const OPENING: &str = "DEFAULT_OPTIONS

LEVEL               THREAD
UNITS               NANOSEC
LOOK_BACK           100
SPEED               1
FLAG_ICONS          ENABLED
NUM_OF_STATE_COLORS 1000
YMAX_SCALE          37


DEFAULT_SEMANTIC

THREAD_FUNC          State As Is
";

#[derive(Clone, Copy)]
pub struct Frame {
    pub of_type: u32,
    pub value: u64,
    pub state: u32,
    pub class: Class,
}

#[derive(Default)]
struct Range {
    has_fractions: bool,
    has_negatives: bool,
    largest: f64,
}

#[derive(Default)]
pub struct Names {
    frames: FxHashMap<(State, bool), Frame>,
    numbering: Numbering<State>,
    /// By type and value. All lanes of spans share the values of the first.
    values: BTreeMap<(u32, u64), (Arc<str>, Class)>,
    lanes: u32,
    instants: Numbering<Name>,
    counters: BTreeMap<u32, Range>,
    /// The samples that are not finite, and the names that had to be changed.
    pub left_out: u64,
    pub altered: u64,
}

impl Names {
    pub fn frame(&mut self, catalog: &Catalog, state: State, is_region: bool) -> Frame {
        if let Some(&known) = self.frames.get(&(state, is_region)) {
            return known;
        }
        let info = &catalog[state];
        let (name, class) = (&info.name, info.class);
        let number = u64::from(self.numbering.of(state)) + 1;
        let of_class = match class {
            Class::Work => RUNNING,
            Class::Wait if info.background => IDLE,
            Class::Wait => SYNCHRONIZATION,
            _ => OTHERS,
        };
        let call = MPI_CALLS.iter().find(|call| call.name == &**name && class != Class::Work);
        let (of_type, value, own) = match call {
            Some(call) => (call.of_type, call.value, call.state),
            None if name.starts_with("MPI_") => (OTHER_MPI, FIRST_OTHER_CALL + number, of_class),
            None if is_region => (PARALLEL_FUNCTION, number, of_class),
            None if class == Class::Wait && name.starts_with("OpenMP") && name.contains("barrier") => {
                (BARRIER, number, of_class)
            }
            None => (USER_FUNCTION, number, of_class),
        };
        self.values.insert((of_type, value), (name.clone(), class));
        *self.frames.entry((state, is_region)).or_insert(Frame { of_type, value, state: own, class })
    }

    /// The type and the value of a span.
    pub fn span(&mut self, catalog: &Catalog, state: State, lane: usize) -> (u32, u64) {
        let named = (catalog[state].name.clone(), catalog[state].class);
        let value = u64::from(self.numbering.of(state)) + 1;
        self.values.entry((SPANS, value)).or_insert(named);
        self.lanes = self.lanes.max(lane as u32 + 1);
        (SPANS + lane as u32, value)
    }

    pub fn instant(&mut self, name: Name) -> u64 {
        u64::from(self.instants.of(name)) + 1
    }

    /// Says whether the value can be written.
    pub fn note_sample(&mut self, counter: Counter, value: f64) -> bool {
        if value.is_nan() || value.abs() > i64::MAX as f64 {
            self.left_out += 1;
            return false;
        }
        let range = self.counters.entry(counter.0).or_default();
        range.has_fractions |= value.fract() != 0.0;
        range.has_negatives |= value < 0.0;
        range.largest = range.largest.max(value.abs());
        true
    }

    fn is_in_millionths(&self, counter: u32) -> bool {
        self.counters.get(&counter).is_some_and(|range| range.has_fractions && range.largest * MILLION < LARGEST_EXACT)
    }

    /// Values are whole, and some readers refuse negative ones. Those go under the next type.
    pub fn sample(&self, counter: Counter, value: f64) -> (u32, u64) {
        let scale = if self.is_in_millionths(counter.0) { MILLION } else { 1.0 };
        (COUNTERS + 2 * counter.0 + u32::from(value < 0.0), (value.abs() * scale).round() as u64)
    }

    pub fn classes(&self) -> impl Iterator<Item = (u32, u64, Class)> {
        self.values.iter().map(|(&(of_type, value), &(_, class))| (of_type, value, class))
    }

    /// A name is the rest of its line, and cannot be empty.
    pub fn one_line(&mut self, name: &str) -> String {
        let line = shortened(name, LONGEST_NAME).replace(char::is_control, " ");
        let line = Some(line.trim()).filter(|line| !line.is_empty()).unwrap_or("(no name)");
        self.altered += u64::from(line != name);
        line.into()
    }

    fn write_type<'a>(
        &mut self,
        out: &mut impl Write,
        types: impl IntoIterator<Item = (u32, String)>,
        values: impl IntoIterator<Item = (u64, &'a str)>,
    ) -> io::Result<()> {
        writeln!(out, "\n\nEVENT_TYPE")?;
        for (of_type, title) in types {
            writeln!(out, "0    {of_type}    {}", self.one_line(&title))?;
        }
        for (position, (value, name)) in values.into_iter().enumerate() {
            writeln!(out, "{}{value}   {}", if position == 0 { "VALUES\n" } else { "" }, self.one_line(name))?;
        }
        Ok(())
    }

    pub fn write_pcf(&mut self, out: &mut impl Write, catalog: &Catalog) -> io::Result<()> {
        writeln!(out, "{OPENING}\n\nSTATES")?;
        (0..).zip(STATES).try_for_each(|(number, name)| writeln!(out, "{number}    {name}"))?;
        writeln!(out, "\n\nSTATES_COLOR")?;
        for number in 0..STATES.len() as u32 {
            let color = match number {
                IDLE | NOT_CREATED => [220, 220, 220],
                RUNNING => [0, 0, 255],
                _ if WAITING_STATES.contains(&number) => [255, 12 * number, 0],
                _ => [90 + 4 * number; 3],
            };
            writeln!(out, "{number}    {{{},{},{}}}", color[0], color[1], color[2])?;
        }
        let values = std::mem::take(&mut self.values);
        let values_of = |of_type: u32| {
            let own = values.range((of_type, 0)..=(of_type, u64::MAX)).map(|(&(_, value), (name, _))| (value, &**name));
            [(0, "End")].into_iter().chain(own)
        };
        for (of_type, title) in [
            (POINT_TO_POINT, "MPI Point-to-point"),
            (COLLECTIVE, "MPI Collective Comm"),
            (OTHER_MPI, "MPI Other"),
            (BARRIER, "OpenMP barrier"),
            (PARALLEL_FUNCTION, "Executed OpenMP parallel function"),
            (USER_FUNCTION, "User function"),
        ] {
            self.write_type(out, [(of_type, title.into())], values_of(of_type))?;
        }
        let numbers = [
            (BYTES_SENT, "Send Size in MPI Global OP"),
            (IS_ROOT, "Root in MPI Global OP"),
            (COMMUNICATOR, "Communicator in MPI Global OP"),
            (LOCK_ADDRESS, "OpenMP named-Lock address name"),
        ];
        self.write_type(out, numbers.map(|(of_type, title)| (of_type, title.into())), [])?;
        self.write_type(out, [(PARALLEL, "Parallel (OMP)".into())], [(0, "close"), (OPENS_REGION, "REGION (open)")])?;
        let steps = [(0, "Unlocked status"), (ASKS, "Lock"), (RELEASES, "Unlock"), (HOLDS, "Locked status")];
        self.write_type(out, [(NAMED_LOCK, "OpenMP named-Lock".into())], steps)?;
        self.write_type(out, [(MILESTONES, "MPI".into())], [(0, "None"), (1, INITIALIZED), (2, FINALIZING)])?;
        if self.lanes > 0 {
            self.write_type(
                out,
                (0..self.lanes).map(|lane| (SPANS + lane, format!("Spans, lane {lane}"))),
                values_of(SPANS),
            )?;
        }
        let instants =
            Vec::from_iter(self.instants.take().map(|(number, name)| (u64::from(number) + 1, &catalog[name])));
        self.write_type(out, [(INSTANTS, "Instant".into())], [(0, "None")].into_iter().chain(instants))?;
        let mut counters = Vec::new();
        for (&counter, range) in &self.counters {
            let scale = if self.is_in_millionths(counter) { ", in millionths" } else { "" };
            let title = format!("{}{scale}", catalog.counters[counter as usize].name);
            counters.push((COUNTERS + 2 * counter, title.clone()));
            counters.extend(range.has_negatives.then(|| (COUNTERS + 2 * counter + 1, format!("{title}, below zero"))));
        }
        if !counters.is_empty() {
            self.write_type(out, counters, [])?;
        }
        writeln!(out)
    }
}
