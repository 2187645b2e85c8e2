//! Which of a recording's processes are MPI ranks, and of which world. A script may start several jobs.

use std::collections::BTreeSet;

use super::job::Job;
use super::parts::Part;

#[derive(Clone, Copy, Default)]
pub struct Membership {
    pub rank: Option<u64>,
    /// From 0, in the order of their starts.
    pub world: u64,
    /// 0 if it is not known.
    pub world_size: u64,
}

struct World {
    job: u64,
    size: u64,
    ranks: BTreeSet<u64>,
}

/// The place of each part, and a warning for each world that lacks ranks.
pub fn assign(parts: &[Part], job: &Job, warnings: &mut Vec<String>) -> Vec<Membership> {
    let mut worlds: Vec<World> = Vec::new();
    let mut place = |part: &Part| {
        let Some(rank) = part.rank else { return Membership::default() };
        let fits =
            |world: &World| (world.job, world.size) == (part.job, part.world_size) && !world.ranks.contains(&rank);
        let index = worlds.iter().rposition(fits).unwrap_or_else(|| {
            worlds.push(World { job: part.job, size: part.world_size, ranks: BTreeSet::new() });
            worlds.len() - 1
        });
        worlds[index].ranks.insert(rank);
        Membership { rank: Some(rank), world: index as u64, world_size: part.world_size }
    };
    let mut memberships: Vec<_> = parts.iter().map(&mut place).collect();
    if job.rank.is_some() {
        // Without MPI's own word, the launcher's rank goes to one process. Those that it started have none.
        let after_last_exec = parts.iter().rposition(|part| part.pid == parts[0].pid);
        let program = parts.iter().position(|part| !part.is_bystander).or(after_last_exec).unwrap_or(0);
        if let Some(first) = memberships.get_mut(program).filter(|_| worlds.is_empty()) {
            first.rank = job.rank;
        }
        return memberships;
    }
    for world in worlds.iter().filter(|world| (world.ranks.len() as u64) < world.size) {
        warnings.push(format!(
            "only {} of {} ranks were recorded; the others ran on other hosts, or never initialised MPI. Start a record for each rank: mpirun … tracemill record -- PROGRAM",
            world.ranks.len(),
            world.size
        ));
    }
    memberships
}
