//! What differs between MPI's three binary interfaces.

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Standard,
}

pub struct Abi {
    pub family: Family,
    /// Bytes in a handle. A file's always has 8.
    pub handle_size: usize,
    pub world: u64,
    pub alone: u64,
    pub no_communicator: u64,
    pub no_request: u64,
    pub no_type: u64,
    pub byte: u64,
    pub any_source: i32,
    pub any_tag: i32,
    pub nobody: i32,
    pub this_root: i32,
    pub in_place: usize,
    pub ignored_status: usize,
    /// The error class of a message that was longer than its buffer.
    pub truncated: i32,
    pub status_size: usize,
    /// Where the source lies in a status. The tag follows it.
    pub source_offset: usize,
    /// What `MPI_Topo_test` gives for a grid, a graph and a distributed graph.
    pub topologies: [i32; 3],
}

pub const UNDEFINED: i32 = -32766;
/// Room for the status of any ABI.
pub type Status = [u64; 4];

const MPICH: Abi = Abi {
    family: Family::Mpich,
    handle_size: 4,
    world: 0x4400_0000,
    alone: 0x4400_0001,
    no_communicator: 0x0400_0000,
    no_request: 0x2c00_0000,
    no_type: 0x0c00_0000,
    byte: 0x4c00_010d,
    any_source: -2,
    any_tag: -1,
    nobody: -1,
    this_root: -3,
    in_place: usize::MAX,
    ignored_status: 1,
    truncated: 14,
    status_size: 20,
    source_offset: 8,
    topologies: [2, 1, 3],
};

const STANDARD: Abi = Abi {
    family: Family::Standard,
    handle_size: 8,
    world: 0x101,
    alone: 0x102,
    no_communicator: 0x100,
    no_request: 0x180,
    no_type: 0x200,
    byte: 0x247,
    any_source: -1,
    any_tag: -2,
    nobody: -3,
    this_root: -4,
    in_place: 1,
    ignored_status: 0,
    truncated: 15,
    status_size: 32,
    source_offset: 0,
    topologies: [211, 212, 213],
};

/// The ABI that a library has of its own, told from its symbols.
pub fn native(address_of: impl Fn(&core::ffi::CStr) -> Option<usize>) -> Option<Abi> {
    open_mpi(&address_of).or(address_of(c"MPIR_Dup_fn").map(|_| MPICH))
}

/// `version` is the answer of `MPI_Abi_get_version`, or zeroes for a library that lacks it.
pub fn in_use(version: [i32; 2], native: Option<Abi>) -> Option<Abi> {
    match version {
        [1, _] => Some(STANDARD),
        [..1, _] => native,
        _ => None,
    }
}

/// Open MPI's handles are the addresses of its variables.
fn open_mpi(address_of: impl Fn(&core::ffi::CStr) -> Option<usize>) -> Option<Abi> {
    let handle = |name| address_of(name).map(|address| address as u64);
    Some(Abi {
        family: Family::OpenMpi,
        handle_size: 8,
        world: handle(c"ompi_mpi_comm_world")?,
        alone: handle(c"ompi_mpi_comm_self")?,
        no_communicator: handle(c"ompi_mpi_comm_null")?,
        no_request: handle(c"ompi_request_null")?,
        no_type: handle(c"ompi_mpi_datatype_null")?,
        byte: handle(c"ompi_mpi_byte")?,
        any_source: -1,
        any_tag: -1,
        nobody: -2,
        this_root: -4,
        in_place: 1,
        ignored_status: 0,
        truncated: 15,
        status_size: 24,
        source_offset: 0,
        topologies: [1, 2, 3],
    })
}
