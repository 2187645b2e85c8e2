//! Gives a finished recording its name, and sees to the file that had the name before.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use tracemill_codes::REPLACED_SUFFIX;
use tracemill_formats::recording;

use super::plan::Plan;

pub fn put_in_place(whole: &Path, plan: &Plan) -> io::Result<()> {
    // The folder's session was made by us, under the user's `umask`.
    let model = fs::metadata(plan.trace).or_else(|_| fs::metadata(plan.folder.session_path()))?;
    // Some file systems have no modes.
    let _ = fs::set_permissions(whole, model.permissions());
    if plan.keeps_earlier {
        set_earlier_recording_aside(plan.trace)?;
    }
    match fs::rename(whole, plan.trace) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => copy_in_place(whole, plan.trace),
        renamed => renamed,
    }
}

fn copy_in_place(whole: &Path, trace: &Path) -> io::Result<()> {
    let folder = tracemill_scratch::Folder::new_in(trace.parent().unwrap_or(trace))?;
    let copy = folder.path().join("copy");
    let copied = fs::copy(whole, &copy).and_then(|_| fs::rename(&copy, trace));
    folder.remove();
    copied
}

/// Gives the recording's new name, if there was one.
pub fn set_earlier_recording_aside(trace: &Path) -> io::Result<Option<String>> {
    let mut head = Vec::new();
    if File::open(trace).and_then(|file| file.take(4096).read_to_end(&mut head)).is_err()
        || !recording::recognize_own(&head)
    {
        return Ok(None);
    }
    let mut aside = trace.as_os_str().to_owned();
    aside.push(REPLACED_SUFFIX);
    fs::rename(trace, &aside).map(|()| Some(aside.display().to_string()))
}
