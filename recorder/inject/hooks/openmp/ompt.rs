//! The OMPT tool for LLVM's runtime. It gives the same events as the hooks on libgomp.

use std::boxed::Box;
use std::cell::RefCell;
use std::ffi::c_char;
use std::mem::ManuallyDrop;
use std::vec::Vec;

use super::locks::{self, Lock};
use super::spans::{self, Task, Tentative};
use crate::shared::part::{kind, notice};
use crate::stacks::{self, Anchor};
use crate::stream::budget::Budget;
use crate::stream::{self, process, sites};
use crate::system::sys::call;
use crate::system::{environment, loader};
use tracemill_codes::openmp::*;

const BEGIN: u32 = 1;
const END: u32 = 2;
const INITIAL_TASK: u32 = 1;
const EXPLICIT_TASK: u32 = 4;
/// Stands for a wait for dependences: `taskwait depend`, or before a task with `if(0)`.
const TASKWAIT_TASK: u32 = 0x10;

/// `ompt_callbacks_t`
mod callback {
    pub const THREAD_END: u32 = 2;
    pub const PARALLEL_BEGIN: u32 = 3;
    pub const PARALLEL_END: u32 = 4;
    pub const TASK_CREATE: u32 = 5;
    pub const TASK_SCHEDULE: u32 = 6;
    pub const IMPLICIT_TASK: u32 = 7;
    pub const SYNC_REGION_WAIT: u32 = 16;
    pub const MUTEX_RELEASED: u32 = 17;
    pub const WORK: u32 = 20;
    pub const SYNC_REGION: u32 = 23;
    pub const MUTEX_ACQUIRE: u32 = 26;
    pub const MUTEX_ACQUIRED: u32 = 27;
}

/// `ompt_work_t`
mod work {
    pub const LOOP: u32 = 1;
    pub const SECTIONS: u32 = 2;
    pub const SINGLE_EXECUTOR: u32 = 3;
    pub const LOOP_STATIC: u32 = 10;
    pub const LOOP_OTHER: u32 = 13;
}

/// `ompt_sync_region_t`
mod sync {
    pub const BARRIER: u32 = 1;
    pub const IMPLICIT_BARRIER: u32 = 2;
    pub const IMPLEMENTATION_BARRIER: u32 = 4;
    pub const TASKWAIT: u32 = 5;
    pub const TASKGROUP: u32 = 6;
    pub const END_OF_WORK: u32 = 8;
    pub const END_OF_REGION: u32 = 9;
}

/// `ompt_task_status_t`
mod status {
    pub const COMPLETE: u32 = 1;
    pub const YIELD: u32 = 2;
    pub const CANCEL: u32 = 3;
    pub const DETACH: u32 = 4;
    pub const SWITCH: u32 = 7;
    pub const TASKWAIT_COMPLETE: u32 = 8;
}

/// `ompt_mutex_t`
mod mutex {
    pub const CRITICAL: u32 = 5;
    pub const ATOMIC: u32 = 6;
    pub const ORDERED: u32 = 7;
}

/// `ompt_data_t`: a word that the runtime keeps for us with each region and task.
type Data<'a> = Option<&'a std::cell::Cell<u64>>;
type SetCallback = extern "C" fn(u32, *const ()) -> i32;
type Lookup = extern "C" fn(*const c_char) -> Option<SetCallback>;

#[repr(C)]
struct Tool {
    initialize: extern "C" fn(Lookup, i32, usize) -> i32,
    finalize: extern "C" fn(usize),
    data: u64,
}

/// What a thread is inside of.
enum Scope {
    /// A region that it started, from this address.
    Fork {
        region: u64,
        from: usize,
    },
    Body {
        over: bool,
        outer: Anchor,
    },
    Task {
        id: u64,
        site: u64,
        begun: Tentative,
        outer: Anchor,
    },
}

