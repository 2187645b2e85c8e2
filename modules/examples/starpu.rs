//! The built-in StarPU module, as a plugin.

#[path = "../src/starpu.rs"]
mod starpu;

tracemill_sdk::export_module!(starpu::StarPu);
