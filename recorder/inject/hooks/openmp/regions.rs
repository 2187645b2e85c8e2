//! libgomp's parallel regions. A trampoline around the body gives each member's start and end.

use super::hooks::{Call, hooks};
use crate::hooks::binding::{self, LateSymbol};
use crate::stacks;
use crate::stream::{self, sites};
use crate::system::symbol::symbol;
use crate::system::sys::call;
use tracemill_codes::openmp::{BODY_BEGIN, BODY_END, FORK, JOIN, LOOP, SECTIONS, WORK_BEGIN};

hooks! {
    "GOMP_4.0" GOMP_parallel: (body b c d) => |call| region(call, None, false);
    "GOMP_5.0" GOMP_parallel_reductions: (body b c d) => |call| region(call, None, true);
    "GOMP_4.0" GOMP_parallel_sections: (body b c d e) => |call| region(call, Some(SECTIONS), false);
    "GOMP_4.0" GOMP_parallel_loop_static | GOMP_parallel_loop_dynamic | GOMP_parallel_loop_guided:
        (body b c d e f g h) => parallel_loop;
    "GOMP_4.5" GOMP_parallel_loop_nonmonotonic_dynamic | GOMP_parallel_loop_nonmonotonic_guided:
        (body b c d e f g h) => parallel_loop;
    "GOMP_4.0" GOMP_parallel_loop_runtime: (body b c d e f g) => parallel_loop;
    "GOMP_5.0" GOMP_parallel_loop_nonmonotonic_runtime | GOMP_parallel_loop_maybe_nonmonotonic_runtime:
        (body b c d e f g) => parallel_loop;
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
    /// The function of libgomp that runs it.
    runtime: usize,
}

/// # Safety
/// As for [`region`].
unsafe fn parallel_loop<const N: usize>(call: Call<N>) -> usize {
    // SAFETY: the caller's promise.
    unsafe { region(call, Some(LOOP), false) }
}

/// # Safety
/// The call holds the program's own arguments, which start with a body and its data.
unsafe fn region<const N: usize>(mut call: Call<N>, work: Option<u64>, has_reductions: bool) -> usize {
    let [body, data] = std::array::from_fn(|index| call.arguments[index]);
    // SAFETY: the caller's promise. `region` outlives the call, which ends after every member has.
    unsafe {
        if call.reaches_llvm() {
            super::state().passed_on.set(body);
            return call.pass_on();
        }
        let reductions = if has_reductions { *(data as *const usize) } else { 0 };
        let region = Region { reductions, body, data, id: stream::fresh_id(), work, runtime: call.real };
        call.arguments[0] = run_member as *const () as usize;
        call.arguments[1] = &raw const region as usize;
        stacks::emit_with_path(FORK, [region.id, sites::site(body)]);
        let result = call.pass_on();
        stream::emit_after_wait(JOIN, [region.id]);
        result
    }
}

extern "C" fn run_member(region: &Region) {
    static THREAD_NUMBER: LateSymbol = LateSymbol::new(symbol!("omp_get_thread_num"));
    static TEAM_SIZE: LateSymbol = LateSymbol::new(symbol!("omp_get_num_threads"));
    let ask = |query: &LateSymbol| match query.beside(region.runtime) {
        0 => 0,
        // SAFETY: both functions take nothing and give an `int`.
        function => u64::from(stacks::in_place_of(0, || unsafe { call!(function) }) as u32),
    };
    let state = super::state();
    let task = stream::fresh_id();
    let outer_task = state.current_task.replace(task);
    let outer_runtime = binding::region_runtime().replace(region.runtime);
    let outer_user = state.last_gnu_user.replace(region.body);
    stream::emit_after_wait(BODY_BEGIN, [region.id, ask(&THREAD_NUMBER), ask(&TEAM_SIZE), task]);
    let outer_anchor = stacks::anchor_at(&task);
    if let Some(work) = region.work {
        stream::emit(WORK_BEGIN, [work]);
    }
    // SAFETY: these are the body and the data that the program passed.
    unsafe { call!(region.body, region.data) };
    stacks::emit_after_work(BODY_END, []);
    stacks::restore(outer_anchor);
    state.last_gnu_user.set(outer_user);
    binding::region_runtime().set(outer_runtime);
    state.current_task.set(outer_task);
}
