//! Tests of the whole command. Those that need `../shared` or an outside tool are ignored by default.

mod support;

mod command_line;
mod conformance;
mod openmp;