std::thread_local! {
    // Never dropped: the runtime still calls back while a thread's destructors run.
    static SCOPES: ManuallyDrop<RefCell<Vec<Scope>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    /// The sections that the thread is in, outermost first.
    static SECTIONS_HELD: ManuallyDrop<RefCell<Vec<Lock>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static WAITS: ManuallyDrop<RefCell<Vec<Tentative>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn scopes<T>(change: impl FnOnce(&mut Vec<Scope>) -> T) -> T {
    SCOPES.with(|scopes| change(&mut scopes.borrow_mut()))
}

/// A task that is made past the budget and has not run yet. Its data is its address, with this mark.
struct Pending {
    task: Task,
    is_announced: bool,
}

const PENDING_MARK: u64 = 1 << 62;

/// The id of a region, or of a task that has run. A task that has not is 0.
fn value(data: Data) -> u64 {
    data.map(|data| data.get()).filter(|word| word & PENDING_MARK == 0).unwrap_or(0)
}

/// The task that is about to run, and whether it was announced.
fn take_up(data: &std::cell::Cell<u64>) -> Pending {
    if data.get() & PENDING_MARK == 0 {
        return Pending { task: Task { id: data.get(), parent: 0, site: 0 }, is_announced: true };
    }
    // SAFETY: `task_create` leaked this box, and only the thread that first runs the task gets here.
    let pending = unsafe { Box::from_raw((data.get() & !PENDING_MARK) as *mut Pending) };
    data.set(pending.task.id);
    *pending
}

fn assign_id(data: Data, mark: u64) -> u64 {
    let id = stream::fresh_id() | mark;
    data.inspect(|data| data.set(id));
    id
}

/// The site of the body, if a hook saw it, or else of the call that returns to `address`.
fn call_site(address: usize) -> u64 {
    let body = Some(super::state().passed_on.take()).filter(|&body| body != 0);
    body.or(address.checked_sub(1)).map_or(0, sites::site)
}

/// The runtime takes one tool. Where the user has another, that one gets the place.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *mut Tool {
    extern "C" fn finalize(_: usize) {}
    // SAFETY: the runtime's own call, passed on.
    let other = other_tool().map_or(0, |start| unsafe { call!(start, version, runtime) });
    if !process::records(kind::OPENMP) {
        return other as *mut Tool;
    }
    if other != 0 || environment::variable("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty()) {
        process::notify(notice::OTHER_OPENMP_TOOL);
        return other as *mut Tool;
    }
    Box::into_raw(Box::new(Tool { initialize, finalize, data: 0 }))
}

/// The `ompt_start_tool` that ours hides. The runtime's own only looks for the next.
fn other_tool() -> Option<usize> {
    let mut libraries = loader::initial_after_us().map(|loaded| loaded.object);
    libraries.find_map(|library| {
        library.definition(c"ompt_start_tool", c"").filter(|_| library.definition(c"__kmpc_fork_call", c"").is_none())
    })
}

extern "C" fn initialize(lookup: Lookup, _device: i32, _data: usize) -> i32 {
    let Some(set_callback) = lookup(c"ompt_set_callback".as_ptr()) else {
        return 0;
    };
    let callbacks = [
        (callback::THREAD_END, thread_end as *const ()),
        (callback::PARALLEL_BEGIN, parallel_begin as _),
        (callback::PARALLEL_END, parallel_end as _),
        (callback::TASK_CREATE, task_create as _),
        (callback::TASK_SCHEDULE, task_schedule as _),
        (callback::IMPLICIT_TASK, implicit_task as _),
        (callback::SYNC_REGION_WAIT, sync_wait as _),
        (callback::MUTEX_RELEASED, mutex_released as _),
        (callback::WORK, work as _),
        (callback::SYNC_REGION, sync_region as _),
        (callback::MUTEX_ACQUIRE, mutex_acquire as _),
        (callback::MUTEX_ACQUIRED, mutex_acquired as _),
    ];
    for (event, callback) in callbacks {
        set_callback(event, callback);
    }
    1
}

