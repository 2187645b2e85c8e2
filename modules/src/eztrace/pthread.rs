//! The codes of EZTrace 0.8's `pthread` module. The first parameter is always the object's address.

use crate::threading::HeldLocks;
use tracemill_sdk::*;

const MODULE: u64 = 0x02_0000;

#[derive(Clone, Copy)]
struct LockStates {
    kind: LockKind,
    waiting: State,
    held: State,
}

pub struct Pthread {
    spin: LockStates,
    mutex: LockStates,
    read: LockStates,
    write: LockStates,
    semaphore: State,
    condition: State,
    barrier: State,
    posted: Name,
    signalled: Name,
    broadcast: Name,
    object: Name,
    held: HeldLocks,
}

impl Pthread {
    fn lock(&mut self, number: u64, at: At, lock: u64, failed: bool, timeline: &mut dyn Timeline) {
        let LockStates { kind, waiting, held } = match number {
            ..0x30 => self.spin,
            0x30..0x40 => self.mutex,
            0x50 | 0x51 => self.read,
            _ => self.write,
        };
        match number {
            0x20 | 0x33 | 0x50 | 0x52 => {
                timeline.push(at, waiting);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            0x21 | 0x34 | 0x51 | 0x53 => {
                if !failed {
                    self.held.acquire(timeline, at, lock, kind, held);
                }
                timeline.leave(at, waiting);
            }
            0x23 | 0x30 if !failed => self.held.acquire(timeline, at, lock, kind, held),
            0x22 | 0x35 | 0x54 => self.held.release(timeline, at, lock, kind),
            _ => {}
        }
    }

    fn signal(&self, at: At, object: u64, name: Name, timeline: &mut dyn Timeline) {
        timeline.instant(at, name, &[(self.object, format!("{object:#x}").into())]);
        timeline.fact(at, Fact::Signal { object, broadcast: name == self.broadcast });
    }
}

/// Ends a wait for a signal. One that failed or timed out was ended by nobody.
fn wake(at: At, object: u64, kind: LockKind, waiting: State, failed: bool, timeline: &mut dyn Timeline) {
    if !failed {
        timeline.fact(at, Fact::Woken { object });
        timeline.fact(at, Fact::LockAcquire { lock: object, kind });
    }
    timeline.leave(at, waiting);
}

impl Module for Pthread {
    fn describe() -> Description {
        let numbers =
            [(0x10, 0x12), (0x20, 0x23), (0x30, 0x31), (0x33, 0x35), (0x40, 0x43), (0x50, 0x54), (0x60, 0x61)];
        super::description("pthread", "Locks, conditions, semaphores and barriers, from EZTrace", MODULE, &numbers)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let mut waiting = |call: &str, object: &str| {
            timeline.state(&StateSpec::new(call, Class::Wait).eztrace_name(&format!("Blocked on a {object}")))
        };
        let (semaphore, condition) = (waiting("sem_wait", "semaphore"), waiting("pthread_cond_wait", "condition"));
        let barrier = waiting("pthread_barrier_wait", "barrier");
        let locks = [
            (LockKind::Spinlock, "pthread_spin_lock"),
            (LockKind::Mutex, "pthread_mutex_lock"),
            (LockKind::ReadWrite, "pthread_rwlock_rdlock"),
            (LockKind::ReadWrite, "pthread_rwlock_wrlock"),
        ];
        let [spin, mutex, read, write] =
            locks.map(|(kind, call)| (kind, waiting(call, kind.name()))).map(|(kind, waiting)| {
                let (name, eztrace_name) =
                    (format!("{} held", kind.name()), format!("Critical Section ({})", kind.name()));
                LockStates {
                    kind,
                    waiting,
                    held: timeline.state(&StateSpec::new(&name, Class::Work).eztrace_name(&eztrace_name)),
                }
            });
        let names = ["sem_post", "pthread_cond_signal", "pthread_cond_broadcast", "object"];
        let [posted, signalled, broadcast, object] = names.map(|name| timeline.name(name));
        let held = HeldLocks::default();
        Self { spin, mutex, read, write, semaphore, condition, barrier, posted, signalled, broadcast, object, held }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let (at, number, mut params) = (event.at, event.code - MODULE, event.params());
        let mutex_follows = matches!(number, 0x42 | 0x43);
        let (Some(object), Some(mutex)) = (params.word(), if mutex_follows { params.word() } else { Some(0) }) else {
            timeline.short_event();
            return Ok(());
        };
        let failed = number != 0x30 && params.i32().is_some_and(|result| result != 0);
        match number {
            0x10 => self.signal(at, object, self.posted, timeline),
            0x11 => timeline.push(at, self.semaphore),
            0x12 => wake(at, object, LockKind::Semaphore, self.semaphore, failed, timeline),
            0x40 => self.signal(at, object, self.signalled, timeline),
            0x41 => self.signal(at, object, self.broadcast, timeline),
            0x42 => {
                self.held.release(timeline, at, mutex, LockKind::Mutex);
                timeline.push(at, self.condition);
            }
            0x43 => {
                wake(at, object, LockKind::Condition, self.condition, failed, timeline);
                self.held.acquire(timeline, at, mutex, LockKind::Mutex, self.mutex.held);
            }
            0x60 => {
                timeline.push(at, self.barrier);
                timeline.fact(at, Fact::Barrier { object });
            }
            0x61 => {
                timeline.fact(at, Fact::LockAcquire { lock: object, kind: LockKind::Barrier });
                timeline.leave(at, self.barrier);
            }
            _ => self.lock(number, at, object, failed, timeline),
        }
        Ok(())
    }
}
