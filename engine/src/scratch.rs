//! Named temporary files and folders, which go away on an error, and on a signal that asks us to end.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use tracemill_scratch::Folder;

static LIVE: Mutex<Vec<Arc<Folder>>> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Vec<Arc<Folder>>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A folder that is removed, with all in it, when this is dropped.
pub struct Scratch(Arc<Folder>);

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        static WATCH: Once = Once::new();
        WATCH.call_once(watch_signals);
        let mut live = live();
        let folder = Arc::new(Folder::new_in(parent).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("no such folder"),
            _ => error,
        })?);
        #[cfg(unix)]
        make_private(folder.path());
        live.push(folder.clone());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs the last renames of an output, which a signal must not cut in two.
    pub fn uninterrupted<T>(&self, action: impl FnOnce() -> T) -> T {
        let _signals_wait = live();
        action()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut live = live();
        self.0.remove();
        live.retain(|folder| !Arc::ptr_eq(folder, &self.0));
    }
}

/// It holds copies of inputs, and outputs that do not have their mode yet. A file system without modes is no error.
#[cfg(unix)]
fn make_private(folder: &Path) {
    use std::os::unix::fs::PermissionsExt;
    let Ok(metadata) = folder.metadata() else { return };
    let _ = std::fs::set_permissions(folder, PermissionsExt::from_mode(metadata.permissions().mode() & !0o077));
}

#[cfg(unix)]
fn watch_signals() {
    use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    // A handler for a signal that is ignored would undo `nohup`. Only Linux says which are.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_heeded = |signal: &i32| ignored.is_some_and(|ignored| ignored >> (signal - 1) & 1 == 0);
    let ending = [SIGHUP, SIGQUIT, SIGABRT].into_iter().filter(is_heeded).chain([SIGINT, SIGTERM]);
    let Ok(mut signals) = signal_hook::iterator::Signals::new(ending) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let live = live();
            for folder in live.iter() {
                folder.remove();
            }
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

#[cfg(not(unix))]
fn watch_signals() {}
