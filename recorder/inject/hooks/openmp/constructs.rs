//! libgomp's worksharing constructs, barriers and locks.

use super::hooks::{Call, hooks};
use super::locks::{self, Lock};
use super::ompt;
use super::spans::{self, waiting};
use crate::hooks::binding::LateSymbol;
use crate::stacks;
use crate::stream::process;
use crate::system::symbol::symbol;
use crate::system::sys::call;
use tracemill_codes::openmp::*;

hooks! {
    "GOMP_1.0" GOMP_loop_dynamic_start | GOMP_loop_guided_start | GOMP_loop_static_start |
        GOMP_loop_ordered_static_start | GOMP_loop_ordered_dynamic_start | GOMP_loop_ordered_guided_start:
        (a b c d e f) => start_loop;
    "GOMP_4.5" GOMP_loop_nonmonotonic_dynamic_start | GOMP_loop_nonmonotonic_guided_start:
        (a b c d e f) => start_loop;
    "GOMP_1.0" GOMP_loop_runtime_start | GOMP_loop_ordered_runtime_start: (a b c d e) => start_loop;
    "GOMP_5.0" GOMP_loop_nonmonotonic_runtime_start | GOMP_loop_maybe_nonmonotonic_runtime_start:
        (a b c d e) => start_loop;
    "GOMP_4.5" GOMP_loop_doacross_static_start | GOMP_loop_doacross_dynamic_start | GOMP_loop_doacross_guided_start |
        GOMP_loop_ull_doacross_static_start | GOMP_loop_ull_doacross_dynamic_start |
        GOMP_loop_ull_doacross_guided_start: (a b c d e) => start_loop;
    "GOMP_2.0" GOMP_loop_ull_dynamic_start | GOMP_loop_ull_guided_start | GOMP_loop_ull_static_start |
        GOMP_loop_ull_ordered_static_start | GOMP_loop_ull_ordered_dynamic_start | GOMP_loop_ull_ordered_guided_start:
        (a b c d e f g) => start_loop;
    "GOMP_4.5" GOMP_loop_ull_nonmonotonic_dynamic_start | GOMP_loop_ull_nonmonotonic_guided_start:
        (a b c d e f g) => start_loop;
    "GOMP_4.5" GOMP_loop_doacross_runtime_start | GOMP_loop_ull_doacross_runtime_start: (a b c d) => start_loop;
    "GOMP_5.0" GOMP_loop_doacross_start | GOMP_loop_ull_doacross_start: (a b c d e f g h) => start_loop;
    "GOMP_5.0" GOMP_loop_start | GOMP_loop_ordered_start: (a b c d e f g h i) => start_loop;
    "GOMP_5.0" GOMP_loop_ull_start | GOMP_loop_ull_ordered_start: (a b c d e f g h i j) => start_loop;
    "GOMP_1.0" GOMP_sections_start: (a) => start_sections;
    "GOMP_5.0" GOMP_sections2_start: (a b c) => start_sections;
    "GOMP_1.0" GOMP_loop_end | GOMP_sections_end: () => end_work;
    "GOMP_4.0" GOMP_loop_end_cancel | GOMP_sections_end_cancel: () => end_work;
    "GOMP_1.0" GOMP_loop_end_nowait | GOMP_sections_end_nowait: () => end_work_nowait;
    "GOMP_1.0" GOMP_barrier: () => barrier;
    "GOMP_4.0" GOMP_barrier_cancel: () => barrier;
    "GOMP_1.0" GOMP_single_start: () => single;
    "GOMP_1.0" GOMP_single_copy_start: () => single_copy;
    "GOMP_1.0" GOMP_single_copy_end: (a) => end_work;
    "GOMP_2.0" GOMP_taskwait: () => taskwait;
    "GOMP_5.0" GOMP_taskwait_depend: (a) => dependence;
    // Variadic, with a word for each loop of the nest.
    "GOMP_4.5" GOMP_doacross_wait | GOMP_doacross_ull_wait: (a b c d e f g h i j k l m n o p) => dependence;
    "GOMP_4.0" GOMP_taskgroup_start: () => start_taskgroup;
    "GOMP_4.0" GOMP_taskgroup_end: () => end_taskgroup;

    "GOMP_1.0" GOMP_critical_start: () => |call| enter(call, CRITICAL);
    "GOMP_1.0" GOMP_critical_end: () => |call| leave(call, CRITICAL);
    "GOMP_1.0" GOMP_critical_name_start: (a) => |call| enter(call, CRITICAL);
    "GOMP_1.0" GOMP_critical_name_end: (a) => |call| leave(call, CRITICAL);
    "GOMP_1.0" GOMP_atomic_start: () => |call| enter(call, ATOMIC);
    "GOMP_1.0" GOMP_atomic_end: () => |call| leave(call, ATOMIC);
    "GOMP_1.0" GOMP_ordered_start: () => |call| enter(call, ORDERED);
    "GOMP_1.0" GOMP_ordered_end: () => |call| leave(call, ORDERED);

    "OMP_3.0" omp_set_lock: (a) => |call| set(call, LOCK, &TEST_LOCK);
    "OMP_3.0" omp_set_lock_: (a) => |call| set(call, LOCK, &FORTRAN_TEST_LOCK);
    "VERSION" omp_set_lock: (a) => |call| set(call, LOCK, &TEST_LOCK);
    "VERSION" omp_set_lock_: (a) => |call| set(call, LOCK, &FORTRAN_TEST_LOCK);
    "OMP_3.0" omp_test_lock | omp_test_lock_: (a) => |call| test(call, LOCK);
    "VERSION" omp_test_lock | omp_test_lock_: (a) => |call| test(call, LOCK);
    "OMP_3.0" omp_unset_lock | omp_unset_lock_: (a) => |call| unset(call, LOCK);
    "VERSION" omp_unset_lock | omp_unset_lock_: (a) => |call| unset(call, LOCK);
    "OMP_3.0" omp_set_nest_lock: (a) => |call| set(call, NEST_LOCK, &TEST_NEST_LOCK);
    "OMP_3.0" omp_set_nest_lock_: (a) => |call| set(call, NEST_LOCK, &FORTRAN_TEST_NEST_LOCK);
    "VERSION" omp_set_nest_lock: (a) => |call| set(call, NEST_LOCK, &TEST_NEST_LOCK);
    "VERSION" omp_set_nest_lock_: (a) => |call| set(call, NEST_LOCK, &FORTRAN_TEST_NEST_LOCK);
    "OMP_3.0" omp_test_nest_lock | omp_test_nest_lock_: (a) => |call| test(call, NEST_LOCK);
    "VERSION" omp_test_nest_lock | omp_test_nest_lock_: (a) => |call| test(call, NEST_LOCK);
    "OMP_3.0" omp_unset_nest_lock | omp_unset_nest_lock_: (a) => |call| unset(call, NEST_LOCK);
    "VERSION" omp_unset_nest_lock | omp_unset_nest_lock_: (a) => |call| unset(call, NEST_LOCK);
    "VERSION" __kmpc_end_critical: (a b c) => |call| leave(call, CRITICAL);
    "VERSION" __kmpc_end_ordered: (a b) => |call| leave(call, ORDERED);
    // OMPT reports only the end of this wait.
    "VERSION" __kmpc_doacross_wait: (a b c) => |call: Call<3>| waiting(DEPENDENCE, || call.pass_on());
}

