//! The events of tasks, of waits for them, and of worksharing constructs, for both runtimes.
//!
//! Past the budget, these are *tentative*. One is written as usual when it begins. If it turns out short, and holds
//! nothing that has to stay, it is taken back and counted.
//!
//! ```text
//! as they ran   barrier( task task task      task( task task wait( task ) )   task··········long )
//! recorded      barrier( short tasks····     short tasks···················   task··········long )
//! ```
//!
//! Short tasks leave a run that says when they ran. Without that, their time would count as the barrier's.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tracemill_codes::openmp::*;
use tracemill_codes::{VOID, counted};

use crate::hooks::waiters::SHORTEST_KEPT_WAIT;
use crate::shared::clock;
use crate::shared::part::WORDS_HEAD;
use crate::stacks;
use crate::stream::budget::{Budget, SHORTEST_RECORDED};
use crate::stream::{self, Stream, process};
use crate::system::per_thread::per_thread;

/// The event that ends the latest run of short tasks.
#[derive(Clone, Copy, Default)]
struct Run {
    /// Where it starts and ends in the stream, or zeroes.
    event: [u64; 2],
    ended: u64,
}

/// What the thread had recorded before a tentative construct began.
#[derive(Clone, Copy)]
pub struct Tentative {
    /// 0 if the construct has to stay.
    start: u64,
    began: u64,
    /// The position of the first word of a task's event, or 0.
    task_word: u64,
    run: Run,
    time_in_short_tasks: u64,
}

struct Spans {
    /// The start and the end of the latest stretch of the stream in which nothing has to stay.
    loose: Cell<[u64; 2]>,
    run: Cell<Run>,
    time_in_short_tasks: Cell<u64>,
    work: Cell<Tentative>,
}

per_thread!(fn state() -> Spans = "openmp_spans");

/// By a hash of their site: the latest such task was short. Others are announced even past the budget, since only
/// at its creation can a task be told from its siblings' children.
static WAS_SHORT: [AtomicBool; 1024] = [const { AtomicBool::new(false) }; 1024];

fn was_short(site: u64) -> &'static AtomicBool {
    &WAS_SHORT[site as usize % WAS_SHORT.len()]
}

pub fn forget_parent() {
    state().loose.set([0; 2]);
    state().run.set(Run::default());
    state().work.set(Tentative::staying(0));
}

/// Writes events that need not stay.
fn loosely(stream: &Stream, write: impl FnOnce()) {
    let [start, end] = state().loose.get();
    let start = if end == stream.end() { start } else { stream.end() };
    write();
    state().loose.set([start, stream.end()]);
}

impl Tentative {
    fn staying(began: u64) -> Self {
        Self { start: 0, began, task_word: 0, run: Run::default(), time_in_short_tasks: 0 }
    }

    fn open(stream: &Stream, began: u64, is_tentative: bool, write: impl FnOnce()) -> Self {
        if !is_tentative {
            write();
            return Self::staying(began);
        }
        let Spans { run, time_in_short_tasks, .. } = state();
        let began = began.max(stream.latest());
        let opened = Self {
            start: stream.end(),
            began,
            task_word: 0,
            run: run.get(),
            time_in_short_tasks: time_in_short_tasks.get(),
        };
        loosely(stream, write);
        opened
    }

    /// Drops its events and those within it, and says whether that was possible.
    fn take_back(&self, stream: &Stream) -> bool {
        let [start, end] = state().loose.get();
        let is_loose = self.start != 0 && start <= self.start && end == stream.end();
        if !is_loose || !stream.rewind(self.start, self.began) {
            return false;
        }
        state().loose.set([start, self.start]);
        state().run.set(self.run);
        stacks::forget_written(stream);
        true
    }
}

#[derive(Clone, Copy)]
pub struct Task {
    pub id: u64,
    pub parent: u64,
    pub site: u64,
}

/// Records that a task is made, unless it will probably be counted. Says whether it did.
pub fn announce(task: Task) -> bool {
    if Budget::Tasks.is_spent() && was_short(task.site).load(Relaxed) {
        return false;
    }
    stream::emit(TASK_CREATE, [task.id, task.parent, task.site]);
    true
}

pub fn begin_task(task: Task, is_announced: bool) -> Tentative {
    clock::settle();
    Budget::Tasks.charge();
    let begun = stream::with(|stream| {
        let time = process::now();
        if is_announced {
            stream.words(time, TASK_BEGIN, [task.id]);
            return Tentative::staying(time);
        }
        let mut position = None;
        let write = || position = stream.words(time, TASK_APPEARS, [task.id, task.parent, task.site]);
        let opened = Tentative::open(stream, time, Budget::Tasks.is_spent(), write);
        Tentative { task_word: position.filter(|_| opened.start != 0).unwrap_or(0), ..opened }
    });
    begun.unwrap_or(Tentative::staying(0))
}

