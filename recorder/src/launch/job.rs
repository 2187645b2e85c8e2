//! What an MPI launcher's variables say about this `record`: its rank, and which run it is part of.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::identity;

/// Launchers that others start come first: their ranks inherit the variables of the outer one.
const RANK_VARIABLES: [&str; 9] = [
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_ID",
    "PMI_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "FLUX_TASK_RANK",
    "PMIX_RANK",
    "JSM_NAMESPACE_RANK",
];

/// Each has one value for all the ranks of a run.
const RUN_VARIABLES: [&str; 10] = [
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_MCA_orte_precondition_transports",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "I_MPI_HYDRA_UUID",
    "PALS_APID",
    "ALPS_APP_ID",
    "FLUX_JOB_ID",
    "FLUX_JOB_SIZE",
    "SLURM_JOB_ID",
];

pub struct Job {
    pub rank: Option<u64>,
    /// Alike in the files of one run. 0 for a rank whose launcher says nothing of its run.
    pub run: u64,
}

impl Job {
    pub fn from_environment() -> Self {
        let number = |name: &str| env::var(name).ok()?.parse::<u64>().ok();
        // Slurm also sets a rank of 0 for a batch script, which is no step.
        let in_slurm_step = number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1);
        let mut variables = RANK_VARIABLES.into_iter().chain(in_slurm_step.then_some("SLURM_PROCID"));
        let Some((variable, rank)) = variables.find_map(|name| Some((name, number(name)?))) else {
            let unique = [crate::clock::wall_time(), std::process::id().into()].map(u64::to_le_bytes);
            return Self { rank: None, run: identity::hash(&[unique.as_flattened()]) };
        };
        // Under any other launcher, these are the outer one's, and may differ from host to host.
        let own: &[&str] = match variable {
            "OMPI_COMM_WORLD_RANK" => &["PMIX_NAMESPACE"],
            "PMIX_RANK" | "SLURM_PROCID" => &["PMIX_NAMESPACE", "SLURM_STEP_ID"],
            _ => &[],
        };
        let values: Vec<_> = RUN_VARIABLES.iter().chain(own).filter_map(env::var_os).collect();
        let pieces: Vec<_> = values.iter().flat_map(|value| [value.as_bytes(), b"\0"]).collect();
        Self { rank: Some(rank), run: if pieces.is_empty() { 0 } else { identity::hash(&pieces) } }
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
