//! The codes of EZTrace 0.8's `omp` module.

mod regions;

use super::codes::*;
use crate::threading::{HeldLocks, States};
use regions::Regions;
use tracemill_sdk::*;

/// EZTrace does not record which critical section is entered.
const CRITICAL: (u64, LockKind) = (0, LockKind::Critical);

/// Tasks have no ids here, so they are taken to start in the order of their creation.
#[derive(Default)]
struct TaskCount {
    created: u64,
    begun: u64,
}

pub struct OpenMp {
    states: States,
    regions: Regions,
    held: HeldLocks,
    tasks: PerLocation<TaskCount>,
}

impl OpenMp {
    /// The state of a construct that only has a begin and an end.
    fn plain_state(&self, begin: u64) -> Option<State> {
        let states = &self.states;
        Some(match begin {
            POMP_ATOMIC_BEGIN => states.atomic,
            POMP_BARRIER_BEGIN => states.barrier,
            POMP_FLUSH_BEGIN => states.flush,
            POMP_LOOP_BEGIN => states.for_loop,
            POMP_MASTER_BEGIN => states.master,
            POMP_SECTIONS_BEGIN => states.sections,
            POMP_SECTION_BEGIN => states.section,
            POMP_SINGLE_BEGIN => states.single,
            POMP_SINGLE_BODY_BEGIN => states.single_body,
            POMP_WORKSHARE_BEGIN => states.workshare,
            POMP_TASK_BEGIN => states.task,
            POMP_UNTIED_TASK_BEGIN => states.untied_task,
            POMP_TASK_CREATION_BEGIN | POMP_UNTIED_TASK_CREATION_BEGIN => states.task_creation,
            POMP_TASK_WAIT_BEGIN => states.task_wait,
            _ => return None,
        })
    }

    #[inline(never)]
    fn construct(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) {
        let at = event.at;
        let Some(state) = self.plain_state(code & !1) else { return };
        if code & 1 == 1 {
            timeline.leave(at, state);
        } else {
            timeline.push(at, state);
        }
        let tasks = self.tasks.of(event.process);
        let fact = match code {
            POMP_BARRIER_BEGIN => {
                self.regions.fork_join.current_team(at.location).map(|team| Fact::TeamBarrier { team })
            }
            POMP_TASK_CREATION_BEGIN | POMP_UNTIED_TASK_CREATION_BEGIN => {
                tasks.created += 1;
                Some(Fact::TaskCreate { task: tasks.created })
            }
            POMP_TASK_BEGIN | POMP_UNTIED_TASK_BEGIN => {
                tasks.begun += 1;
                Some(Fact::TaskBegin { task: tasks.begun })
            }
            POMP_TASK_END | POMP_UNTIED_TASK_END => Some(Fact::TaskEnd { finished: true }),
            POMP_TASK_WAIT_BEGIN => Some(Fact::TaskWait { descendants: false }),
            _ => None,
        };
        fact.into_iter().for_each(|fact| timeline.fact(at, fact));
    }

    #[inline(never)]
    fn lock(&mut self, code: u64, event: &Event, timeline: &mut dyn Timeline) {
        let at = event.at;
        let Some([lock]) = event.words() else { return timeline.short_event() };
        let (kind, waiting, held) = match code {
            POMP_LOCK_WAIT..=POMP_LOCK_RELEASED => (LockKind::Lock, self.states.lock_wait, self.states.lock_held),
            _ => (LockKind::NestedLock, self.states.nested_lock_wait, self.states.nested_lock_held),
        };
        match code {
            POMP_LOCK_WAIT | POMP_NESTED_LOCK_WAIT => {
                timeline.push(at, waiting);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            POMP_LOCK_ACQUIRED | POMP_NESTED_LOCK_ACQUIRED => {
                self.held.acquire(timeline, at, lock, kind, held);
                timeline.leave(at, waiting);
            }
            POMP_LOCK_TESTED | POMP_NESTED_LOCK_TESTED => self.held.acquire(timeline, at, lock, kind, held),
            _ => self.held.release(timeline, at, lock, kind),
        }
    }
}

impl Module for OpenMp {
    fn describe() -> Description {
        let codes = [
            OMP_REGION_START..=OMP_CRITICAL_LEAVE,
            POMP_ATOMIC_BEGIN..=POMP_ATOMIC_END,
            POMP_BARRIER_BEGIN..=POMP_BARRIER_END,
            POMP_FLUSH_BEGIN..=POMP_FLUSH_END,
            POMP_CRITICAL_WAIT..=POMP_CRITICAL_LEAVE,
            POMP_LOOP_BEGIN..=POMP_LOOP_END,
            POMP_MASTER_BEGIN..=POMP_MASTER_END,
            POMP_PARALLEL_BEGIN..=POMP_JOIN,
            POMP_SECTIONS_BEGIN..=POMP_SECTION_END,
            POMP_SINGLE_BEGIN..=POMP_SINGLE_BODY_END,
            POMP_WORKSHARE_BEGIN..=POMP_WORKSHARE_END,
            POMP_TASK_BEGIN..=POMP_TASK_INFO,
            POMP_LOCK_WAIT..=POMP_LOCK_RELEASED,
            POMP_NESTED_LOCK_WAIT..=POMP_NESTED_LOCK_RELEASED,
            OMP_FINALIZE..=OMP_FINALIZE,
        ];
        super::description("openmp", "OpenMP regions, constructs, tasks and locks, from EZTrace", codes)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let states = States::declare(timeline);
        Self { states, regions: Regions::new(&states), held: HeldLocks::default(), tasks: PerLocation::default() }
    }

    #[inline(always)]
    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let at = event.at;
        let (lock, kind) = CRITICAL;
        match event.code {
            OMP_REGION_START => self.regions.start(event, timeline),
            OMP_MEMBER_ENTERS => self.regions.enter(event, timeline),
            OMP_MEMBER_FINISHES => self.regions.finish(event, timeline),
            OMP_REGION_END => self.regions.end(event, timeline),
            OMP_CRITICAL_WAIT | POMP_CRITICAL_WAIT => {
                timeline.push(at, self.states.critical_wait);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            OMP_CRITICAL_ENTER | POMP_CRITICAL_ENTER => {
                timeline.fact(at, Fact::LockAcquire { lock, kind });
                timeline.leave(at, self.states.critical_wait);
                timeline.push(at, self.states.critical);
            }
            OMP_CRITICAL_LEAVE | POMP_CRITICAL_LEAVE => {
                timeline.leave(at, self.states.critical);
                timeline.fact(at, Fact::LockRelease { lock, kind });
            }
            POMP_PARALLEL_BEGIN => self.regions.source_begin(event, timeline),
            POMP_PARALLEL_END => self.regions.source_end(event, timeline),
            POMP_FORK => self.regions.source_fork(event, timeline),
            POMP_JOIN => self.regions.source_join(event, timeline),
            code @ POMP_LOCK_WAIT..=POMP_NESTED_LOCK_RELEASED => self.lock(code, event, timeline),
            code => self.construct(code, event, timeline),
        }
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.regions.end_process(timeline, at.location);
    }

    fn needs_whole_run(&self) -> bool {
        self.regions.has_named_any()
    }
}
