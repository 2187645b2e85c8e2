//! A pool yields its core for a while before it sleeps, and on a shared core it hardly sleeps at all. So yields that follow
//! each other closely are one wait.

use std::cell::Cell;

use tracemill_codes::channels::{AWAIT, AWAIT_END, awaited};

use super::hook;
use crate::hooks::blocking::{Call, call_of};
use crate::shared::part::{self, kind};
use crate::stacks;
use crate::stream::{self, Stream, process};
use crate::system::per_thread::per_thread;
use crate::system::sys::call;

const LONGEST_GAP: u64 = 5_000;

struct Run {
    began: Cell<u64>,
    /// When its latest yield returned, and where the stream ended then.
    latest: Cell<u64>,
    stream_end: Cell<u64>,
    /// Its end is the stream's last event.
    is_recorded: Cell<bool>,
}

per_thread!(fn run() -> Run = "yields");

impl Run {
    fn record(&self, stream: &Stream, function: u64, now: u64) -> Option<u64> {
        let is_last = self.is_recorded.get() && stream.end() == self.stream_end.get();
        if !(is_last && stream.take_back_to(stream.end() - part::WORDS_HEAD as u64)) {
            stacks::path(stream, self.began.get());
            stream.words(self.began.get(), AWAIT, [function, awaited::TURN, 0])?;
        }
        stream.words(now, AWAIT_END, [])
    }
}

hook!("sched_yield", |real| {
    // A runtime may yield inside a wait that is recorded already, and which must stay free of samples.
    if !process::records(kind::YIELDS) || !super::is_programs() || stacks::call_began() != 0 {
        return call!(real);
    }
    let run = run();
    let began = process::now();
    let goes_on = began.wrapping_sub(run.latest.get()) < LONGEST_GAP && stream::current().end() == run.stream_end.get();
    if !goes_on {
        run.began.set(began);
        run.is_recorded.set(false);
    }
    stacks::enter_wait();
    let result = call!(real);
    let ended = process::now();
    // A single yield is no wait, however long others then have the core.
    if goes_on && ended.saturating_sub(run.began.get()) >= Call::SHORTEST_WAIT {
        let call = call_of!("sched_yield");
        run.is_recorded.set(call.record(|stream| run.record(stream, call.function, ended)).is_some());
    }
    stacks::leave_call();
    run.stream_end.set(stream::current().end());
    run.latest.set(process::now());
    result
});
