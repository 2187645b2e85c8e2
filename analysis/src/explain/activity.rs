//! How often a run synchronises, and what it uses of the machine.

use super::memory::Peaks;
use crate::cpu::ThreadUsage;
use tracemill_model::{Culprit, Kind, Link, WaitKind, slot};
use tracemill_sdk::{Nanos, PerLocation};

/// Within the window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Outermost ones, and their time from fork to join.
    pub regions: u64,
    pub region_time: Nanos,
    pub tasks: u64,
    pub messages: u64,
    /// These two count each member's call.
    pub collectives: u64,
    pub barriers: u64,
    pub lock_acquisitions: u64,
}

#[derive(Default)]
pub struct Activity {
    pub counts: Counts,
    /// Some fact says who waits for whom, or who depends on whom.
    pub knows_waits: bool,
    /// Some thread is only known to have worked because others waited for it, so what ran alone is not known.
    pub has_unseen_work: bool,
    /// Some thread starts another, sleeps, polls, or waits for a signal or a join.
    pub has_loose_waits: bool,
    /// Those that fell in a spin loop.
    pub polling_samples: u64,
    /// By lock.
    pub lock_waits: Vec<Nanos>,
    pub usage: PerLocation<ThreadUsage>,
    pub peaks: Peaks,
    pub lines: crate::lines::Lines,
    /// Of the threads that count.
    pub samples: u64,
}

impl Activity {
    #[inline]
    pub fn note_wait(&mut self, kind: WaitKind, culprit: Culprit, is_in_window: bool) {
        self.knows_waits |= culprit != Culprit::Unknown;
        self.counts.barriers += u64::from(is_in_window && kind == WaitKind::Barrier);
    }

    #[inline]
    pub fn note_dependency(&mut self, link: Link, is_in_window: bool) {
        self.knows_waits |= link != Link::Creation;
        self.counts.tasks += u64::from(is_in_window && link == Link::Task);
    }

    #[inline]
    pub fn note(&mut self, time: Nanos, kind: &Kind) {
        match *kind {
            Kind::Join { depth: 1, start, .. } => {
                self.counts.regions += 1;
                self.counts.region_time = self.counts.region_time.saturating_add(time - start);
            }
            Kind::Send { .. } | Kind::UndrawnSend { .. } => self.counts.messages += 1,
            Kind::CollectiveBegin { .. } => self.counts.collectives += 1,
            Kind::LockAcquired { lock, waited, contended } => {
                self.counts.lock_acquisitions += 1;
                if contended {
                    let sum = slot(&mut self.lock_waits, lock.index());
                    *sum = sum.saturating_add(waited);
                }
            }
            _ => {}
        }
    }
}
