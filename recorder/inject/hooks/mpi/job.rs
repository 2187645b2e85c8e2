//! Which job a rank belongs to. A script may run several at once.

use crate::shared::launchers::{self, Role};
use crate::shared::{identity, status};
use crate::system::descriptors::with_descriptors;
use crate::system::files::{self, File};
use crate::system::{environment, sys};

/// A number that the ranks of one job on this host share, and no others.
pub fn identify() -> u64 {
    if let Some(namespace) = environment::variable("PMIX_NAMESPACE") {
        return identity::hash(&[namespace]);
    }
    let [step, flux_job] = ["SLURM_STEP_ID", "FLUX_JOB_ID"].map(|name| environment::variable(name).unwrap_or_default());
    // MPICH's launcher sets no variable that tells its jobs apart.
    let command = with_descriptors(|| Ok(launching_command())).ok().flatten().unwrap_or(0);
    identity::hash(&[step, b"\0", flux_job, &command.to_le_bytes()])
}

/// The id of the nearest ancestor that is a launcher's command.
fn launching_command() -> Option<u64> {
    const MOST_ANCESTORS: usize = 64;
    let mut process = sys::getppid() as u64;
    for _ in 0..MOST_ANCESTORS {
        let mut path = [0; 32];
        let path = files::format_path(&mut path, format_args!("/proc/{process}/status"))?;
        let mut text = [0; 512];
        let length = File::open(path, File::READ_ONLY).ok()?.read(&mut text);
        if launchers::role(status::field(&text[..length], "Name")?) == Some(Role::Command) {
            return Some(process);
        }
        process = status::number(status::field(&text[..length], "PPid")?)?;
    }
    None
}
