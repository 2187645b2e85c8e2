//! The one reading of the file, which turns its records into the steps of each task.

use super::step::{Action, Pair, Phase, Step};
use super::{Trace, instants};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tracemill_formats::paraver::codes::*;
use tracemill_formats::paraver::header::Header;
use tracemill_formats::paraver::records::{Message, Record, Records, Who};
use tracemill_formats::shared::damage::CUT;
use tracemill_model::{Anomaly, Place, ReadError, limits};
use tracemill_sdk::{Class, Nanos};

const BAD_RECORD: Anomaly = Anomaly {
    kind: "bad_record",
    advice: "A record of a Paraver trace is malformed, or names a thread that its header lacks, and was skipped.",
};
const PAST_THE_END: Anomaly = Anomaly {
    kind: "record_past_end",
    advice: "A record of a Paraver trace lies far beyond the end that its header gives, and was skipped. Its time is probably damaged.",
};
/// Paraver accepts records beyond the header's end, so only one that is this many times as late is taken for damage.
const TIMES_THE_END: u64 = 1000;
/// Of the time up to the header's end, by the records of a whole file.
const LEAST_COVERED: f64 = 0.99;
/// Of one thread at one instant. More than these are taken in several parts.
const MOST_PAIRS: usize = 256;

#[derive(Default)]
pub struct Task {
    pub application: usize,
    pub node: u32,
    /// Positions among the threads of all tasks.
    pub threads: std::ops::Range<usize>,
    pub first_time: Option<Nanos>,
    /// It has states or calls.
    pub runs: bool,
    pub communicates: bool,
    pub has_samples: bool,
}

#[derive(Default)]
struct Thread {
    task: usize,
    /// The events of its latest instant, each with its line.
    time: Nanos,
    pairs: Vec<Pair>,
    lines: Vec<u64>,
    /// The end of its latest state, and of all that it does.
    state_end: Option<Nanos>,
    last_time: Option<Nanos>,
    /// These wait for what a later event says: the function of the region, and the address of the lock.
    fork: Option<Step>,
    ask: Option<Step>,
    has_entered_collective: bool,
}

pub struct Scan<'a> {
    trace: &'a mut Trace,
    header: &'a Header,
    /// By application, the position of its first task.
    first_tasks: Vec<usize>,
    threads: Vec<Thread>,
    actions: Vec<(usize, Action)>,
    /// By application and id, the members that the file lists. Only those that use a communicator are believed.
    listed: FxHashMap<(usize, u64), Vec<usize>>,
    users: BTreeSet<((usize, u64), usize)>,
    members: usize,
    /// The earliest exit from a collective whose entry is not in the trace.
    first_stray_exit: Option<Nanos>,
    line: u64,
    failure: Option<String>,
}

impl<'a> Scan<'a> {
    pub fn new(trace: &'a mut Trace, header: &'a Header) -> Self {
        let mut first_tasks = Vec::new();
        let mut threads = Vec::new();
        for (application, tasks) in header.tasks.iter().enumerate() {
            first_tasks.push(trace.tasks.len());
            for task in tasks {
                let first = threads.len();
                threads.extend((0..task.threads).map(|_| Thread { task: trace.tasks.len(), ..Thread::default() }));
                trace.tasks.push(Task {
                    application,
                    node: task.node,
                    threads: first..threads.len(),
                    ..Task::default()
                });
            }
        }
        let (actions, listed, users, members, first_stray_exit, line, failure) = Default::default();
        Self { trace, header, first_tasks, threads, actions, listed, users, members, first_stray_exit, line, failure }
    }

    pub fn read(mut self, records: &mut Records) -> Result<(), ReadError> {
        loop {
            self.line = records.lines.number + 1;
            let Some(record) = records.next_record()? else { break };
            if let Err(anomaly) = self.record(record) {
                self.trace.damage.record(anomaly, 1, self.trace.file.name(), Place::Line(self.line));
            }
            if self.members + self.users.len() + self.trace.classes.len() > limits::OPEN_THINGS {
                self.failure =
                    Some(format!("the trace passes the limit of {} members of communicators", limits::OPEN_THINGS));
            }
            self.check(Place::Line(self.line))?;
        }
        self.finish();
        self.check(Place::End)
    }

    fn check(&mut self, place: Place) -> Result<(), ReadError> {
        self.failure.take().map_or(Ok(()), |cause| Err(self.trace.file.error(place, cause)))
    }

    fn task(&self, application: u64, task: u64) -> Option<usize> {
        let (application, task) =
            (usize::try_from(application.checked_sub(1)?).ok()?, usize::try_from(task.checked_sub(1)?).ok()?);
        (task < self.header.tasks.get(application)?.len()).then(|| self.first_tasks[application] + task)
    }

