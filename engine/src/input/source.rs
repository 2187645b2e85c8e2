//! A file or folder to read, which may have come out of a bundle.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Real traces shrink to between a third and a fiftieth.
pub const MOST_GROWTH: u64 = 500;
const ANY_FILE_MAY_GIVE: u64 = 256 << 20;

#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// What messages call it: `run.tar/rank0.json`.
    pub name: PathBuf,
    /// That of the bundle which it came out of.
    pub allowance: Option<Allowance>,
}

impl Source {
    pub fn given(path: &Path) -> Self {
        let name = if path == Path::new("-") { Path::new("stdin") } else { path };
        Self { path: path.into(), name: name.into(), allowance: None }
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(&name), name: self.name.join(&name), allowance: self.allowance.clone() }
    }

    pub fn has_extension(&self, known: &str) -> bool {
        self.name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known))
    }
}

/// The bytes that may still be unpacked from one of the user's files. All that is packed inside it shares them.
#[derive(Clone)]
pub struct Allowance(Arc<AtomicU64>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Arc::new(AtomicU64::new(ANY_FILE_MAY_GIVE)))
    }
}

impl Allowance {
    pub fn earn(&self, packed_bytes: u64) {
        let more = packed_bytes.saturating_mul(MOST_GROWTH);
        _ = self.0.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_add(more)));
    }

    /// Says whether there was enough.
    pub fn spend(&self, bytes: u64) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}
