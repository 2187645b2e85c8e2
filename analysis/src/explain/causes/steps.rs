//! The run as a list of steps, which the sweep writes and the causes are read from.
//!
//! Threads meet through slots. One marks a slot where it is, and another depends on that slot.

use crate::explain::items::{ItemId, Items};
use crate::explain::journal::{Entry, Journal};
use crate::stretches::{Piece, PoolId, Stretches};
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_model::{CulpritSet, Link, PathId, slot};
use tracemill_sdk::{Location, Nanos};

/// Nothing says when a set is followed for the last time, so the slots that were marked longest ago are used again.
const SLOTS: usize = 1 << 14;
const SLOTS_PER_LOCATION: usize = 8;
/// Lasting marks come on top of those. A host runs about a thousand launches ahead of each device.
const LASTING_PER_LOCATION: usize = 4096;
/// For a mark that is used at once.
const SCRATCH: Slot = 0;

pub type Slot = u32;
/// The short stretches of one pool that are about equally long, and so are likely to be the same code.
pub type GroupId = u32;

/// The calls of one thread at one place.
pub type CounterId = u32;

/// The calls by which the steps of the program are counted.
#[derive(Clone, Copy)]
pub struct Counter {
    pub id: CounterId,
    pub path: PathId,
    pub steps: u64,
}

/// The latest mark of a slot.
#[derive(Clone, Copy)]
pub struct Mark {
    slot: Slot,
    pub location: Location,
    pub time: Nanos,
}

/// How a wait ended, and so what it costs. A path is the site of the wait.
#[derive(Clone, Copy)]
pub enum Release {
    /// By a thread that should have arrived with the waiter.
    Peer(PathId),
    /// Likewise, but the waiter's own path is the one that the [`Step::Ready`] before it gives.
    Queued(PathId),
    /// By one that held the waiter up, as the holder of a lock does. Its blame is the cost.
    Holder,
    /// The wait is no worker's loss, or only by leaving a core idle.
    Uncounted,
}

/// How short a core's spell of idleness was beside the work before it, in steps of eight times.
///
/// Two threads that ran different code for long differ by all of it, however briefly one waited for the other. Pooled with a
/// long idleness, that difference would take its cost. So each brevity is a site of its own.
#[derive(Clone, Copy)]
pub struct Brevity(u32);

impl Brevity {
    const STEPS: u32 = 3;
    /// For a spell that a thread ends after a wait with no known cause. No path has an excess at its site.
    pub const UNEXPLAINED: Self = Self(Self::STEPS);

    pub fn of(idle: Nanos, after_work: Nanos) -> Self {
        Self(((after_work / idle.max(1)).max(1).ilog2() / 3).min(Self::STEPS - 1))
    }

    /// No call path has such an id.
    pub fn site(self) -> PathId {
        PathId(u32::MAX - self.0)
    }

