//! A machine that runs small programs of threads, and writes what our recorder would see of them.
//!
//! Threads that are ready share the cores equally. Each is sampled after every 4 ms of its own time on a core.

use std::collections::VecDeque;
use tracemill_sdk::{Class, Fact, Nanos, Nature, StateSpec, Usage};
use tracemill_timeline::script::Script;

const SAMPLE_PERIOD: f64 = 4e6;
/// From a wake until the woken thread has returned from its call.
const WAKE_LATENCY: f64 = 30e3;

pub type Path = &'static [&'static str];
pub type QueueId = usize;

#[derive(Clone)]
pub enum Action {
    Run(Path, f64),
    Sleep(f64),
    /// Works and sleeps for these times in turn, until the first thread wants to join it.
    Beat([f64; 2]),
    /// Waits for work that never comes.
    Idle,
    Start(usize),
    Join(usize),
    /// Puts a job at the end of a queue, and never waits.
    Put(QueueId, Vec<Action>),
    /// Waits for a job of a queue, and does it.
    Take(QueueId),
    /// Waits until so many threads have come.
    Meet(usize),
}

/// The first thread starts the run, and its end ends it.
pub type Program = Vec<Vec<Action>>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Status {
    #[default]
    Unborn,
    Ready,
    /// With the time on a core that is still needed.
    Running(Path, f64),
    /// In a call that returns at this time.
    Until(f64),
    Waiting,
    Joining(usize),
    Ended,
}

#[derive(Default)]
struct Thread {
    actions: VecDeque<Action>,
    status: Status,
    /// The call that it is in, and what that reports when it returns.
    call: Option<StateSpec<'static>>,
    outcome: Option<Fact>,
    until_sample: f64,
    cpu: f64,
    preempted: f64,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Vec<Action>>,
    takers: VecDeque<usize>,
}

struct Machine {
    cores: usize,
    now: f64,
    threads: Vec<Thread>,
    queues: Vec<Queue>,
    at_meeting: Vec<usize>,
    script: Script,
}

/// Gives the recording, and the length of the run.
pub fn run(program: Program, cores: usize, random: &mut fastrand::Rng) -> (Script, f64) {
    let thread = |actions: Vec<Action>| Thread {
        actions: actions.into(),
        until_sample: random.f64() * SAMPLE_PERIOD,
        ..Thread::default()
    };
    let threads = Vec::from_iter(program.into_iter().map(thread));
    let script = Script::recorded_on(cores as u32);
    let mut machine = Machine { cores, now: 0.0, threads, queues: Vec::new(), at_meeting: Vec::new(), script };
    machine.threads[0].status = Status::Ready;
    machine.script.at(0, |_, _| {});
    loop {
        while let Some(thread) = machine.threads.iter().position(|thread| thread.status == Status::Ready) {
            machine.act(thread);
        }
        if machine.threads[0].status == Status::Ended {
            return (machine.script, machine.now);
        }
        machine.pass_time();
    }
}

impl Machine {
    fn on(&mut self, thread: usize) -> (&mut Script, Nanos) {
        (self.script.thread(thread as u64), self.now as Nanos)
    }

    fn report(&mut self, thread: usize, fact: Fact) {
        let (script, now) = self.on(thread);
        script.fact(now, fact);
    }

    fn block(&mut self, thread: usize, call: StateSpec<'static>, status: Status) {
        self.threads[thread].status = status;
        self.threads[thread].call = Some(call);
        let (script, now) = self.on(thread);
        script.at(now, move |timeline, at| {
            let state = timeline.state(&call);
            timeline.push(at, state);
        });
    }

    /// Each thread parks on a word of its own.
    fn wake(&mut self, waker: usize, thread: usize) {
        self.report(waker, Fact::Signal { object: thread as u64, broadcast: false });
        self.threads[thread].outcome = Some(Fact::Woken { object: thread as u64 });
        self.threads[thread].status = Status::Until(self.now + WAKE_LATENCY);
    }

    fn give(&mut self, thread: usize, job: Vec<Action>) {
        for action in job.into_iter().rev() {
            self.threads[thread].actions.push_front(action);
        }
    }

    fn queue(&mut self, id: QueueId) -> &mut Queue {
        self.queues.resize_with(self.queues.len().max(id + 1), Queue::default);
        &mut self.queues[id]
    }

