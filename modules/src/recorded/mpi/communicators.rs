//! From a process's handles to communicators that all their members agree on.
//!
//! A communicator's identity is its parent's, its members, and how many like it the process has made
//! before. Members agree on that number because they make collective calls on one parent in one order.
//! Windows and files count as copies of their communicators.

use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracemill_codes::mpi::{ANY, FAILED, NO_PARENT, envelope_parts};
use tracemill_sdk::*;

/// No MPI job is larger, so a larger size is damage.
const MOST_RANKS: u64 = 1 << 24;
/// Over all communicators. Those beyond are drawn but not matched.
const MOST_MEMBERSHIPS: u64 = 1 << 27;

/// Evenly spaced ranks of the world.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    /// How many members come before it.
    start: u64,
    first: u64,
    count: u64,
    stride: u64,
}

/// A list of ranks. Thousands of ranks could not each keep a list of thousands.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Members(Vec<Run>);

impl Members {
    fn of(first: u64, count: u64) -> Self {
        Self(vec![Run { start: 0, first, count, stride: 1 }])
    }

    pub fn add(&mut self, first: u64, count: u64, stride: u64) {
        if self.len() <= MOST_RANKS && count > 0 {
            self.0.push(Run { start: self.len(), first, count, stride });
        }
    }

    fn len(&self) -> u64 {
        self.0.last().map_or(0, |last| last.start.saturating_add(last.count))
    }

    fn get(&self, index: u64) -> Option<u64> {
        let run = self.0.get(self.0.partition_point(|run| run.start <= index).checked_sub(1)?)?;
        let step = Some(index - run.start).filter(|&step| step < run.count)?;
        Some(run.first.wrapping_add(step.wrapping_mul(run.stride)))
    }

    fn words(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|run| [run.first, run.count, run.stride]).chain([self.len()])
    }
}

pub struct Group {
    pub communicator: Communicator,
    identity: u64,
    own: Members,
    /// Empty, unless it is an intercommunicator.
    remote: Members,
    /// Its ranks that are the process's neighbours, if it has a topology.
    neighbours: Members,
}

/// What a recording says of a new communicator.
#[derive(Clone, Default)]
pub struct Description {
    /// Its own group, and the remote one.
    pub members: [Members; 2],
    pub neighbours: Members,
}

impl Group {
    pub fn is_inter(&self) -> bool {
        !self.remote.0.is_empty()
    }

    /// The rank in the world of a peer or a root.
    pub fn peer(&self, rank: u32) -> Option<u32> {
        let peers = if self.is_inter() { &self.remote } else { &self.own };
        peers.get(rank.into()).map(|rank| rank as u32)
    }

    fn description(&self) -> Description {
        Description { members: [self.own.clone(), self.remote.clone()], neighbours: self.neighbours.clone() }
    }

    /// As ranks of the world.
    pub fn neighbours(&self) -> impl Iterator<Item = u32> {
        (0..self.neighbours.len().min(self.own.len())).filter_map(|index| self.peer(self.neighbours.get(index)? as u32))
    }

    /// `None` for `MPI_PROC_NULL`.
    pub fn envelope(&self, word: u64) -> Option<Envelope> {
        let (peer, tag) = envelope_parts(word);
        let peer = if peer == ANY { None } else { Some(self.peer(peer)?) };
        Some(Envelope { communicator: self.communicator, peer, tag: (tag != ANY).then_some(tag as i32) })
    }
}

#[derive(Default)]
struct Handles {
    /// Its MPI world among those of the run.
    world: u64,
    world_size: u64,
    groups: FxHashMap<u64, Rc<Group>>,
    /// How many it has made with each identity but for their number.
    made: FxHashMap<u64, u64>,
}

#[derive(Default)]
pub struct Communicators {
    processes: PerLocation<Handles>,
    /// By world and identity.
    declared: FxHashMap<(u64, u64), Communicator>,
    memberships: u64,
}

/// The same on every machine, since it goes into names.
fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |hash: u64, word| {
        let mixed = (hash ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(31)
    })
}

impl Communicators {
    pub fn set_world(&mut self, process: Location, world: u64) {
        self.processes.of(process).world = world;
    }

    pub fn initialize(&mut self, process: Location, [rank, size, world, alone]: [u64; 4], timeline: &mut dyn Timeline) {
        self.processes.of(process).world_size = size.min(MOST_RANKS);
        for (handle, name, own) in
            [(world, "MPI_COMM_WORLD", Members::of(0, size)), (alone, "MPI_COMM_SELF", Members::of(rank, 1))]
        {
            let identity = hash(own.words().chain([name.len() as u64]));
            let group = self.declare(
                process,
                name,
                identity,
                Description { members: [own, Members::default()], ..Description::default() },
                timeline,
            );
            self.processes.of(process).groups.extend(group.map(|group| (handle, group)));
        }
    }

