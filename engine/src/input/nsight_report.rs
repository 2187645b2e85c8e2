//! Only Nsight Systems reads its own reports, so it is asked to export them.

use super::source::Source;
use super::spool::Spools;
use crate::observer::Observer;
use anyhow::{Result, bail};
use std::io::ErrorKind;
use std::process::{Command, Stdio};
use tracemill_model::{InputFile, Note};

#[derive(Debug, thiserror::Error)]
#[error(
    "{0}: only Nsight Systems reads its reports, and nsys is not on the path; run `nsys export --type sqlite '{0}'`, and give the .sqlite file"
)]
pub struct NoNsys(String);

pub fn is_report(source: &Source) -> bool {
    source.has_extension("nsys-rep") || source.has_extension("qdrep")
}

pub fn export(report: &Source, spools: &Spools, observer: &dyn Observer) -> Result<InputFile> {
    let name = report.name.display().to_string();
    let database = spools.new_path(&name)?.with_extension("sqlite");
    let mut command = Command::new("nsys");
    // A relative name could be taken for an option.
    command.args(["export", "--type", "sqlite", "--output"]).arg(&database).arg(std::path::absolute(&report.path)?);
    let child = match command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(NoNsys(name)),
        Err(error) => bail!("{name}: cannot run nsys: {error}"),
        Ok(child) => child,
    };
    observer.note(Note::Remark(format!("running `nsys export --type sqlite` on {name}, into a temporary folder")));
    let output = child.wait_with_output()?;
    if !output.status.success() || !database.is_file() {
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it wrote no database");
        bail!("{name}: `nsys export` failed ({}): {}", output.status, cause.trim());
    }
    Ok(spools.pool.open_copy(&database, &report.path, &name)?)
}
