//! Runs the program's handlers that ask for a signal stack where they would have run without us.
//!
//! ```text
//! the kernel    writes the frame to our stack, with all signals blocked, and enters `deliver`
//! deliver       moves the frame to the program's signal stack, or to its own stack if it has none
//! run           sets the mask that the kernel would have set, and calls the program's handler
//! ```
//!
//! Our stack is then empty again, so samples go on during the handler, and it may leave by any kind of jump.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::frame::{self, Context, Entry};
use super::machine::Registers;
use super::signal_stack;
use crate::system::loader;
use crate::system::maps::{self, Holder, PATH_SIZE};
use crate::system::memory::Scratch;
use crate::system::per_thread::per_thread;
use crate::system::signals::{self, Action, IGNORE, NO_DEFER, ON_SIGNAL_STACK, RESET_HANDLER, WITH_INFORMATION, bit};
use crate::system::sys::{self, call};

const SIGKILL: usize = 9;
const SIGSEGV: usize = 11;
const SIGSTOP: usize = 19;
const HIGHEST_SIGNAL: usize = 64;
const BLOCKABLE: u64 = !(bit(SIGKILL) | bit(SIGSTOP));

/// An [`Action`] that any thread may read.
pub struct SharedAction {
    handler: AtomicUsize,
    flags: AtomicU64,
    mask: AtomicU64,
}

impl SharedAction {
    pub const fn new() -> Self {
        Self { handler: AtomicUsize::new(0), flags: AtomicU64::new(0), mask: AtomicU64::new(0) }
    }

    #[inline]
    pub fn get(&self) -> Action {
        let (handler, flags, mask) = (self.handler.load(Relaxed), self.flags.load(Relaxed), self.mask.load(Relaxed));
        Action { handler, flags, restorer: 0, mask }
    }

    pub fn set(&self, action: &Action) {
        self.flags.store(action.flags, Relaxed);
        self.mask.store(action.mask & BLOCKABLE, Relaxed);
        self.handler.store(action.handler, Relaxed);
    }
}

/// For each signal, the latest action of the program's that we have stood in for.
static WANTED: [SharedAction; HIGHEST_SIGNAL + 1] = [const { SharedAction::new() }; HIGHEST_SIGNAL + 1];
/// Go asks the kernel itself for a thread's signal stack, takes ours for its own, and expects every handler there.
static HAS_GO: AtomicBool = AtomicBool::new(false);

fn stand_in() -> usize {
    frame::enter as *const () as usize
}

/// Changes a signal's action for the program. `exchange` gets the action that the kernel is to have, and gives the
/// one that it had. The result is that one as the program knew it.
pub fn exchange<E>(
    signal: usize,
    new: Option<Action>,
    may_stand_in: impl FnOnce() -> bool,
    exchange: impl FnOnce(Option<Action>) -> Result<Action, E>,
) -> Result<Action, E> {
    let Some(wanted) = WANTED.get(signal) else { return exchange(new) };
    let former = wanted.get();
    let needs_stand_in = |new: &Action| new.flags & ON_SIGNAL_STACK != 0 && new.handler > IGNORE;
    let new = match new {
        Some(new) if needs_stand_in(&new) && new.handler != stand_in() && may_stand_in() => {
            look_for_go(new.handler);
            wanted.set(&new);
            Some(Action { handler: stand_in(), flags: new.flags | WITH_INFORMATION, mask: u64::MAX, ..new })
        }
        other => other,
    };
    exchange(new).map(|old| as_program_knows(old, former))
}

fn as_program_knows(old: Action, wanted: Action) -> Action {
    const ONE_SHOT: u64 = ON_SIGNAL_STACK | RESET_HANDLER;
    let is_ours = old.handler == stand_in();
    let has_fired = old.handler == signals::DEFAULT && old.flags & wanted.flags & ONE_SHOT == ONE_SHOT;
    let has_our_mask = old.mask & BLOCKABLE == BLOCKABLE;
    let was_ours = has_fired && has_our_mask;
    if !is_ours && !was_ours {
        return old;
    }
    Action {
        handler: if is_ours { wanted.handler } else { old.handler },
        flags: old.flags & !WITH_INFORMATION | wanted.flags & WITH_INFORMATION,
        mask: wanted.mask,
        ..old
    }
}

