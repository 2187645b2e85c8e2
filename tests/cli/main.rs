//! Tests of the whole command. Those that need `../shared` or an outside tool are ignored by default.

mod support;

mod command_line;
mod conformance;
mod files;
mod openmp;
mod otf2_input;
mod paje_input;
mod writers;
