//! A function of a library that came with the program.

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::loader::{self, Loaded};

pub struct Symbol {
    pub name: &'static CStr,
    /// Empty for the default one.
    pub version: &'static CStr,
    /// The definition in an initial object, once it is known.
    initial: AtomicUsize,
}

/// A [`Symbol`] with a name, and perhaps a version.
macro_rules! symbol {
    ($name:expr) => {
        $crate::system::symbol::symbol!($name, "")
    };
    ($name:expr, $version:expr) => {
        $crate::system::symbol::Symbol::new(concat!($name, "\0"), concat!($version, "\0"))
    };
}
pub(crate) use symbol;

impl Symbol {
    /// Both strings end with a NUL.
    pub const fn new(name: &'static str, version: &'static str) -> Self {
        const fn terminated(text: &str) -> &CStr {
            match CStr::from_bytes_with_nul(text.as_bytes()) {
                Ok(text) => text,
                Err(_) => panic!("a name must end with a NUL"),
            }
        }
        Self { name: terminated(name), version: terminated(version), initial: AtomicUsize::new(0) }
    }

    /// The next definition among the initial objects, or 0. That is all that a function of glibc
    /// needs, and it takes no lock.
    #[inline]
    pub fn initial(&self) -> usize {
        match self.known() {
            0 => self.find_initial(),
            target => target,
        }
    }

    /// What [`Self::initial`] has found so far, or 0.
    #[inline]
    pub fn known(&self) -> usize {
        self.initial.load(Relaxed)
    }

    #[cold]
    fn find_initial(&self) -> usize {
        let target = loader::initial_after_us().find_map(|loaded| self.definition_in(loaded)).unwrap_or(0);
        self.initial.store(target, Relaxed);
        target
    }

    pub fn definition_in(&self, loaded: &Loaded) -> Option<usize> {
        loaded.object.definition(self.name, self.version)
    }
}
