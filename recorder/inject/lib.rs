//! The library that `tracemill record` puts into a program, through `LD_PRELOAD` and `OPENCL_LAYERS`.
//!
//! The program must behave as it would have. `docs/recording-safety.md` has the rules that every
//! hook follows to that end. `build.rs` compiles this with no dependencies.
//!
//! ```text
//! hooks     calls, jumps, mpi, threads, openmp, opencl, annotations
//! stacks    sampling                                     how a thread came to where it is
//! binding   exports ─► symbol ─► loader ─► elf           which function a hook stands in for
//! events    sites ─► objects ─► stream ─► storage        where its events go
//! state     process, thread
//! ```

#![cfg(can_record)]
#![allow(unsafe_code)]

#[path = "../src/shared/mod.rs"]
mod shared;

use shared::{clock, identity, part};
use tracemill_codes as codes;

mod annotations;
mod calls;
mod elf;
mod exports;
#[cfg(target_arch = "x86_64")]
mod jumps;
mod lifecycle;
mod loader;
mod mpi;
mod objects;
mod opencl;
mod openmp;
mod process;
mod sampling;
mod sites;
mod storage;
mod stream;
mod symbol;
mod sys;
mod thread;
mod threads;
