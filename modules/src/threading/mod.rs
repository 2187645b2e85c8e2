//! Locks and OpenMP's regions, whichever recorder saw them.

mod fork_join;
mod held_locks;
mod openmp_states;

pub use fork_join::{ForkJoin, outside_region};
pub use held_locks::HeldLocks;
pub use openmp_states::{States, region};
