//! OpenMP as `tracemill record` sees it, in libgomp or in LLVM's runtime.

use super::frames::{Frame, Frames};
use super::sites::Sites;
use crate::threading::{self, ForkJoin, HeldLocks, States};
use rustc_hash::FxHashMap;
use tracemill_codes::openmp::*;
use tracemill_sdk::*;

#[derive(Default)]
struct Thread {
    /// The word of the recorded lock that it named last, and of the counted one.
    lock: Option<u64>,
    counted_lock: Option<u64>,
    /// Implicit and explicit, outermost first. An explicit one has its state.
    tasks: Vec<(u64, Option<State>)>,
}

struct Fork {
    primary: Location,
    region: State,
    path: Option<Stack>,
}

/// A process, and an id that means something in it.
type Key = (Location, u64);

pub struct OpenMp {
    states: States,
    task_group_wait: State,
    dependence_wait: State,
    ordered: State,
    ordered_wait: State,
    atomic_wait: State,
    name_argument: Name,
    fork_join: ForkJoin,
    held: HeldLocks,
    threads: PerLocation<Thread>,
    forks: FxHashMap<Key, Fork>,
    tasks_to_run: FxHashMap<Key, State>,
    running_tasks: FxHashMap<Key, Location>,
    section_holders: FxHashMap<(Key, LockKind), Option<Location>>,
}

impl OpenMp {
    pub fn new(timeline: &mut dyn Timeline) -> Self {
        let states = States::declare(timeline);
        let mut state = |name, class| timeline.state(&StateSpec::new(name, class));
        Self {
            task_group_wait: state("OpenMP task group wait", Class::Wait),
            dependence_wait: state("OpenMP dependence wait", Class::Wait),
            ordered: state("OpenMP ordered", Class::Work),
            ordered_wait: state("OpenMP ordered wait", Class::Wait),
            atomic_wait: state("OpenMP atomic wait", Class::Wait),
            name_argument: timeline.name("name"),
            fork_join: ForkJoin::new(&states),
            states,
            held: HeldLocks::default(),
            threads: PerLocation::default(),
            forks: FxHashMap::default(),
            tasks_to_run: FxHashMap::default(),
            running_tasks: FxHashMap::default(),
            section_holders: FxHashMap::default(),
        }
    }

