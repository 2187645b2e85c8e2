//! Futexes, as Rust's and C++'s libraries reach them through `syscall`.
//!
//! Most of these calls neither wait nor wake anybody. Each is written before it is made, since the process may end
//! meanwhile, and is taken back if so.

use tracemill_codes::threads::{SIGNAL, WAIT, WAIT_END, function_number, outcome};

use super::locks::before_unlock;
use super::shared;
use super::waits::Wait;
use crate::hooks::blocking::Call;
use crate::shared::clock;
use crate::shared::part::kind;
use crate::stacks;
use crate::stream::{self, Stream, objects, process};
use crate::system::sys;

const WAIT_FOR_VALUE: [u32; 2] = [0, 9];
/// The last two also move waiters to another address. Those then count as woken.
const WAKE: [u32; 4] = [1, 10, 3, 4];
const WAKE_AT_BOTH: u32 = 5;
const LOCK_WITH_PRIORITY: [u32; 2] = [6, 13];
const UNLOCK_WITH_PRIORITY: u32 = 7;
const PRIVATE: u32 = 128;
const ON_WALL_CLOCK: u32 = 256;

const WAKES_ALL_WORD: usize = 1;
const FUNCTION: u64 = function_number("futex") as u64;

#[derive(Clone, Copy)]
struct Futex {
    address: usize,
    is_private: bool,
}

impl Futex {
    #[inline]
    fn shared_name(self) -> u64 {
        if self.is_private { 0 } else { shared::name_of(self.address) }
    }
}

/// An event that may be taken back.
#[derive(Clone, Copy)]
struct Tentative {
    time: u64,
    /// The stream's end and its latest time before the event, the position of its first word, and the end after it.
    start: u64,
    earlier: u64,
    position: u64,
    end: u64,
}

impl Tentative {
    #[inline]
    fn write<const N: usize>(stream: &Stream, code: u32, words: [u64; N]) -> Option<Self> {
        let time = process::now();
        let earlier = stream.latest();
        let position = stream.words(time, code, words)?;
        let start = position - crate::shared::part::WORDS_HEAD as u64;
        Some(Self { time, start, earlier, position, end: stream.end() })
    }

    #[inline]
    fn take_back(self, stream: &Stream) -> bool {
        stream.end() == self.end && stream.rewind(self.start, self.earlier)
    }
}

#[inline]
fn is_recorded(caller: usize) -> bool {
    let is_programs =
        |stream: &Stream| objects::containing(stream, caller).is_some_and(|object| object.runtime.is_none());
    process::records(kind::FUTEXES) && super::is_programs() && stream::with(is_programs) == Some(true)
}

/// # Safety
/// The arguments are those of the program's call, which `real` makes.
#[inline]
pub unsafe fn call([address, operation, other]: [usize; 3], caller: usize, real: impl FnOnce() -> usize) -> usize {
    if !is_recorded(caller) {
        return real();
    }
    let is_private = operation as u32 & PRIVATE != 0;
    let futex = Futex { address, is_private };
    match operation as u32 & !(PRIVATE | ON_WALL_CLOCK) {
        command if WAIT_FOR_VALUE.contains(&command) => wait(futex, real, |_| futex),
        command if WAKE.contains(&command) => wake(futex, real),
        // The result is one sum for both addresses.
        WAKE_AT_BOTH => wake(futex, || wake(Futex { address: other, is_private }, real)),
        command if LOCK_WITH_PRIORITY.contains(&command) => {
            let wait = Wait { function: const { function_number("futex (lock)") }, object: address, caller };
            wait.around(|| 0, || real() as i32) as isize as usize
        }
        UNLOCK_WITH_PRIORITY => {
            before_unlock(address);
            real()
        }
        _ => real(),
    }
}

/// `futex_waitv`, whose result says which of a list woke it.
///
/// # Safety
/// As for [`call`].
pub unsafe fn wait_for_any(list: usize, caller: usize, real: impl FnOnce() -> usize) -> usize {
    if !is_recorded(caller) {
        return real();
    }
    wait(Futex { address: list, is_private: true }, real, |index| {
        // SAFETY: the kernel has just read this entry.
        let [_, address, flags] = unsafe { (list as *const [usize; 3]).add(index).read_unaligned() };
        Futex { address, is_private: flags as u32 & PRIVATE != 0 }
    })
}

#[inline]
fn wake(futex: Futex, real: impl FnOnce() -> usize) -> usize {
    let written =
        stream::with(|stream| Tentative::write(stream, SIGNAL, [futex.address as u64, 1, futex.shared_name()]));
    let Some(written) = written.flatten() else { return real() };
    let woken = real();
    stream::with(|stream| match woken as isize {
        2.. => {}
        1 => stream.amend(written.position, WAKES_ALL_WORD, &[0]),
        // After a sample it has to stay, and is made to concern no address.
        _ if !written.take_back(stream) => stream.amend(written.position, 0, &[0; 3]),
        _ => {}
    });
    woken
}

/// `woken_at` gives the futex from the result of a call that succeeded.
#[inline]
fn wait(futex: Futex, real: impl FnOnce() -> usize, woken_at: impl FnOnce(usize) -> Futex) -> usize {
    let words = [FUNCTION, futex.address as u64, outcome::PENDING, 0, 0];
    let Some(written) = stream::with(|stream| Tentative::write(stream, WAIT, words)).flatten() else { return real() };
    stacks::enter_wait();
    let result = real();
    let is_woken = result as isize >= 0;
    let has_not_waited = !is_woken && sys::errno() == sys::EAGAIN;
    stream::with(|stream| {
        if !(has_not_waited && written.take_back(stream)) {
            end_wait(stream, written, is_woken.then(|| woken_at(result)));
        }
    });
    stacks::leave_call();
    result
}

/// A walk of the stack would cost more than a call that does not block, so the path is put in afterwards.
#[inline(never)]
fn end_wait(stream: &Stream, written: Tentative, woken_at: Option<Futex>) {
    clock::settle();
    let time = process::now();
    let is_taken_back = written.take_back(stream);
    if is_taken_back && time.saturating_sub(written.time) < Call::SHORTEST_WAIT {
        return;
    }
    let words = match woken_at {
        Some(futex) => [FUNCTION, futex.address as u64, outcome::SUCCESS, futex.shared_name(), 0],
        None => [FUNCTION, 0, outcome::GAVE_UP, 0, 0],
    };
    if is_taken_back {
        stacks::path(stream, written.time);
        stream.words(written.time, WAIT, words);
    } else {
        stream.amend(written.position, 0, &words);
    }
    stream.words(time, WAIT_END, []);
}