    fn act(&mut self, thread: usize) {
        let futex = StateSpec::new("futex", Class::Wait);
        match self.threads[thread].actions.pop_front() {
            None => self.end(thread),
            Some(Action::Run(path, time)) => self.threads[thread].status = Status::Running(path, time),
            Some(Action::Sleep(time)) => {
                let sleep = StateSpec::new("usleep", Class::Work).background().nature(Nature::Sleeps);
                self.block(thread, sleep, Status::Until(self.now + time));
            }
            Some(Action::Beat(_)) if self.threads[0].status == Status::Joining(thread) => {}
            Some(beat @ Action::Beat([work, sleep])) => {
                self.give(thread, vec![Action::Run(&["beat"], work), Action::Sleep(sleep), beat]);
            }
            Some(Action::Idle) => {
                let idle = StateSpec::new("futex (idle)", Class::Wait).background().nature(Nature::Idles);
                self.block(thread, idle, Status::Waiting);
            }
            Some(Action::Start(child)) => {
                self.report(thread, Fact::ThreadCreate { thread: child as u64 });
                self.report(child, Fact::ThreadBegin { thread: child as u64 });
                self.threads[child].status = Status::Ready;
            }
            Some(Action::Join(child)) => {
                let has_ended = self.threads[child].status == Status::Ended;
                self.threads[thread].outcome = Some(Fact::ThreadJoin { thread: child as u64 });
                let status = if has_ended { Status::Until(self.now) } else { Status::Joining(child) };
                self.block(thread, StateSpec::new("pthread_join", Class::Wait), status);
            }
            Some(Action::Put(queue, job)) => match self.queue(queue).takers.pop_front() {
                Some(taker) => {
                    self.give(taker, job);
                    self.wake(thread, taker);
                }
                None => self.queue(queue).jobs.push_back(job),
            },
            Some(Action::Take(queue)) => match self.queue(queue).jobs.pop_front() {
                Some(job) => self.give(thread, job),
                None => {
                    self.queue(queue).takers.push_back(thread);
                    self.block(thread, futex, Status::Waiting);
                }
            },
            Some(Action::Meet(size)) if self.at_meeting.len() + 1 < size => {
                self.at_meeting.push(thread);
                self.block(thread, futex, Status::Waiting);
            }
            Some(Action::Meet(_)) => {
                for other in std::mem::take(&mut self.at_meeting) {
                    self.wake(thread, other);
                }
            }
        }
    }

    fn end(&mut self, thread: usize) {
        self.threads[thread].status = Status::Ended;
        let mut usage = Usage::default();
        usage.cpu = self.threads[thread].cpu as Nanos;
        usage.preempted = self.threads[thread].preempted as Nanos;
        self.report(thread, Fact::Usage(usage));
        if thread > 0 {
            let (script, now) = self.on(thread);
            script.at(now, |timeline, at| timeline.end_location(at));
        }
        for joiner in self.threads.iter_mut().filter(|other| other.status == Status::Joining(thread)) {
            joiner.status = Status::Until(self.now + WAKE_LATENCY);
        }
    }

    /// Up to the next sample, or the next end of a call or of some work.
    fn pass_time(&mut self) {
        let running = self.threads.iter().filter(|thread| matches!(thread.status, Status::Running(..))).count();
        let speed = (self.cores as f64 / running as f64).min(1.0);
        let until_change = |thread: &Thread| match thread.status {
            Status::Running(_, left) => Some(left.min(thread.until_sample) / speed),
            Status::Until(time) => Some(time - self.now),
            _ => None,
        };
        let step = self.threads.iter().filter_map(until_change).min_by(f64::total_cmp).expect("no deadlock");
        self.now += step;
        for index in 0..self.threads.len() {
            match self.threads[index].status {
                Status::Running(path, left) => self.advance(index, path, left, step, speed),
                Status::Until(time) if time < self.now + 1.0 => self.return_from_call(index),
                _ => {}
            }
        }
    }

    fn return_from_call(&mut self, thread: usize) {
        self.threads[thread].status = Status::Ready;
        if let Some(outcome) = self.threads[thread].outcome.take() {
            self.report(thread, outcome);
        }
        let call = self.threads[thread].call.take().unwrap();
        let (script, now) = self.on(thread);
        script.at(now, move |timeline, at| {
            let state = timeline.state(&call);
            timeline.leave(at, state);
        });
    }

    /// What is left under a nanosecond is rounding.
    fn advance(&mut self, index: usize, path: Path, left: f64, step: f64, speed: f64) {
        let thread = &mut self.threads[index];
        let done = step * speed;
        thread.cpu += done;
        thread.preempted += step - done;
        thread.until_sample -= done;
        thread.status = if left - done < 1.0 { Status::Ready } else { Status::Running(path, left - done) };
        if thread.until_sample < 1.0 {
            thread.until_sample += SAMPLE_PERIOD;
            let (script, now) = self.on(index);
            script.sample(now, path);
        }
    }
}
