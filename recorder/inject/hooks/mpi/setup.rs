//! The start and the end of MPI in a process.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::call::{self, Arguments, Call};
use super::function::{Function, Shape};
use super::job;
use super::library::{self, Library};
use crate::shared::part::notice;
use crate::stream::{process, storage};
use tracemill_codes::mpi::{FINALIZING, INITIALIZED};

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
    super::as_call(frame, || record_initialization(function, library, &arguments))
}

fn record_initialization(function: &Function, library: &Library, arguments: &Arguments) -> i32 {
    call::enter(function, |_, _| Some(()));
    let result = arguments.pass_on();
    let world = (result == 0 && matches!(function.shape, Shape::Init))
        .then(|| [library.rank(library.abi.world) as u64, library.size(library.abi.world) as u64]);
    if let Some(head) = storage::head().filter(|_| result == 0) {
        head.mpi_starts.fetch_add(1, Relaxed);
    }
    if let (Some([rank, size]), Some(head)) = (world, storage::head()) {
        HAS_WORLD.store(true, Relaxed);
        head.job.store(job::identify(), Relaxed);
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

/// This is for every call that ends MPI, also one that is not recorded, as from a callback.
#[cold]
pub fn note_end() {
    if let Some(head) = storage::existing_head() {
        head.mpi_ends.fetch_add(1, Relaxed);
    }
}

pub fn finalize(call: &Call) -> i32 {
    call::enter(call.function, |stream, time| stream.words(time, FINALIZING, []));
    let result = call.arguments.pass_on();
    call::leave(|_, _| {});
    result
}
