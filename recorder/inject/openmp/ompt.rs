//! The OMPT tool for LLVM's runtime. It gives the same events as the hooks on libgomp.

use std::cell::RefCell;
use std::ffi::c_char;
use std::mem::ManuallyDrop;

use crate::codes::openmp::*;
use crate::{sites, stream};

const BEGIN: u32 = 1;
const INITIAL_TASK: u32 = 1;
const EXPLICIT_TASK: u32 = 4;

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
#[derive(PartialEq)]
enum Scope {
    /// A region that it started, from this address.
    Fork {
        region: u64,
        from: usize,
    },
    Body {
        over: bool,
    },
    Task(u64),
}

thread_local! {
    // Never dropped: the runtime still calls back while a thread's destructors run.
    static SCOPES: ManuallyDrop<RefCell<Vec<Scope>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn scopes<T>(change: impl FnOnce(&mut Vec<Scope>) -> T) -> T {
    SCOPES.with(|scopes| change(&mut scopes.borrow_mut()))
}

fn value(data: Data) -> u64 {
    data.map_or(0, |data| data.get())
}

fn assign_id(data: Data, mark: u64) -> u64 {
    let id = stream::fresh_id() | mark;
    data.inspect(|data| data.set(id));
    id
}

/// The site of the body, if a hook saw it, or else of the call that returns to `address`.
fn call_site(address: usize) -> u64 {
    let body = Some(super::PASSED_ON.take()).filter(|&body| body != 0);
    body.or(address.checked_sub(1)).map_or(0, sites::site)
}

#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(_version: u32, _runtime: *const c_char) -> *mut Tool {
    extern "C" fn finalize(_: usize) {}
    Box::into_raw(Box::new(Tool { initialize, finalize, data: 0 }))
}

extern "C" fn initialize(lookup: Lookup, _device: i32, _data: usize) -> i32 {
    let Some(set_callback) = lookup(c"ompt_set_callback".as_ptr()) else {
        return 0;
    };
    let callbacks = [
        (2, thread_end as *const ()),
        (3, parallel_begin as _),
        (4, parallel_end as _),
        (5, task_create as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, sync_wait as _),
        (17, mutex_released as _),
        (20, work as _),
        (23, sync_region as _),
        (26, mutex_acquire as _),
        (27, mutex_acquired as _),
    ];
    for (event, callback) in callbacks {
        set_callback(event, callback);
    }
    1
}

extern "C" fn thread_end(_thread: Data) {
    scopes(std::mem::take);
}

extern "C" fn parallel_begin(_task: Data, _frame: usize, region: Data, _size: u32, _flags: u32, from: usize) {
    let region = assign_id(region, 0);
    scopes(|scopes| scopes.push(Scope::Fork { region, from }));
    stream::emit(FORK, [region, call_site(from)]);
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
        scopes(|scopes| scopes.push(Scope::Body { over: false }));
        stream::emit_after_wait(
            BODY_BEGIN,
            [value(region), number.into(), size.into(), assign_id(task, IMPLICIT_MARK)],
        );
    } else if scopes(|scopes| scopes.pop_if(|scope| matches!(scope, Scope::Body { .. })))
        == Some(Scope::Body { over: false })
    {
        // A team of one has no last barrier.
        stream::emit(BODY_END, []);
    }
}

extern "C" fn work(kind: u32, endpoint: u32, _region: Data, _task: Data, _count: u64, _from: usize) {
    let kind = match kind {
        1 | 10..=13 => LOOP,
        2 => SECTIONS,
        3 => SINGLE,
        _ => return,
    };
    if endpoint == BEGIN { stream::emit(WORK_BEGIN, [kind]) } else { stream::emit(WORK_END, []) }
}

fn wait(kind: u64, endpoint: u32) {
    if endpoint == BEGIN { stream::emit(WAIT_BEGIN, [kind]) } else { stream::emit_after_wait(WAIT_END, []) }
}