    pub fn is_site(site: PathId) -> bool {
        site.0 >= Self::UNEXPLAINED.site().0
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    Run {
        item: ItemId,
        time: Nanos,
        samples: u32,
        visits: u32,
    },
    RunPooled {
        group: GroupId,
        time: Nanos,
    },
    /// In the pooled stretch before it.
    Sample {
        item: ItemId,
        pool: PoolId,
    },
    /// A slot that is not `fresh` keeps the latest of its marks.
    Mark {
        slot: Slot,
        fresh: bool,
    },
    Depend {
        slot: Slot,
    },
    /// A wait ends, and the thread's critical path is now that of the slot.
    Resume {
        slot: Slot,
        release: Release,
        waited: Nanos,
    },
    /// The next command was ready at the slot's mark, and then stood in line.
    Ready {
        slot: Slot,
    },
    /// A new thread's past is that of its creator.
    Restart {
        slot: Slot,
    },
    /// A thread that did not exist yet waited for all the past of the slot.
    Charge {
        slot: Slot,
        waited: Nanos,
    },
    /// The thread leaves a core idle. They count from 0. If it hardly used it, the idleness before goes on.
    Stops {
        core: u32,
        resumes_spell: bool,
    },
    /// The thread takes a core, which has waited for its path.
    Starts {
        core: u32,
        idle: Nanos,
        brevity: Brevity,
    },
    /// A call ends that may turn out to end each step of the program.
    Count {
        counter: CounterId,
    },
}

mod kind {
    pub const RUN: u32 = 0;
    pub const RUN_POOLED: u32 = 1;
    pub const SAMPLE: u32 = 2;
    pub const MARK: u32 = 3;
    pub const DEPEND: u32 = 4;
    pub const RESTART: u32 = 5;
    pub const CHARGE: u32 = 6;
    pub const RESUME_PEER: u32 = 7;
    pub const STOPS: u32 = 8;
    pub const RESUME_HOLDER: u32 = 9;
    pub const STARTS: u32 = 10;
    pub const RESUME_QUEUED: u32 = 11;
    pub const RESUME_UNCOUNTED: u32 = 12;
    pub const READY: u32 = 13;
    pub const COUNT: u32 = 14;
}

impl Step {
    #[inline(always)]
    fn encode(self, location: Location) -> Entry {
        let (kind, fields, time) = match self {
            Self::Run { item, time, samples, visits } => (kind::RUN, [item, samples << 16 | visits], time),
            Self::RunPooled { group, time } => (kind::RUN_POOLED, [group, 0], time),
            Self::Sample { item, pool } => (kind::SAMPLE, [item, pool], 0),
            Self::Mark { slot, fresh } => (kind::MARK, [slot, fresh.into()], 0),
            Self::Depend { slot } => (kind::DEPEND, [slot, 0], 0),
            Self::Ready { slot } => (kind::READY, [slot, 0], 0),
            Self::Count { counter } => (kind::COUNT, [counter, 0], 0),
            Self::Restart { slot } => (kind::RESTART, [slot, 0], 0),
            Self::Charge { slot, waited } => (kind::CHARGE, [slot, 0], waited),
            Self::Stops { core, resumes_spell } => (kind::STOPS, [core, resumes_spell.into()], 0),
            Self::Starts { core, idle, brevity } => (kind::STARTS, [core, brevity.0], idle),
            Self::Resume { slot, release, waited } => match release {
                Release::Peer(site) => (kind::RESUME_PEER, [slot, site.0], waited),
                Release::Queued(site) => (kind::RESUME_QUEUED, [slot, site.0], waited),
                Release::Uncounted => (kind::RESUME_UNCOUNTED, [slot, 0], waited),
                Release::Holder => (kind::RESUME_HOLDER, [slot, 0], waited),
            },
        };
        Entry { kind, location: location.0, fields, time }
    }

