//! The library that `tracemill record` puts into a program, through `LD_PRELOAD` and `OPENCL_LAYERS`.
//!
//! The program must behave as it would have. `docs/contributing/recording-safety.md` has the rules that every
//! hook follows to that end. The code is in four layers, and each uses only those below it:
//!
//! ```text
//! hooks    the functions that stand in for the program's: MPI, threads, OpenMP, OpenCL, signals, exec
//! stacks   samples and call paths, and the signal stack on which samples are taken
//! stream   each thread's events, and the file that they go to
//! system   system calls, memory, files and the loaded objects
//! ```
//!
//! The lower three are safe in a signal handler. They use `core` alone, so they cannot name the heap or a mutex.
//! Only `hooks` may use `std`. A test holds the layers to both rules.

#![cfg(can_record)]
#![no_std]
#![allow(unsafe_code)]

extern crate std;

#[path = "../src/shared/mod.rs"]
mod shared;

mod hooks;
mod stacks;
mod stream;
mod system;