/// Gives `record` the real call to make, or just makes it where OMPT does the recording.
///
/// # Safety
/// Here and below: the call holds the program's own arguments.
#[inline]
unsafe fn around<const N: usize>(call: Call<N>, record: impl FnOnce(&dyn Fn() -> usize) -> usize) -> usize {
    // SAFETY: the caller's promise.
    let real = || unsafe { call.pass_on() };
    if call.reaches_llvm() { real() } else { record(&real) }
}

/// Defines hooks that record events around the real call.
macro_rules! recorded {
    ($($(#[$doc:meta])* fn $name:ident($real:ident) $body:block)*) => {$(
        $(#[$doc])*
        unsafe fn $name<const N: usize>(call: Call<N>) -> usize {
            // SAFETY: the caller's promise.
            unsafe { around(call, |$real| $body) }
        }
    )*};
}

recorded! {
    fn barrier(real) { waiting(BARRIER, real) }
    fn taskwait(real) { waiting(TASKWAIT, real) }
    fn dependence(real) { waiting(DEPENDENCE, real) }
    fn end_taskgroup(real) { waiting(TASKGROUP, real) }
    fn start_taskgroup(real) {
        spans::begin_task_group();
        real()
    }
    fn start_loop(real) {
        spans::begin_work(LOOP);
        real()
    }
    fn start_sections(real) {
        spans::begin_work(SECTIONS);
        real()
    }
    fn end_work(real) {
        spans::end_work();
        waiting(BARRIER, real)
    }
    fn end_work_nowait(real) {
        spans::end_work();
        real()
    }
    fn single(real) {
        let chosen = real();
        if chosen as u8 != 0 {
            spans::begin_work(SINGLE);
        }
        chosen
    }
    /// All but the chosen thread wait in this call, at the barrier that it reaches with its data.
    fn single_copy(real) {
        let entered = process::now();
        let data = real();
        if data == 0 {
            spans::begin_work(SINGLE);
        } else {
            spans::end_wait(spans::begin_wait(BARRIER, entered));
        }
        data
    }
}

/// A named critical section passes the address of a variable that is called after it.
#[inline]
fn section_lock<const N: usize>(call: &Call<N>, kind: u64) -> Lock {
    call.arguments.first().map_or(Lock::at(kind, 0), |&name| Lock::named_by(name))
}

#[inline]
unsafe fn enter<const N: usize>(call: Call<N>, kind: u64) -> usize {
    let lock = section_lock(&call, kind);
    let acquire = |real: &dyn Fn() -> usize| {
        locks::want_section(lock);
        let result = real();
        locks::acquire(lock);
        result
    };
    // SAFETY: the caller's promise.
    unsafe { around(call, acquire) }
}

#[inline]
unsafe fn leave<const N: usize>(call: Call<N>, kind: u64) -> usize {
    match call.reaches_llvm() {
        true => ompt::before_release(),
        false => locks::release_section(section_lock(&call, kind), false),
    }
    // SAFETY: the caller's promise.
    unsafe { call.pass_on() }
}

// The lock functions are recorded here for both runtimes: OMPT shows a failed test as an endless wait.

static TEST_LOCK: LateSymbol = LateSymbol::new(symbol!("omp_test_lock"));
static TEST_NEST_LOCK: LateSymbol = LateSymbol::new(symbol!("omp_test_nest_lock"));
static FORTRAN_TEST_LOCK: LateSymbol = LateSymbol::new(symbol!("omp_test_lock_"));
static FORTRAN_TEST_NEST_LOCK: LateSymbol = LateSymbol::new(symbol!("omp_test_nest_lock_"));

/// `tester` is the function that tries such a lock.
#[inline]
unsafe fn set(call: Call<1>, kind: u64, tester: &LateSymbol) -> usize {
    let [address] = call.arguments;
    // SAFETY: the caller's promise. The tester takes the same argument.
    unsafe {
        let test = || match tester.beside(call.real) {
            0 => false,
            tester => stacks::in_place_of(call.real, || call!(tester, address)) as u32 != 0,
        };
        locks::set(Lock::at(kind, address), test, || _ = call.pass_on());
    }
    0
}

unsafe fn test(call: Call<1>, kind: u64) -> usize {
    // SAFETY: the caller's promise.
    let result = unsafe { call.pass_on() };
    if result as u32 != 0 {
        locks::took_at_once(Lock::at(kind, call.arguments[0]));
    }
    result
}

#[inline]
unsafe fn unset(call: Call<1>, kind: u64) -> usize {
    locks::unset(Lock::at(kind, call.arguments[0]));
    // SAFETY: the caller's promise.
    unsafe { call.pass_on() }
}
