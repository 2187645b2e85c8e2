//! The MPI library of this process, and the questions that we ask it. All are local, and all are asked
//! about arguments that a call has just accepted: a bad one would end the job.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;
use std::vec;
use std::vec::Vec;

use super::abi::{self, Abi, Family};
use crate::system::elf::Object;
use crate::system::loader;
use crate::system::sys::call;
use tracemill_codes::mpi::{ANY, CANCELLED, NOBODY, THIS_ROOT, envelope};

pub struct Library {
    pub abi: Abi,
    pub extent: Range<usize>,
    queries: Queries,
}

macro_rules! queries {
    ($($field:ident $name:literal)*) => {
        struct Queries {
            $($field: usize,)*
        }

        impl Queries {
            fn find(library: &Object) -> Option<Self> {
                Some(Self { $($field: library.definition($name, c"")?,)* })
            }
        }
    };
}

queries! {
    rank c"PMPI_Comm_rank"
    size c"PMPI_Comm_size"
    is_inter c"PMPI_Comm_test_inter"
    remote_size c"PMPI_Comm_remote_size"
    group c"PMPI_Comm_group"
    remote_group c"PMPI_Comm_remote_group"
    translate_ranks c"PMPI_Group_translate_ranks"
    free_group c"PMPI_Group_free"
    type_size c"PMPI_Type_size_x"
    elements c"PMPI_Get_elements_x"
    is_cancelled c"PMPI_Test_cancelled"
    error_class c"PMPI_Error_class"
    topology c"PMPI_Topo_test"
    dimensions c"PMPI_Cartdim_get"
    shift c"PMPI_Cart_shift"
    graph_degree c"PMPI_Graph_neighbors_count"
    graph_neighbours c"PMPI_Graph_neighbors"
    distributed_degrees c"PMPI_Dist_graph_neighbors_count"
    distributed_neighbours c"PMPI_Dist_graph_neighbors"
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

#[inline]
pub fn known() -> Option<&'static Library> {
    LIBRARY.get()
}

/// Takes the object that holds `function` for the MPI library, if it is one that we know.
pub fn identify(function: usize) -> Option<&'static Library> {
    let library = loader::locked(|lock| {
        let object = lock.containing(function)?.object;
        // Open MPI 6 keeps its handles in a second library.
        let second = object.needed().find(|name| name.to_bytes().starts_with(b"libopen_mpi"));
        let second = second.and_then(|name| lock.find_map(|loaded| loaded.answers_to(name).then_some(loaded.object)));
        // The linker copies the variables that a program names into its executable.
        let address_of = |name: &CStr| {
            let own = object.definition(name, c"").or_else(|| second?.definition(name, c""))?;
            loader::initial().find_map(|loaded| loaded.object.definition(name, c"")).or(Some(own))
        };
        let native = abi::native(address_of);
        Some((object.extent(), Queries::find(&object)?, object.definition(c"PMPI_Abi_get_version", c""), native))
    });
    let (extent, queries, abi_version, native) = library.flatten()?;
    let mut version = [0i32; 2];
    if let Some(abi_version) = abi_version {
        // SAFETY: it takes two places for numbers, and may be called at any time.
        unsafe { call!(abi_version, &raw mut version[0], &raw mut version[1]) };
    }
    let abi = abi::in_use(version, native)?;
    Some(LIBRARY.get_or_init(|| Library { abi, extent, queries }))
}

/// Asks for one value about one thing.
fn ask<T: Default>(query: usize, subject: u64) -> T {
    let mut answer = T::default();
    // SAFETY: each caller passes a query of this form, and a live subject.
    unsafe { call!(query, subject, &raw mut answer) };
    answer
}

impl Library {
    /// A handle that was passed as an argument.
    #[inline]
    pub fn handle(&self, argument: usize) -> u64 {
        if self.abi.handle_size == 4 { u64::from(argument as u32) } else { argument as u64 }
    }

