//! The numbers that the format gives to records and values.

use tracemill_sdk::Operation;

pub const END_OF_CHUNK: u8 = 0;
pub const END_OF_FILE: u8 = 2;
pub const CHUNK_START: u8 = 3;
pub const CHUNK_HEADER: usize = 18;
pub const LITTLE_ENDIAN: u8 = 0x42;
pub const BIG_ENDIAN: u8 = 0x23;
/// A reference to nothing, of 32 or of 64 bits.
pub const UNDEFINED: u64 = u64::MAX;
/// How the anchors that we write name their creator.
pub const CREATOR: &str = "tracemill";
/// Where the names of the machine and of the creator begin in an anchor.
pub const ANCHOR_TEXTS: usize = 46;
/// The parameter whose values are the names of our instants.
pub const INSTANT_PARAMETER: &str = "instant";

pub const PARADIGM_USER: u8 = 1;
pub const PARADIGM_OPENMP: u8 = 3;
pub const PARADIGM_MPI: u8 = 4;
pub const PARADIGM_PTHREAD: u8 = 7;
/// CUDA, OpenACC, OpenCL, HIP and OpenMP's target.
pub const PARADIGMS_OF_ACCELERATORS: [u8; 5] = [5, 18, 19, 23, 25];

pub const LOCATION_GROUP_PROCESS: u8 = 1;

/// What a metric is measured on.
pub const SCOPE_LOCATION: u8 = 0;
pub const SCOPE_LOCATION_GROUP: u8 = 1;
pub const SCOPE_NODE: u8 = 2;

pub const IO_READ: u64 = 0;
pub const IO_WRITE: u64 = 1;

pub const LOCATION_THREAD: u8 = 1;
pub const LOCATION_STREAM: u8 = 2;
pub const LOCATION_METRIC: u8 = 3;

pub const GROUP_COMM_LOCATIONS: u8 = 4;
pub const GROUP_COMM: u8 = 5;
pub const GROUP_SELF: u8 = 6;
pub const GROUP_COMM_PROCESSES: u8 = 7;

pub const TYPE_U8: u8 = 1;
pub const TYPE_U16: u8 = 2;
pub const TYPE_U32: u8 = 3;
pub const TYPE_U64: u8 = 4;
pub const TYPE_I8: u8 = 5;
pub const TYPE_I16: u8 = 6;
pub const TYPE_I32: u8 = 7;
pub const TYPE_I64: u8 = 8;
pub const TYPE_F32: u8 = 9;
pub const TYPE_F64: u8 = 10;
/// Types from this one on are references, in the order of the mapping tables.
pub const TYPE_STRING: u8 = 11;

/// The kinds of mapping table.
pub const STRING_IDS: u8 = 0;
pub const ATTRIBUTE_IDS: u8 = 1;
pub const REGION_IDS: u8 = 3;
pub const METRIC_IDS: u8 = 5;
pub const COMM_IDS: u8 = 6;
pub const CONTEXT_IDS: u8 = 10;

/// The collective operations, by number.
pub const OPERATIONS: [Operation; 17] = {
    use Operation::*;
    [
        Barrier,
        Broadcast,
        Gather,
        Gatherv,
        Scatter,
        Scatterv,
        Allgather,
        Allgatherv,
        Alltoall,
        Alltoallv,
        Alltoallw,
        Allreduce,
        Reduce,
        ReduceScatter,
        Scan,
        Exscan,
        ReduceScatterBlock,
    ]
};

/// What a region is.
pub mod role {
    pub const WRAPPER: u8 = 2;
    pub const CRITICAL: u8 = 12;
    pub const CRITICAL_BLOCK: u8 = 13;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const TASK_CREATE: u8 = 21;
    pub const TASK_WAIT: u8 = 22;
    pub const ONE_TO_ALL: u8 = 23;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const POINT_TO_POINT: u8 = 28;
    pub const RMA: u8 = 29;
    pub const ARTIFICIAL: u8 = 31;
    pub const THREAD_CREATE: u8 = 32;
    pub const THREAD_WAIT: u8 = 33;
}

