//! StarPU 1.3 and 1.4: workers, tasks and the scheduler's counts.
//!
//! This folder uses only the public interface, and also builds as a plugin. StarPU records no thread
//! with an event: a thread or a worker is one of the parameters. Its begins and ends are not
//! balanced, so most events replace a state and few push one.

mod activities;
mod codes;
mod mpi;

use activities::{ACTIVITIES, Activity, Change, change_of};
use codes::*;
use mpi::Transfers;
use std::collections::BTreeMap;
use tracemill_sdk::*;

const RELEASE_1_3: u64 = 13;
const RELEASE_1_4: u64 = 14;
/// In 1.4 it is a CPU's, and in 1.3 no worker's.
const FIRST_WORKER_KIND: u64 = 0x100;
const MOST_PARAMS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It is its worker, as every CPU worker's thread is.
    Synchronous,
    /// It drives workers that have timelines of their own.
    Driver,
    User,
}

#[derive(Clone, Copy)]
struct Worker {
    location: Location,
    thread: u64,
    synchronous: bool,
}

#[derive(Default)]
struct Task {
    name: Option<String>,
    color: Option<u32>,
}

#[derive(Default)]
struct InProcess {
    release: u64,
    threads: BTreeMap<u64, (Location, Role)>,
    workers: BTreeMap<u32, Worker>,
    /// How many workers each device of a kind has.
    streams: BTreeMap<(u64, u64), u32>,
    tasks: BTreeMap<u64, Task>,
    by_name: BTreeMap<String, State>,
    /// The state of every thread while recording is off.
    paused: Option<State>,
    /// Recording has been switched, so a state may end that was not seen to begin.
    has_gaps: bool,
    transfers: Transfers,
}

pub struct StarPu {
    activities: Vec<State>,
    submitted: Counter,
    ready: Counter,
    /// Ready, taken, stolen, user mark, user text, and their arguments.
    names: [Name; 8],
    processes: PerLocation<InProcess>,
}

fn kind_name(kind: u64, release: u64) -> &'static str {
    let names: &[&str] = match release {
        RELEASE_1_3 => &["APPS", "CPU", "CUDA", "OPENCL", "mic", "", "mpi_ms"],
        _ => &["CPU", "CUDA", "OpenCL", "", "FPGA", "MPI", "TCP/IP", "HIP"],
    };
    names
        .get(kind.wrapping_sub(FIRST_WORKER_KIND) as usize)
        .copied()
        .filter(|name| !name.is_empty())
        .unwrap_or("worker")
}

fn text_after(event: &Event, words: usize) -> Option<String> {
    let mut params = event.params();
    (0..words).try_for_each(|_| params.word().map(drop))?;
    Some(params.text().into_owned())
}

/// Ends a worker or its thread. The state that was last set has no end of its own.
fn stop(at: At, paused: Option<State>, timeline: &mut dyn Timeline) {
    if timeline.top(at.location).is_some_and(|top| Some(top) != paused) {
        timeline.pop(at);
    }
    timeline.end_location(at);
}

impl InProcess {
    fn thread(&mut self, event: &Event, thread: u64, timeline: &mut dyn Timeline) -> (At, Role) {
        let user =
            || (timeline.location(event.process, LocationKind::Thread, &format!("UserThread{thread}")), Role::User);
        let (location, role) = *self.threads.entry(thread).or_insert_with(user);
        (event.at.on(location), role)
    }

    fn worker(&self, event: &Event, worker: u64, timeline: &mut dyn Timeline) -> Option<(At, Worker)> {
        let known = self.workers.get(&(worker as u32));
        if known.is_none() && worker as i32 >= 0 {
            timeline.anomaly(
                "unknown_worker",
                "A StarPU event names a worker that is not running, and was skipped. Events were lost.",
            );
        }
        known.map(|worker| (event.at.on(worker.location), *worker))
    }

