//! From a process's handles and local ranks to the run's communicators and ranks.

use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracemill_sdk::*;

/// No MPI job is larger, so a larger size is damage.
pub const MOST_RANKS: u32 = 1 << 24;

#[derive(Clone)]
struct Group {
    id: Communicator,
    ranks: Rc<[u32]>,
}

#[derive(Default)]
struct Library {
    rank: u32,
    size: u32,
    any_source: i32,
    any_tag: i32,
    /// The pid of the parent, for a spawned process.
    parent: Option<u64>,
    /// A handle's latest definition holds.
    handles: FxHashMap<u64, Group>,
    /// The one that it used last, which saves a look at the map.
    recent: Option<(u64, Group)>,
    /// How many communicators it has made with the same members as this first one.
    made: FxHashMap<Communicator, u32>,
}

impl Library {
    #[inline(never)]
    fn recall(&mut self, handle: u64) {
        self.recent = self.handles.get(&handle).map(|group| (handle, group.clone()));
    }
}

#[derive(Default)]
pub struct Communicators {
    libraries: PerLocation<Library>,
    /// Shared, or thousands of ranks would each keep a list of thousands.
    worlds: FxHashMap<(Option<u64>, u32), Group>,
    lists: FxHashMap<Communicator, Rc<[u32]>>,
}

impl Communicators {
    pub fn spawned(&mut self, process: Location, parent: u64) {
        self.libraries.of(process).parent = Some(parent);
    }

    pub fn initialize(&mut self, process: Location, [rank, size, any_source, any_tag]: [u64; 4]) {
        let library = self.libraries.of(process);
        library.rank = rank as u32;
        library.size = size as u32;
        library.any_source = any_source as i32;
        library.any_tag = any_tag as i32;
    }

    pub fn predefine(&mut self, timeline: &mut dyn Timeline, process: Location, [world, alone]: [u64; 2]) {
        let library = self.libraries.of(process);
        if library.size == 0 || library.size > MOST_RANKS || !library.handles.is_empty() {
            return;
        }
        let everyone = self.worlds.entry((library.parent, library.size)).or_insert_with(|| {
            let ranks: Rc<[u32]> = (0..library.size).collect();
            Group { id: timeline.communicator("MPI_COMM_WORLD", &ranks), ranks }
        });
        library.handles.insert(
            alone,
            Group { id: timeline.communicator("MPI_COMM_SELF", &[library.rank]), ranks: [library.rank].into() },
        );
        library.handles.insert(world, everyone.clone());
    }

    /// Processes agree on a communicator by its members, and by how many like it they made before.
    pub fn define(&mut self, timeline: &mut dyn Timeline, process: Location, handle: u64, ranks: Vec<u32>) {
        let library = self.libraries.of(process);
        let first = timeline.communicator("communicator 1", &ranks);
        let nth = library.made.entry(first).and_modify(|made| *made += 1).or_insert(1);
        let id = if *nth == 1 { first } else { timeline.communicator(&format!("communicator {nth}"), &ranks) };
        let ranks = self.lists.entry(first).or_insert_with(|| ranks.into()).clone();
        library.handles.insert(handle, Group { id, ranks });
        library.recent = None;
    }

    /// A communicator, and the rank in the run of one of its members.
    #[inline(always)]
    pub fn member(
        &mut self,
        timeline: &mut dyn Timeline,
        process: Location,
        handle: u64,
        rank: Option<i32>,
    ) -> Option<(Communicator, Option<u32>)> {
        let library = self.libraries.of(process);
        if library.recent.as_ref().is_none_or(|recent| recent.0 != handle) {
            library.recall(handle);
        }
        let found = library.recent.as_ref().and_then(|(_, group)| match rank {
            Some(rank) => Some((group.id, Some(*group.ranks.get(usize::try_from(rank).ok()?)?))),
            None => Some((group.id, None)),
        });
        if found.is_none() {
            timeline.anomaly(
                "unknown_communicator",
                "A call uses a communicator whose members EZTrace did not record, so it is drawn but not matched.",
            );
        }
        found
    }

    /// Gives nothing for `MPI_PROC_NULL`, or for a communicator that is not known.
    #[inline(always)]
    pub fn envelope(
        &mut self,
        timeline: &mut dyn Timeline,
        process: Location,
        address: Address,
        receiving: bool,
    ) -> Option<Envelope> {
        let library = self.libraries.of(process);
        let peer = address.peer as i32;
        let tag = address.tag as i32;
        let peer = Some(peer).filter(|&peer| !(receiving && peer < 0 && peer == library.any_source));
        let tag = Some(tag).filter(|&tag| !(receiving && tag < 0 && tag == library.any_tag));
        if peer.is_some_and(|peer| peer < 0) {
            return None;
        }
        let (communicator, peer) = self.member(timeline, process, address.handle, peer)?;
        Some(Envelope { communicator, peer, tag })
    }
}

/// The other end of a message, in the words of its record.
#[derive(Clone, Copy)]
pub struct Address {
    pub peer: u64,
    pub tag: u64,
    pub handle: u64,
}
