//! Workers that are made of several tracks: a device with its queues, or a process with all its threads.
//!
//! ```text
//! stream 1   [ gemm        ]═══ for the host ═══[ gemm ]
//! stream 2        [═ for rank 1 ═══════][ data ]
//! the GPU    [ useful      ]            [ over ][ usef.]
//!                 [═ waiting, hidden ═══]═ wait ═
//! ```
//!
//! A wait counts when such a worker waits for something outside itself: another rank, or its host's next launch. The waits
//! of its tracks for each other are followed, but cost nothing. It cannot wait twice over, so of several waits at once only
//! one counts.

use super::Sweep;
use super::threads::TimeClass;
use crate::explain::devices::device_of;
use std::ops::Range;
use tracemill_model::{Catalog, PathId, WaitKind, Workers};
use tracemill_sdk::{Location, LocationKind, Nanos};

pub struct Crew {
    /// The device or the process.
    pub location: Location,
    is_device: bool,
    /// How many of its tracks do useful work, and how many do anything that the trace shows.
    working: u32,
    active: u32,
    /// The tracks whose waits could count, in the order in which they began to wait, and the one whose wait does.
    contenders: Vec<(Location, WaitKind)>,
    pub waiter: Option<Location>,
    since: Nanos,
    /// From its first activity to its last.
    pub life: Option<Range<Nanos>>,
    pub useful: Nanos,
    /// Its waiting while it also did useful work.
    pub hidden: Nanos,
    pub untraced: Nanos,
}

/// What a track adds to its crew's counts.
#[derive(Clone, Copy)]
pub struct Place {
    pub crew: usize,
    /// A host's work is not that of its device.
    is_host_of_device: bool,
    works: bool,
    is_active: bool,
}

impl Crew {
    fn is_active(&self) -> bool {
        self.active > 0 || self.waiter.is_some()
    }

    fn charge(&mut self, now: Nanos) {
        let since = std::mem::replace(&mut self.since, now);
        if !self.is_active() || since == now {
            return;
        }
        let life = self.life.get_or_insert(since..since);
        // Between a device's commands there is latency, but nothing is known of a process between its slices.
        self.untraced += if self.is_device { 0 } else { since - life.end };
        life.end = now;
        if self.working > 0 {
            self.useful += now - since;
            self.hidden += if self.waiter.is_some() { now - since } else { 0 };
        }
    }

    /// A device that is idle because its host waits for another rank is waiting for that rank.
    fn elect(&self) -> Option<Location> {
        self.contenders.iter().min_by_key(|(_, kind)| !kind.is_communication()).map(|&(track, _)| track)
    }
}

impl Sweep {
    /// Makes a track part of a crew, if its process's workers are such.
    #[inline]
    pub(super) fn enlist(&mut self, catalog: &Catalog, track: Location) {
        // Only a run with crews has a graph of direct blame, so the others are spared the lookup.
        let workers = if self.graph.direct.is_some() { catalog.workers_at(track) } else { Workers::Threads };
        if workers != Workers::Threads && self.threads[track.index()].place.is_none() {
            self.add_to_crew(catalog, track, workers);
        }
    }

    #[cold]
    fn add_to_crew(&mut self, catalog: &Catalog, track: Location, workers: Workers) {
        let process = catalog[track].process_location;
        let is_device = workers == Workers::Devices;
        let is_thread = catalog[track].kind == LocationKind::Thread;
        // The waits of a host for other ranks go to the first of its devices. Until it has one, the process stands for that.
        let location = match (is_device, is_thread) {
            (true, false) => device_of(catalog, track),
            (true, true) => self.processes.of(process).first_device.unwrap_or(process),
            (false, _) => process,
        };
        let crew = *self.crew_at.entry(location).or_insert_with(|| {
            self.crews.push(Crew {
                location,
                is_device,
                working: 0,
                active: 0,
                contenders: Vec::new(),
                waiter: None,
                since: self.now,
                life: None,
                useful: 0,
                hidden: 0,
                untraced: 0,
            });
            self.crews.len() - 1
        });
        let place = Place { crew, is_host_of_device: is_device && is_thread, works: false, is_active: false };
        self.threads[track.index()].place = Some(place);
    }

    /// Called after a change to a track, and before its wait is brought up to date.
    pub(super) fn update_crew(&mut self, track: Location, before: Place) {
        let thread = &mut self.threads[track.index()];
        let wait = thread.wait_in_force().map(|(wait, _)| wait.kind);
        let is_own = !before.is_host_of_device;
        let works = is_own && wait.is_none() && thread.time_class() == Some(TimeClass::Useful);
        let is_active = works || (is_own && (thread.stack.len() > 1 || thread.command.is_some()));
        thread.place = Some(Place { works, is_active, ..before });

        let crew = &mut self.crews[before.crew];
        crew.charge(self.now);
        crew.working = crew.working + u32::from(works) - u32::from(before.works);
        crew.active = crew.active + u32::from(is_active) - u32::from(before.is_active);
        let contender =
            wait.filter(|&kind| kind.is_communication() || kind == WaitKind::IdleDevice).map(|kind| (track, kind));
        crew.contenders.retain(|&other| other.0 != track || Some(other) == contender);
        if let Some(contender) = contender.filter(|contender| !crew.contenders.contains(contender)) {
            crew.contenders.push(contender);
        }
        let elected = crew.elect();
        let deposed = std::mem::replace(&mut crew.waiter, elected);
        if deposed != elected {
            for other in [deposed, elected].into_iter().flatten().filter(|&other| other != track) {
                self.charge(other, PathId::ROOT);
                self.update_waiting(other);
            }
        }
    }
}