pub mod definition {
    pub const CLOCK: u8 = 5;
    pub const STRING: u8 = 10;
    pub const ATTRIBUTE: u8 = 11;
    pub const NODE: u8 = 12;
    pub const LOCATION_GROUP: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const METRIC_INSTANCE: u8 = 21;
    pub const COMM: u8 = 22;
    pub const PARAMETER: u8 = 23;
    pub const CALLING_CONTEXT: u8 = 34;
    pub const INTERRUPT_GENERATOR: u8 = 36;
    pub const IO_FILE: u8 = 38;
    pub const IO_HANDLE: u8 = 40;
    pub const INTER_COMM: u8 = 43;
    /// These two are in local definitions only.
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}

/// Those called old are of OTF2 1.
pub mod event {
    pub const TIMESTAMP: u8 = 5;
    pub const ATTRIBUTES: u8 = 6;
    pub const BUFFER_FLUSH: u8 = 10;
    pub const MEASUREMENT_SWITCH: u8 = 11;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND: u8 = 15;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const IRECV: u8 = 19;
    pub const REQUEST_TEST: u8 = 20;
    pub const REQUEST_CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const OLD_FORK: u8 = 24;
    pub const OLD_JOIN: u8 = 25;
    pub const OLD_ACQUIRE_LOCK: u8 = 26;
    pub const OLD_RELEASE_LOCK: u8 = 27;
    pub const OLD_TASK_CREATE: u8 = 28;
    pub const OLD_TASK_COMPLETE: u8 = 30;
    pub const METRIC: u8 = 31;
    pub const PARAMETER_STRING: u8 = 32;
    pub const PARAMETER_INT: u8 = 33;
    pub const PARAMETER_UINT: u8 = 34;
    pub const FIRST_RMA: u8 = 35;
    pub const RMA_PUT: u8 = 46;
    pub const RMA_GET: u8 = 47;
    pub const LAST_RMA: u8 = 52;
    pub const FORK: u8 = 53;
    pub const JOIN: u8 = 54;
    pub const TEAM_BEGIN: u8 = 55;
    pub const TEAM_END: u8 = 56;
    pub const ACQUIRE_LOCK: u8 = 57;
    pub const RELEASE_LOCK: u8 = 58;
    pub const TASK_CREATE: u8 = 59;
    pub const TASK_SWITCH: u8 = 60;
    pub const TASK_COMPLETE: u8 = 61;
    pub const THREAD_CREATE: u8 = 62;
    pub const THREAD_BEGIN: u8 = 63;
    pub const THREAD_END: u8 = 65;
    pub const CONTEXT_ENTER: u8 = 66;
    pub const CONTEXT_LEAVE: u8 = 67;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const FIRST_IO: u8 = 69;
    pub const IO_SEEK: u8 = 72;
    pub const IO_DELETE: u8 = 74;
    pub const IO_BEGIN: u8 = 75;
    pub const IO_COMPLETE: u8 = 78;
    pub const IO_CANCELLED: u8 = 79;
    pub const LAST_IO: u8 = 82;
    pub const PROGRAM_BEGIN: u8 = 83;
    pub const PROGRAM_END: u8 = 84;
    pub const COLLECTIVE_REQUEST: u8 = 85;
    pub const COLLECTIVE_COMPLETE: u8 = 86;
    pub const COMM_CREATE: u8 = 87;
    pub const COMM_DESTROY: u8 = 88;
    pub const PROBE: u8 = 89;
    pub const MRECV: u8 = 90;
    pub const IMRECV_REQUEST: u8 = 91;
    pub const IMRECV: u8 = 92;

    /// These have one compressed integer, and no length.
    #[inline]
    pub fn is_bare(id: u8) -> bool {
        matches!(
            id,
            ENTER
                | LEAVE
                | ISEND_COMPLETE
                | IRECV_REQUEST
                | REQUEST_TEST
                | REQUEST_CANCELLED
                | OLD_FORK
                | OLD_TASK_CREATE..=OLD_TASK_COMPLETE
        )
    }
}