    #[inline]
    pub fn decode(Entry { kind, fields: [first, second], time, .. }: Entry) -> Self {
        let resume = |release| Self::Resume { slot: first, release, waited: time };
        match kind {
            kind::RUN => Self::Run { item: first, time, samples: second >> 16, visits: second & 0xffff },
            kind::RUN_POOLED => Self::RunPooled { group: first, time },
            kind::SAMPLE => Self::Sample { item: first, pool: second },
            kind::MARK => Self::Mark { slot: first, fresh: second != 0 },
            kind::DEPEND => Self::Depend { slot: first },
            kind::READY => Self::Ready { slot: first },
            kind::COUNT => Self::Count { counter: first },
            kind::RESTART => Self::Restart { slot: first },
            kind::CHARGE => Self::Charge { slot: first, waited: time },
            kind::RESUME_PEER => resume(Release::Peer(PathId(second))),
            kind::STOPS => Self::Stops { core: first, resumes_spell: second != 0 },
            kind::STARTS => Self::Starts { core: first, idle: time, brevity: Brevity(second) },
            kind::RESUME_QUEUED => resume(Release::Queued(PathId(second))),
            kind::RESUME_UNCOUNTED => resume(Release::Uncounted),
            _ => resume(Release::Holder),
        }
    }
}

#[derive(Clone, Copy)]
struct Owner {
    set: CulpritSet,
    /// It has been marked since its last turn to be used again.
    is_recent: bool,
    is_lasting: bool,
}

#[derive(Default)]
pub struct Steps {
    pub journal: Journal,
    pub stretches: Stretches,
    /// The pool of each group, and how many samples of each group fell in each item.
    pub groups: Vec<PoolId>,
    group_ids: FxHashMap<(PoolId, u32), GroupId>,
    pub group_samples: FxHashMap<(GroupId, ItemId), u32>,
    /// By pool, the part of its time that was serial.
    pub serial_in_pools: Vec<f64>,
    /// By the item of a frame and a sampled path within it, how many threads its samples were holding up.
    pub holding_samples: FxHashMap<(ItemId, PathId), f64>,
    /// Waiting that no thread ended, locks and devices aside.
    pub unattributed: f64,
    /// The sites at which devices or whole processes waited for other ranks.
    pub sites_of_crews: FxHashSet<PathId>,
    /// How many cores are the workers, or 0 if threads are. The idleness of those counts, and else the `Charge` steps do.
    pub cores: usize,
    pub counter: Option<Counter>,
    marks: FxHashMap<CulpritSet, Mark>,
    /// By slot less one.
    owners: Vec<Owner>,
    lasting: usize,
    free: Vec<Slot>,
    next_victim: usize,
    locations: usize,
    has_evicted_lasting: bool,
    /// A dependency was too old to be kept.
    pub lost_dependencies: bool,
}

impl Steps {
    pub fn slot_count(&self) -> usize {
        self.owners.len() + 1
    }

    #[inline(always)]
    fn push(&mut self, location: Location, step: Step) {
        self.journal.push(step.encode(location));
    }

    #[inline(always)]
    pub fn run(&mut self, location: Location, item: ItemId, time: Nanos) {
        if time > 0 {
            self.push(location, Step::Run { item, time, samples: 0, visits: 0 });
        }
    }

    /// Says whether the stretch should now be ended.
    pub fn add_sample(&mut self, location: Location, frame: ItemId, path: PathId, held_up: f64) -> bool {
        if held_up > 0.0 {
            *self.holding_samples.entry((frame, path)).or_default() += held_up;
        }
        self.stretches.add_sample(location, path)
    }

    /// A stretch of work in a frame, of which `serial` was serial.
    #[inline(always)]
    pub fn work(&mut self, items: &mut Items, frame: ItemId, next: PathId, time: Nanos, serial: Nanos) {
        let location = items.get(frame).location;
        let frame_path = items.get(frame).path;
        // Most stretches are all one or the other, and a division is slow.
        let serial_share = match serial {
            0 => 0.0,
            _ if serial == time => 1.0,
            _ => serial as f64 / time as f64,
        };
        let mut group = 0;
        self.stretches.close(
            location,
            frame_path,
            next,
            time,
            #[inline(always)]
            |piece| {
                let step = match piece {
                    Piece::Timed { path, time, samples, visits } => {
                        let item = if path == frame_path { frame } else { items.id(location, path) };
                        items.get(item).serial += time as f64 * serial_share;
                        Step::Run { item, time, samples, visits }
                    }
                    Piece::Pooled { pool, time } => {
                        *slot(&mut self.serial_in_pools, pool as usize) += time as f64 * serial_share;
                        // Two lengths to each doubling.
                        let length = time.max(1).pow(2).ilog2();
                        group = *self.group_ids.entry((pool, length)).or_insert_with(|| {
                            self.groups.push(pool);
                            self.groups.len() as GroupId - 1
                        });
                        Step::RunPooled { group, time }
                    }
                    Piece::PoolSample { pool, path } => {
                        let item = items.id(location, path);
                        *self.group_samples.entry((group, item)).or_default() += 1;
                        Step::Sample { item, pool }
                    }
                };
                self.journal.push(step.encode(location));
            },
        );
    }

