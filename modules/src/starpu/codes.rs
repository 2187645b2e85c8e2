//! The codes of StarPU that mean something here. Releases 1.3 and 1.4 agree on them.

// Workers.
pub const WORKER_STARTS: u64 = 0x5100;
pub const WORKER_READY: u64 = 0x5101;
pub const WORKER_STOPPING: u64 = 0x5116;
pub const WORKER_STOPPED: u64 = 0x5117;
pub const WORK_STOLEN: u64 = 0x5115;

// Tasks.
pub const TASK_SUBMITTED: u64 = 0x511a;
pub const TASK_COUNTED: u64 = 0x5106;
pub const TASK_NAME: u64 = 0x512b;
pub const TASK_COLOR: u64 = 0x512d;
pub const TASK_SOURCE_LINE: u64 = 0x512f;
pub const TASK_READY: u64 = 0x5104;
pub const TASK_TAKEN: u64 = 0x5105;
pub const TASK_STARTS: u64 = 0x5102;
pub const TASK_ENDS: u64 = 0x5103;
pub const TASK_DONE: u64 = 0x5125;

// What a thread or a worker is doing.
pub const FETCHING_BEGIN: u64 = 0x5107;
pub const FETCHING_END: u64 = 0x5108;
pub const WORKER_FETCHING_BEGIN: u64 = 0x517e;
pub const WORKER_FETCHING_END: u64 = 0x517f;
pub const PUSHING_BEGIN: u64 = 0x5109;
pub const PUSHING_END: u64 = 0x5110;
pub const SLEEPING_BEGIN: u64 = 0x5118;
pub const SLEEPING_END: u64 = 0x5119;
pub const CALLBACK_BEGIN: u64 = 0x5123;
pub const CALLBACK_END: u64 = 0x5124;
pub const PROGRESSING_BEGIN: u64 = 0x5137;
pub const PROGRESSING_END: u64 = 0x5138;
pub const UNPARTITIONING_BEGIN: u64 = 0x5154;
pub const UNPARTITIONING_END: u64 = 0x5155;
pub const HYPERVISOR_BEGIN: u64 = 0x5160;
pub const HYPERVISOR_END: u64 = 0x5161;
pub const LOOKING_FOR_WORK_BEGIN: u64 = 0x5164;
pub const LOOKING_FOR_WORK_END: u64 = 0x5165;
pub const SCHEDULER_BEGIN: u64 = 0x5166;
pub const SCHEDULER_END: u64 = 0x5167;
pub const KERNEL_CALL_BEGIN: u64 = 0x5168;
pub const KERNEL_CALL_END: u64 = 0x5169;
pub const SUBMITTING_BEGIN: u64 = 0x516e;
pub const SUBMITTING_END: u64 = 0x516f;
pub const BUILDING_BEGIN: u64 = 0x5170;
pub const BUILDING_END: u64 = 0x5171;
pub const WAIT_FOR_ONE_BEGIN: u64 = 0x5178;
pub const WAIT_FOR_ONE_END: u64 = 0x5179;
pub const WAIT_FOR_ALL_BEGIN: u64 = 0x517a;
pub const WAIT_FOR_ALL_END: u64 = 0x517b;
pub const THROTTLING_BEGIN: u64 = 0x5180;
pub const THROTTLING_END: u64 = 0x5181;
pub const PARALLEL_SYNC_BEGIN: u64 = 0x518a;
pub const PARALLEL_SYNC_END: u64 = 0x518b;

// The program's own notes.
pub const USER_MARK: u64 = 0x5139;
pub const USER_TEXT: u64 = 0x513c;

// The codes that came with release 1.4, which are the last.
pub const FIRST_OF_RELEASE_1_4: u64 = 0x5186;
pub const LAST_OF_RUNTIME: u64 = 0x518c;

// StarPU-MPI.
pub const COMMUNICATION_STARTS: u64 = 0x5201;
pub const CLOCK_BARRIER_PASSED: u64 = 0x5203;
pub const SEND_POSTED: u64 = 0x5205;
pub const RECEIVE_COMPLETED: u64 = 0x521b;
pub const LAST_OF_MPI: u64 = 0x5223;

/// FxT's own, which StarPU records for each worker's thread.
pub const NEW_PROCESSOR: u64 = 0xfff6;
