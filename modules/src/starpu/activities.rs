//! What StarPU's threads do besides tasks, and the events that say so.

use super::codes::*;
use tracemill_sdk::Class::{self, Runtime, Wait, Work};

macro_rules! activities {
    ($($activity:ident = $name:literal, $class:ident;)*) => {
        #[derive(Clone, Copy)]
        pub enum Activity {
            $($activity,)*
        }

        pub const ACTIVITIES: &[(&str, Class)] = &[$(($name, $class)),*];
    };
}

activities! {
    Idle = "Idle", Wait;
    Initializing = "Initializing", Runtime;
    Deinitializing = "Deinitializing", Runtime;
    Fetching = "FetchingInput", Runtime;
    Pushing = "PushingOutput", Runtime;
    Callback = "Callback", Work;
    Overhead = "Overhead", Runtime;
    Executing = "Executing", Work;
    Scheduling = "Scheduling", Runtime;
    Sleeping = "Sleeping", Wait;
    Progressing = "Progressing", Runtime;
    Unpartitioning = "Unpartitioning", Runtime;
    Hypervisor = "Hypervisor", Runtime;
    Building = "Building task", Runtime;
    Submitting = "Submitting task", Runtime;
    Throttling = "Throttling task submission", Wait;
    WaitingOne = "Waiting task", Wait;
    WaitingAll = "Waiting all tasks", Wait;
    ParallelSync = "Parallel sync", Wait;
}

#[derive(Clone, Copy)]
pub enum Change {
    Set(Activity),
    Push(Activity),
    Pop,
}

/// The position of the thread among the parameters, and what becomes of its state.
pub fn change_of(code: u64) -> Option<(usize, Change)> {
    use {Activity::*, Change::*};
    Some(match code {
        WORKER_STOPPING => (0, Set(Deinitializing)),
        FETCHING_BEGIN => (1, Set(Fetching)),
        PUSHING_BEGIN => (1, Set(Pushing)),
        PROGRESSING_BEGIN => (1, Set(Progressing)),
        UNPARTITIONING_BEGIN => (1, Set(Unpartitioning)),
        FETCHING_END | PUSHING_END | PROGRESSING_END | UNPARTITIONING_END => (1, Set(Overhead)),
        LOOKING_FOR_WORK_BEGIN => (0, Set(Scheduling)),
        SLEEPING_BEGIN => (0, Set(Sleeping)),
        KERNEL_CALL_BEGIN => (0, Set(Executing)),
        LOOKING_FOR_WORK_END | SLEEPING_END | KERNEL_CALL_END => (0, Set(Overhead)),
        SCHEDULER_BEGIN => (0, Push(Scheduling)),
        CALLBACK_BEGIN => (1, Push(Callback)),
        CALLBACK_END => (1, Pop),
        HYPERVISOR_BEGIN => (0, Push(Hypervisor)),
        PARALLEL_SYNC_BEGIN => (0, Push(ParallelSync)),
        BUILDING_BEGIN => (0, Push(Building)),
        SUBMITTING_BEGIN => (0, Push(Submitting)),
        THROTTLING_BEGIN => (0, Push(Throttling)),
        WAIT_FOR_ONE_BEGIN => (1, Push(WaitingOne)),
        WAIT_FOR_ALL_BEGIN => (0, Push(WaitingAll)),
        SCHEDULER_END | HYPERVISOR_END | PARALLEL_SYNC_END | BUILDING_END | SUBMITTING_END | THROTTLING_END
        | WAIT_FOR_ONE_END | WAIT_FOR_ALL_END => (0, Pop),
        _ => return None,
    })
}
