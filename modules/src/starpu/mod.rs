//! StarPU 1.3 and 1.4: workers, tasks and the scheduler's counts.
//!
//! This file uses only the public interface, and also builds as a plugin. StarPU records no thread
//! with an event: a thread or a worker is one of the parameters. Its begins and ends are not
//! balanced, so most events replace a state and few push one.

use std::collections::BTreeMap;
use tracemill_sdk::Class::{Runtime, Wait, Work};
use tracemill_sdk::*;

const RELEASE_1_3: u64 = 13;
const RELEASE_1_4: u64 = 14;
const MOST_PARAMS: usize = 7;

macro_rules! activities {
    ($($activity:ident = $name:literal, $class:ident;)*) => {
        #[derive(Clone, Copy)]
        enum Activity {
            $($activity,)*
        }

        const ACTIVITIES: &[(&str, Class)] = &[$(($name, $class)),*];
    };
}

activities! {
    Idle = "Idle", Wait;
    Initializing = "Initializing", Runtime;
    Deinitializing = "Deinitializing", Runtime;
    Fetching = "FetchingInput", Runtime;
    Pushing = "PushingOutput", Runtime;
    Callback = "Callback", Work;
    Overhead = "Overhead", Runtime;
    Executing = "Executing", Work;
    Scheduling = "Scheduling", Runtime;
    Sleeping = "Sleeping", Wait;
    Progressing = "Progressing", Runtime;
    Unpartitioning = "Unpartitioning", Runtime;
    Hypervisor = "Hypervisor", Runtime;
    Building = "Building task", Runtime;
    Submitting = "Submitting task", Runtime;
    Throttling = "Throttling task submission", Wait;
    WaitingOne = "Waiting task", Wait;
    WaitingAll = "Waiting all tasks", Wait;
    ParallelSync = "Parallel sync", Wait;
}

#[derive(Clone, Copy)]
enum Change {
    Set(Activity),
    Push(Activity),
    Pop,
}

/// The position of the thread among the parameters, and what becomes of its state.
fn change_of(code: u64) -> Option<(usize, Change)> {
    use {Activity::*, Change::*};
    Some(match code {
        0x5116 => (0, Set(Deinitializing)),
        0x5107 => (1, Set(Fetching)),
        0x5109 => (1, Set(Pushing)),
        0x5137 => (1, Set(Progressing)),
        0x5154 => (1, Set(Unpartitioning)),
        0x5108 | 0x5110 | 0x5138 | 0x5155 => (1, Set(Overhead)),
        0x5164 => (0, Set(Scheduling)),
        0x5118 => (0, Set(Sleeping)),
        0x5168 => (0, Set(Executing)),
        0x5165 | 0x5119 | 0x5169 => (0, Set(Overhead)),
        0x5166 => (0, Push(Scheduling)),
        0x5123 => (1, Push(Callback)),
        0x5124 => (1, Pop),
        0x5160 => (0, Push(Hypervisor)),
        0x518a => (0, Push(ParallelSync)),
        0x5170 => (0, Push(Building)),
        0x516e => (0, Push(Submitting)),
        0x5180 => (0, Push(Throttling)),
        0x5178 => (1, Push(WaitingOne)),
        0x517a => (0, Push(WaitingAll)),
        0x5167 | 0x5161 | 0x518b | 0x5171 | 0x516f | 0x5181 | 0x5179 | 0x517b => (0, Pop),
        _ => return None,
    })
}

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
    names.get(kind.wrapping_sub(0x100) as usize).copied().filter(|name| !name.is_empty()).unwrap_or("worker")
}

fn text_after(event: &Event, words: usize) -> Option<String> {
    let mut params = event.params();
    (0..words).try_for_each(|_| params.word().map(drop))?;
    Some(params.text().into_owned())
}

