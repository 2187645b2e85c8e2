//! The codes of EZTrace 0.8's `omp` module.

mod regions;

use crate::threading::{HeldLocks, States};
use regions::Regions;
use tracemill_sdk::*;

const MODULE: u64 = 0x01_0000;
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
            0x10 => states.atomic,
            0x20 => states.barrier,
            0x30 => states.flush,
            0x50 => states.for_loop,
            0x60 => states.master,
            0x80 => states.sections,
            0x82 => states.section,
            0x90 => states.single,
            0x92 => states.single_body,
            0xa0 => states.workshare,
            0xb0 => states.task,
            0xb4 => states.untied_task,
            0xb2 | 0xb6 => states.task_creation,
            0xb8 => states.task_wait,
            _ => return None,
        })
    }

    #[inline(never)]
    fn construct(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) {
        let (at, Some(state)) = (event.at, self.plain_state(number & !1)) else { return };
        if number & 1 == 1 {
            timeline.leave(at, state);
        } else {
            timeline.push(at, state);
        }
        let tasks = self.tasks.of(event.process);
        let fact = match number {
            0x20 => self.regions.fork_join.current_team(at.location).map(|team| Fact::TeamBarrier { team }),
            0xb2 | 0xb6 => {
                tasks.created += 1;
                Some(Fact::TaskCreate { task: tasks.created })
            }
            0xb0 | 0xb4 => {
                tasks.begun += 1;
                Some(Fact::TaskBegin { task: tasks.begun })
            }
            0xb1 | 0xb5 => Some(Fact::TaskEnd { finished: true }),
            0xb8 => Some(Fact::TaskWait { descendants: false }),
            _ => None,
        };
        fact.into_iter().for_each(|fact| timeline.fact(at, fact));
    }

    #[inline(never)]
    fn lock(&mut self, number: u64, event: &Event, timeline: &mut dyn Timeline) {
        let (at, Some([lock])) = (event.at, event.words()) else { return timeline.short_event() };
        let (kind, waiting, held) = match number {
            ..0x110 => (LockKind::Lock, self.states.lock_wait, self.states.lock_held),
            _ => (LockKind::NestedLock, self.states.nested_lock_wait, self.states.nested_lock_held),
        };
        match number & 0xf {
            1 => {
                timeline.push(at, waiting);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            2 => {
                self.held.acquire(timeline, at, lock, kind, held);
                timeline.leave(at, waiting);
            }
            3 => self.held.acquire(timeline, at, lock, kind, held),
            _ => self.held.release(timeline, at, lock, kind),
        }
    }
}

impl Module for OpenMp {
    fn describe() -> Description {
        let numbers = [
            (0x01, 0x07),
            (0x10, 0x11),
            (0x20, 0x21),
            (0x30, 0x31),
            (0x40, 0x43),
            (0x50, 0x51),
            (0x60, 0x61),
            (0x70, 0x73),
            (0x80, 0x83),
            (0x90, 0x93),
            (0xa0, 0xa1),
            (0xb0, 0xba),
            (0x101, 0x104),
            (0x111, 0x114),
            (0xffff, 0xffff),
        ];
        super::description("openmp", "OpenMP regions, constructs, tasks and locks, from EZTrace", MODULE, &numbers)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let states = States::declare(timeline);
        Self { states, regions: Regions::new(&states), held: HeldLocks::default(), tasks: PerLocation::default() }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let (at, (lock, kind)) = (event.at, CRITICAL);
        match event.code - MODULE {
            0x01 => self.regions.start(event, timeline),
            0x02 => self.regions.enter(event, timeline),
            0x03 => self.regions.finish(event, timeline),
            0x04 => self.regions.end(event, timeline),
            0x05 | 0x40 => {
                timeline.push(at, self.states.critical_wait);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            0x06 | 0x42 => {
                timeline.fact(at, Fact::LockAcquire { lock, kind });
                timeline.leave(at, self.states.critical_wait);
                timeline.push(at, self.states.critical);
            }
            0x07 | 0x43 => {
                timeline.leave(at, self.states.critical);
                timeline.fact(at, Fact::LockRelease { lock, kind });
            }
            0x70 => self.regions.source_begin(event, timeline),
            0x71 => self.regions.source_end(event, timeline),
            0x72 => self.regions.source_fork(event, timeline),
            0x73 => self.regions.source_join(event, timeline),
            number @ 0x101..=0x114 => self.lock(number, event, timeline),
            number => self.construct(number, event, timeline),
        }
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.regions.end_process(timeline, at.location);
    }
}