    /// With no members, it has its parent's.
    pub fn create(
        &mut self,
        process: Location,
        [handle, parent, tag]: [u64; 3],
        description: Description,
        timeline: &mut dyn Timeline,
    ) -> Option<Rc<Group>> {
        let groups = &mut self.processes.of(process).groups;
        groups.remove(&handle);
        let parent = groups.get(&parent).filter(|_| parent != NO_PARENT).cloned();
        let group = match description.members[0].len() {
            0 => self.copy(process, parent.as_ref()?, timeline)?,
            _ => self.derive(process, parent.map_or(0, |parent| parent.identity), tag, description, timeline)?,
        };
        self.processes.of(process).groups.insert(handle, group.clone());
        Some(group)
    }

    pub fn copy(&mut self, process: Location, parent: &Group, timeline: &mut dyn Timeline) -> Option<Rc<Group>> {
        self.derive(process, parent.identity, u64::MAX, parent.description(), timeline)
    }

    /// The channel of a new partitioned transfer. Those meet no ordinary message, and the nth that one rank sets up
    /// for another and a tag goes with the nth that the other sets up.
    pub fn partitioned(
        &mut self,
        process: Location,
        parent: &Group,
        envelope: u64,
        sends: bool,
        timeline: &mut dyn Timeline,
    ) -> Option<Rc<Group>> {
        let made = self.processes.of(process).made.entry(hash([parent.identity, envelope, sends.into()])).or_default();
        *made += 1;
        let identity = hash([parent.identity, *made]);
        self.declare(
            process,
            &format!("partitioned transfers {identity:016x}"),
            identity,
            parent.description(),
            timeline,
        )
    }

    fn derive(
        &mut self,
        process: Location,
        parent: u64,
        tag: u64,
        description: Description,
        timeline: &mut dyn Timeline,
    ) -> Option<Rc<Group>> {
        let kind =
            hash(in_common_order(&description.members).into_iter().flat_map(Members::words).chain([parent, tag]));
        let made = self.processes.of(process).made.entry(kind).or_default();
        *made += 1;
        let identity = hash([kind, *made]);
        self.declare(process, &format!("communicator {identity:016x}"), identity, description, timeline)
    }

    /// `None` if a member is not of the world.
    fn declare(
        &mut self,
        process: Location,
        name: &str,
        identity: u64,
        description: Description,
        timeline: &mut dyn Timeline,
    ) -> Option<Rc<Group>> {
        let Description { members, neighbours } = description;
        let &mut Handles { world, world_size, .. } = self.processes.of(process);
        let communicator = match self.declared.get(&(world, identity)) {
            Some(&communicator) => communicator,
            None => {
                let count =
                    Some(members[0].len().saturating_add(members[1].len())).filter(|&count| count <= world_size)?;
                self.memberships = Some(self.memberships + count).filter(|&total| total <= MOST_MEMBERSHIPS)?;
                let lists = in_common_order(&members).into_iter();
                let ranks = lists.flat_map(|list| (0..list.len()).filter_map(|index| list.get(index)));
                let ranks: Option<Vec<u32>> = ranks.map(|rank| (rank < world_size).then_some(rank as u32)).collect();
                *self.declared.entry((world, identity)).or_insert(timeline.communicator(name, &ranks?))
            }
        };
        let [own, remote] = members;
        Some(Rc::new(Group { communicator, identity, own, remote, neighbours }))
    }

    pub fn free(&mut self, process: Location, handle: u64) {
        self.processes.of(process).groups.remove(&handle);
    }

    pub fn find(&mut self, process: Location, handle: u64, timeline: &mut dyn Timeline) -> Option<Rc<Group>> {
        let group = self.processes.of(process).groups.get(&handle).cloned();
        if group.is_none() && handle != FAILED {
            timeline.anomaly(
                "unknown_communicator",
                "A call uses a communicator that reaches beyond its world, as after a spawn or in a session, so it is drawn but not matched.",
            );
        }
        group
    }

    pub fn end_process(&mut self, process: Location) {
        *self.processes.of(process) = Handles::default();
    }
}

/// The two groups of an intercommunicator, in an order that both sides choose.
fn in_common_order([own, remote]: &[Members; 2]) -> [&Members; 2] {
    [own.min(remote), own.max(remote)]
}