    /// Returns the location of the worker's thread.
    fn start_worker(&mut self, event: &Event, params: [u64; 7], timeline: &mut dyn Timeline) -> Location {
        let [kind, worker, device, _, binding, synchronous, thread] = params;
        let kind_name = kind_name(kind, self.release);
        let synchronous = synchronous != 0;
        let stream = self.streams.entry((kind, device)).and_modify(|stream| *stream += 1).or_default();
        let label = format!(
            "{kind_name}{}{}",
            device as i32,
            if kind_name == "CUDA" { format!("_{stream}") } else { String::new() }
        );
        let mut add = |label: &str| timeline.location(event.process, LocationKind::Thread, label);
        let location = add(&label);
        self.workers.insert(worker as u32, Worker { location, thread, synchronous });
        let driver = match self.threads.get(&thread) {
            _ if synchronous => (location, Role::Synchronous),
            Some(&known @ (_, Role::Driver)) => known,
            _ => (add(&format!("T{}", binding as i32)), Role::Driver),
        };
        self.threads.insert(thread, driver);
        driver.0
    }

    fn stop_thread(&mut self, event: &Event, thread: u64, timeline: &mut dyn Timeline) {
        let Some((location, _)) = self.threads.remove(&thread) else { return };
        self.workers.retain(|_, worker| {
            if worker.thread == thread && worker.location != location {
                stop(event.at.on(worker.location), self.paused, timeline);
            }
            worker.thread != thread
        });
        stop(event.at.on(location), self.paused, timeline);
    }

    fn locations(&self) -> Vec<Location> {
        let own_timelines = self.workers.values().filter(|worker| !worker.synchronous).map(|worker| worker.location);
        self.threads.values().map(|&(location, _)| location).chain(own_timelines).collect()
    }

    /// `starpu_fxt_stop_profiling` was called: nothing more is known of what is under way.
    fn pause(&mut self, at: At, timeline: &mut dyn Timeline) {
        if self.paused.is_some() {
            return;
        }
        let paused = timeline.state(&StateSpec::new("Recording paused", Class::Runtime).background());
        self.paused = Some(paused);
        self.has_gaps = true;
        for location in self.locations() {
            timeline.fact(at.on(location), Fact::TaskEnd { finished: true });
            while let Some(top) = timeline.top(location) {
                timeline.leave(at.on(location), top);
            }
            timeline.push(at.on(location), paused);
        }
    }

    fn resume(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.has_gaps = true;
        let Some(paused) = self.paused.take() else { return };
        for location in self.locations() {
            if timeline.top(location) == Some(paused) {
                timeline.leave(at.on(location), paused);
            }
        }
    }

    fn task_state(&mut self, event: &Event, params: &[u64], timeline: &mut dyn Timeline) -> State {
        let task = self.tasks.remove(&params[0]).unwrap_or_default();
        let own_name = (params.get(4) == Some(&1)).then(|| text_after(event, 5)).flatten();
        let name = if self.release == RELEASE_1_3 { own_name } else { task.name };
        *self.by_name.entry(name.filter(|name| !name.is_empty()).unwrap_or("unknown".into())).or_insert_with_key(
            |name| {
                let spec = StateSpec::new(name, Class::Work);
                timeline.state(&task.color.map_or(spec, |color| spec.color(color)))
            },
        )
    }
}

