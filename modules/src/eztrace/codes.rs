//! The codes of EZTrace 0.8: the id of a module in the top byte, and the number of an event below it.

// The core, and FxT's own records.
pub const THREAD_START: u64 = 0x1;
pub const THREAD_END: u64 = 0x2;
pub const JOIN_BEGIN: u64 = 0x4;
pub const JOIN_END: u64 = 0x5;
pub const FUNCTION_ENTRY: u64 = 0x320;
pub const FUNCTION_EXIT: u64 = 0x420;
pub const FATAL_SIGNAL: u64 = 0xf000;
pub const STACK_FRAME: u64 = 0xf001;
pub const FLUSH_END: u64 = 0xfff4;
pub const FLUSH_BEGIN: u64 = 0xfff5;
/// From here to [`RECORDER_SETUP`], FxT calibrates itself and notes changes of its key mask.
pub const CALIBRATION: u64 = 0xfffa;
pub const RECORDER_SETUP: u64 = 0xffff;

// OpenMP, as the runtime sees it.
pub const OMP_REGION_START: u64 = 0x01_0001;
pub const OMP_MEMBER_ENTERS: u64 = 0x01_0002;
pub const OMP_MEMBER_FINISHES: u64 = 0x01_0003;
pub const OMP_REGION_END: u64 = 0x01_0004;
pub const OMP_CRITICAL_WAIT: u64 = 0x01_0005;
pub const OMP_CRITICAL_ENTER: u64 = 0x01_0006;
pub const OMP_CRITICAL_LEAVE: u64 = 0x01_0007;
pub const OMP_FINALIZE: u64 = 0x01_ffff;

// OpenMP, as instrumented source sees it. A construct begins with an even code and ends with the next.
pub const POMP_ATOMIC_BEGIN: u64 = 0x01_0010;
pub const POMP_ATOMIC_END: u64 = 0x01_0011;
pub const POMP_BARRIER_BEGIN: u64 = 0x01_0020;
pub const POMP_BARRIER_END: u64 = 0x01_0021;
pub const POMP_FLUSH_BEGIN: u64 = 0x01_0030;
pub const POMP_FLUSH_END: u64 = 0x01_0031;
pub const POMP_CRITICAL_WAIT: u64 = 0x01_0040;
pub const POMP_CRITICAL_ENTER: u64 = 0x01_0042;
pub const POMP_CRITICAL_LEAVE: u64 = 0x01_0043;
pub const POMP_LOOP_BEGIN: u64 = 0x01_0050;
pub const POMP_LOOP_END: u64 = 0x01_0051;
pub const POMP_MASTER_BEGIN: u64 = 0x01_0060;
pub const POMP_MASTER_END: u64 = 0x01_0061;
pub const POMP_PARALLEL_BEGIN: u64 = 0x01_0070;
pub const POMP_PARALLEL_END: u64 = 0x01_0071;
pub const POMP_FORK: u64 = 0x01_0072;
pub const POMP_JOIN: u64 = 0x01_0073;
pub const POMP_SECTIONS_BEGIN: u64 = 0x01_0080;
pub const POMP_SECTION_BEGIN: u64 = 0x01_0082;
pub const POMP_SECTION_END: u64 = 0x01_0083;
pub const POMP_SINGLE_BEGIN: u64 = 0x01_0090;
pub const POMP_SINGLE_BODY_BEGIN: u64 = 0x01_0092;
pub const POMP_SINGLE_BODY_END: u64 = 0x01_0093;
pub const POMP_WORKSHARE_BEGIN: u64 = 0x01_00a0;
pub const POMP_WORKSHARE_END: u64 = 0x01_00a1;
pub const POMP_TASK_BEGIN: u64 = 0x01_00b0;
pub const POMP_TASK_END: u64 = 0x01_00b1;
pub const POMP_TASK_CREATION_BEGIN: u64 = 0x01_00b2;
pub const POMP_TASK_CREATION_END: u64 = 0x01_00b3;
pub const POMP_UNTIED_TASK_BEGIN: u64 = 0x01_00b4;
pub const POMP_UNTIED_TASK_END: u64 = 0x01_00b5;
pub const POMP_UNTIED_TASK_CREATION_BEGIN: u64 = 0x01_00b6;
pub const POMP_TASK_WAIT_BEGIN: u64 = 0x01_00b8;
pub const POMP_TASK_WAIT_END: u64 = 0x01_00b9;
pub const POMP_TASK_INFO: u64 = 0x01_00ba;
pub const POMP_LOCK_WAIT: u64 = 0x01_0101;
pub const POMP_LOCK_ACQUIRED: u64 = 0x01_0102;
pub const POMP_LOCK_TESTED: u64 = 0x01_0103;
pub const POMP_LOCK_RELEASED: u64 = 0x01_0104;
pub const POMP_NESTED_LOCK_WAIT: u64 = 0x01_0111;
pub const POMP_NESTED_LOCK_ACQUIRED: u64 = 0x01_0112;
pub const POMP_NESTED_LOCK_TESTED: u64 = 0x01_0113;
pub const POMP_NESTED_LOCK_RELEASED: u64 = 0x01_0114;

