//! What every hook does: find the real function, decide whether to record, and hand over by shape.

use super::call::{Arguments, Call};
use super::completion::Manner;
use super::function::{Function, Shape};
use super::{collectives, communicators, completion, library, messages, partitions, setup};
use crate::hooks::binding::LateSymbol;
use crate::shared::part::kind;
use crate::stream::process;
use tracemill_codes::mpi::{CANCEL, FREE_REQUEST};

/// An error class in every ABI, near "other".
const NO_SUCH_FUNCTION: usize = 16;

/// One of a function's exported names.
pub struct Entry {
    pub function: &'static Function,
    pub binding: LateSymbol,
    pub has_large_counts: bool,
    /// Gives the loader the hook, or 0 if the function does not exist.
    pub resolve: extern "C" fn() -> usize,
}

#[inline(never)]
pub fn dispatch(entry: &Entry, words: &mut [usize], caller: usize) -> usize {
    let state = super::state();
    let arguments = Arguments { words, real: entry.binding.for_caller(caller, &state.last_user) };
    let frame = &raw const arguments as usize;
    let outer = state.frame.get();
    // An exception from one of the program's callbacks can leave the mark of a call that is over.
    let is_inner = frame < outer;
    let is_init = matches!(entry.function.shape, Shape::Init | Shape::InitSession);
    if matches!(entry.function.shape, Shape::Finalize | Shape::FinalizeSession) {
        setup::note_end();
    }
    if arguments.real == 0 {
        return NO_SUCH_FUNCTION;
    } else if is_inner {
        return arguments.pass_on() as usize;
    }
    if !process::records(kind::MPI) {
        return super::as_call(frame, || arguments.pass_on()) as usize;
    } else if is_init {
        return setup::initialize(entry.function, arguments, frame) as usize;
    }
    // A call to another tool is recorded when that passes it on. Functions that we do not hook call some that we do.
    let library = library::known().filter(|mpi| mpi.extent.contains(&arguments.real) && !mpi.extent.contains(&caller));
    let Some(library) = library else { return arguments.pass_on() as usize };
    let call = Call { function: entry.function, library, arguments, has_large_counts: entry.has_large_counts };
    super::as_call(frame, || record(call)) as usize
}

#[inline]
fn record(call: Call) -> i32 {
    match call.function.shape {
        Shape::Init | Shape::InitSession | Shape::FinalizeSession | Shape::State(_) => call.as_state(),
        Shape::Finalize => setup::finalize(&call),
        Shape::Transfer(_, amount) => collectives::transfer(&call, amount),
        Shape::Send { .. } => messages::exchange(call, Some(messages::ONE_WAY), None),
        Shape::Receive => messages::exchange(call, None, Some(messages::ONE_WAY)),
        Shape::SendReceive => messages::exchange(call, Some(messages::SENT_FIRST), Some(messages::RECEIVED_SECOND)),
        Shape::SendReceiveReplace => {
            messages::exchange(call, Some(messages::SENT_IN_PLACE), Some(messages::RECEIVED_IN_PLACE))
        }
        Shape::Probe { polls, takes } => messages::probe(call, polls, takes),
        Shape::ReceiveFound => messages::receive_found(call),
        Shape::Start => completion::start(&call, 1, 0),
        Shape::StartAll => completion::start(&call, call.int(0), 1),
        Shape::Cancel => completion::name_request(&call, CANCEL),
        Shape::FreeRequest => completion::name_request(&call, FREE_REQUEST),
        Shape::Wait(quantity) => completion::complete(call, quantity, Manner::Wait),
        Shape::Test(quantity) => completion::complete(call, quantity, Manner::Test),
        Shape::Observe(quantity) => completion::complete(call, quantity, Manner::Observe),
        Shape::Partitioned { sends } => partitions::initialize(&call, sends),
        Shape::MarkReady(which) => partitions::mark_ready(&call, which),
        Shape::PollArrival => partitions::poll_arrival(&call),
        Shape::Poll { flag } => completion::poll_flag(&call, flag),
        Shape::Collective(collective) => collectives::collective(&call, collective),
        Shape::Create(creation) => communicators::create(&call, creation),
        Shape::Free(handle) => communicators::free(&call, handle),
    }
}
