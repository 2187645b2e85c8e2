//! What a state of a described trace does, as far as its name tells.

use tracemill_sdk::{Class, LockKind, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It spans the life of a thread.
    Life,
    MpiInit,
    MpiFinalize,
    /// `MPI_Wait`, or with `all` `MPI_Waitall`.
    RequestWait {
        all: bool,
    },
    /// An MPI call that all members of a communicator make, and that recorders may give no records.
    Collective,
    /// A collective in which a rank needs only its neighbours.
    NeighborCollective,
    /// The host waits for one queue, or for all of a device.
    DeviceWait {
        whole_device: bool,
    },
    /// A thread's part in a parallel region, where no record says so.
    ImplicitTask,
    TeamBarrier,
    /// It may be the one that ends a parallel region.
    ImplicitBarrier,
    Barrier,
    TaskWait {
        descendants: bool,
    },
    /// The wait for a critical section, and its body.
    Critical,
    /// The body alone.
    CriticalBody,
    /// It ends when the lock is taken.
    Lock(LockKind),
    TryLock(LockKind),
    Unlock(LockKind),
    /// It lets go of a mutex while it waits.
    ConditionWait,
    SemaphoreWait,
    Signal {
        broadcast: bool,
    },
}

const BLOCKING_MPI: &str = "send ssend rsend recv mrecv sendrecv sendrecv_replace probe mprobe waitany waitsome \
    barrier bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw allreduce reduce \
    reduce_scatter reduce_scatter_block scan exscan win_fence win_wait win_lock win_lock_all comm_create_group \
    intercomm_create intercomm_merge comm_accept comm_connect comm_spawn comm_spawn_multiple";
const OTHER_MPI_COLLECTIVES: &str = "comm_split comm_split_type comm_dup comm_dup_with_info comm_create cart_create cart_sub \
    graph_create dist_graph_create dist_graph_create_adjacent win_create win_create_dynamic win_allocate \
    win_allocate_shared win_free file_open file_close file_sync file_set_view file_read_all file_write_all \
    file_read_at_all file_write_at_all file_read_ordered file_write_ordered";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|other| other == word)
}

/// `f`, from `f()` as TAU writes it or from a whole prototype as APEX does.
fn function_name(name: &str) -> &str {
    name.split_once('(').and_then(|(before, _)| before.trim_end().rsplit([' ', '*']).next()).unwrap_or(name)
}

/// What follows `MPI_`, in lower case and without the suffix of a language or of large counts.
pub fn mpi_call(name: &str) -> Option<String> {
    let lower = function_name(name).trim().to_ascii_lowercase();
    let mut call = lower.strip_prefix("mpi_").or(lower.strip_prefix("pmpi_"))?.trim_end_matches('_');
    for suffix in ["_f08ts", "_f08", "_fts", "_f", "_c"] {
        call = call.strip_suffix(suffix).unwrap_or(call);
    }
    Some(call.into())
}

/// `call` is as [`mpi_call`] gives it.
pub fn collective_of_call(call: &str) -> Option<Operation> {
    let name = if call == "bcast" { "broadcast" } else { call };
    Operation::ALL.iter().copied().find(|operation| operation.name() == name)
}

/// Whether it is an MPI call that returns at once, whatever it records.
pub fn never_waits(name: &str) -> bool {
    mpi_call(name).is_some_and(|call| {
        let is_immediate = call.starts_with('i') && !call.starts_with("inter");
        is_immediate || ["test", "start", "bsend", "request_"].iter().any(|start| call.starts_with(start))
    })
}

fn of_mpi_call(call: &str) -> (Class, Role) {
    use {Class::*, Role::*};
    match call {
        "init" | "init_thread" => (Runtime, MpiInit),
        "finalize" => (Runtime, MpiFinalize),
        "wait" | "waitall" => (Wait, RequestWait { all: call == "waitall" }),
        _ if call.starts_with("neighbor_") && !call.ends_with("_init") => (Wait, NeighborCollective),
        _ if is_among(call, OTHER_MPI_COLLECTIVES) => (Wait, Collective),
        _ if is_among(call, BLOCKING_MPI) => (Wait, Plain),
        _ => (Runtime, Plain),
    }
}

/// The calls of CUDA, HIP, Level Zero, OpenCL and OpenACC that return only when commands have ended.
fn device_wait(function: &str) -> Option<Role> {
    let is_interface = |prefix: &&str| {
        function.strip_prefix(*prefix).is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))
    };
    let copies = function.contains("Memcpy") && !function.contains("Async");
    let waits = (["cuda", "cu", "hip", "ze"].iter().any(is_interface) && (function.contains("Synchronize") || copies))
        || is_among(
            function,
            "clFinish clWaitForEvents acc_wait acc_wait_all urQueueFinish urEventWait piQueueFinish piEventsWait",
        )
        || function.starts_with("hsa_signal_wait");
    let of_one_queue = ["Stream", "Event", "Queue", "Finish"].iter().any(|word| function.contains(word));
    waits.then_some(Role::DeviceWait { whole_device: !of_one_queue })
}