extern "C" fn thread_end(_thread: Data) {
    scopes(std::mem::take);
    WAITS.with(|waits| waits.take());
    SECTIONS_HELD.with(|held| held.take());
}

extern "C" fn parallel_begin(_task: Data, _frame: usize, region: Data, _size: u32, _flags: u32, from: usize) {
    let region = assign_id(region, 0);
    scopes(|scopes| scopes.push(Scope::Fork { region, from }));
    stacks::emit_with_path(FORK, [region, call_site(from)]);
}

/// The runtime has freed the team by now, so its data may already be that of another thread's region.
extern "C" fn parallel_end(_region: usize, _task: usize, _flags: u32, _from: usize) {
    while let Some(scope) = scopes(Vec::pop) {
        if let Scope::Fork { region, .. } = scope {
            return stream::emit_after_wait(JOIN, [region]);
        }
    }
}

extern "C" fn implicit_task(endpoint: u32, region: Data, task: Data, size: u32, number: u32, flags: u32) {
    if flags & INITIAL_TASK != 0 {
        return;
    }
    if endpoint == BEGIN {
        let outer = stacks::anchor_at_runtime();
        scopes(|scopes| scopes.push(Scope::Body { over: false, outer }));
        stream::emit_after_wait(
            BODY_BEGIN,
            [value(region), number.into(), size.into(), assign_id(task, IMPLICIT_MARK)],
        );
    } else if let Some(Scope::Body { over, outer }) =
        scopes(|scopes| scopes.pop_if(|scope| matches!(scope, Scope::Body { .. })))
    {
        // A team of one has no last barrier.
        if !over {
            stream::emit(BODY_END, []);
        }
        stacks::restore(outer);
    }
}

extern "C" fn work(kind: u32, endpoint: u32, _region: Data, _task: Data, _count: u64, _from: usize) {
    let kind = match kind {
        work::LOOP | work::LOOP_STATIC..=work::LOOP_OTHER => LOOP,
        work::SECTIONS => SECTIONS,
        work::SINGLE_EXECUTOR => SINGLE,
        _ => return,
    };
    if endpoint == BEGIN { spans::begin_work(kind) } else { spans::end_work() }
}

fn wait(kind: u64, endpoint: u32) {
    if endpoint == BEGIN {
        let begun = spans::begin_wait(kind, process::now());
        WAITS.with(|waits| waits.borrow_mut().push(begun));
    } else if let Some(begun) = WAITS.with(|waits| waits.borrow_mut().pop()) {
        spans::end_wait(begun);
    }
}

extern "C" fn sync_region(kind: u32, endpoint: u32, _region: Data, _task: Data, from: usize) {
    match kind {
        sync::TASKWAIT => wait(TASKWAIT, endpoint),
        sync::TASKGROUP if endpoint == BEGIN => spans::begin_task_group(),
        sync::BARRIER..=sync::IMPLEMENTATION_BARRIER | sync::END_OF_WORK | sync::END_OF_REGION => {
            barrier(kind, endpoint, from)
        }
        _ => {}
    }
}

extern "C" fn sync_wait(kind: u32, endpoint: u32, _region: Data, _task: Data, _from: usize) {
    if kind == sync::TASKGROUP {
        wait(TASKGROUP, endpoint);
    }
}

/// A region's last barrier ends the body. Its own end is not recorded: a worker is told of that
/// only when the next region starts.
fn barrier(kind: u32, endpoint: u32, from: usize) {
    scopes(|scopes| {
        // Older runtimes have one kind for all implicit barriers. The last has no address on a
        // worker, and the region's own on the primary thread.
        let from_region = from == 0 || matches!(scopes[..], [.., Scope::Fork { from: fork, .. }, _] if fork == from);
        let last =
            endpoint == BEGIN && (kind == sync::END_OF_REGION || (kind == sync::IMPLICIT_BARRIER && from_region));
        match scopes.last_mut() {
            Some(Scope::Body { over: true, .. }) => {}
            Some(Scope::Body { over, .. }) if last => {
                *over = true;
                stacks::emit_after_work(BODY_END, []);
            }
            _ => wait(BARRIER, endpoint),
        }
    });
}

