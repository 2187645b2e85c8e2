//! The library that `tracemill record` puts into a program, through `LD_PRELOAD` and `OPENCL_LAYERS`.
//!
//! It is a guest: it keeps no file open, leaves `errno` alone, starts no thread, and on any failure
//! stops recording and lets the program go on. `build.rs` compiles it with no dependencies.

#![cfg(can_record)]
#![allow(unsafe_code)]

#[allow(dead_code, reason = "shared with the launcher")]
#[path = "../src/clock.rs"]
mod clock;
#[allow(dead_code, reason = "shared with the launcher")]
#[path = "../src/codes.rs"]
mod codes;
#[path = "../src/part.rs"]
mod part;

mod annotations;
mod functions;
mod opencl;
mod openmp;
mod process;
mod sites;
mod stream;
mod sys;
