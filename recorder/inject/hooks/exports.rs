//! How hooks are exported. An export claims that a function exists, and a program may ask.
//!
//! Where the real function has a symbol version, the hook has the same one, hidden. Only code that
//! was linked to that library then reaches it: `dlsym` and weak references find nothing. The version
//! also tells the hook which library its caller means.
//!
//! MPI has no versions. Its hooks have the one hidden version that a reference without any can reach, so
//! `dlsym` finds nothing here either. Weak references do, and `mpi/absent.rs` sees to those.

use crate::system::loader;

/// Exports a hook under a name, and perhaps a hidden version from `exports.map`. Each argument is a
/// word, whatever its C type, and so is the result: 64-bit Linux gives every integer a whole register
/// or stack slot. Only the low half of an `int` is defined.
macro_rules! export {
    (@version $name:expr, $version:literal) => {
        std::arch::global_asm!(concat!(".symver tracemill_hook_", $name, ".", $version, ", ", $name, "@", $version));
    };
    (@function $function:ident, $name:expr, $version:literal, |$($argument:ident),*| $body:expr) => {
        $crate::hooks::exports::export!(
            @function $function, concat!("tracemill_hook_", $name, ".", $version), |$($argument),*| $body
        );
    };
    (@function $function:ident, $name:expr, |$($argument:ident),*| $body:expr) => {
        #[unsafe(export_name = $name)]
        unsafe extern "C" fn $function($($argument: usize),*) -> usize {
            $body
        }
    };
    ($name:expr, $($version:literal,)? |$($argument:ident),*| $body:expr) => {
        const _: () = {
            $crate::hooks::exports::export!(@function hook, $name, $($version,)? |$($argument),*| $body);
        };
        $($crate::hooks::exports::export!(@version $name, $version);)?
    };
}
pub(crate) use export;

/// Exports a hook on a function of glibc. Its body gets the real one's address as its first name.
macro_rules! hook {
    ($name:literal $($version:literal)?, |$real:ident $(, $argument:ident)*| $body:expr) => {
        $crate::hooks::exports::export!($name, $($version,)? |$($argument),*| {
            static REAL: $crate::system::symbol::Symbol = $crate::system::symbol::symbol!($name $(, $version)?);
            let $real = REAL.initial();
            // SAFETY: the body passes the program's own call on, and reads its objects as glibc lays them out.
            unsafe { $body }
        });
    };
}
pub(crate) use hook;

/// Where the exported function that this is used in returns to, or 0 on a machine that we do not know.
macro_rules! return_address {
    () => {{
        #[allow(unused_mut, unused_assignments)]
        let mut address = 0usize;
        #[cfg(target_arch = "x86_64")]
        #[allow(unused_unsafe)]
        // SAFETY: the library is built with frame pointers.
        unsafe {
            std::arch::asm!("mov {}, [rbp + 8]", out(reg) address, options(preserves_flags))
        };
        #[cfg(target_arch = "aarch64")]
        #[allow(unused_unsafe)]
        // SAFETY: the library is built with frame pointers.
        unsafe {
            std::arch::asm!("ldr {}, [x29, 8]", out(reg) address, options(preserves_flags))
        };
        address
    }};
}
pub(crate) use return_address;

/// A library that was compiled with `-fopenmp` but linked without it refers to libgomp with no
/// version, and so passes our hooks by. This leads its calls to them.
pub fn redirect_unversioned_openmp_calls() {
    let is_defined = |name| loader::initial_after_us().any(|loaded| loaded.object.definition(name, c"").is_some());
    let Some(ours) = loader::ours().filter(|_| is_defined(c"GOMP_barrier")) else {
        return;
    };
    for loaded in loader::initial() {
        for import in loaded.object.imports().filter(|import| import.is_call && !import.has_version) {
            if import.name.to_bytes().starts_with(b"GOMP_")
                && loader::initial()
                    .take(ours.position)
                    .all(|first| first.object.definition(import.name, c"").is_none())
                && is_defined(import.name)
                && let Some(hook) = ours.object.any_definition(import.name)
            {
                // SAFETY: this is an import's slot, and constructors run one at a time.
                unsafe { loaded.object.overwrite([(import.slot, hook)]) };
            }
        }
    }
}
