//! One call that is being recorded.

use super::abi::Status;
use super::function::{Function, Handle};
use super::library::Library;
use crate::shared::clock;
use crate::stacks;
use crate::stream::{self, Stream, process};
use crate::system::sys::call;
use tracemill_codes::mpi::{ENTER, FAILED, LEAVE, mode};

const MOST_ARGUMENTS: usize = 13;

/// The program's own arguments, which the real function is to get.
pub struct Arguments<'a> {
    pub words: &'a mut [usize],
    pub real: usize,
}

impl Arguments<'_> {
    /// Makes the real call. A C function ignores arguments beyond its own.
    #[inline]
    pub fn pass_on(&self) -> i32 {
        let word = |index: usize| self.words.get(index).copied().unwrap_or(0);
        // SAFETY: a hook made these from its own arguments and the function that it stands in for.
        unsafe {
            if self.words.len() <= 6 {
                return call!(self.real, word(0), word(1), word(2), word(3), word(4), word(5)) as i32;
            }
            let [a, b, c, d, e, f, g, h, i, j, k, l, m]: [usize; MOST_ARGUMENTS] = std::array::from_fn(word);
            call!(self.real, a, b, c, d, e, f, g, h, i, j, k, l, m) as i32
        }
    }
}

/// Its methods read through the program's pointers, as the real function does. The table says which
/// argument is what.
pub struct Call<'a> {
    pub function: &'static Function,
    pub library: &'static Library,
    pub arguments: Arguments<'a>,
    /// It is an `MPI_X_c`, whose counts have 64 bits.
    pub has_large_counts: bool,
}

/// Records the start of a call, and what `describe` adds at the same time.
#[inline]
pub fn enter<T>(function: &Function, describe: impl FnOnce(&Stream, u64) -> Option<T>) -> Option<T> {
    stream::with(|stream| {
        super::state().polls.give_up(stream);
        let id = function.id(stream)?;
        let time = process::now();
        stacks::path(stream, time);
        stream.words(time, ENTER, [id]);
        describe(stream, time)
    })?
}

/// Records what `describe` says of the outcome, and the end of the call.
#[inline]
pub fn leave(describe: impl FnOnce(&Stream, u64)) {
    clock::settle();
    stream::with(|stream| {
        let time = process::now();
        describe(stream, time);
        stream.words(time, LEAVE, []);
    });
}

/// Marks the event at `position`, whose first word is a handle, as that of a call which failed.
pub fn mark_failed(stream: &Stream, position: Option<u64>) {
    if let Some(position) = position {
        stream.amend(position, 0, &[FAILED]);
    }
}

impl Call<'_> {
    #[inline]
    pub fn word(&self, position: usize) -> usize {
        self.arguments.words[position]
    }

    #[inline]
    pub fn last(&self) -> usize {
        self.arguments.words.len() - 1
    }

    #[inline]
    pub fn int(&self, position: usize) -> i32 {
        self.word(position) as i32
    }

    #[inline]
    pub fn handle(&self, position: usize) -> u64 {
        self.library.handle(self.word(position))
    }

    pub fn handle_of_kind(&self, kind: Handle, position: usize) -> u64 {
        if kind == Handle::File { self.word(position) as u64 } else { self.handle(position) }
    }

    /// The handle that an argument points to, or 0 for a null pointer.
    #[inline]
    pub fn handle_behind(&self, kind: Handle, position: usize) -> u64 {
        // SAFETY: the table says that the argument points to such a handle.
        unsafe {
            match self.word(position) {
                0 => 0,
                pointer if kind == Handle::File => (pointer as *const u64).read_unaligned(),
                pointer => self.library.handle_at(pointer, 0),
            }
        }
    }

    /// The request or the message that an argument points to.
    #[inline]
    pub fn request_behind(&self, position: usize) -> u64 {
        self.handle_behind(Handle::Communicator, position)
    }

    /// The request that a call has given, or 0 if it blocks.
    #[inline]
    pub fn new_request(&self) -> u64 {
        if self.function.mode == mode::BLOCKING { 0 } else { self.request_behind(self.last()) }
    }

    /// An entry of the array of `int` that an argument points to, or 0 for a null pointer.
    #[inline]
    pub fn int_behind(&self, position: usize, index: usize) -> i32 {
        let array = self.word(position) as *const i32;
        // SAFETY: the table says that the argument is such an array.
        if array.is_null() { 0 } else { unsafe { array.add(index).read_unaligned() } }
    }

    #[inline]
    pub fn count(&self, position: usize) -> u64 {
        (if self.has_large_counts { self.word(position) as i64 } else { self.int(position).into() }).max(0) as u64
    }

    pub fn count_behind(&self, position: usize, index: usize) -> u64 {
        let array = self.word(position) as *const i64;
        let count = match self.has_large_counts && !array.is_null() {
            // SAFETY: the table says that the argument is an array of counts.
            true => unsafe { array.add(index).read_unaligned() },
            false => self.int_behind(position, index).into(),
        };
        count.max(0) as u64
    }

    /// The bytes of a count and the type that follows it.
    #[inline]
    pub fn block(&self, count: usize) -> u64 {
        self.library.bytes(self.count(count), self.handle(count + 1))
    }

    #[inline]
    pub fn ignores_status(&self) -> bool {
        self.word(self.last()) == self.library.abi.ignored_status
    }

    /// Gives the call `ours` for its last argument if the program ignores that, and says where the status will be.
    #[inline]
    pub fn provide_status(&mut self, ours: *mut Status) -> usize {
        let last = self.last();
        if self.ignores_status() {
            self.arguments.words[last] = ours as usize;
        }
        self.word(last)
    }

    /// Records a call that is only a state.
    pub fn as_state(&self) -> i32 {
        enter(self.function, |_, _| Some(()));
        let result = self.arguments.pass_on();
        leave(|_, _| {});
        result
    }
}
