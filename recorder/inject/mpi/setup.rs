//! The start and the end of MPI in a process.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::call::{self, Arguments, Call};
use super::function::{Function, Shape};
use super::library::{self, Library};
use super::table;
use crate::codes::mpi::{FINALIZING, INITIALIZED};
use crate::loader::{self, Loaded};
use crate::part::notice;
use crate::{identity, process, storage, sys, thread};

static HAS_WORLD: AtomicBool = AtomicBool::new(false);

/// False in a program that uses sessions alone.
pub fn has_world() -> bool {
    HAS_WORLD.load(Relaxed)
}

/// `frame` is an address in the hook's frame.
pub fn initialize(function: &'static Function, arguments: Arguments, frame: usize) -> i32 {
    let library = library::known().or_else(|| library::identify(arguments.real));
    let Some(library) = library.filter(|library| library.extent.contains(&arguments.real)) else {
        // It may be a tool, whose own call will come through here too.
        let result = arguments.pass_on();
        if library::known().is_none() {
            process::notify(notice::UNKNOWN_MPI);
        }
        return result;
    };
    thread::current().mpi.as_call(frame, || record_initialization(function, library, &arguments))
}

fn record_initialization(function: &Function, library: &Library, arguments: &Arguments) -> i32 {
    call::enter(function, |_, _| Some(()));
    let result = arguments.pass_on();
    let world = (result == 0 && matches!(function.shape, Shape::Init))
        .then(|| [library.rank(library.abi.world) as u64, library.size(library.abi.world) as u64]);
    if let (Some([rank, size]), Some(head)) = (world, storage::head()) {
        HAS_WORLD.store(true, Relaxed);
        head.job.store(sys::variable("PMIX_NAMESPACE").map_or(0, |name| identity::hash(&[name])), Relaxed);
        head.rank.store(rank, Relaxed);
        head.world_size.store(size, Relaxed);
    }
    call::leave(|stream, time| {
        if let Some([rank, size]) = world {
            stream.words(time, INITIALIZED, [rank, size, library.abi.world, library.abi.alone]);
        }
    });
    result
}

pub fn finalize(call: &Call) -> i32 {
    call::enter(call.function, |stream, time| stream.words(time, FINALIZING, []));
    let result = call.arguments.pass_on();
    call::leave(|_, _| {});
    result
}

/// A weak reference to a function that we export, and that none of the program's libraries has, must
/// read as null.
pub fn hide_missing_functions_at_load() {
    let Some(ours) = loader::initial().find(|loaded| loaded.is_ours()) else { return };
    let is_real = |name: &_| loader::initial().any(|loaded| loaded.object.definition(name, c"").is_some());
    for loaded in loader::initial() {
        clear_weak_references(loaded, ours, is_real);
    }
}

/// The same for libraries that came later, or are still to come. mpi4py uses whichever newer functions it finds.
pub fn hide_missing_functions() {
    loader::locked(|lock| {
        let ours = lock.find_map(|loaded| loaded.is_ours().then_some(loaded))?;
        let is_real = |name: &_| lock.find_map(|loaded| loaded.object.definition(name, c"")).is_some();
        lock.find_map(|loaded| {
            clear_weak_references(&loaded, &ours, is_real);
            None::<()>
        });
        // A serial stand-in for MPI does not rule a real one out.
        if is_real(c"PMPI_Init") {
            for name in table::names().filter(|name| !is_real(name)) {
                // SAFETY: no other thread changes this library.
                unsafe { ours.object.withdraw(name) };
            }
        }
        Some(())
    });
}

fn clear_weak_references(user: &Loaded, ours: &Loaded, is_real: impl Fn(&std::ffi::CStr) -> bool) {
    for import in user.object.imports().filter(|import| import.is_weak && !import.is_call) {
        let is_mpi =
            matches!(import.name.to_bytes(), [b'M', b'P', b'I', b'_', ..] | [b'P', b'M', b'P', b'I', b'_', ..]);
        if is_mpi && ours.object.contains(import.target()) && !is_real(import.name) {
            // SAFETY: this is an import's slot, which the loader has finished with.
            unsafe { user.object.overwrite(import.slot, 0) };
        }
    }
}
