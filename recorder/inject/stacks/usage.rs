//! What a thread uses of the machine, measured at each sample.
//!
//! Time off a core is *preempted* if the thread never gave the core up, and *blocked* if it did. Where both
//! happened, the kernel's own count of the former decides. An event covers a tenth of a second, and is
//! updated in place, so that a thread which never ends loses nothing.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use tracemill_codes::sampling::{ALLOWED_CPUS, PEAK_MEMORY, USAGE};

use super::timer::THREAD_CLOCK;
use crate::shared::{clock, identity};
use crate::stream::{Stream, process, resources};
use crate::system::descriptors::{self, with_descriptors};
use crate::system::files::{self, File};
use crate::system::{signals, sys};

const EVENT_SPAN: u64 = 100_000_000;
/// Less than this, off a core, is not worth an event.
const NOTABLE: u64 = 500_000;
/// The least that we allow for one preemption.
const TIME_SLICE: u64 = 4_000_000;
/// After this much time on a core, a signal is overdue.
const LONGEST_WITHOUT_SIGNAL: u64 = 30_000_000;

/// The peak of memory gets a new event once it has risen by this part of itself.
const NOTABLE_RISE: u64 = 64;
const MOST_CPUS: usize = 4096;

/// The peak of memory in the process's latest such event.
static REPORTED_PEAK: AtomicU64 = AtomicU64::new(0);

const CPU: usize = 0;
const SYSTEM: usize = 1;
const PREEMPTED: usize = 2;
const BLOCKED: usize = 3;
const FAULTS: usize = 4;

/// The words of an event.
type Amounts = [u64; 5];

/// The kernel's counts for a thread.
#[derive(Clone, Copy)]
struct Reading {
    time: u64,
    cpu: u64,
    system: u64,
    faults: u64,
    voluntary_switches: u64,
    preemptions: u64,
    /// Of the whole process, if it is known.
    peak_bytes: Option<u64>,
}

impl Reading {
    fn now() -> Self {
        let [_, _, seconds, micros, peak, _, _, _, minor, major, .., voluntary_switches, preemptions] =
            sys::thread_usage();
        let system = seconds * 1_000_000_000 + micros * 1000;
        let cpu = clock::read(THREAD_CLOCK);
        let peak_bytes = resources::note_peak(peak);
        Self { time: process::now(), cpu, system, faults: minor + major, voluntary_switches, preemptions, peak_bytes }
    }
}

pub fn forget_parent() {
    REPORTED_PEAK.store(0, Relaxed);
}

pub struct Usage {
    last: Reading,
    cpu_at_signal: u64,
    longest_preemption: u64,
    preempted_in_all: u64,
    /// The part of the blocked time, in the latest event or still to report, that may have been preempted.
    doubtful: u64,
    unreported: Amounts,
    /// The latest event: its position or 0, its time and its words.
    position: u64,
    reported_at: u64,
    reported: Amounts,
    /// A hash of the CPUs in its latest event for those.
    allowed_cpus: u64,
}

impl Usage {
    pub fn begin(&mut self) {
        descriptors::take_pauses();
        let now = Reading::now();
        // A process's first thread has run the loader and the constructors.
        let is_whole_life = sys::thread_id() as u64 == process::pid() && process::now() - process::started() >= now.cpu;
        let start = Reading { time: process::started(), cpu: 0, system: 0, faults: 0, ..now };
        *self = Self {
            last: if is_whole_life { start } else { now },
            cpu_at_signal: now.cpu,
            longest_preemption: TIME_SLICE,
            preempted_in_all: 0,
            doubtful: 0,
            unreported: [0; 5],
            position: 0,
            reported_at: 0,
            reported: [0; 5],
            allowed_cpus: 0,
        };
    }

    pub fn measured_at(&self) -> u64 {
        self.last.time
    }

    pub fn page_faults(&self) -> u64 {
        self.last.faults
    }

    pub fn note_signal(&mut self) {
        self.cpu_at_signal = self.last.cpu;
    }

    pub fn is_unsampled(&self) -> bool {
        self.last.cpu.saturating_sub(self.cpu_at_signal) > LONGEST_WITHOUT_SIGNAL
    }

