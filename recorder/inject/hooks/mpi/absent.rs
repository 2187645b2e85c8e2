//! Hides our hook on each function that the program's MPI lacks, or on all if it has no MPI.
//!
//! A program may test for a function with a weak reference, which the loader would bind to our export. mpi4py uses
//! whichever newer functions it finds in that way.

use std::ffi::CStr;

use super::dispatch::Entry;
use crate::system::loader::{self, Locked};

unsafe extern "C" {
    // The linker puts these round the section in which `table.rs` keeps its entries.
    static __start_tracemill_mpi_entries: u8;
    static __stop_tracemill_mpi_entries: u8;
}

fn entries() -> &'static [Entry] {
    let (start, end) = (&raw const __start_tracemill_mpi_entries, &raw const __stop_tracemill_mpi_entries);
    // SAFETY: the section holds entries alone.
    unsafe { std::slice::from_raw_parts(start.cast(), (end as usize - start as usize) / size_of::<Entry>()) }
}

fn is_defined(lock: &Locked, name: &CStr) -> bool {
    lock.find_map(|loaded| loaded.object.definition(name, c"")).is_some()
}

/// What the loader is to bind a reference to.
pub fn resolve(entry: &Entry, hook: usize) -> usize {
    let symbol = &entry.binding.symbol;
    let exists = symbol.initial() != 0 || loader::locked(|lock| is_defined(lock, symbol.name)) == Some(true);
    if exists { hook } else { 0 }
}

/// Clears the weak references that are bound already, and has the loader ask [`resolve`] from now on. It cannot do
/// that from the start: it binds other libraries before it has made ours ready to run.
pub fn hide_missing_functions() {
    let Some(ours) = loader::ours() else { return };
    loader::locked(|lock| {
        lock.find_map(|user| {
            for import in user.object.imports().filter(|import| import.is_weak && !import.is_call) {
                let name = import.name.to_bytes();
                let is_mpi = name.starts_with(b"MPI_") || name.starts_with(b"PMPI_");
                if is_mpi && ours.object.contains(import.target()) && !is_defined(lock, import.name) {
                    // SAFETY: this is an import's slot, which the loader has finished with.
                    unsafe { user.object.overwrite([(import.slot, 0)]) };
                }
            }
            None::<()>
        });
        let resolvers = entries().iter().map(|entry| (entry.binding.symbol.name, entry.resolve as usize));
        // SAFETY: this runs in our constructor, before the program's own code.
        unsafe { ours.object.make_indirect(resolvers) };
    });
}