/// Gives the kernel the program's own actions again.
pub fn hand_back() {
    for (signal, wanted) in WANTED.iter().enumerate().filter(|(_, wanted)| wanted.get().handler != 0) {
        let action = signals::exchange_action(signal, None);
        if action.handler == stand_in() {
            signals::exchange_action(signal, Some(&as_program_knows(action, wanted.get())));
        }
    }
}

fn look_for_go(handler: usize) {
    static LATEST: AtomicUsize = AtomicUsize::new(0);
    if HAS_GO.load(Relaxed) || LATEST.swap(handler, Relaxed) == handler {
        return;
    }
    let is_go = match loader::initial().find(|loaded| loaded.object.contains(handler)) {
        Some(loaded) => loaded.object.is_go(),
        None => Scratch::new(PATH_SIZE).is_some_and(|mut path| {
            // SAFETY: the program is about to rely on this handler.
            let holder = unsafe { maps::holder_of(handler, path.bytes()) };
            matches!(holder, Some(Holder::Object { object, .. }) if object.is_go())
        }),
    };
    HAS_GO.fetch_or(is_go, Relaxed);
}

/// A call such as `sigsuspend`, which waits under a mask of its own.
#[derive(Clone, Copy)]
struct MaskedWait {
    /// The mask's address, or 0.
    mask: usize,
    /// An address in the frame of its hook.
    frame: usize,
}

per_thread!(fn masked_wait() -> Cell<MaskedWait> = "masked_wait");

/// Makes such a call. A handler that interrupts it starts from this mask, of which its context says nothing.
#[inline]
pub fn waiting_under<T>(mask: usize, wait: impl FnOnce() -> T) -> T {
    masked_wait().set(MaskedWait { mask, frame: &raw const mask as usize });
    let result = wait();
    leave_masked_wait();
    result
}

#[inline]
pub fn leave_masked_wait() {
    masked_wait().set(MaskedWait { mask: 0, frame: 0 });
}

fn mask_at_delivery(context: Context) -> u64 {
    /// Only glibc's function lies between the hook and the system call.
    const DEEPEST_CALL: usize = 512;
    let wait = masked_wait().get();
    // SAFETY: the context is the kernel's.
    let depth = wait.frame.wrapping_sub(unsafe { Registers::interrupted(context.0) }.sp);
    if wait.mask == 0 || depth > DEEPEST_CALL || context.result() != -sys::EINTR as isize {
        return context.mask();
    }
    leave_masked_wait();
    // SAFETY: the kernel has just read this mask.
    unsafe { (wait.mask as *const u64).read_unaligned() }
}

pub(super) fn deliver(entry: Entry) {
    let Entry { signal, information, context, .. } = entry;
    if !entry.is_from_kernel() {
        // SAFETY: whoever calls a former handler passes what it got.
        unsafe { call!(wanted(signal).handler, signal, information, context.0) };
        return;
    }
    // SAFETY: the context is the kernel's.
    let interrupted = unsafe { Registers::interrupted(context.0) }.sp;
    if let Some(ours) = signal_stack::ours()
        && signal_stack::is_on_ours(entry.stack_pointer)
        && !signal_stack::is_on_ours(interrupted)
        && !HAS_GO.load(Relaxed)
    {
        let room = signal_stack::room_for_frame(interrupted.wrapping_sub(frame::RED_ZONE));
        // SAFETY: our action blocks all signals, and the room is where the kernel would have written.
        unsafe { entry.continue_in(room, ours.start + ours.size, run_moved) };
        // The kernel does the same when a signal stack overflows.
        signals::die_of(SIGSEGV);
    }
    run(signal, information, context);
}

#[inline]
fn wanted(signal: i32) -> Action {
    WANTED[(signal as usize).min(HIGHEST_SIGNAL)].get()
}

extern "C" fn run_moved(signal: i32, information: usize, context: Context) {
    context.replace_stack(signal_stack::enter_handler());
    run(signal, information, context);
    // The handler may have been resumed on another thread, or have made us hand the stack back.
    if let Some(ours) = signal_stack::ours() {
        signal_stack::note(context.replace_stack(ours));
    }
}

#[inline(always)]
fn run(signal: i32, information: usize, context: Context) {
    let action = wanted(signal);
    let itself = if action.flags & NO_DEFER == 0 { bit(signal as usize) } else { 0 };
    signals::exchange_mask(mask_at_delivery(context) | action.mask | itself);
    // SAFETY: this is the program's handler, with the kernel's arguments.
    unsafe { call!(action.handler, signal, information, context.0) };
}