    /// Gives how long the thread was surely blocked between its last event and `time`.
    pub fn measure_until(&mut self, stream: &Stream, time: u64) -> u64 {
        let now = Reading::now();
        let last = core::mem::replace(&mut self.last, now);
        let cpu = now.cpu.saturating_sub(last.cpu);
        let off_core = now.time.saturating_sub(last.time).saturating_sub(cpu);
        // Waiting for our helpers is a cost of recording, which says nothing of the program or the machine.
        let off_core = off_core.saturating_sub(descriptors::take_pauses());
        let preemptions = now.preemptions.saturating_sub(last.preemptions);
        self.unreported[CPU] += cpu;
        self.unreported[SYSTEM] += now.system.saturating_sub(last.system);
        self.unreported[FAULTS] += now.faults.saturating_sub(last.faults);
        if now.voluntary_switches == last.voluntary_switches {
            self.unreported[PREEMPTED] += off_core;
            self.preempted_in_all += off_core;
            self.longest_preemption = self.longest_preemption.max(off_core.checked_div(preemptions).unwrap_or(0));
            return 0;
        }
        self.unreported[BLOCKED] += off_core;
        let perhaps_preempted = preemptions.saturating_mul(self.longest_preemption);
        self.doubtful += off_core.min(perhaps_preempted);
        let gap = time.saturating_sub(stream.latest().max(last.time));
        let unexplained = off_core.min(gap.saturating_sub(cpu));
        let is_worth_asking = unexplained >= EVENT_SPAN / 2 && perhaps_preempted > unexplained / 10;
        let preempted = is_worth_asking.then(|| self.settle_doubt(stream)).flatten().unwrap_or(perhaps_preempted);
        let blocked = unexplained.saturating_sub(preempted.min(perhaps_preempted));
        if blocked >= NOTABLE { blocked } else { 0 }
    }

    /// Adds what was measured to the latest event, if that is still at hand.
    pub fn amend(&mut self, stream: &Stream) -> bool {
        let is_at_hand = self.position != 0 && stream.is_in_current_chunk(self.position);
        if is_at_hand {
            let unreported = core::mem::take(&mut self.unreported);
            self.reported = core::array::from_fn(|index| self.reported[index] + unreported[index]);
            stream.amend(self.position, 0, &self.reported);
        }
        is_at_hand
    }

    pub fn report(&mut self, stream: &Stream, time: u64) {
        self.report_peak(stream, time);
        if time.saturating_sub(self.reported_at) >= EVENT_SPAN {
            self.settle_doubt(stream);
        } else if self.amend(stream) {
            return;
        }
        self.add_event(stream, time);
    }

    pub fn report_last(&mut self, stream: &Stream, time: u64) {
        self.report_peak(stream, time);
        self.settle_doubt(stream);
        self.add_event(stream, time);
    }

    fn report_peak(&self, stream: &Stream, time: u64) {
        let reported = REPORTED_PEAK.load(Relaxed);
        if let Some(peak) = self.last.peak_bytes.filter(|&peak| peak > reported + reported / NOTABLE_RISE) {
            REPORTED_PEAK.store(peak, Relaxed);
            stream.words(time, PEAK_MEMORY, [peak]);
        }
    }

    #[inline(never)]
    fn report_allowed_cpus(&mut self, stream: &Stream, time: u64) {
        let mut mask = [0; MOST_CPUS / 8];
        if !signals::announced(|| sys::allowed_cpus(&mut mask)) {
            return;
        }
        let mask = &mask[..mask.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        let hash = identity::hash(&[mask]);
        if core::mem::replace(&mut self.allowed_cpus, hash) != hash {
            stream.packed(time, ALLOWED_CPUS, mask.len(), |payload| payload.copy_from_slice(mask));
        }
    }

    fn add_event(&mut self, stream: &Stream, time: u64) {
        self.report_allowed_cpus(stream, time);
        self.reported = core::mem::take(&mut self.unreported);
        self.reported_at = time;
        self.position = stream.words(time, USAGE, self.reported).unwrap_or(0);
    }

    /// Opening a file costs as much as many samples, so a small doubt is left.
    /// Gives the preempted time that we had missed.
    fn settle_doubt(&mut self, stream: &Stream) -> Option<u64> {
        if core::mem::take(&mut self.doubtful) < EVENT_SPAN / 20 {
            return None;
        }
        let missed = time_without_core()?.saturating_sub(self.preempted_in_all);
        let mut to_move = missed;
        self.preempted_in_all += missed;
        for amounts in [&mut self.unreported, &mut self.reported] {
            let moved = to_move.min(amounts[BLOCKED]);
            amounts[BLOCKED] -= moved;
            amounts[PREEMPTED] += moved;
            to_move -= moved;
        }
        if self.position != 0 {
            stream.amend(self.position, 0, &self.reported);
        }
        Some(missed)
    }
}

/// For how long the thread has been ready to run, and not running.
#[inline(never)]
fn time_without_core() -> Option<u64> {
    let mut path = [0; 64];
    let path =
        files::format_path(&mut path, format_args!("/proc/{}/task/{}/schedstat", process::pid(), sys::thread_id()))?;
    let mut text = [0; 64];
    let length = with_descriptors(|| Ok(File::open(path, File::READ_ONLY)?.read(&mut text))).ok()?;
    str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()
}