    /// # Safety
    /// There is an array of handles at the address, with that index.
    #[inline]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.abi.handle_size {
                4 => (array as *const u32).add(index).read_unaligned().into(),
                _ => (array as *const u64).add(index).read_unaligned(),
            }
        }
    }

    /// A peer or a root in the format's terms.
    #[inline]
    pub fn rank_code(&self, rank: i32) -> u32 {
        match rank {
            0.. => rank as u32,
            _ if rank == self.abi.any_source => ANY,
            _ if rank == self.abi.this_root => THIS_ROOT,
            _ => NOBODY,
        }
    }

    #[inline]
    pub fn envelope(&self, peer: i32, tag: i32) -> u64 {
        envelope(self.rank_code(peer), if tag == self.abi.any_tag { ANY } else { tag as u32 })
    }

    #[inline]
    pub fn bytes(&self, count: u64, datatype: u64) -> u64 {
        if count == 0 || datatype == self.abi.no_type || datatype == 0 {
            return 0;
        }
        count.saturating_mul(ask::<i64>(self.queries.type_size, datatype).max(0) as u64).min(i64::MAX as u64)
    }

    /// A status's envelope, and its bytes or [`CANCELLED`].
    ///
    /// # Safety
    /// There is a status at the address.
    #[inline]
    pub unsafe fn read_status(&self, status: usize) -> [u64; 2] {
        // SAFETY: the caller's promise, and each offset lies within a status of its family.
        unsafe {
            let field = |offset: usize| ((status + offset) as *const u32).read_unaligned();
            let (bytes, is_cancelled) = match self.abi.family {
                Family::OpenMpi => (u64::from(field(16)) | u64::from(field(20)) << 32, field(12) != 0),
                Family::Mpich => (u64::from(field(0)) | u64::from(field(4) >> 1) << 32, field(4) & 1 != 0),
                Family::Standard => {
                    let mut bytes = 0i64;
                    call!(self.queries.elements, status, self.abi.byte, &raw mut bytes);
                    (bytes.max(0) as u64, ask::<i32>(self.queries.is_cancelled, status as u64) != 0)
                }
            };
            let [source, tag] = [0, 4].map(|offset| field(self.abi.source_offset + offset) as i32);
            [self.envelope(source, tag), if is_cancelled { CANCELLED } else { bytes }]
        }
    }

    /// Whether a receive with this result has taken a message.
    #[inline]
    pub fn has_received(&self, result: i32) -> bool {
        result == 0 || ask::<i32>(self.queries.error_class, result as u64) == self.abi.truncated
    }

    pub fn rank(&self, communicator: u64) -> usize {
        ask::<u32>(self.queries.rank, communicator) as usize
    }

    pub fn size(&self, communicator: u64) -> usize {
        ask::<u32>(self.queries.size, communicator) as usize
    }

    pub fn is_inter(&self, communicator: u64) -> bool {
        ask::<i32>(self.queries.is_inter, communicator) != 0
    }

    /// How many ranks a member can send to.
    pub fn peer_count(&self, communicator: u64) -> usize {
        let query = if self.is_inter(communicator) { self.queries.remote_size } else { self.queries.size };
        ask::<u32>(query, communicator) as usize
    }

    /// How many neighbours this rank receives from, and sends to. `None` if the communicator has no topology.
    pub fn degrees(&self, communicator: u64) -> Option<[usize; 2]> {
        let [grid, graph, distributed_graph] = self.abi.topologies;
        let [mut sources, mut targets, mut is_weighted] = [0u32; 3];
        // SAFETY: each query fits the communicator's topology, and gets places for its numbers.
        unsafe {
            match ask::<i32>(self.queries.topology, communicator) {
                topology if topology == grid => Some([2 * ask::<u32>(self.queries.dimensions, communicator); 2]),
                topology if topology == graph => {
                    call!(self.queries.graph_degree, communicator, self.rank(communicator), &raw mut targets);
                    Some([targets; 2])
                }
                topology if topology == distributed_graph => {
                    let query = self.queries.distributed_degrees;
                    call!(query, communicator, &raw mut sources, &raw mut targets, &raw mut is_weighted);
                    Some([sources, targets])
                }
                _ => None,
            }
        }
        .map(|degrees| degrees.map(|degree| degree as usize))
    }

    /// This rank and its neighbours in both directions, sorted; or nothing if the communicator has no topology.
    pub fn neighbourhood(&self, communicator: u64) -> Vec<i32> {
        let Some([sources, targets]) = self.degrees(communicator) else { return Vec::new() };
        let [grid, graph, _] = self.abi.topologies;
        let own = self.rank(communicator);
        let mut ranks = vec![own as i32; sources + targets + 1];
        let mut weights = vec![0i32; sources.max(targets) + 1];
        let [first, weights] = [ranks.as_mut_ptr(), weights.as_mut_ptr()];
        // SAFETY: each query fits the communicator's topology, and the arrays have room for all that it gives.
        unsafe {
            match ask::<i32>(self.queries.topology, communicator) {
                topology if topology == grid => {
                    for dimension in 0..sources / 2 {
                        let pair = first.add(2 * dimension);
                        call!(self.queries.shift, communicator, dimension, 1, pair, pair.add(1));
                    }
                }
                topology if topology == graph => {
                    _ = call!(self.queries.graph_neighbours, communicator, own, sources, first)
                }
                _ => {
                    let query = self.queries.distributed_neighbours;
                    call!(query, communicator, sources, first, weights, targets, first.add(sources), weights);
                }
            }
        }
        // At the edge of a grid the neighbour is `MPI_PROC_NULL`, which is negative in every library.
        ranks.retain(|&rank| rank >= 0);
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }

    /// The ranks in the world of a communicator's own or remote group. A stranger's is negative.
    pub fn members(&self, communicator: u64, is_remote: bool) -> Vec<i32> {
        let count = if is_remote { self.peer_count(communicator) } else { self.size(communicator) };
        let query = if is_remote { self.queries.remote_group } else { self.queries.group };
        let mut groups: [u64; 2] = [ask(query, communicator), ask(self.queries.group, self.abi.world)];
        let ranks: Vec<i32> = (0..count as i32).collect();
        let mut members = vec![abi::UNDEFINED; count];
        // SAFETY: both groups are ours to free, and both arrays have `count` entries.
        unsafe {
            call!(self.queries.translate_ranks, groups[0], count, ranks.as_ptr(), groups[1], members.as_mut_ptr());
            for group in &mut groups {
                call!(self.queries.free_group, std::ptr::from_mut(group));
            }
        }
        members
    }
}