pub fn by_name(name: &str) -> (Class, Role) {
    use {Class::*, LockKind as Kind, Role::*};
    if let Some(call) = mpi_call(name) {
        return of_mpi_call(&call);
    } else if let Some(role) = device_wait(function_name(name)) {
        return (Wait, role);
    }
    let lower = name.to_ascii_lowercase();
    // Score-P ends a construct's name with its position, and a critical section may have a name of its own.
    let construct = lower.strip_prefix("openmp ").or(lower.strip_prefix("!$omp "));
    let construct = construct.map(|construct| construct.split(['@', '(']).next().unwrap_or_default().trim());
    match (construct, function_name(&lower)) {
        (Some("implicit task"), _) => (Work, ImplicitTask),
        (Some("barrier"), _) => (Wait, TeamBarrier),
        (Some("implicit barrier"), _) => (Wait, ImplicitBarrier),
        (Some("task wait" | "taskwait"), _) => (Wait, TaskWait { descendants: false }),
        (Some("taskgroup"), _) => (Wait, TaskWait { descendants: true }),
        (Some("critical"), _) => (Wait, Critical),
        (Some("critical sblock"), _) => (Work, CriticalBody),
        (Some("task create" | "create task"), _) => (Runtime, Plain),
        (Some("set lock" | "acquire mutex"), _) | (_, "omp_set_lock") => (Wait, Lock(Kind::Lock)),
        (Some("unset lock"), _) | (_, "omp_unset_lock") => (Runtime, Unlock(Kind::Lock)),
        (_, "omp_set_nest_lock") => (Wait, Lock(Kind::NestedLock)),
        (_, "omp_unset_nest_lock") => (Runtime, Unlock(Kind::NestedLock)),
        (_, "pthread_mutex_lock") => (Wait, Lock(Kind::Mutex)),
        (_, "pthread_mutex_trylock") => (Runtime, TryLock(Kind::Mutex)),
        (_, "pthread_mutex_unlock") => (Runtime, Unlock(Kind::Mutex)),
        (_, "pthread_spin_lock") => (Wait, Lock(Kind::Spinlock)),
        (_, "pthread_spin_trylock") => (Runtime, TryLock(Kind::Spinlock)),
        (_, "pthread_spin_unlock") => (Runtime, Unlock(Kind::Spinlock)),
        (_, "pthread_rwlock_rdlock") => (Wait, Lock(Kind::Reading)),
        (_, "pthread_rwlock_wrlock") => (Wait, Lock(Kind::ReadWrite)),
        (_, "pthread_rwlock_unlock") => (Runtime, Unlock(Kind::ReadWrite)),
        (_, "pthread_barrier_wait") => (Wait, Barrier),
        (_, "gomp_barrier" | "gomp_barrier_cancel" | "gomp_loop_end" | "gomp_sections_end" | "__kmpc_barrier") => {
            (Wait, Barrier)
        }
        (_, "gomp_critical_start" | "gomp_critical_name_start" | "gomp_ordered_start" | "__kmpc_critical") => {
            (Wait, Plain)
        }
        (_, "gomp_taskwait" | "gomp_taskgroup_end" | "__kmpc_omp_taskwait") => (Wait, Plain),
        (_, "pthread_cond_wait" | "pthread_cond_timedwait") => (Wait, ConditionWait),
        (_, "sem_wait") => (Wait, SemaphoreWait),
        (_, "pthread_cond_signal" | "sem_post") => (Runtime, Signal { broadcast: false }),
        (_, "pthread_cond_broadcast") => (Runtime, Signal { broadcast: true }),
        (_, "pthread_join" | "blocked" | "idle" | "sleeping") => (Wait, Plain),
        (_, "working") => (Work, Life),
        (_, name) if name.starts_with("pthread_") || name.starts_with("eztrace ") => (Runtime, Plain),
        _ => (Work, Plain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_known_in_each_recorders_spelling() {
        assert_eq!(by_name("mpi_allreduce_"), (Class::Wait, Role::Plain));
        for name in ["MPI_Recv()", "int MPI_Recv(void*, int)", "MPI_Recv_c", "PMPI_Recv", "mpi_recv_c_f08ts_"] {
            assert_eq!(by_name(name), (Class::Wait, Role::Plain), "{name}");
        }
        assert_eq!(by_name("int pthread_barrier_wait(pthread_barrier_t *)"), (Class::Wait, Role::Barrier));
        assert_eq!(by_name("cuStreamSynchronize"), (Class::Wait, Role::DeviceWait { whole_device: false }));
        assert_eq!(by_name("cursorSynchronize"), (Class::Work, Role::Plain));
        assert_eq!(by_name("MPI_Isend"), (Class::Runtime, Role::Plain));
        assert_eq!(by_name("MPI_Initialized"), (Class::Runtime, Role::Plain));
        assert_eq!(by_name("!$omp implicit barrier @a.c:9"), by_name("OpenMP implicit barrier"));
        assert_eq!(by_name("barrier_option"), (Class::Work, Role::Plain));
    }
}
