//! libgomp's tasks. Each gets a header before its data, and a trampoline that records its run.
//!
//! libgomp reads and writes the first words of a task's data, so the header starts with stand-ins
//! for them. It also behaves differently when there is a copy function, so we add none of our own.

use std::mem::MaybeUninit;

use super::runtime::{self, Call, hooks};
use super::{CURRENT_TASK, waiting};
use crate::codes::openmp::{TASK_BEGIN, TASK_CREATE, TASK_END, TASKGROUP, TASKGROUP_BEGIN};
use crate::{sites, stream};

const NO_GROUP: usize = 1 << 11;
const REDUCTION: usize = 1 << 12;
const DETACH: usize = 1 << 13;

hooks! {
    group 2;
    GOMP_task: (a b c d e f g h i j) => |call| spawn(call, false);
    GOMP_taskloop | GOMP_taskloop_ull: (a b c d e f g h i j k) => |call| spawn(call, true);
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
    let runtime = runtime::of_body(body);
    if runtime.is_some_and(|runtime| runtime.is_llvm) {
        super::PASSED_ON.set(body);
        // SAFETY: the caller's promise.
        return unsafe { call.pass_to(runtime) };
    }
    let align = align.max(align_of::<Header>());
    let mut header = Header {
        stand_ins: [0; 3],
        written: if is_loop { 2 } else { usize::from(flags & DETACH != 0 && data != 0) },
        body,
        distance: size_of::<Header>().next_multiple_of(align),
        id: if is_loop { 0 } else { stream::fresh_id() },
        parent: CURRENT_TASK.get(),
        site: sites::site(body),
        copy,
        source: data as *mut usize,
    };
    if is_loop && flags & REDUCTION != 0 {
        // SAFETY: with this flag, the data's third word points to the reductions.
        header.stand_ins[2] = unsafe { *header.source.add(2) };
    }

    let total = header.distance + size;
    let (mut small, mut large) = (Small::uninit(), Vec::<u8>::new());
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
    let real = || unsafe { call.pass_to(runtime) };
    if !is_loop {
        stream::emit(TASK_CREATE, [header.id, header.parent, header.site]);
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
    let mut id = header.id;
    if id == 0 {
        id = stream::fresh_id();
        stream::emit(TASK_CREATE, [id, header.parent, header.site]);
    }
    let outer = CURRENT_TASK.replace(id);
    stream::emit_after_wait(TASK_BEGIN, [id]);
    // SAFETY: the program's data follows the header, and has the words that libgomp wrote for it.
    unsafe {
        let data = block.byte_add(header.distance).cast::<usize>();
        data.copy_from_nonoverlapping(header.stand_ins.as_ptr(), header.written);
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut usize)>(header.body)(data);
    }
    stream::emit(TASK_END, [1]);
    CURRENT_TASK.set(outer);
}
