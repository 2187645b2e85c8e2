//! Tests of the whole command. Those that need `../shared` or an outside tool are ignored by default.

mod support;

mod anomalies;
mod anomaly_list;
mod blame_laws;
mod cf4ocl;
mod chrome_input;
mod clocks;
mod command_line;
mod compare;
mod conformance;
mod containers;
mod distributed;
mod explain;
#[cfg(target_os = "linux")]
mod explain_program;
mod eztrace_modules;
mod files;
mod filters;
mod format_plugins;
mod gpu;
mod gpu_corpus;
mod gpu_simulated;
mod hostile;
mod html;
mod html_jobs;
#[cfg(target_os = "linux")]
mod html_laws;
mod layers;
#[cfg(target_os = "linux")]
mod leftovers;
mod manual;
mod misread;
mod mpi;
mod nsight_input;
mod opencl;
mod openmp;
mod otf2_input;
mod otf2_output;
mod otf2_waits;
mod paje_input;
mod paraver;
mod passes;
mod perfetto_input;
mod plugin_facts;
mod plugins;
#[cfg(target_os = "linux")]
mod record;
#[cfg(target_os = "linux")]
mod record_binding;
#[cfg(target_os = "linux")]
mod record_budget;
#[cfg(target_os = "linux")]
mod record_endings;
#[cfg(target_os = "linux")]
mod record_lines;
#[cfg(target_os = "linux")]
mod record_mpi;
#[cfg(target_os = "linux")]
mod record_opencl;
#[cfg(target_os = "linux")]
mod record_openmp;
#[cfg(target_os = "linux")]
mod record_places;
#[cfg(target_os = "linux")]
mod record_real;
#[cfg(target_os = "linux")]
mod record_resources;
#[cfg(target_os = "linux")]
mod record_runtimes;
#[cfg(target_os = "linux")]
mod record_safety;
#[cfg(target_os = "linux")]
mod record_samples;
#[cfg(target_os = "linux")]
mod record_spinning;
#[cfg(target_os = "linux")]
mod record_threads;
#[cfg(target_os = "linux")]
mod record_unharmed;
mod record_wakes;
mod release;
#[cfg(target_os = "linux")]
mod replacing;
mod rocpd;
mod round_trips;
mod scale;
mod shards;
mod starpu;
#[cfg(target_os = "linux")]
mod terminal;
mod text_modules;
mod timers;
mod view;
mod waiting_law;
mod writers;
mod xml_facts;
mod xplane;
