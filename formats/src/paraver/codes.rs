//! The numbers that Extrae gives to states, to types of events and to MPI's calls. Users' views depend on them.

use std::ops::RangeInclusive;

pub const IDLE: u32 = 0;
pub const RUNNING: u32 = 1;
pub const NOT_CREATED: u32 = 2;
pub const SYNCHRONIZATION: u32 = 5;
pub const GROUP_COMMUNICATION: u32 = 13;
pub const OTHERS: u32 = 15;
pub const WAITING_STATES: [u32; 8] = [IDLE, 3, 4, SYNCHRONIZATION, 8, 9, GROUP_COMMUNICATION, 16];
/// Extrae has no higher one.
pub const LAST_STATE: u32 = 31;
/// By their numbers.
pub const STATES: [&str; 17] = [
    "Idle",
    "Running",
    "Not created",
    "Waiting a message",
    "Blocking Send",
    "Synchronization",
    "Test/Probe",
    "Scheduling and Fork/Join",
    "Wait/WaitAll",
    "Blocked",
    "Immediate Send",
    "Immediate Receive",
    "I/O",
    "Group Communication",
    "Tracing Disabled",
    "Others",
    "Send Receive",
];

/// In each of these, the type of level n is the first plus n.
pub const SAMPLED_FUNCTIONS: RangeInclusive<u32> = 30_000_000..=30_000_099;
pub const SAMPLED_LINES: RangeInclusive<u32> = 30_000_100..=30_000_199;
pub const CALLERS: RangeInclusive<u32> = 70_000_001..=70_000_099;
pub const CALLERS_LINES: RangeInclusive<u32> = 80_000_001..=80_000_099;

pub const TRACER_STARTS: u32 = 40_000_002;
pub const TRACER_FLUSHES: u32 = 40_000_003;
pub const HARDWARE_COUNTERS: RangeInclusive<u32> = 42_000_000..=46_999_999;

pub const MPI: RangeInclusive<u32> = 50_000_001..=50_000_005;
pub const POINT_TO_POINT: u32 = 50_000_001;
pub const COLLECTIVE: u32 = 50_000_002;
pub const OTHER_MPI: u32 = 50_000_003;
pub const BYTES_SENT: u32 = 50_100_001;
pub const BYTES_RECEIVED: u32 = 50_100_002;
pub const IS_ROOT: u32 = 50_100_003;
pub const COMMUNICATOR: u32 = 50_100_004;

pub const PARALLEL: u32 = 60_000_001;
pub const BARRIER: u32 = 60_000_005;
pub const NAMED_LOCK: u32 = 60_000_006;
pub const UNNAMED_LOCK: u32 = 60_000_007;
pub const END_OF_WORKSHARING: u32 = 60_000_016;
pub const PARALLEL_FUNCTION: u32 = 60_000_018;
pub const USER_FUNCTION: u32 = 60_000_019;
pub const THREAD_FUNCTION: u32 = 60_000_020;
pub const TASK_WAIT: u32 = 60_000_022;
pub const TASK_FUNCTION: u32 = 60_000_023;
pub const LOCK_ADDRESS: u32 = 60_000_032;
/// The line of a function has the function's type plus 100.
pub const FUNCTION_LINES: [u32; 4] = [60_000_118, 60_000_119, 60_000_120, 60_000_123];

/// The values of [`PARALLEL`], of [`END_OF_WORKSHARING`] and of the locks.
pub const OPENS_REGION: u64 = 3;
pub const DOES_NOT_WAIT: u64 = 2;
pub const ASKS: u64 = 3;
pub const RELEASES: u64 = 5;
pub const HOLDS: u64 = 6;

/// These are our own. A lane and a counter each add their number.
pub const INSTANTS: u32 = 90_000_000;
/// 1 when MPI has started, and 2 when it begins to end.
pub const MILESTONES: u32 = 90_000_001;
pub const SPANS: u32 = 91_000_000;
pub const COUNTERS: u32 = 100_000_000;
/// The comment that gives the class of a value: `TYPE VALUE CLASS` follows.
pub const CLASS_COMMENT: &str = "# tracemill class ";

pub struct MpiCall {
    pub value: u64,
    pub name: &'static str,
    pub of_type: u32,
    pub state: u32,
}

const fn point_to_point(value: u64, name: &'static str, state: u32) -> MpiCall {
    MpiCall { value, name, of_type: POINT_TO_POINT, state }
}

const fn collective(value: u64, name: &'static str) -> MpiCall {
    MpiCall { value, name, of_type: COLLECTIVE, state: GROUP_COMMUNICATION }
}

const fn other(value: u64, name: &'static str) -> MpiCall {
    MpiCall { value, name, of_type: OTHER_MPI, state: OTHERS }
}

pub const MPI_CALLS: &[MpiCall] = &[
    point_to_point(1, "MPI_Send", 4),
    point_to_point(2, "MPI_Recv", 3),
    point_to_point(3, "MPI_Isend", 10),
    point_to_point(4, "MPI_Irecv", 11),
    point_to_point(5, "MPI_Wait", 8),
    point_to_point(6, "MPI_Waitall", 8),
    collective(7, "MPI_Bcast"),
    MpiCall { state: SYNCHRONIZATION, ..collective(8, "MPI_Barrier") },
    collective(9, "MPI_Reduce"),
    collective(10, "MPI_Allreduce"),
    collective(11, "MPI_Alltoall"),
    collective(12, "MPI_Alltoallv"),
    collective(13, "MPI_Gather"),
    collective(14, "MPI_Gatherv"),
    collective(15, "MPI_Scatter"),
    collective(16, "MPI_Scatterv"),
    collective(17, "MPI_Allgather"),
    collective(18, "MPI_Allgatherv"),
    other(19, "MPI_Comm_rank"),
    other(20, "MPI_Comm_size"),
    other(21, "MPI_Comm_create"),
    other(22, "MPI_Comm_dup"),
    other(23, "MPI_Comm_split"),
    other(25, "MPI_Comm_free"),
    collective(30, "MPI_Scan"),
    other(31, "MPI_Init"),
    other(32, "MPI_Finalize"),
    point_to_point(33, "MPI_Bsend", 4),
    point_to_point(34, "MPI_Ssend", 4),
    point_to_point(35, "MPI_Rsend", 4),
    point_to_point(36, "MPI_Ibsend", 10),
    point_to_point(37, "MPI_Issend", 10),
    point_to_point(38, "MPI_Irsend", 10),
    point_to_point(39, "MPI_Test", 6),
    point_to_point(41, "MPI_Sendrecv", 16),
    point_to_point(42, "MPI_Sendrecv_replace", 16),
    other(43, "MPI_Cart_create"),
    point_to_point(59, "MPI_Waitany", 8),
    point_to_point(60, "MPI_Waitsome", 8),
    point_to_point(61, "MPI_Probe", 6),
    point_to_point(62, "MPI_Iprobe", 6),
    collective(80, "MPI_Reduce_scatter"),
];
