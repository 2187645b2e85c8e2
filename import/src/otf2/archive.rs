//! Opens an archive: finds its processes, their ranks and the files of their locations.

use super::inferred_receives::PostedReceives;
use crate::roles::{self, Role};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_formats::otf2::codes::*;
use tracemill_formats::otf2::read::{Anchor, Definitions, Events, Local};
use tracemill_formats::shared::own_names;
use tracemill_model::*;
use tracemill_sdk::{Nanos, Operation};

const SECOND: u64 = 1_000_000_000;
/// How far into a rank a common instant is looked for.
const EVENTS_BEFORE_SYNC: usize = 20_000;

const MISSING_FROM_OWN: &str = "which time was untraced, the launches of commands, steps, the callers of a call, or who ended the waits of threads";

const MISSING: Anomaly = Anomaly {
    kind: "missing_location",
    advice: "The event file of a location cannot be opened, so that location is left out. Check that the whole archive was copied.",
};
const NO_CLOCK: Anomaly = Anomaly {
    kind: "missing_clock",
    advice: "The archive does not give the rate of its clock, so a tick was taken for a nanosecond.",
};

/// The recorders whose archives need more than the format says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recorder {
    Eztrace,
    Tracemill,
    Other,
}

/// A location that has events.
pub struct Source {
    pub id: u64,
    pub file: InputFile,
    pub local: Local,
}

pub struct Archive {
    pub definitions: Definitions,
    pub recorder: Recorder,
    pub damage: Anomalies,
    pub processes: Vec<ProcessInfo>,
    /// By process.
    pub sources: Vec<Vec<Source>>,
    pub posted_receives: PostedReceives,
    /// By location group, also for those whose events are missing.
    ranks: FxHashMap<u64, u32>,
    event_chunk: u64,
    ticks_per_second: u64,
    /// The first instant, on the archive's clock and on ours.
    origin_ticks: u64,
    origin_time: Nanos,
}

/// Opens the archive of an anchor.
pub fn open(anchor_file: &InputFile) -> Result<Archive, ReadError> {
    let anchor = Anchor::read(anchor_file)?;
    let pool = anchor_file.pool();
    let folder = anchor_file.path().with_extension("");
    let mut damage = Anomalies::default();
    let global = pool.open(&anchor_file.path().with_extension("def"))?;
    let definitions = Definitions::read(global.clone(), anchor.definition_chunk, &mut damage)?;
    if definitions.locations.is_empty() {
        return Err(global.error(Place::End, "no location is defined; the file may be cut short"));
    }
    if definitions.locations.len() > limits::LOCATIONS {
        return Err(global.error(Place::WholeFile, format!("more than {} locations", limits::LOCATIONS)));
    }
    damage.record(NO_CLOCK, definitions.ticks_per_second.is_none().into(), global.name(), Place::WholeFile);
    let recorder = match anchor.creator.split(' ').next() {
        Some(CREATOR) => Recorder::Tracemill,
        _ if definitions.strings.values().any(|text| text == "EZTrace finalize") => Recorder::Eztrace,
        _ => Recorder::Other,
    };
    let mut archive = Archive {
        ticks_per_second: definitions.ticks_per_second.unwrap_or(SECOND),
        definitions,
        recorder,
        damage,
        processes: Vec::new(),
        sources: Vec::new(),
        posted_receives: PostedReceives::Recorded,
        ranks: FxHashMap::default(),
        event_chunk: anchor.event_chunk,
        origin_ticks: 0,
        origin_time: 0,
    };
    archive.number_processes();

    let mut by_rank = BTreeMap::<u32, Vec<Source>>::new();
    let mut first_failure = None;
    for &id in archive.definitions.locations.keys() {
        match pool.open(&folder.join(format!("{id}.evt"))) {
            Ok(file) => {
                let local = match pool.open(&folder.join(format!("{id}.def"))) {
                    Ok(file) => Local::read(file, anchor.definition_chunk, &mut archive.damage)?,
                    Err(_) => Local::default(),
                };
                by_rank.entry(archive.rank_of(id).unwrap_or(0)).or_default().push(Source { id, file, local });
            }
            Err(error) => {
                archive.damage.record(MISSING, 1, &error.file, Place::WholeFile);
                first_failure.get_or_insert(error);
            }
        }
    }
    if let Some(error) = first_failure.filter(|_| by_rank.is_empty()) {
        return Err(error);
    }
    pool.add_streams(by_rank.values().map(Vec::len).sum());
    archive.describe_processes(anchor_file, by_rank);
    archive.posted_receives = PostedReceives::of(&archive);
    Ok(archive)
}

