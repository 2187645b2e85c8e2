//! libgomp's parallel regions. A trampoline around the body gives each member's start and end.

use super::CURRENT_TASK;
use super::runtime::{self, Call, Runtime, hooks};
use crate::codes::openmp::{BODY_BEGIN, BODY_END, FORK, JOIN, LOOP, SECTIONS, WORK_BEGIN};
use crate::{sites, stream};

hooks! {
    group 1;
    GOMP_parallel: (a b c d) => |call| region(call, None, false);
    GOMP_parallel_reductions: (a b c d) => |call| region(call, None, true);
    GOMP_parallel_sections: (a b c d e) => |call| region(call, Some(SECTIONS), false);
    GOMP_parallel_loop_static | GOMP_parallel_loop_dynamic | GOMP_parallel_loop_guided
        | GOMP_parallel_loop_nonmonotonic_dynamic | GOMP_parallel_loop_nonmonotonic_guided:
        (a b c d e f g h) => |call| region(call, Some(LOOP), false);
    GOMP_parallel_loop_runtime | GOMP_parallel_loop_nonmonotonic_runtime
        | GOMP_parallel_loop_maybe_nonmonotonic_runtime:
        (a b c d e f g) => |call| region(call, Some(LOOP), false);
}

#[repr(C)]
struct Region {
    /// libgomp reads the reductions from the first word of the data.
    reductions: usize,
    body: usize,
    data: usize,
    id: u64,
    /// The construct that is combined with the region.
    work: Option<u64>,
    runtime: Option<&'static Runtime>,
}

/// # Safety
/// The call holds the program's own arguments, which start with a body and its data.
unsafe fn region<const N: usize>(mut call: Call<N>, work: Option<u64>, has_reductions: bool) -> usize {
    let (body, data) = (call.arguments[0], call.arguments[1]);
    let runtime = runtime::of_body(body);
    // SAFETY: the caller's promise. `region` outlives the call, which ends after every member has.
    unsafe {
        if runtime.is_some_and(|runtime| runtime.is_llvm) {
            super::PASSED_ON.set(body);
            return call.pass_to(runtime);
        }
        let reductions = if has_reductions { *(data as *const usize) } else { 0 };
        let region = Region { reductions, body, data, id: stream::fresh_id(), work, runtime };
        call.arguments[0] = run_member as *const () as usize;
        call.arguments[1] = &raw const region as usize;
        let outer = runtime::CURRENT.get();
        stream::emit(FORK, [region.id, sites::site(body)]);
        let result = call.pass_to(runtime);
        stream::emit_after_wait(JOIN, [region.id]);
        runtime::CURRENT.set(outer.or(runtime));
        result
    }
}

extern "C" fn run_member(region: &Region) {
    let ask = |query: fn(&Runtime) -> Option<extern "C" fn() -> i32>| {
        region.runtime.and_then(query).map_or(0, |query| query() as u64)
    };
    runtime::CURRENT.set(region.runtime);
    let task = stream::fresh_id();
    let outer_task = CURRENT_TASK.replace(task);
    let (number, size) = (ask(|runtime| runtime.thread_number), ask(|runtime| runtime.team_size));
    stream::emit_after_wait(BODY_BEGIN, [region.id, number, size, task]);
    if let Some(work) = region.work {
        stream::emit(WORK_BEGIN, [work]);
    }
    // SAFETY: these are the body and the data that the program passed.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(region.body)(region.data) };
    stream::emit(BODY_END, []);
    CURRENT_TASK.set(outer_task);
}