    fn thread(&self, who: Who) -> Result<usize, Anomaly<'static>> {
        let threads = self.task(who.application, who.task).map(|task| self.trace.tasks[task].threads.clone());
        threads.and_then(|mut threads| threads.nth(usize::try_from(who.thread.checked_sub(1)?).ok()?)).ok_or(BAD_RECORD)
    }

    fn nanos(&self, time: u64) -> Result<Nanos, Anomaly<'static>> {
        let latest = if self.header.end > 0 { self.header.end.saturating_mul(TIMES_THE_END) } else { u64::MAX };
        time.checked_mul(self.header.nanos).filter(|&time| time <= latest.min(i64::MAX as u64)).ok_or(PAST_THE_END)
    }

    fn step(&self, thread: usize, time: Nanos, phase: Phase, action: Action) -> Step {
        let within_task = thread - self.trace.tasks[self.threads[thread].task].threads.start;
        Step { time, phase, line: self.line, thread: within_task as u32, action }
    }

    fn store(&mut self, thread: usize, step: Step) {
        let thread = &mut self.threads[thread];
        thread.last_time = thread.last_time.max(Some(step.time));
        let first_time = &mut self.trace.tasks[thread.task].first_time;
        *first_time = Some(step.time.min(first_time.unwrap_or(Nanos::MAX)));
        if let Err(error) = self.trace.steps.push(thread.task, step) {
            self.failure = Some(error.to_string());
        }
    }

    fn add(&mut self, thread: usize, time: Nanos, phase: Phase, action: Action) {
        self.store(thread, self.step(thread, time, phase, action));
    }

    fn record(&mut self, record: Record) -> Result<(), Anomaly<'static>> {
        match record {
            Record::State { who, begin, end, state } => {
                self.state(self.thread(who)?, self.nanos(begin)?, self.nanos(end)?, state)
            }
            Record::Events { who, time, pairs } => {
                let (thread, time) = (self.thread(who)?, self.nanos(time)?);
                for pair in pairs.chunks_exact(2) {
                    let pair = (pair[0].try_into().map_err(|_| BAD_RECORD)?, pair[1] as u64);
                    if self.threads[thread].time != time || self.threads[thread].pairs.len() >= MOST_PAIRS {
                        self.end_instant(thread);
                    }
                    let own = &mut self.threads[thread];
                    own.time = time;
                    own.pairs.push(pair);
                    own.lines.push(self.line);
                }
            }
            Record::Message(message) => self.message(message)?,
            Record::Communicator { application, id, tasks } => {
                let members = Vec::from_iter(tasks.iter().filter_map(|&task| self.task(application, task as u64)));
                self.members += 1 + members.len();
                self.listed.insert(((application as usize).wrapping_sub(1), id as u64), members);
            }
            Record::Comment(text) => self.comment(&String::from_utf8_lossy(text)),
            Record::Unused => {}
            Record::Malformed => return Err(BAD_RECORD),
            Record::Cut => return Err(CUT),
        }
        Ok(())
    }

    fn comment(&mut self, text: &str) {
        if text.starts_with("#Paraver (") {
            self.failure = Some("a second header, so two traces were joined into one file; give each by itself".into());
        }
        self.trace.is_cut |= text.contains("CUTTER");
        let class = || {
            let mut words = text.strip_prefix(CLASS_COMMENT)?.split(' ');
            Some(((words.next()?.parse().ok()?, words.next()?.parse().ok()?), Class::from_name(words.next()?)?))
        };
        self.trace.classes.extend(class());
    }

    fn state(&mut self, thread: usize, begin: Nanos, end: Nanos, number: u64) {
        let own = &mut self.threads[thread];
        let gap = own.state_end.filter(|&previous| previous < begin);
        own.state_end = own.state_end.max(Some(end));
        own.last_time = own.last_time.max(Some(end));
        self.trace.tasks[own.task].runs = true;
        if let Some(gap) = gap {
            self.add(thread, gap, Phase::AfterEvents, Action::State { number: IDLE.into(), end: begin });
        }
        // What a thread does before it is created must know of that.
        let phase = if number == u64::from(NOT_CREATED) { Phase::BeforeEvents } else { Phase::AfterEvents };
        self.add(thread, begin, phase, Action::State { number, end });
    }

    fn message(&mut self, message: Message) -> Result<(), Anomaly<'static>> {
        let Message { bytes, tag, .. } = message;
        let (sender, receiver) = (self.thread(message.sender)?, self.thread(message.receiver)?);
        let (sent, received) = (self.nanos(message.sent)?, self.nanos(message.received)?);
        let posted = self.nanos(message.posted)?.min(received);
        let [from, to] = [sender, receiver].map(|thread| self.threads[thread].task);
        for task in [from, to] {
            (self.trace.tasks[task].communicates, self.trace.tasks[task].runs) = (true, true);
        }
        // Any number of receives may be posted and completed at one instant, and their lines tell them apart.
        let request = self.line;
        let phase = if posted < received { Phase::BeforeEvents } else { Phase::AfterEvents };
        self.add(sender, sent, Phase::AfterEvents, Action::Send { to: to as u32, tag, bytes });
        self.add(receiver, posted, Phase::AfterEvents, Action::Post { from: from as u32, tag, request });
        self.add(receiver, received, phase, Action::Complete { request });
        Ok(())
    }

    fn end_instant(&mut self, thread: usize) {
        let mut actions = std::mem::take(&mut self.actions);
        let own = &mut self.threads[thread];
        instants::actions(&own.pairs, &mut actions);
        own.pairs.clear();
        let (time, mut lines) = (own.time, std::mem::take(&mut own.lines));
        for (position, action) in actions.drain(..) {
            let step = Step { line: lines[position], ..self.step(thread, time, Phase::Events, action) };
            self.event(thread, step);
        }
        lines.clear();
        self.threads[thread].lines = lines;
        self.actions = actions;
    }

    fn event(&mut self, thread: usize, step: Step) {
        let own = &mut self.threads[thread];
        let task = &mut self.trace.tasks[own.task];
        let earlier = match step.action {
            Action::Fork { .. } => return own.fork.replace(step).into_iter().for_each(|fork| self.store(thread, fork)),
            Action::Asks { .. } => return own.ask.replace(step).into_iter().for_each(|ask| self.store(thread, ask)),
            Action::Holds { lock } => own.ask.take().map(|ask| Step { action: Action::Asks { lock }, ..ask }),
            Action::Enter { frame: (PARALLEL_FUNCTION, function), .. } => {
                own.fork.take().map(|fork| Step { action: Action::Fork { function: Some(function) }, ..fork })
            }
            Action::Join => own.fork.take(),
            Action::Leave { of_type: PARALLEL_FUNCTION } => {
                Some(Step { phase: Phase::AfterEvents, action: Action::EndsBody, ..step })
            }
            Action::Leave { of_type: COLLECTIVE } if !own.has_entered_collective => {
                self.first_stray_exit = Some(step.time.min(self.first_stray_exit.unwrap_or(Nanos::MAX)));
                None
            }
            Action::Enter { frame: (of_type, _), ref callers, collective } => {
                own.has_entered_collective |= of_type == COLLECTIVE;
                task.runs = true;
                task.communicates |= MPI.contains(&of_type);
                task.has_samples |= !callers.is_empty();
                self.users.extend(collective.communicator.map(|id| ((task.application, id), own.task)));
                None
            }
            Action::Sample(_) => {
                task.has_samples = true;
                None
            }
            _ => None,
        };
        earlier.into_iter().chain([step]).for_each(|step| self.store(thread, step));
    }

    fn finish(&mut self) {
        for thread in 0..self.threads.len() {
            self.end_instant(thread);
            let own = &mut self.threads[thread];
            [own.fork.take(), own.ask.take()].into_iter().flatten().for_each(|step| self.store(thread, step));
            if let Some(time) = self.threads[thread].last_time {
                if let Some(gap) = self.threads[thread].state_end.filter(|&end| end < time) {
                    self.add(thread, gap, Phase::AfterEvents, Action::State { number: IDLE.into(), end: time });
                }
                self.add(thread, time, Phase::Last, Action::End);
            }
        }
        // A file that was cut between two lines shows it only by ending early.
        let last_time = self.threads.iter().filter_map(|thread| thread.last_time).max().unwrap_or(0);
        if (last_time as f64) < LEAST_COVERED * self.header.end as f64 && self.trace.damage.count(CUT.kind) == 0 {
            self.trace.damage.record(CUT, (!self.trace.is_cut).into(), self.trace.file.name(), Place::End);
        }
        self.trace.first_whole_collective = self.first_stray_exit.unwrap_or(0);
        for &(key, task) in &self.users {
            self.trace.communicators.entry(key).or_default().push(task);
        }
        // The list has their order, which a scan needs.
        for (key, users) in &mut self.trace.communicators {
            let listed =
                self.listed.remove(key).filter(|listed| BTreeSet::from_iter(listed).into_iter().eq(users.iter()));
            if let Some(listed) = listed.filter(|listed| listed.len() == users.len()) {
                *users = listed;
            }
        }
        if let Err(error) = self.trace.steps.finish() {
            self.failure = Some(error.to_string());
        }
    }
}
