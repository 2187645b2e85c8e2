//! The programs that start MPI jobs. A user's program may have a name that begins like one of theirs.

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The command that starts a job. Each run of it is one job.
    Command,
    /// It works for such a command.
    Daemon,
}

const COMMANDS: &str = "mpirun mpiexec orterun prterun prun oshrun srun aprun jsrun";
const DAEMONS: &str = "orted prte prted hydra_pmi_proxy hydra_bstrap_proxy hydra_nameserver hydra_persist palsd \
    flux-broker flux-shell flux-job flux-exec flux-start";

pub fn role(name: &[u8]) -> Option<Role> {
    let is_among = |names: &str| names.split(' ').any(|known| known.as_bytes() == name);
    // Distributions add the library's name, as in `mpirun.openmpi`.
    if is_among(COMMANDS) || name.starts_with(b"mpirun.") || name.starts_with(b"mpiexec.") {
        Some(Role::Command)
    } else {
        is_among(DAEMONS).then_some(Role::Daemon)
    }
}