extern "C" fn task_create(parent: Data, _frame: usize, data: Data, flags: u32, _depends: i32, from: usize) {
    if flags & TASKWAIT_TASK != 0 {
        wait(DEPENDENCE, BEGIN);
    } else if flags & EXPLICIT_TASK != 0 {
        let task = Task { id: assign_id(data, 0), parent: value(parent), site: call_site(from) };
        let is_announced = spans::announce(task);
        if let Some(data) = data.filter(|_| Budget::Tasks.is_spent()) {
            data.set(Box::into_raw(Box::new(Pending { task, is_announced })) as u64 | PENDING_MARK);
        }
    }
}

extern "C" fn task_schedule(prior: Data, status: u32, next: Data) {
    if status == status::TASKWAIT_COMPLETE {
        return wait(DEPENDENCE, END);
    }
    let complete = matches!(status, status::COMPLETE | status::CANCEL | status::DETACH);
    let switch = matches!(status, status::YIELD | status::SWITCH);
    let next = next.filter(|next| switch && next.get() != 0).map(take_up);
    scopes(|scopes| {
        let running = is_task(scopes.last(), value(prior));
        // An untied task steps aside by switching back to the task that it interrupted.
        let steps_aside = switch && running && was_interrupted(scopes, next.as_ref().map_or(0, |next| next.task.id));
        if running && (complete || steps_aside) {
            if let Some(Scope::Task { site, begun, outer, .. }) = scopes.pop() {
                match complete {
                    true => spans::end_task(site, begun),
                    false => stream::emit(TASK_END, [0]),
                }
                stacks::restore(outer);
            }
        } else if let Some(Pending { task, is_announced }) = next {
            let outer = stacks::anchor_at_runtime();
            let begun = spans::begin_task(task, is_announced);
            scopes.push(Scope::Task { id: task.id, site: task.site, begun, outer });
        }
    });
}

fn was_interrupted(scopes: &[Scope], task: u64) -> bool {
    task == 0 || task & IMPLICIT_MARK != 0 || is_task(scopes.iter().rev().nth(1), task)
}

fn is_task(scope: Option<&Scope>, task: u64) -> bool {
    matches!(scope, Some(&Scope::Task { id, .. }) if id == task)
}

/// Tells the ids of implicit tasks from those of explicit ones.
const IMPLICIT_MARK: u64 = 1 << 63;

/// The lock functions are left to the hooks that both runtimes share.
fn section_lock(kind: u32, address: usize) -> Option<Lock> {
    match kind {
        mutex::CRITICAL => Some(Lock::named_by(address)),
        mutex::ATOMIC => Some(Lock::at(ATOMIC, address)),
        mutex::ORDERED => Some(Lock::at(ORDERED, 0)),
        _ => None,
    }
}

extern "C" fn mutex_acquire(kind: u32, _hint: u32, _method: u32, address: usize, _from: usize) {
    if let Some(lock) = section_lock(kind, address) {
        locks::want_section(lock);
    }
}

extern "C" fn mutex_acquired(kind: u32, address: usize, _from: usize) {
    if let Some(lock) = section_lock(kind, address) {
        locks::acquire(lock);
        SECTIONS_HELD.with(|held| held.borrow_mut().push(lock));
    }
}

extern "C" fn mutex_released(kind: u32, address: usize, _from: usize) {
    if let Some(lock) = section_lock(kind, address) {
        SECTIONS_HELD.with(|held| held.borrow_mut().pop());
        locks::release_section(lock, true);
    }
}

/// The runtime reports a release only after it, so a hook on the call that makes it comes here first.
pub fn before_release() {
    if let Some(lock) = SECTIONS_HELD.with(|held| held.borrow().last().copied()) {
        locks::before_late_release(lock);
    }
}