/// Records that a task is complete.
pub fn end_task(site: u64, begun: Tentative) {
    stream::with(|stream| {
        let time = process::now();
        let length = time.saturating_sub(begun.began);
        let is_short = length < SHORTEST_RECORDED;
        if Budget::Tasks.is_spent() && was_short(site).load(Relaxed) != is_short {
            was_short(site).store(is_short, Relaxed);
        }
        if !is_short || begun.task_word == 0 {
            stacks::end_work(stream, time);
            stream.words(time, TASK_END, [1]);
            return;
        }
        if begun.take_back(stream) {
            continue_run(stream, begun.began);
        } else {
            // It holds a sample, say, which then stands for the time of the whole run that it begins.
            stream.amend(begun.task_word, 0, &[SHORT_TASKS]);
        }
        loosely(stream, || {
            let position = stream.words(time, TASK_END, [1]);
            let event = position.map_or([0; 2], |position| [position - WORDS_HEAD as u64, stream.end()]);
            state().run.set(Run { event, ended: time });
        });
        state().time_in_short_tasks.set(begun.time_in_short_tasks + length);
        stream.count(counted::TASK, site, 1);
    });
}

/// Opens the latest run again if it has only just ended, and else a new one.
fn continue_run(stream: &Stream, time: u64) {
    let Run { event: [start, end], ended } = state().run.get();
    if end == stream.end() && time.saturating_sub(ended) < SHORTEST_KEPT_WAIT && stream.take_back_to(start) {
        let [loose_start, _] = state().loose.get();
        state().loose.set([loose_start.min(start), start]);
    } else {
        loosely(stream, || _ = stream.words(time, TASK_APPEARS, [SHORT_TASKS, 0, 0]));
    }
}

/// Records that a wait began at a time. A barrier always stays.
pub fn begin_wait(kind: u64, began: u64) -> Tentative {
    if kind != BARRIER {
        Budget::Tasks.charge();
    }
    let begun = stream::with(|stream| {
        let is_tentative = kind != BARRIER && Budget::Tasks.is_spent() && stacks::is_path_plain(stream, began);
        Tentative::open(stream, began, is_tentative, || {
            stacks::path(stream, began);
            stream.words(began, WAIT_BEGIN, [kind]);
        })
    });
    begun.unwrap_or(Tentative::staying(0))
}

pub fn end_wait(begun: Tentative) {
    clock::settle();
    stream::with(|stream| {
        let time = process::now();
        let in_short_tasks = state().time_in_short_tasks.get().saturating_sub(begun.time_in_short_tasks);
        let waited = time.saturating_sub(begun.began).saturating_sub(in_short_tasks);
        if waited < SHORTEST_KEPT_WAIT && begun.take_back(stream) {
            stream.count(counted::TASK_WAIT, 0, 1);
        } else {
            stream.words(time, WAIT_END, []);
        }
    });
}

pub fn waiting<T>(kind: u64, wait: impl FnOnce() -> T) -> T {
    let begun = begin_wait(kind, process::now());
    let result = wait();
    end_wait(begun);
    result
}

pub fn begin_task_group() {
    if !Budget::Tasks.is_spent() {
        stream::emit(TASKGROUP_BEGIN, []);
    }
}

pub fn begin_work(kind: u64) {
    Budget::Worksharing.charge();
    stream::with(|stream| {
        let time = process::now();
        // libgomp does not say when a `single` ends.
        take_back_short_work(stream, time);
        let write = || _ = stream.words(time, WORK_BEGIN, [kind]);
        state().work.set(Tentative::open(stream, time, Budget::Worksharing.is_spent(), write));
    });
}

pub fn end_work() {
    stream::with(|stream| {
        let time = process::now();
        if !take_back_short_work(stream, time) {
            stacks::end_work(stream, time);
            stream.words(time, WORK_END, []);
        }
    });
}

/// Only if nothing but samples has followed its start, since anything else may be a task or a wait that is still open.
fn take_back_short_work(stream: &Stream, time: u64) -> bool {
    let work = state().work.replace(Tentative::staying(0));
    let word = work.start + WORDS_HEAD as u64;
    let is_short = work.start != 0 && time.saturating_sub(work.began) < SHORTEST_RECORDED;
    if !is_short || !stacks::has_only_samples_since(stream, word + size_of::<u64>() as u64) {
        return false;
    }
    if !work.take_back(stream) {
        stream.amend(word, 0, &[VOID]);
    }
    stream.count(counted::WORKSHARING, 0, 1);
    true
}