extern "C" fn sync_region(kind: u32, endpoint: u32, _region: Data, _task: Data, from: usize) {
    match kind {
        5 => wait(TASKWAIT, endpoint),
        6 if endpoint == BEGIN => stream::emit(TASKGROUP_BEGIN, []),
        1..=4 | 8 | 9 => barrier(kind, endpoint, from),
        _ => {}
    }
}

extern "C" fn sync_wait(kind: u32, endpoint: u32, _region: Data, _task: Data, _from: usize) {
    if kind == 6 {
        wait(TASKGROUP, endpoint);
    }
}

/// A region's last barrier ends the body. Its own end is not recorded: a worker is told of that
/// only when the next region starts.
fn barrier(kind: u32, endpoint: u32, from: usize) {
    const IMPLICIT: u32 = 2;
    const END_OF_REGION: u32 = 9;
    scopes(|scopes| {
        // Older runtimes have one kind for all implicit barriers. The last has no address on a
        // worker, and the region's own on the primary thread.
        let from_region = from == 0 || matches!(scopes[..], [.., Scope::Fork { from: fork, .. }, _] if fork == from);
        let last = endpoint == BEGIN && (kind == END_OF_REGION || (kind == IMPLICIT && from_region));
        match scopes.last_mut() {
            Some(Scope::Body { over: true }) => {}
            Some(Scope::Body { over }) if last => {
                *over = true;
                stream::emit(BODY_END, []);
            }
            _ => wait(BARRIER, endpoint),
        }
    });
}

extern "C" fn task_create(parent: Data, _frame: usize, task: Data, flags: u32, _depends: i32, from: usize) {
    if flags & EXPLICIT_TASK != 0 {
        stream::emit(TASK_CREATE, [assign_id(task, 0), value(parent), call_site(from)]);
    }
}

extern "C" fn task_schedule(prior: Data, status: u32, next: Data) {
    let (prior, next) = (value(prior), value(next));
    let (complete, switch) = (matches!(status, 1 | 3 | 4), matches!(status, 2 | 7));
    scopes(|scopes| {
        let running = scopes.last() == Some(&Scope::Task(prior));
        // An untied task steps aside by switching back to the task that it interrupted.
        let steps_aside = switch && running && was_interrupted(scopes, next);
        if running && (complete || steps_aside) {
            scopes.pop();
            stream::emit(TASK_END, [complete.into()]);
        } else if switch && next != 0 {
            scopes.push(Scope::Task(next));
            stream::emit_after_wait(TASK_BEGIN, [next]);
        }
    });
}

fn was_interrupted(scopes: &[Scope], task: u64) -> bool {
    task == 0 || task & IMPLICIT_MARK != 0 || scopes.iter().rev().nth(1) == Some(&Scope::Task(task))
}

/// Tells the ids of implicit tasks from those of explicit ones.
const IMPLICIT_MARK: u64 = 1 << 63;

/// The lock functions are left to the hooks that both runtimes share.
fn section_lock(kind: u32, address: usize) -> Option<u64> {
    match kind {
        5 => Some(lock(CRITICAL, sites::site(address))),
        6 => Some(lock(ATOMIC, address as u64)),
        7 => Some(lock(ORDERED, 0)),
        _ => None,
    }
}

extern "C" fn mutex_acquire(kind: u32, _hint: u32, _method: u32, address: usize, _from: usize) {
    if let Some(lock) = section_lock(kind, address) {
        stream::emit_lock(LOCK_WAIT, lock);
    }
}

extern "C" fn mutex_acquired(kind: u32, address: usize, _from: usize) {
    if section_lock(kind, address).is_some() {
        stream::emit_after_wait(LOCK_ACQUIRED, []);
    }
}

extern "C" fn mutex_released(kind: u32, address: usize, _from: usize) {
    if let Some(lock) = section_lock(kind, address) {
        stream::emit_lock(LOCK_RELEASED, lock);
    }
}