impl Archive {
    pub fn events<'a>(&self, source: &'a Source) -> Events<'a> {
        Events::new(&source.file, self.event_chunk, &source.local)
    }

    /// `None` past what 64 bits hold.
    #[inline]
    pub fn nanos(&self, ticks: u64) -> Option<Nanos> {
        let ticks = ticks.saturating_sub(self.origin_ticks);
        let elapsed = match self.ticks_per_second {
            SECOND => ticks,
            rate => u64::try_from(u128::from(ticks) * u128::from(SECOND) / u128::from(rate)).ok()?,
        };
        elapsed.checked_add(self.origin_time)
    }

    /// An accelerator counts as part of the process that made it.
    fn process_group(&self, group: u64) -> u64 {
        let groups = &self.definitions.location_groups;
        groups.get(&group).map(|group| group.owner).filter(|owner| groups.contains_key(owner)).unwrap_or(group)
    }

    fn group_of(&self, location: u64) -> Option<u64> {
        Some(self.process_group(self.definitions.locations.get(&location)?.group))
    }

    fn rank_of(&self, location: u64) -> Option<u32> {
        self.ranks.get(&self.group_of(location)?).copied()
    }

    /// The process of a member of a group of this kind.
    fn member_group(&self, member: u64, kind: u8) -> Option<u64> {
        if kind == GROUP_COMM_PROCESSES { Some(self.process_group(member)) } else { self.group_of(member) }
    }

    /// MPI gives the ranks. Processes outside of it follow, in order of id.
    fn number_processes(&mut self) {
        let definitions = &self.definitions;
        let mut groups: Vec<_> = definitions.locations.keys().filter_map(|&location| self.group_of(location)).collect();
        groups.sort_unstable();
        let stated: Vec<(Option<u64>, u32)> = match definitions.worlds.get(&PARADIGM_MPI) {
            _ if self.recorder == Recorder::Tracemill => {
                let rank =
                    |group: &u64| own_names::rank(definitions.text(definitions.location_groups.get(group)?.name));
                groups.iter().filter_map(|group| Some((Some(*group), rank(group)?))).collect()
            }
            Some(&(id, kind)) => definitions.groups[&(id, kind)]
                .members
                .iter()
                .map(|&member| self.member_group(member, kind))
                .zip(0..)
                .collect(),
            None => Vec::new(),
        };
        let mut next = stated.iter().map(|(_, rank)| rank.saturating_add(1)).max().unwrap_or(0);
        for (group, rank) in stated {
            if let Some(group) = group {
                self.ranks.entry(group).or_insert(rank);
            }
        }
        for group in groups {
            self.ranks.entry(group).or_insert_with(|| {
                next = next.saturating_add(1);
                next - 1
            });
        }
    }

    /// The process that each rank of a group stands for, and the group's own members if those are fewer.
    pub fn ranks_of_group(&self, group: u64, own_rank: u32) -> Option<(Vec<u32>, Option<Vec<u32>>)> {
        let groups = &self.definitions.groups;
        let rank = |member: u64, kind: u8| self.ranks.get(&self.member_group(member, kind)?).copied();
        let kinds = [GROUP_COMM, GROUP_COMM_LOCATIONS, GROUP_COMM_PROCESSES, GROUP_SELF];
        let (kind, group) = kinds.into_iter().find_map(|kind| Some((kind, groups.get(&(group, kind))?)))?;
        let all_of =
            |members: &[u64], kind| members.iter().map(|&member| rank(member, kind)).collect::<Option<Vec<_>>>();
        match kind {
            GROUP_SELF => Some((vec![own_rank], None)),
            GROUP_COMM => {
                let &(world_id, world_kind) = self.definitions.worlds.get(&group.paradigm)?;
                let world = &groups[&(world_id, world_kind)].members;
                let members: Option<Vec<_>> =
                    group.members.iter().map(|&index| world.get(index as usize).copied()).collect();
                let members = all_of(&members?, world_kind)?;
                Some(if group.global_ranks { (all_of(world, world_kind)?, Some(members)) } else { (members, None) })
            }
            _ => Some((all_of(&group.members, kind)?, None)),
        }
    }

    /// How many ranks MPI has, if no communicator has fewer.
    pub fn size_of_every_comm(&self) -> Option<u32> {
        let definitions = &self.definitions;
        let size = definitions.groups[definitions.worlds.get(&PARADIGM_MPI)?].members.len();
        let mut of_mpi = definitions.groups.values().filter(|group| group.paradigm == PARADIGM_MPI);
        of_mpi.all(|group| group.members.len() == size).then_some(size as u32)
    }

    /// How many members a communicator has, or 0.
    pub fn comm_size(&self, comm: u64) -> usize {
        let group = self.definitions.comms.get(&comm).map_or(UNDEFINED, |comm| comm.groups[0]);
        let group =
            [GROUP_COMM, GROUP_COMM_LOCATIONS].into_iter().find_map(|kind| self.definitions.groups.get(&(group, kind)));
        group.map_or(0, |group| group.members.len())
    }

    /// When a rank leaves `MPI_Init`, or else the first collective that holds all ranks together.
    fn sync_ticks(&self, source: &Source) -> Option<u64> {
        let definitions = &self.definitions;
        let named_init = |&region: &u64| matches!(roles::by_name(definitions.region_name(region)), (_, Role::MpiInit));
        let mut is_init = FxHashMap::default();
        let holds_all = |operation: u64, comm| {
            use Operation::*;
            matches!(OPERATIONS.get(operation as usize), Some(Barrier | Allreduce | Allgather | Alltoall))
                && self.comm_size(comm) == self.ranks.len()
        };
        let found =
            self.events(source).remaining().take(EVENTS_BEFORE_SYNC).find(|&(id, [first, second, ..], _)| match id {
                event::LEAVE => *is_init.entry(first).or_insert_with_key(named_init),
                event::COLLECTIVE_END => holds_all(first, second),
                _ => false,
            });
        found.map(|(.., ticks)| ticks)
    }

    fn describe_processes(&mut self, anchor: &InputFile, by_rank: BTreeMap<u32, Vec<Source>>) {
        let first_ticks = |sources: &Vec<Source>| {
            sources.iter().filter_map(|source| self.events(source).remaining().next()).map(|(.., ticks)| ticks).min()
        };
        let firsts: Vec<_> = by_rank.values().map(first_ticks).collect();
        let origin = firsts.iter().flatten().min().copied().unwrap_or(0);
        self.origin_time = self.nanos(origin).filter(|&nanos| nanos < 1 << 63).unwrap_or(0);
        self.origin_ticks = origin;
        let several = self.ranks.len() > 1;
        for ((rank, sources), first) in by_rank.into_iter().zip(firsts) {
            let definitions = &self.definitions;
            let group = self.group_of(sources[0].id).and_then(|group| definitions.location_groups.get(&group));
            let name = group.map_or("", |group| definitions.text(group.name));
            let host =
                group.and_then(|group| definitions.nodes.get(&group.node)).map_or("", |&name| definitions.text(name));
            let ours = self.recorder == Recorder::Tracemill;
            let sync_ticks = if several && !ours { self.sync_ticks(&sources[0]) } else { None };
            self.processes.push(ProcessInfo {
                file: anchor.name().clone(),
                label: if ours || name.eq_ignore_ascii_case(&format!("rank {rank}")) {
                    own_names::label(name)
                } else {
                    name
                }
                .into(),
                rank: (several || rank > 0 || definitions.worlds.contains_key(&PARADIGM_MPI)).then_some(rank),
                host: host.into(),
                first_time: self.nanos(first.unwrap_or(origin)).unwrap_or(Nanos::MAX),
                sync_time: sync_ticks.and_then(|ticks| self.nanos(ticks)),
                lacks: if ours { MISSING_FROM_OWN.into() } else { String::new() },
                may_have_samples: !definitions.contexts.is_empty(),
                ..ProcessInfo::default()
            });
            self.sources.push(sources);
        }
    }
}
