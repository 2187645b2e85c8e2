//! What a state of a described trace does, as far as its name tells.

use tracemill_sdk::{Class, LockKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It spans the life of a thread.
    Life,
    MpiInit,
    MpiFinalize,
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

const BLOCKING_MPI: &str = "send ssend rsend recv mrecv sendrecv sendrecv_replace probe mprobe wait waitall waitany waitsome \
    barrier bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw allreduce reduce \
    reduce_scatter reduce_scatter_block scan exscan win_fence win_wait win_lock win_lock_all";

pub fn by_name(name: &str) -> (Class, Role) {
    use {Class::*, LockKind as Kind, Role::*};
    let lower = name.to_ascii_lowercase();
    if let Some(call) = lower.strip_prefix("mpi_").or(lower.strip_prefix("pmpi_")) {
        return match call.trim_end_matches('_') {
            "init" | "init_thread" => (Runtime, MpiInit),
            "finalize" => (Runtime, MpiFinalize),
            call if BLOCKING_MPI.split(' ').any(|blocking| blocking == call) => (Wait, Plain),
            _ => (Runtime, Plain),
        };
    }
    // Score-P ends a construct's name with its position, and a critical section may have a name of its own.
    let construct = lower.strip_prefix("openmp ").or(lower.strip_prefix("!$omp "));
    let construct = construct.map(|construct| construct.split(['@', '(']).next().unwrap_or_default().trim());
    match (construct, lower.as_str()) {
        (Some("implicit task"), _) => (Work, ImplicitTask),
        (Some("barrier"), _) => (Wait, TeamBarrier),
        (Some("implicit barrier"), _) => (Wait, ImplicitBarrier),
        (Some("task wait" | "taskwait"), _) => (Wait, TaskWait { descendants: false }),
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
        (_, "pthread_rwlock_rdlock" | "pthread_rwlock_wrlock") => (Wait, Lock(Kind::ReadWrite)),
        (_, "pthread_rwlock_unlock") => (Runtime, Unlock(Kind::ReadWrite)),
        (_, "pthread_barrier_wait") => (Wait, Barrier),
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
        assert_eq!(by_name("MPI_Isend"), (Class::Runtime, Role::Plain));
        assert_eq!(by_name("MPI_Initialized"), (Class::Runtime, Role::Plain));
        assert_eq!(by_name("!$omp implicit barrier @a.c:9"), by_name("OpenMP implicit barrier"));
        assert_eq!(by_name("barrier_option"), (Class::Work, Role::Plain));
    }
}