/// Ends a worker or its thread. The state that was last set has no end of its own.
fn stop(at: At, timeline: &mut dyn Timeline) {
    if timeline.top(at.location).is_some() {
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
        let (kind_name, synchronous) = (kind_name(kind, self.release), synchronous != 0);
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
                stop(event.at.on(worker.location), timeline);
            }
            worker.thread != thread
        });
        stop(event.at.on(location), timeline);
    }

    fn task_state(&mut self, event: &Event, params: &[u64], timeline: &mut dyn Timeline) -> State {
        let task = self.tasks.remove(&params[0]).unwrap_or_default();
        let own_name = (params.get(4) == Some(&1)).then(|| text_after(event, 5)).flatten();
        let name = if self.release == RELEASE_1_3 { own_name } else { task.name };
        *self.by_name.entry(name.filter(|name| !name.is_empty()).unwrap_or("unknown".into())).or_insert_with_key(
            |name| {
                let spec = StateSpec::new(name, Work);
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
            && matches!(event.code, 0x5123 | 0x5124 | 0x5160 | 0x5161);
        let state = |activity: Activity| self.activities[activity as usize];
        match change {
            Change::Set(_)
                if role == Role::User || (role == Role::Synchronous && matches!(event.code, 0x5168 | 0x5169)) => {}
            Change::Set(activity) => timeline.replace(at, state(activity)),
            Change::Push(activity) if sets_instead => timeline.replace(at, state(activity)),
            Change::Pop if sets_instead => timeline.replace(at, state(Activity::Overhead)),
            Change::Push(activity) => timeline.push(at, state(activity)),
            Change::Pop => timeline.pop(at),
        }
        if matches!(event.code, 0x5178 | 0x517a) {
            timeline.fact(at, Fact::TaskWait { descendants: event.code == 0x517a });
        }
    }

    /// Gives `None` for an event that is too short.
    fn handle(&mut self, event: &Event, params: &[u64], timeline: &mut dyn Timeline) -> Option<()> {
        let (process, whole) = (self.processes.of(event.process), event.at.on(event.process));
        let [became_ready, taken, stolen, mark, remark, job, number, text] = self.names;
        let state = |activity: Activity| self.activities[activity as usize];
        let param = |index: usize| params.get(index).copied();
        match event.code {
            0x5100 => {
                let thread = process.start_worker(event, event.words()?, timeline);
                timeline.replace(event.at.on(thread), state(Activity::Initializing));
            }
            0x5101 => {
                if let Some((at, worker)) = process.worker(event, param(1)?, timeline) {
                    let (thread, _) = process.thread(event, worker.thread, timeline);
                    timeline.replace(thread, state(Activity::Overhead));
                    timeline.replace(at, state(Activity::Idle));
                }
            }
            0x5117 => process.stop_thread(event, param(1)?, timeline),
            0x512b if process.release != RELEASE_1_3 => {
                let name = text_after(event, 2)?;
                process.tasks.entry(param(0)?).or_default().name.get_or_insert(name);
            }
            0x512d => {
                process.tasks.entry(param(0)?).or_default().color = Some(param(1)? as u32).filter(|&color| color != 0)
            }
            0x5125 => drop(process.tasks.remove(&param(0)?)),
            0x511a => {
                let (at, _) = process.thread(event, param(6)?, timeline);
                timeline.fact(at, Fact::TaskCreate { task: param(0)? });
            }
            0x5102 => {
                if let Some((at, _)) = process.worker(event, param(2)?, timeline) {
                    let task = process.task_state(event, params, timeline);
                    timeline.replace(at, task);
                    timeline.fact(at, Fact::TaskBegin { task: params[0] });
                }
            }
            0x5103 => {
                if let Some((at, worker)) = process.worker(event, param(3)?, timeline) {
                    timeline.fact(at, Fact::TaskEnd { finished: true });
                    timeline.replace(at, state(if worker.synchronous { Activity::Overhead } else { Activity::Idle }));
                }
            }
            0x517e | 0x517f => {
                if let Some((at, _)) = process.worker(event, param(1)?, timeline) {
                    timeline
                        .replace(at, state(if event.code == 0x517e { Activity::Fetching } else { Activity::Overhead }));
                }
            }
            0x5106 => timeline.add(whole, self.submitted, 1.0),
            0x5104 => {
                timeline.add(whole, self.ready, 1.0);
                timeline.instant(whole, became_ready, &[(job, param(0)?.into())]);
            }
            0x5105 => {
                timeline.add(whole, self.ready, -1.0);
                timeline.add(whole, self.submitted, -1.0);
                timeline.instant(whole, taken, &[(job, param(0)?.into())]);
            }
            0x5115 => {
                if let (Some(thief), Some(victim)) =
                    (process.worker(event, param(0)?, timeline), process.worker(event, param(1)?, timeline))
                {
                    timeline.arrow_begin(victim.0, stolen, 0);
                    timeline.arrow_end(thief.0, stolen, 0);
                }
            }
            0x5139 => {
                let (at, role) = process.thread(event, param(1)?, timeline);
                timeline.instant(if role == Role::User { whole } else { at }, mark, &[(number, param(0)?.into())]);
            }
            0x513c => timeline.instant(whole, remark, &[(text, text_after(event, 0)?.into())]),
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
        let description = Description::new("starpu", "Workers and tasks of StarPU 1.3 and 1.4");
        description.claim(Containers::Fxt, 0x5100..=0x518c).claim(Containers::Fxt, 0xfff6..=0xfff6)
    }

    /// Nothing records the release, and it shows late. Until the first task, signs must do.
    fn probe(event: &Event, probe: &mut Probe) {
        let (is_first, words) = (probe.dialect == 0, event.payload.bytes.len() / usize::from(event.payload.word_size));
        if event.code == 0xfff6 || !(is_first || probe.wants_more) {
            return;
        } else if is_first {
            probe.rank = probe.file_name.rsplit_once('_').and_then(|(_, rank)| rank.split('.').next()?.parse().ok());
        }
        probe.wants_more = event.code != 0x5102;
        probe.dialect = match (event.code, event.params().word()) {
            (0x5102, _) if words > 4 => RELEASE_1_3,
            (0x5102 | 0x512f | 0x5186.., _) | (0x5100, Some(0x100)) => RELEASE_1_4,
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

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let (mut words, mut params) = ([0; MOST_PARAMS], event.params());
        let count = words.iter_mut().map_while(|word| params.word().map(|value| *word = value)).count();
        self.handle(event, &words[..count], timeline).unwrap_or_else(|| timeline.short_event());
        Ok(())
    }
}
