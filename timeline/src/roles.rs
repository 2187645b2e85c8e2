//! The role of a state whose source gives none.
//!
//! A module can only say what a state is called and where its code lies, and a sampler knows no more of a function. So
//! these are read once, here, when the state is declared.

use tracemill_model::StateRole;
use tracemill_sdk::{Class, Nature, StateSpec};

const LIBRARIES: [&str; 10] =
    ["libc", "libm", "libmvec", "libstdc++", "libc++", "libgcc_s", "libgfortran", "libpthread", "ld", "linux"];
const LIBRARY_FOLDERS: [&str; 4] = ["/usr/include/", "/usr/lib/gcc/", "/include/c++/", "/rustc/"];
const OPENMP_RUNTIMES: [&str; 4] = ["/libgomp", "/libomp", "/libiomp", "/libnvomp"];
const BLOCKING_CALLS: &str = "read pread readv preadv write pwrite writev pwritev open openat creat close fsync fdatasync \
    sync syncfs msync sendfile copy_file_range flock fopen fclose fread fwrite fflush fgets fputs getline getdelim fprintf \
    fscanf sleep usleep nanosleep clock_nanosleep (blocked)";

/// `class` is the state's class once the user's rules have been applied.
pub fn usual_role(spec: &StateSpec, class: Class) -> StateRole {
    let name = spec.name;
    let is_construct = name.starts_with("OpenMP");
    StateRole {
        is_mpi_call: is_mpi_call(name),
        blocks: blocks(name) && class == Class::Work,
        is_library: class == Class::Work && is_in_library(spec),
        is_runtime: !is_construct && OPENMP_RUNTIMES.iter().any(|runtime| spec.object.contains(runtime)),
        is_nameless: is_address(name),
        is_task: name.starts_with("OpenMP task") || name.starts_with("!$omp task"),
        is_dynamic_loop: is_construct && ["dynamic", "guided", "OpenMP loop"].iter().any(|word| name.contains(word)),
        is_step: false,
        nature: if class == spec.class { spec.nature } else { Nature::Plain },
    }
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

fn is_in_library(spec: &StateSpec) -> bool {
    let library = spec.object.rsplit('/').next().and_then(|file| file.split_once(".so"));
    let stem = library.and_then(|(stem, _)| stem.split('-').next());
    stem.is_some_and(|stem| LIBRARIES.contains(&stem))
        || LIBRARY_FOLDERS.iter().any(|folder| spec.file.contains(folder))
}

fn is_address(name: &str) -> bool {
    name.rsplit_once("+0x").is_some_and(|(_, offset)| offset.bytes().all(|digit| digit.is_ascii_hexdigit()))
}
