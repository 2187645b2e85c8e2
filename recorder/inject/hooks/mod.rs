//! The top layer: the functions that stand in for the program's. `docs/contributing/recording-safety.md` says which of them may
//! run in a signal handler, and so must keep to the rules of the lower layers.
//!
//! ```text
//! what is recorded     mpi, threads, openmp, opencl, calls, blocking, channels, annotations, children, command
//! what keeps us safe   signals, jumps, sandbox, memory_locks, exec, raw_calls, lifecycle
//! how a hook is made   exports, binding
//! ```

mod annotations;
mod binding;
mod blocking;
mod calls;
mod channels;
mod children;
mod command;
mod exec;
mod exports;
mod jumps;
mod lifecycle;
mod memory_locks;
mod mpi;
mod opencl;
mod openmp;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod raw_calls;
mod sandbox;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod signals;
mod threads;
mod waiters;