// pthread.
pub const SEM_POST: u64 = 0x02_0010;
pub const SEM_WAIT_BEGIN: u64 = 0x02_0011;
pub const SEM_WAIT_END: u64 = 0x02_0012;
pub const SPIN_LOCK_BEGIN: u64 = 0x02_0020;
pub const SPIN_LOCK_END: u64 = 0x02_0021;
pub const SPIN_UNLOCK: u64 = 0x02_0022;
pub const SPIN_TRYLOCK: u64 = 0x02_0023;
pub const MUTEX_TRYLOCK_SUCCEEDED: u64 = 0x02_0030;
pub const MUTEX_TRYLOCK_FAILED: u64 = 0x02_0031;
pub const MUTEX_LOCK_BEGIN: u64 = 0x02_0033;
pub const MUTEX_LOCK_END: u64 = 0x02_0034;
pub const MUTEX_UNLOCK: u64 = 0x02_0035;
pub const COND_SIGNAL: u64 = 0x02_0040;
pub const COND_BROADCAST: u64 = 0x02_0041;
pub const COND_WAIT_BEGIN: u64 = 0x02_0042;
pub const COND_WAIT_END: u64 = 0x02_0043;
pub const READ_LOCK_BEGIN: u64 = 0x02_0050;
pub const READ_LOCK_END: u64 = 0x02_0051;
pub const WRITE_LOCK_BEGIN: u64 = 0x02_0052;
pub const WRITE_LOCK_END: u64 = 0x02_0053;
pub const RWLOCK_UNLOCK: u64 = 0x02_0054;
pub const PTHREAD_BARRIER_BEGIN: u64 = 0x02_0060;
pub const PTHREAD_BARRIER_END: u64 = 0x02_0061;

// stdio. Each call ends with the next code.
pub const READ_BEGIN: u64 = 0x03_0110;
pub const PREAD_BEGIN: u64 = 0x03_0120;
pub const READV_BEGIN: u64 = 0x03_0130;
pub const FREAD_BEGIN: u64 = 0x03_0140;
pub const WRITE_BEGIN: u64 = 0x03_0210;
pub const PWRITE_BEGIN: u64 = 0x03_0220;
pub const WRITEV_BEGIN: u64 = 0x03_0230;
pub const FWRITE_BEGIN: u64 = 0x03_0240;
pub const SELECT_BEGIN: u64 = 0x03_0310;
pub const PSELECT_BEGIN: u64 = 0x03_0320;
pub const LSEEK_BEGIN: u64 = 0x03_0330;
pub const POLL_BEGIN: u64 = 0x03_0340;
pub const PPOLL_BEGIN: u64 = 0x03_0350;

// MPI: ranks and communicators.
pub const MPI_INIT: u64 = 0x04_0010;
pub const MPI_PREDEFINED_COMMUNICATORS: u64 = 0x04_0011;
pub const MPI_NEW_COMMUNICATOR: u64 = 0x04_0012;
pub const MPI_COMMUNICATOR_MEMBER: u64 = 0x04_0013;
pub const MPI_SPAWN: u64 = 0x04_4001;
pub const MPI_SPAWNED: u64 = 0x04_4002;
/// The parameters that the record before it had no room for.
pub const MPI_FOLLOW_UP: u64 = 0x04_9999;