impl StarPu {
    fn change(&mut self, event: &Event, thread: u64, change: Change, timeline: &mut dyn Timeline) {
        let process = self.processes.of(event.process);
        let (at, role) = process.thread(event, thread, timeline);
        let sets_instead = process.release == RELEASE_1_3
            && role != Role::User
            && matches!(event.code, CALLBACK_BEGIN | CALLBACK_END | HYPERVISOR_BEGIN | HYPERVISOR_END);
        let state = |activity: Activity| self.activities[activity as usize];
        match change {
            Change::Set(_)
                if role == Role::User
                    || (role == Role::Synchronous && matches!(event.code, KERNEL_CALL_BEGIN | KERNEL_CALL_END)) => {}
            Change::Set(activity) => timeline.replace(at, state(activity)),
            Change::Push(activity) if sets_instead => timeline.replace(at, state(activity)),
            Change::Pop if sets_instead => timeline.replace(at, state(Activity::Overhead)),
            Change::Push(activity) => timeline.push(at, state(activity)),
            Change::Pop if process.has_gaps && timeline.top(at.location) == process.paused => {}
            Change::Pop => timeline.pop(at),
        }
        if matches!(event.code, WAIT_FOR_ONE_BEGIN | WAIT_FOR_ALL_BEGIN) {
            timeline.fact(at, Fact::TaskWait { descendants: event.code == WAIT_FOR_ALL_BEGIN });
        }
    }

    /// Gives `None` for an event that is too short.
    fn handle(&mut self, event: &Event, params: &[u64], timeline: &mut dyn Timeline) -> Option<()> {
        let process = self.processes.of(event.process);
        let whole = event.at.on(event.process);
        let [became_ready, taken, stolen, mark, remark, job, number, text] = self.names;
        let state = |activity: Activity| self.activities[activity as usize];
        let param = |index: usize| params.get(index).copied();
        match event.code {
            WORKER_STARTS => {
                let thread = process.start_worker(event, event.words()?, timeline);
                timeline.replace(event.at.on(thread), state(Activity::Initializing));
            }
            WORKER_READY => {
                if let Some((at, worker)) = process.worker(event, param(1)?, timeline) {
                    let (thread, _) = process.thread(event, worker.thread, timeline);
                    timeline.replace(thread, state(Activity::Overhead));
                    timeline.replace(at, state(Activity::Idle));
                }
            }
            WORKER_STOPPED => process.stop_thread(event, param(1)?, timeline),
            TASK_NAME if process.release != RELEASE_1_3 => {
                let name = text_after(event, 2)?;
                process.tasks.entry(param(0)?).or_default().name.get_or_insert(name);
            }
            TASK_COLOR => {
                process.tasks.entry(param(0)?).or_default().color = Some(param(1)? as u32).filter(|&color| color != 0)
            }
            TASK_DONE => drop(process.tasks.remove(&param(0)?)),
            TASK_SUBMITTED => {
                let (at, _) = process.thread(event, param(6)?, timeline);
                timeline.fact(at, Fact::TaskCreate { task: param(0)? });
            }
            TASK_STARTS => {
                if let Some((at, _)) = process.worker(event, param(2)?, timeline) {
                    let task = process.task_state(event, params, timeline);
                    timeline.replace(at, task);
                    timeline.fact(at, Fact::TaskBegin { task: params[0] });
                }
            }
            TASK_ENDS => {
                if let Some((at, worker)) = process.worker(event, param(3)?, timeline) {
                    timeline.fact(at, Fact::TaskEnd { finished: true });
                    timeline.replace(at, state(if worker.synchronous { Activity::Overhead } else { Activity::Idle }));
                }
            }
            WORKER_FETCHING_BEGIN | WORKER_FETCHING_END => {
                if let Some((at, _)) = process.worker(event, param(1)?, timeline) {
                    timeline.replace(
                        at,
                        state(if event.code == WORKER_FETCHING_BEGIN {
                            Activity::Fetching
                        } else {
                            Activity::Overhead
                        }),
                    );
                }
            }
            TASK_COUNTED => timeline.add(whole, self.submitted, 1.0),
            TASK_READY => {
                timeline.add(whole, self.ready, 1.0);
                timeline.instant(whole, became_ready, &[(job, param(0)?.into())]);
            }
            TASK_TAKEN => {
                timeline.add(whole, self.ready, -1.0);
                timeline.add(whole, self.submitted, -1.0);
                timeline.instant(whole, taken, &[(job, param(0)?.into())]);
            }
            WORK_STOLEN => {
                if let (Some(thief), Some(victim)) =
                    (process.worker(event, param(0)?, timeline), process.worker(event, param(1)?, timeline))
                {
                    timeline.arrow_begin(victim.0, stolen, 0);
                    timeline.arrow_end(thief.0, stolen, 0);
                }
            }
            USER_MARK => {
                let (at, role) = process.thread(event, param(1)?, timeline);
                timeline.instant(if role == Role::User { whole } else { at }, mark, &[(number, param(0)?.into())]);
            }
            USER_TEXT => {
                let words = text_after(event, 0)?;
                match words.as_str() {
                    "stop_profiling" => process.pause(event.at, timeline),
                    "start_profiling" => process.resume(event.at, timeline),
                    _ => {}
                }
                timeline.instant(whole, remark, &[(text, words.into())]);
            }
            COMMUNICATION_STARTS..=LAST_OF_MPI => process.transfers.handle(event, params, timeline)?,
            code => {
                if let Some((position, change)) = change_of(code) {
                    self.change(event, param(position)?, change, timeline);
                }
            }
        }
        Some(())
    }
}