    /// `None` if the event is too short, or its kind is none that we know.
    pub fn event(
        &mut self,
        event: &Event,
        frames: &mut Frames,
        sites: &mut Sites,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        let process = event.process;
        match event.code as u32 {
            FORK => {
                let [team, site] = event.words()?;
                let region = sites.state(site, threading::region("OpenMP region"), timeline);
                let path = frames.path.current(timeline);
                path.into_iter().for_each(|stack| timeline.fact(at, Fact::CalledFrom { stack }));
                self.forks.insert((process, team), Fork { primary: at.location, region, path });
                self.fork_join.fork(timeline, process, at, team, region);
            }
            BODY_BEGIN => {
                let [team, member, size, task] = event.words()?;
                self.fork_join.begin(timeline, process, at, team, Some(member as u32), size as u32);
                frames.note(Frame::Body, None);
                if let Some(&Fork { region, path: Some(path), .. }) = self.forks.get(&(process, team)) {
                    frames.path.begin_body(timeline, path, region);
                }
                self.start_task(event, task, None);
            }
            BODY_END => {
                frames.leave(timeline, at, Frame::Body);
                self.stop_task(event);
                frames.path.end_body(timeline, at);
                self.fork_join.end(timeline, process, at);
            }
            JOIN => {
                let [team] = event.words()?;
                self.forks.remove(&(process, team));
                frames.path.join();
                self.fork_join.join(timeline, process, at, team);
            }
            WORK_BEGIN => {
                let state = match event.words()? {
                    [LOOP] => self.states.for_loop,
                    [SECTIONS] => self.states.section,
                    [SINGLE] => self.states.single_body,
                    [tracemill_codes::VOID] => return Some(()),
                    _ => return None,
                };
                frames.leave_work(timeline, at);
                frames.enter(timeline, at, Frame::Work, state);
            }
            WORK_END => frames.leave_work(timeline, at),
            WAIT_BEGIN => self.wait(at, event.params().word()?, frames, timeline)?,
            WAIT_END => frames.leave(timeline, at, Frame::Wait),
            LOCK_WAIT..=LOCK_RELEASED | LOCK_CONTENDED..=LOCK_HELD => {
                self.lock_event(event, frames, sites, timeline)?
            }
            TASK_CREATE => {
                let [task] = event.words()?;
                let state = self.create_task(event, sites, timeline)?;
                self.tasks_to_run.insert((process, task), state);
            }
            TASK_BEGIN => {
                let [task] = event.words()?;
                let state = self.tasks_to_run.remove(&(process, task)).unwrap_or(self.states.task);
                self.begin_task(event, task, state, frames, timeline);
            }
            TASK_APPEARS => {
                let [task] = event.words()?;
                let state = if task == SHORT_TASKS {
                    timeline.state(&StateSpec::new("OpenMP short tasks", Class::Work))
                } else {
                    self.create_task(event, sites, timeline)?
                };
                self.begin_task(event, task, state, frames, timeline);
            }
            TASK_END => {
                let finished = event.params().word()? != 0;
                if let Some((task, Some(state))) = self.stop_task(event).filter(|_| !finished) {
                    self.tasks_to_run.insert((process, task), state);
                }
                timeline.fact(at, Fact::TaskEnd { finished });
                frames.leave(timeline, at, Frame::Task);
                frames.path.end_task();
            }
            // The wait at a group's end is taken to be for all the task's descendants.
            _ => {}
        }
        Some(())
    }

    /// Gives the state in which the task will run.
    fn create_task(&mut self, event: &Event, sites: &mut Sites, timeline: &mut dyn Timeline) -> Option<State> {
        let Event { at, process, .. } = *event;
        let [task, parent, site] = event.words()?;
        let like = StateSpec::new("OpenMP task", Class::Work).eztrace_name("GOMP_Task");
        let state = sites.state(site, like, timeline);
        // The tasks of a loop are first seen on the thread that runs them. Parent 0 is none.
        let creator = self.running_tasks.get(&(process, parent)).copied().filter(|_| parent != 0);
        timeline.fact(at.on(creator.unwrap_or(at.location)), Fact::TaskCreate { task });
        Some(state)
    }

    fn begin_task(&mut self, event: &Event, task: u64, state: State, frames: &mut Frames, timeline: &mut dyn Timeline) {
        self.start_task(event, task, Some(state));
        frames.path.begin_task(timeline, event.at, state);
        frames.enter(timeline, event.at, Frame::Task, state);
        timeline.fact(event.at, Fact::TaskBegin { task });
    }

    fn start_task(&mut self, event: &Event, task: u64, state: Option<State>) {
        self.threads.of(event.at.location).tasks.push((task, state));
        self.running_tasks.insert((event.process, task), event.at.location);
    }

    fn stop_task(&mut self, event: &Event) -> Option<(u64, Option<State>)> {
        let stopped = self.threads.of(event.at.location).tasks.pop()?;
        self.running_tasks.remove(&(event.process, stopped.0));
        Some(stopped)
    }

    fn wait(&mut self, at: At, kind: u64, frames: &mut Frames, timeline: &mut dyn Timeline) -> Option<()> {
        let (state, fact) = match kind {
            BARRIER => {
                frames.leave_work(timeline, at);
                (self.states.barrier, self.fork_join.current_team(at.location).map(|team| Fact::TeamBarrier { team }))
            }
            TASKWAIT => (self.states.task_wait, Some(Fact::TaskWait { descendants: false })),
            TASKGROUP => (self.task_group_wait, Some(Fact::TaskWait { descendants: true })),
            DEPENDENCE => (self.dependence_wait, None),
            _ => return None,
        };
        frames.enter(timeline, at, Frame::Wait, state);
        if let Some(fact) = fact {
            timeline.fact(at, fact);
        }
        Some(())
    }

