//! The role of a state whose source gives none.
//!
//! A module can only say what a state is called and where its code lies, and a sampler knows no more of a function. So
//! these are read once, here, when the state is declared.

use std::hash::BuildHasher;
use tracemill_codes::libraries::{is_in_library, package_of};
use tracemill_codes::sampling::runtime;
use tracemill_model::{Language, StateRole, function_names};
use tracemill_sdk::{Class, Nature, StateSpec};

const WRAPPERS: &str =
    "wrapper wrapped inner public_api decorate_context _wrapfunc _wrapped_call_impl _call_impl __call__";
/// How the names of the JVM's and of V8's own threads start.
const SERVICE_THREADS: [&str; 11] = [
    "C1 Compiler",
    "C2 Compiler",
    "GC Thread#",
    "G1 ",
    "ZWorker",
    "ZDriver",
    "Shenandoah",
    "VM Thread",
    "VM Periodic",
    "Sweeper thread",
    "V8Worker",
];
/// How the names of the functions start that take a lock or give it back.
const LOCKING_CALLS: [&str; 9] = [
    "pthread_mutex_",
    "pthread_spin_",
    "pthread_rwlock_",
    "lll_lock_",
    "gomp_mutex_",
    "GOMP_critical_",
    "GOMP_atomic_",
    "omp_set_lock",
    "omp_unset_lock",
];
const FREEING_CALLS: [&str; 6] = ["free", "cfree", "realloc", "munmap", "madvise", "operator delete"];
const OPENMP_RUNTIMES: [&str; 4] = ["/libgomp", "/libomp", "/libiomp", "/libnvomp"];
const BLOCKING_CALLS: &str = "read pread readv preadv write pwrite writev pwritev open openat creat close fsync fdatasync \
    sync syncfs msync sendfile copy_file_range flock fopen fclose fread fwrite fflush fgets fputs getline getdelim fprintf \
    fscanf sleep usleep nanosleep clock_nanosleep (blocked)";

/// `class` is the state's class once the user's rules have been applied.
pub fn usual_role(spec: &StateSpec, class: Class) -> StateRole {
    let name = spec.name;
    let is_construct = name.starts_with("OpenMP");
    let language = match spec.object {
        runtime::PYTHON => Language::Python,
        runtime::JAVA => Language::Java,
        runtime::NODE => Language::Node,
        _ => Language::Other,
    };
    let is_unmapped = name == "(generated code)";
    let is_library = class == Class::Work && is_in_library(name, spec.file, spec.object);
    let in_c_library = name.trim_start_matches("__GI_").trim_start_matches('_').trim_start_matches("libc_");
    let has_wrappers_name = || WRAPPERS.split(' ').any(|wrapper| name.rsplit('.').next() == Some(wrapper));
    StateRole {
        is_mpi_call: is_mpi_call(name),
        blocks: blocks(name) && class == Class::Work,
        is_library,
        is_wrapper: is_library && language == Language::Python && has_wrappers_name(),
        is_runtime: !is_construct && OPENMP_RUNTIMES.iter().any(|runtime| spec.object.contains(runtime)),
        is_nameless: function_names::is_address(name),
        is_construct: is_construct || name.starts_with("!$omp"),
        takes_lock: LOCKING_CALLS.iter().any(|call| in_c_library.starts_with(call)),
        frees_memory: is_library && FREEING_CALLS.iter().any(|call| in_c_library.starts_with(call)),
        is_task: name.starts_with("OpenMP task") || name.starts_with("!$omp task"),
        is_dynamic_loop: is_construct && ["dynamic", "guided", "OpenMP loop"].iter().any(|word| name.contains(word)),
        is_step: false,
        nature: if class == spec.class { spec.nature } else { Nature::Plain },
        language,
        is_unmapped,
        is_start: language == Language::Python && spec.file.is_empty(),
        package: package_of(spec.file).filter(|_| language == Language::Python).map_or(0, number_for),
    }
}

pub fn is_service_thread(label: &str) -> bool {
    SERVICE_THREADS.iter().any(|start| label.trim_start_matches("node-").starts_with(start))
}

fn number_for(package: &str) -> u32 {
    rustc_hash::FxBuildHasher.hash_one(package) as u32 | 1
}

/// Fortran's names are in lower case, and the profiling interface's start with a P.
fn is_mpi_call(name: &str) -> bool {
    // APEX names a call by its whole prototype.
    let name = name.strip_prefix("int ").unwrap_or(name);
    let name = name.strip_prefix(['P', 'p']).unwrap_or(name);
    name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("MPI_"))
}

fn blocks(name: &str) -> bool {
    let call = name.trim_start_matches('_').trim_start_matches("libc_").trim_end_matches("64");
    name.starts_with("MPI_File_") || BLOCKING_CALLS.split(' ').any(|known| known == call)
}
