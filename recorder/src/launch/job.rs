//! What a launcher's variables say about this `record`: its rank, and which run it is part of.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::identity;

/// The variables of one kind of launcher.
struct Launcher {
    rank: &'static str,
    /// Each gives the number of ranks, if it is set.
    sizes: &'static [&'static str],
    /// Each has one value for all the ranks of a run. Another launcher's may differ from host to host.
    run: &'static [&'static str],
}

const TORCHRUN: Launcher =
    Launcher { rank: "RANK", sizes: &["WORLD_SIZE"], run: &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"] };
const SLURM: Launcher = Launcher { rank: "SLURM_PROCID", sizes: &["SLURM_STEP_NUM_TASKS"], run: SLURM_RUN };
const SLURM_RUN: &[&str] = &["PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID"];

/// Launchers that others start come first: their ranks inherit the variables of the outer one.
const MPI_LAUNCHERS: [Launcher; 9] = [
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        sizes: &["OMPI_COMM_WORLD_SIZE"],
        run: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    },
    Launcher { rank: "MV2_COMM_WORLD_RANK", sizes: &["MV2_COMM_WORLD_SIZE"], run: &[] },
    Launcher { rank: "PMI_ID", sizes: &["PMI_SIZE"], run: &["I_MPI_HYDRA_UUID"] },
    Launcher { rank: "PMI_RANK", sizes: &["PMI_SIZE"], run: &["I_MPI_HYDRA_UUID", "PALS_APID", "FLUX_JOB_ID"] },
    Launcher { rank: "PALS_RANKID", sizes: &[], run: &["PALS_APID"] },
    Launcher { rank: "ALPS_APP_PE", sizes: &[], run: &["ALPS_APP_ID"] },
    Launcher { rank: "FLUX_TASK_RANK", sizes: &["FLUX_JOB_SIZE"], run: &["FLUX_JOB_ID"] },
    Launcher { rank: "PMIX_RANK", sizes: &["SLURM_STEP_NUM_TASKS", "PMIX_SIZE"], run: SLURM_RUN },
    Launcher { rank: "JSM_NAMESPACE_RANK", sizes: &["JSM_NAMESPACE_SIZE"], run: &["PMIX_NAMESPACE"] },
];

pub struct Job {
    pub rank: Option<u64>,
    /// The launcher has started other ranks too.
    pub has_other_ranks: bool,
    /// Alike in the files of one run. 0 for a rank whose launcher says nothing of its run.
    pub run: u64,
}

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok()?.parse().ok()
}

impl Launcher {
    fn of_this_process() -> Option<&'static Self> {
        // The name RANK is too common to mean much alone.
        let is_torchrun = number("LOCAL_RANK").or(number("WORLD_SIZE")).is_some();
        let is_innermost = env::var_os("TORCHELASTIC_RUN_ID").is_some();
        // Slurm also sets a rank of 0 for a batch script, which is no step.
        let is_slurm_step = number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1);
        let mut candidates = Vec::from_iter(is_innermost.then_some(&TORCHRUN));
        candidates.extend(&MPI_LAUNCHERS);
        candidates.extend(is_torchrun.then_some(&TORCHRUN));
        candidates.extend(is_slurm_step.then_some(&SLURM));
        candidates.into_iter().find(|launcher| number(launcher.rank).is_some())
    }
}

/// Whether someone typed our command at a terminal. A shell from `srun --pty` has the variables of rank 0, but
/// nobody else runs its commands.
fn is_typed_at_terminal() -> bool {
    // SAFETY: these calls only ask.
    unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) == libc::getpid() && libc::getsid(0) != libc::getpid() }
}

impl Job {
    pub fn from_environment() -> Self {
        let ranked = Launcher::of_this_process().and_then(|launcher| Some((launcher, number(launcher.rank)?)));
        let Some((launcher, rank)) = ranked.filter(|&(_, rank)| rank > 0 || !is_typed_at_terminal()) else {
            let unique = [crate::clock::wall_time(), std::process::id().into()].map(u64::to_le_bytes);
            return Self { rank: None, has_other_ranks: false, run: identity::hash(&[unique.as_flattened()]) };
        };
        let size = launcher.sizes.iter().find_map(|variable| number(variable));
        let values: Vec<OsString> = launcher.sizes.iter().chain(launcher.run).filter_map(env::var_os).collect();
        let pieces: Vec<_> = values.iter().flat_map(|value| [value.as_bytes(), b"\0"]).collect();
        Self {
            rank: Some(rank),
            has_other_ranks: rank > 0 || size > Some(1),
            run: if pieces.is_empty() { 0 } else { identity::hash(&pieces) },
        }
    }

    /// For rank 3, `trace.bin` becomes `trace.rank3.bin`.
    pub fn trace_name(&self, trace: &Path) -> PathBuf {
        let Some(rank) = self.rank else { return trace.to_owned() };
        let mut name = trace.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".rank{rank}"));
        if let Some(extension) = trace.extension() {
            name.push(".");
            name.push(extension);
        }
        trace.with_file_name(name)
    }
}