    fn lock_event(
        &mut self,
        event: &Event,
        frames: &mut Frames,
        sites: &Sites,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        let code = event.code as u32;
        let states = self.states;
        let thread = self.threads.of(at.location);
        let named = if code >= LOCK_CONTENDED { &mut thread.counted_lock } else { &mut thread.lock };
        let word = *named.insert(event.params().word().filter(|_| code != LOCK_ACQUIRED).or(*named)?);
        let (kind, mut lock) = lock_parts(word);
        let mut name = None;
        let (kind, waiting, holding) = match kind {
            LOCK => (LockKind::Lock, states.lock_wait, states.lock_held),
            NEST_LOCK => (LockKind::NestedLock, states.nested_lock_wait, states.nested_lock_held),
            ATOMIC => (LockKind::Atomic, self.atomic_wait, states.atomic),
            CRITICAL => {
                (lock, name) = sites.critical_section(lock);
                (LockKind::Critical, states.critical_wait, states.critical)
            }
            ORDERED => {
                let team = self.fork_join.current_team(at.location);
                let primary = team.and_then(|team| self.forks.get(&(event.process, team)));
                lock = primary.map_or(at.location, |fork| fork.primary).index() as u64;
                (LockKind::Ordered, self.ordered_wait, self.ordered)
            }
            _ => return None,
        };
        let is_section = !matches!(kind, LockKind::Lock | LockKind::NestedLock);
        let key = ((event.process, lock), kind);
        match code {
            LOCK_WAIT => {
                frames.enter(timeline, at, Frame::LockWait, waiting);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            LOCK_CONTENDED => {
                frames.enter(timeline, at, Frame::LockWait, waiting);
                if let Some(name) = name.map(|name| timeline.name(name)) {
                    timeline.fact(at, Fact::LockName { lock, kind, name });
                }
                timeline.fact(at, Fact::LockContended { lock, kind });
            }
            LOCK_OBTAINED => {
                timeline.fact(at, Fact::LockAcquire { lock, kind });
                frames.leave(timeline, at, Frame::LockWait);
            }
            LOCK_HELD => timeline.fact(at, Fact::LockHeld { lock, kind }),
            LOCK_ACQUIRED if is_section => {
                // LLVM's runtime reports a release after it, so the next holder can come first.
                match self.section_holders.insert(key, Some(at.location)) {
                    Some(Some(former)) => timeline.fact(at.on(former), Fact::LockRelease { lock, kind }),
                    Some(None) => {}
                    None => {
                        if let Some(name) = name.map(|name| timeline.name(name)) {
                            timeline.fact(at, Fact::LockName { lock, kind, name });
                        }
                    }
                }
                timeline.fact(at, Fact::LockAcquire { lock, kind });
                frames.leave(timeline, at, Frame::LockWait);
                frames.note(Frame::Section, Some(holding));
                timeline.push_with(at, holding, name.map(|name| (self.name_argument, name.into())).as_slice());
            }
            LOCK_ACQUIRED => {
                self.held.acquire(timeline, at, lock, kind, holding);
                frames.leave(timeline, at, Frame::LockWait);
            }
            _ if is_section => {
                if self
                    .section_holders
                    .get_mut(&key)
                    .and_then(|holder| holder.take_if(|holder| *holder == at.location))
                    .is_some()
                {
                    timeline.fact(at, Fact::LockRelease { lock, kind });
                }
                frames.leave(timeline, at, Frame::Section);
            }
            _ => self.held.release(timeline, at, lock, kind),
        }
        Some(())
    }
}
