//! The built-in StarPU module, as a plugin.

#[path = "../src/starpu/mod.rs"]
mod starpu;

tracemill_sdk::export_module!(starpu::StarPu);
