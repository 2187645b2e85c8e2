//! Real MPI libraries: Debian's Open MPI, and MPICH from conda-forge in the folder that `MPICH_PREFIX` names.

use super::recording::compile;
use super::{Sandbox, repository};
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    Open,
    Mpich,
    /// MPICH's library for the standard ABI.
    Standard,
}

fn mpich() -> PathBuf {
    std::env::var_os("MPICH_PREFIX").map_or_else(|| repository("target/mpich"), PathBuf::from)
}

impl Mpi {
    /// Builds `program` from C.
    #[track_caller]
    pub fn compile(self, sandbox: &Sandbox, source: &str) {
        let prefix = mpich().display().to_string();
        let line = match self {
            Self::Open => "mpicc".into(),
            Self::Mpich => format!("{prefix}/bin/mpicc -cc=cc -Wl,-rpath,{prefix}/lib -Wno-stringop-overflow"),
            Self::Standard => format!("{prefix}/bin/mpicc_abi -cc=cc -Wl,-rpath,{prefix}/lib -Wno-stringop-overflow"),
        };
        compile(sandbox, &line, source);
    }

    pub fn python(self) -> String {
        if self == Self::Open { "/usr/bin/python3".into() } else { mpich().join("bin/python").display().to_string() }
    }

    /// A shell that has `$MPIRUN` and `$RECORD`, and gives up after ten minutes: on a busy machine, ranks that poll are slow.
    pub fn shell(self, sandbox: &Sandbox, line: &str) -> Command {
        let launcher = match self {
            Self::Open => "mpirun --allow-run-as-root --oversubscribe".into(),
            _ => mpich().join("bin/mpirun").display().to_string(),
        };
        let mut command = sandbox.command("timeout");
        command
            .args(["-k", "5", "600", "sh", "-c", line])
            .env("MPIRUN", launcher)
            .env("OMPI_MCA_mpi_yield_when_idle", "1")
            .env("XDG_CACHE_HOME", sandbox.path("cache"));
        command.env("RECORD", format!("{} record", super::binary()));
        command
    }
}
