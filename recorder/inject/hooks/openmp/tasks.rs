//! libgomp's tasks. Each gets a header before its data, and a trampoline that records its run.
//!
//! libgomp reads and writes the first words of a task's data, so the header starts with stand-ins
//! for them. It also behaves differently when there is a copy function, so we add none of our own.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::null;
use std::vec::Vec;

use super::hooks::{Call, hooks};
use super::spans::{self, Task, Tentative, waiting};
use crate::stacks;
use crate::stream::{self, process, sites};
use tracemill_codes::openmp::*;

const DEPEND: usize = 1 << 3;
const NO_GROUP: usize = 1 << 11;
const REDUCTION: usize = 1 << 12;
const DETACH: usize = 1 << 13;

hooks! {
    "GOMP_2.0" GOMP_task: (body b c d e f g h i j) => |call| spawn(call, false);
    "GOMP_4.5" GOMP_taskloop | GOMP_taskloop_ull: (body b c d e f g h i j k) => |call| spawn(call, true);
}

/// A task with dependences that is being handed to libgomp. If that does not defer it, for `if(0)` or
/// because too many are queued, the creator waits for them. It shows when the call runs any task.
pub struct Spawning {
    task: u64,
    since: u64,
    wait: Cell<Option<Tentative>>,
}

impl Spawning {
    fn before_running(&self, task: u64) {
        if self.wait.get().is_none() {
            self.wait.set(Some(spans::begin_wait(DEPENDENCE, self.since)));
        }
        if task == self.task {
            self.end_wait();
        }
    }

    fn end_wait(&self) {
        if let Some(wait) = self.wait.take() {
            spans::end_wait(wait);
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Header {
    /// A loop's bounds and its reductions, or a detached task's handle.
    stand_ins: [usize; 3],
    /// How many of them libgomp writes for the body to read.
    written: usize,
    body: usize,
    /// From the header to the program's data.
    distance: usize,
    /// Its id is 0 for the tasks of a loop, which libgomp makes out of our sight.
    task: Task,
    is_announced: bool,
    copy: usize,
    source: *mut usize,
}

/// Room on the stack for the header and the data of most tasks.
type Small = MaybeUninit<[u8; 512]>;

/// # Safety
/// The call holds the program's own arguments: body, data, copy function, size and alignment first.
unsafe fn spawn<const N: usize>(mut call: Call<N>, is_loop: bool) -> usize {
    let [body, data, copy, size, align] = std::array::from_fn(|index| call.arguments[index]);
    let flags = call.arguments[if is_loop { 5 } else { 6 }];
    let state = super::state();
    if call.reaches_llvm() {
        state.passed_on.set(body);
        // SAFETY: the caller's promise.
        return unsafe { call.pass_on() };
    }
    let align = align.max(align_of::<Header>());
    let id = if is_loop { 0 } else { stream::fresh_id() };
    let task = Task { id, parent: state.current_task.get(), site: sites::site(body) };
    let mut header = Header {
        stand_ins: [0; 3],
        written: if is_loop { 2 } else { usize::from(flags & DETACH != 0 && data != 0) },
        body,
        distance: size_of::<Header>().next_multiple_of(align),
        task,
        is_announced: !is_loop && spans::announce(task),
        copy,
        source: data as *mut usize,
    };
    if is_loop && flags & REDUCTION != 0 {
        // SAFETY: with this flag, the data's third word points to the reductions.
        header.stand_ins[2] = unsafe { *header.source.add(2) };
    }

    let total = header.distance + size;
    let mut small = Small::uninit();
    let mut large = Vec::<u8>::new();
    let room = if total + align <= size_of::<Small>() {
        small.as_mut_ptr().cast()
    } else {
        large.reserve(total + align);
        large.as_mut_ptr()
    };
    // SAFETY: the room holds `total` bytes after aligning. Without a copy function, the data is
    // `size` plain bytes.
    let block = unsafe {
        let block = room.add(room.align_offset(align));
        block.cast::<Header>().write(header);
        if copy == 0 && data != 0 {
            block.add(header.distance).copy_from_nonoverlapping(data as *const u8, size);
        }
        block
    };
    let our_copy = if copy == 0 { 0 } else { copy_task as *const () as usize };
    let ours = [run_task as *const () as usize, block as usize, our_copy, total, align];
    call.arguments[..5].copy_from_slice(&ours);

    // SAFETY: the block stands in for the data, and libgomp is done with it when the call returns.
    let real = || unsafe { call.pass_on() };
    if !is_loop && flags & DEPEND != 0 {
        let spawning = Spawning { task: task.id, since: process::now(), wait: Cell::new(None) };
        state.spawning.set(&spawning);
        let result = real();
        state.spawning.set(null());
        spawning.end_wait();
        return result;
    } else if is_loop && flags & NO_GROUP == 0 {
        spans::begin_task_group();
        return waiting(TASKGROUP, real);
    }
    real()
}

unsafe extern "C" fn copy_task(to: *mut Header, from: *const Header) {
    // SAFETY: libgomp passes our block and room of the size that we asked for. The program's
    // function gets the two pointers that it would have had.
    unsafe {
        let mut header = from.read();
        if header.written == 1 {
            // A handle is written before the copy, and a loop's bounds after it.
            header.source.write(header.stand_ins[0]);
            header.written = 0;
        }
        to.write(header);
        let copy = std::mem::transmute::<usize, unsafe extern "C" fn(*mut Header, *mut usize)>(header.copy);
        copy(to.byte_add(header.distance), header.source);
    }
}

unsafe extern "C" fn run_task(block: *mut Header) {
    // SAFETY: libgomp passes our block or its copy of it.
    let header = unsafe { block.read() };
    let state = super::state();
    let spawning = state.spawning.replace(null());
    // SAFETY: the pointer is null, or into the frame of the call that runs this task.
    if let Some(spawning) = unsafe { spawning.as_ref() } {
        spawning.before_running(header.task.id);
    }
    let id = if header.task.id == 0 { stream::fresh_id() } else { header.task.id };
    let outer_task = state.current_task.replace(id);
    let outer_user = state.last_gnu_user.replace(header.body);
    let begun = spans::begin_task(Task { id, ..header.task }, header.is_announced);
    let outer_anchor = stacks::anchor_at(&id);
    // SAFETY: the program's data follows the header, and has the words that libgomp wrote for it.
    unsafe {
        let data = block.byte_add(header.distance).cast::<usize>();
        data.copy_from_nonoverlapping(header.stand_ins.as_ptr(), header.written);
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut usize)>(header.body)(data);
    }
    spans::end_task(header.task.site, begun);
    stacks::restore(outer_anchor);
    state.last_gnu_user.set(outer_user);
    state.current_task.set(outer_task);
    state.spawning.set(spawning);
}