    pub fn mark(&mut self, location: Location, set: CulpritSet, time: Nanos, is_lasting: bool) {
        self.locations = self.locations.max(location.index());
        let (slot, fresh) = match self.marks.get_mut(&set) {
            Some(mark) => {
                mark.location = location;
                mark.time = time;
                self.owners[mark.slot as usize - 1].is_recent = true;
                (mark.slot, false)
            }
            None => {
                let slot = self.take_slot(Owner { set, is_recent: true, is_lasting });
                self.marks.insert(set, Mark { slot, location, time });
                (slot, true)
            }
        };
        self.push(location, Step::Mark { slot, fresh });
    }

    fn take_slot(&mut self, owner: Owner) -> Slot {
        let most_lasting = LASTING_PER_LOCATION * (self.locations + 1);
        let room = SLOTS + SLOTS_PER_LOCATION * self.locations + self.lasting.min(most_lasting);
        let index = match self.free.pop() {
            Some(slot) => slot as usize - 1,
            None if self.owners.len() < room => {
                self.owners.push(owner);
                self.owners.len() - 1
            }
            None => self.evict(self.lasting <= most_lasting),
        };
        self.owners[index] = owner;
        self.lasting += usize::from(owner.is_lasting);
        index as Slot + 1
    }

    fn evict(&mut self, spares_lasting: bool) -> usize {
        loop {
            self.next_victim = (self.next_victim + 1) % self.owners.len();
            let owner = &mut self.owners[self.next_victim];
            let is_spared = std::mem::take(&mut owner.is_recent) || (owner.is_lasting && spares_lasting);
            if !is_spared {
                self.marks.remove(&owner.set);
                self.lasting -= usize::from(owner.is_lasting);
                self.has_evicted_lasting |= owner.is_lasting;
                return self.next_victim;
            }
        }
    }

    /// The mark of a set. It is good until the next one is made.
    #[inline]
    pub fn find(&mut self, set: CulpritSet, link: Link) -> Option<Mark> {
        if !matches!(link, Link::Only | Link::Task) {
            return self.marks.get(&set).copied();
        }
        let mark = self.forget(set);
        self.lost_dependencies |= mark.is_none() && self.has_evicted_lasting;
        mark
    }

    pub fn forget(&mut self, set: CulpritSet) -> Option<Mark> {
        let mark = self.marks.remove(&set)?;
        self.free.push(mark.slot);
        self.lasting -= usize::from(self.owners[mark.slot as usize - 1].is_lasting);
        Some(mark)
    }

    /// A mark that is good until the next snapshot.
    pub fn snapshot(&mut self, location: Location, time: Nanos) -> Mark {
        self.push(location, Step::Mark { slot: SCRATCH, fresh: true });
        Mark { slot: SCRATCH, location, time }
    }

    #[inline]
    pub fn depend(&mut self, location: Location, mark: Mark) {
        self.push(location, Step::Depend { slot: mark.slot });
    }

    #[inline]
    pub fn resume(&mut self, location: Location, mark: Mark, release: Release, waited: Nanos) {
        self.push(location, Step::Resume { slot: mark.slot, release, waited });
    }

    #[inline]
    pub fn count(&mut self, location: Location, counter: CounterId) {
        self.push(location, Step::Count { counter });
    }

    pub fn was_ready(&mut self, location: Location, mark: Mark) {
        self.push(location, Step::Ready { slot: mark.slot });
    }

    pub fn restart(&mut self, location: Location, mark: Mark) {
        self.push(location, Step::Restart { slot: mark.slot });
    }

    pub fn stops(&mut self, location: Location, core: usize, resumes_spell: bool) {
        self.push(location, Step::Stops { core: core as u32, resumes_spell });
    }

    pub fn starts(&mut self, location: Location, core: usize, idle: Nanos, brevity: Brevity) {
        if idle > 0 {
            self.push(location, Step::Starts { core: core as u32, idle, brevity });
        }
    }

    pub fn charge(&mut self, mark: Mark, waited: Nanos) {
        if waited > 0 {
            self.push(mark.location, Step::Charge { slot: mark.slot, waited });
        }
    }
}
