//! The codes of EZTrace 0.8's `pthread` module. The first parameter is always the object's address.

use super::codes::*;
use crate::threading::HeldLocks;
use tracemill_sdk::*;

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
    fn lock(&mut self, code: u64, at: At, lock: u64, failed: bool, timeline: &mut dyn Timeline) {
        let LockStates { kind, waiting, held } = match code {
            SPIN_LOCK_BEGIN..=SPIN_TRYLOCK => self.spin,
            MUTEX_TRYLOCK_SUCCEEDED..=MUTEX_UNLOCK => self.mutex,
            READ_LOCK_BEGIN | READ_LOCK_END => self.read,
            _ => self.write,
        };
        match code {
            SPIN_LOCK_BEGIN | MUTEX_LOCK_BEGIN | READ_LOCK_BEGIN | WRITE_LOCK_BEGIN => {
                timeline.push(at, waiting);
                timeline.fact(at, Fact::LockWait { lock, kind });
            }
            SPIN_LOCK_END | MUTEX_LOCK_END | READ_LOCK_END | WRITE_LOCK_END => {
                if !failed {
                    self.held.acquire(timeline, at, lock, kind, held);
                }
                timeline.leave(at, waiting);
            }
            SPIN_TRYLOCK | MUTEX_TRYLOCK_SUCCEEDED if !failed => self.held.acquire(timeline, at, lock, kind, held),
            SPIN_UNLOCK | MUTEX_UNLOCK | RWLOCK_UNLOCK => self.held.release(timeline, at, lock, kind),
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
        let codes = [
            SEM_POST..=SEM_WAIT_END,
            SPIN_LOCK_BEGIN..=SPIN_TRYLOCK,
            MUTEX_TRYLOCK_SUCCEEDED..=MUTEX_TRYLOCK_FAILED,
            MUTEX_LOCK_BEGIN..=MUTEX_UNLOCK,
            COND_SIGNAL..=COND_WAIT_END,
            READ_LOCK_BEGIN..=RWLOCK_UNLOCK,
            PTHREAD_BARRIER_BEGIN..=PTHREAD_BARRIER_END,
        ];
        super::description("pthread", "Locks, conditions, semaphores and barriers, from EZTrace", codes)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let mut waiting = |call: &str, object: &str| {
            timeline.state(&StateSpec::new(call, Class::Wait).eztrace_name(&format!("Blocked on a {object}")))
        };
        let semaphore = waiting("sem_wait", "semaphore");
        let condition = waiting("pthread_cond_wait", "condition");
        let barrier = waiting("pthread_barrier_wait", "barrier");
        let locks = [
            (LockKind::Spinlock, "pthread_spin_lock"),
            (LockKind::Mutex, "pthread_mutex_lock"),
            (LockKind::Reading, "pthread_rwlock_rdlock"),
            (LockKind::ReadWrite, "pthread_rwlock_wrlock"),
        ];
        let [spin, mutex, read, write] =
            locks.map(|(kind, call)| (kind, waiting(call, kind.name()))).map(|(kind, waiting)| {
                let name = format!("{} held", kind.name());
                let eztrace_name = format!("Critical Section ({})", kind.name());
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
        let at = event.at;
        let code = event.code;
        let mut params = event.params();
        let mutex_follows = matches!(code, COND_WAIT_BEGIN | COND_WAIT_END);
        let object = params.word();
        let mutex = if mutex_follows { params.word() } else { Some(0) };
        let Some((object, mutex)) = object.zip(mutex) else {
            timeline.short_event();
            return Ok(());
        };
        let failed = code != MUTEX_TRYLOCK_SUCCEEDED && params.i32().is_some_and(|result| result != 0);
        match code {
            SEM_POST => self.signal(at, object, self.posted, timeline),
            SEM_WAIT_BEGIN => timeline.push(at, self.semaphore),
            SEM_WAIT_END => wake(at, object, LockKind::Semaphore, self.semaphore, failed, timeline),
            COND_SIGNAL => self.signal(at, object, self.signalled, timeline),
            COND_BROADCAST => self.signal(at, object, self.broadcast, timeline),
            COND_WAIT_BEGIN => {
                self.held.release(timeline, at, mutex, LockKind::Mutex);
                timeline.push(at, self.condition);
            }
            COND_WAIT_END => {
                wake(at, object, LockKind::Condition, self.condition, failed, timeline);
                self.held.acquire(timeline, at, mutex, LockKind::Mutex, self.mutex.held);
            }
            PTHREAD_BARRIER_BEGIN => {
                timeline.push(at, self.barrier);
                timeline.fact(at, Fact::Barrier { object });
            }
            PTHREAD_BARRIER_END => {
                timeline.fact(at, Fact::LockAcquire { lock: object, kind: LockKind::Barrier });
                timeline.leave(at, self.barrier);
            }
            _ => self.lock(code, at, object, failed, timeline),
        }
        Ok(())
    }
}
