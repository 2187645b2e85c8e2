//! Where the MPI library of the launcher that started us may be.

use std::env;
use std::path::{Path, PathBuf};

pub const VARIABLE: &str = "TRACEMILL_LIBMPI";

const OPEN_MPI: &[&str] = &["libmpi.so.40", "libmpi.so.80", "libmpi.so.20"];
const MPICH_FAMILY: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi_gnu.so.12", "libmpi_cray.so.12"];
const OTHERS: &[&str] = &["libmpi_abi.so.0", "libmpi_abi.so.1", "libmpi.so"];

/// The likeliest first. A bare name is for the dynamic loader to find.
pub fn candidates() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        return vec![chosen.into()];
    }
    let is_set = |name| env::var_os(name).is_some();
    let is_mpich = !is_set("OMPI_COMM_WORLD_RANK") && ["PMI_RANK", "PMI_ID", "PALS_RANKID"].into_iter().any(is_set);
    let families = if is_mpich { [MPICH_FAMILY, OTHERS, OPEN_MPI] } else { [OPEN_MPI, MPICH_FAMILY, OTHERS] };
    let prefixes = Vec::from_iter(launcher_prefixes());
    let places = |name: &'static str| {
        let folders =
            prefixes.iter().flat_map(|prefix| ["lib", "lib64", "lib/release"].map(|folder| prefix.join(folder)));
        folders.map(move |folder| folder.join(name)).filter(|path| path.is_file()).chain([name.into()])
    };
    families.concat().into_iter().flat_map(places).collect()
}

/// Where the programs that started us are installed, since an MPI outside the system's folders has its library
/// beside its launcher. A script may stand between that and us.
fn launcher_prefixes() -> impl Iterator<Item = PathBuf> {
    const GENERATIONS: usize = 4;
    let parent_of = |process: &PathBuf| {
        let status = std::fs::read_to_string(process.join("status")).ok()?;
        Some(Path::new("/proc").join(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim()))
    };
    let ancestors = std::iter::successors(Some(PathBuf::from("/proc/self")), parent_of).skip(1).take(GENERATIONS);
    let programs = ancestors.filter_map(|process| process.join("exe").read_link().ok());
    programs.filter_map(|program| Some(program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?.into()))
}

pub fn launched_ranks() -> Option<usize> {
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"]
        .into_iter()
        .find_map(|name| env::var(name).ok()?.parse().ok())
}