// MPI: point to point.
pub const MPI_SEND_BEGIN: u64 = 0x04_0001;
pub const MPI_SEND_END: u64 = 0x04_0002;
pub const MPI_BSEND_BEGIN: u64 = 0x04_0003;
pub const MPI_BSEND_END: u64 = 0x04_0004;
pub const MPI_SSEND_BEGIN: u64 = 0x04_0005;
pub const MPI_SSEND_END: u64 = 0x04_0006;
pub const MPI_RSEND_BEGIN: u64 = 0x04_0007;
pub const MPI_RSEND_END: u64 = 0x04_0008;
pub const MPI_SENDRECV_BEGIN: u64 = 0x04_000a;
pub const MPI_SENDRECV_END: u64 = 0x04_000b;
pub const MPI_SENDRECV_REPLACE_BEGIN: u64 = 0x04_000c;
pub const MPI_SENDRECV_REPLACE_END: u64 = 0x04_000d;
pub const MPI_ISEND: u64 = 0x04_0101;
pub const MPI_IBSEND: u64 = 0x04_0103;
pub const MPI_ISSEND: u64 = 0x04_0105;
pub const MPI_IRSEND: u64 = 0x04_0107;
pub const MPI_PUT_BEGIN: u64 = 0x04_0201;
pub const MPI_PUT_END: u64 = 0x04_0202;
pub const MPI_GET_BEGIN: u64 = 0x04_0203;
pub const MPI_GET_END: u64 = 0x04_0204;
pub const MPI_RECV_BEGIN: u64 = 0x04_1003;
pub const MPI_RECV_END: u64 = 0x04_1004;
pub const MPI_IRECV: u64 = 0x04_1005;
pub const MPI_WAIT_BEGIN: u64 = 0x04_2001;
pub const MPI_WAIT_END: u64 = 0x04_2002;
pub const MPI_TEST_SUCCEEDED: u64 = 0x04_2003;
pub const MPI_PROBE_BEGIN: u64 = 0x04_2004;
pub const MPI_PROBE_END: u64 = 0x04_2005;
pub const MPI_IPROBE_FOUND: u64 = 0x04_2006;
pub const MPI_IPROBE_FOUND_NOTHING: u64 = 0x04_2007;
pub const MPI_WAITANY_BEGIN: u64 = 0x04_2008;
pub const MPI_WAITANY_END: u64 = 0x04_2009;
pub const MPI_WAITALL_BEGIN: u64 = 0x04_200a;
pub const MPI_WAITALL_END: u64 = 0x04_200b;
pub const MPI_SEND_INIT: u64 = 0x04_5001;
pub const MPI_BSEND_INIT: u64 = 0x04_5002;
pub const MPI_RSEND_INIT: u64 = 0x04_5003;
pub const MPI_SSEND_INIT: u64 = 0x04_5004;
pub const MPI_RECV_INIT: u64 = 0x04_5010;
pub const MPI_START: u64 = 0x04_5100;

// MPI: collectives. Their ends follow in the same order.
pub const MPI_BCAST_BEGIN: u64 = 0x04_3001;
pub const MPI_GATHER_BEGIN: u64 = 0x04_3002;
pub const MPI_GATHERV_BEGIN: u64 = 0x04_3003;
pub const MPI_SCATTER_BEGIN: u64 = 0x04_3004;
pub const MPI_SCATTERV_BEGIN: u64 = 0x04_3005;
pub const MPI_ALLGATHER_BEGIN: u64 = 0x04_3006;
pub const MPI_ALLGATHERV_BEGIN: u64 = 0x04_3007;
pub const MPI_ALLTOALL_BEGIN: u64 = 0x04_3008;
pub const MPI_ALLTOALLV_BEGIN: u64 = 0x04_3009;
pub const MPI_REDUCE_BEGIN: u64 = 0x04_300a;
pub const MPI_ALLREDUCE_BEGIN: u64 = 0x04_300b;
pub const MPI_REDUCE_SCATTER_BEGIN: u64 = 0x04_300c;
pub const MPI_SCAN_BEGIN: u64 = 0x04_300d;
pub const MPI_BARRIER_BEGIN: u64 = 0x04_300e;
pub const MPI_BCAST_END: u64 = 0x04_3011;
pub const MPI_BARRIER_END: u64 = 0x04_301e;

// memory.
pub const MALLOC: u64 = 0x05_0001;
pub const CALLOC: u64 = 0x05_0002;
pub const REALLOC: u64 = 0x05_0003;
pub const FREE: u64 = 0x05_0010;

// papi.
pub const PAPI_COUNTERS_CHOSEN: u64 = 0x06_0001;
pub const PAPI_COUNTER: u64 = 0x06_0002;
pub const PAPI_SAMPLE: u64 = 0x06_0010;
