//! libgomp's tasks. Each gets a header before its data, and a trampoline that records its run.
//!
//! libgomp reads and writes the first words of a task's data, so the header starts with stand-ins
//! for them. It also behaves differently when there is a copy function, so we add none of our own.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::null;

use super::hooks::{Call, hooks};
use super::waiting;
use crate::codes::openmp::*;
use crate::{process, sampling, sites, stream, thread};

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
    is_waiting: Cell<bool>,
}

impl Spawning {
    fn before_running(&self, task: u64) {
        if !self.is_waiting.replace(true) {
            stream::with(|stream| {
                sampling::path(stream, self.since);
                stream.words(self.since, WAIT_BEGIN, [DEPENDENCE])
            });
        }
        if task == self.task {
            self.end_wait();
        }
    }

    fn end_wait(&self) {
        if self.is_waiting.take() {
            stream::emit_after_wait(WAIT_END, []);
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
    /// 0 for the tasks of a loop, which libgomp makes out of our sight.
    id: u64,
    parent: u64,
    site: u64,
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
    let state = &thread::current().openmp;
    if call.reaches_llvm() {
        state.passed_on.set(body);
        // SAFETY: the caller's promise.
        return unsafe { call.pass_on() };
    }
    let align = align.max(align_of::<Header>());
    let mut header = Header {
        stand_ins: [0; 3],
        written: if is_loop { 2 } else { usize::from(flags & DETACH != 0 && data != 0) },
        body,
        distance: size_of::<Header>().next_multiple_of(align),
        id: if is_loop { 0 } else { stream::fresh_id() },
        parent: state.current_task.get(),
        site: sites::site(body),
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
    if !is_loop {
        stream::emit(TASK_CREATE, [header.id, header.parent, header.site]);
        if flags & DEPEND != 0 {
            let spawning = Spawning { task: header.id, since: process::now(), is_waiting: Cell::new(false) };
            state.spawning.set(&spawning);
            let result = real();
            state.spawning.set(null());
            spawning.end_wait();
            return result;
        }
    } else if flags & NO_GROUP == 0 {
        stream::emit(TASKGROUP_BEGIN, []);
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
    let state = &thread::current().openmp;
    let spawning = state.spawning.replace(null());
    // SAFETY: the pointer is null, or into the frame of the call that runs this task.
    if let Some(spawning) = unsafe { spawning.as_ref() } {
        spawning.before_running(header.id);
    }
    let mut id = header.id;
    if id == 0 {
        id = stream::fresh_id();
        stream::emit(TASK_CREATE, [id, header.parent, header.site]);
    }
    let outer_task = state.current_task.replace(id);
    let outer_user = state.last_gnu_user.replace(header.body);
    stream::emit_after_wait(TASK_BEGIN, [id]);
    let outer_anchor = sampling::anchor_at(&id);
    // SAFETY: the program's data follows the header, and has the words that libgomp wrote for it.
    unsafe {
        let data = block.byte_add(header.distance).cast::<usize>();
        data.copy_from_nonoverlapping(header.stand_ins.as_ptr(), header.written);
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut usize)>(header.body)(data);
    }
    sampling::emit_after_work(TASK_END, [1]);
    sampling::restore(outer_anchor);
    state.last_gnu_user.set(outer_user);
    state.current_task.set(outer_task);
    state.spawning.set(spawning);
}