impl Module for StarPu {
    fn describe() -> Description {
        let description = Description::new("starpu", "Workers, tasks and transfers of StarPU 1.3 and 1.4");
        description
            .claim(Containers::Fxt, WORKER_STARTS..=LAST_OF_RUNTIME)
            .claim(Containers::Fxt, COMMUNICATION_STARTS..=LAST_OF_MPI)
            .claim(Containers::Fxt, NEW_PROCESSOR..=NEW_PROCESSOR)
    }

    /// Nothing records the release, and it shows late. Until the first task, signs must do.
    fn probe(event: &Event, probe: &mut Probe) {
        let is_first = probe.dialect == 0;
        let words = event.payload.bytes.len() / usize::from(event.payload.word_size);
        if (COMMUNICATION_STARTS..=LAST_OF_MPI).contains(&event.code) {
            return mpi::probe(event, probe);
        } else if event.code == NEW_PROCESSOR || !(is_first || probe.wants_more) {
            return;
        } else if is_first && probe.rank.is_none() {
            probe.rank = probe.file_name.rsplit_once('_').and_then(|(_, rank)| rank.split('.').next()?.parse().ok());
        }
        probe.wants_more = event.code != TASK_STARTS;
        probe.dialect = match (event.code, event.params().word()) {
            (TASK_STARTS, _) if words > 4 => RELEASE_1_3,
            (TASK_STARTS | TASK_SOURCE_LINE | FIRST_OF_RELEASE_1_4..=LAST_OF_RUNTIME, _)
            | (WORKER_STARTS, Some(FIRST_WORKER_KIND)) => RELEASE_1_4,
            _ => probe.dialect.max(RELEASE_1_3),
        };
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let names = ["Task ready", "Task taken", "Work steal", "User mark", "User text", "job", "number", "text"];
        Self {
            activities: ACTIVITIES.iter().map(|&(name, class)| timeline.state(&StateSpec::new(name, class))).collect(),
            submitted: timeline.counter("Number of Submitted Uncompleted Tasks", ""),
            ready: timeline.counter("Number of Ready Tasks", ""),
            names: names.map(|name| timeline.name(name)),
            processes: PerLocation::default(),
        }
    }

    fn process_start(&mut self, process: &Process, timeline: &mut dyn Timeline) {
        self.processes.of(process.at.location).release = process.dialect;
        if process.dialect != 0 {
            timeline.set(process.at, self.submitted, 0.0);
            timeline.set(process.at, self.ready, 0.0);
        }
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.processes.of(at.location).transfers.end_barrier(at.time, timeline);
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let mut words = [0; MOST_PARAMS];
        let mut params = event.params();
        let count = words.iter_mut().map_while(|word| params.word().map(|value| *word = value)).count();
        self.handle(event, &words[..count], timeline).unwrap_or_else(|| timeline.short_event());
        Ok(())
    }
}
