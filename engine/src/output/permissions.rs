//! Who may read an output: those who could read the file that it replaces.

use std::path::Path;

/// Gives `new` the mode and the group of `old`, if that is a file. A file system that has neither is no error.
#[cfg(unix)]
pub fn carry_over(old: &Path, new: &Path) {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let Some(metadata) = old.metadata().ok().filter(|metadata| metadata.is_file()) else { return };
    let _ = chown(new, None, Some(metadata.gid()));
    let _ = set_permissions(new, Permissions::from_mode(metadata.mode() & 0o777));
}

#[cfg(not(unix))]
pub fn carry_over(_old: &Path, _new: &Path) {}
