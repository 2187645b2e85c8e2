//! POSIX threads as `tracemill record` sees them: locks only while they are contended.

use super::frames::{Frame, Frames};
use super::sites::Sites;
use rustc_hash::FxHashMap;
use tracemill_codes::threads::*;
use tracemill_sdk::*;

#[derive(Clone, Copy)]
struct Wait {
    object: Object,
    address: u64,
    succeeds: bool,
    /// The kernel's id of a lock's holder when the wait began, and how many releases the process had seen by then.
    holder: u64,
    releases_before: u64,
}

#[derive(Default)]
struct Thread {
    kernel_id: u64,
    /// A signal handler can wait within a wait.
    waits: Vec<Wait>,
}

#[derive(Default)]
struct Process {
    pid: u64,
    exits_in_good_order: bool,
    by_kernel_id: FxHashMap<u64, Location>,
    /// The latest thread to have each `pthread_t`.
    by_handle: FxHashMap<u64, u64>,
    releases: u64,
    /// The count of releases at each lock's latest.
    last_releases: FxHashMap<u64, u64>,
}

#[derive(Default)]
pub struct Threads {
    processes: PerLocation<Process>,
    threads: PerLocation<Thread>,
    /// By function and [`Kind`].
    states: FxHashMap<(usize, Kind), State>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Wait,
    /// Nobody gave the signal, and the thread went on. That is a sleep.
    Sleep,
    /// Nobody gave the signal until the process was done.
    Idleness,
}

fn lock_kind(object: Object) -> Option<LockKind> {
    match object {
        Object::Mutex => Some(LockKind::Mutex),
        Object::ReadLock => Some(LockKind::Reading),
        Object::WriteLock => Some(LockKind::ReadWrite),
        _ => None,
    }
}

impl Threads {
    pub fn set_pid(&mut self, process: Location, pid: u64) {
        self.processes.of(process).pid = pid;
    }

    pub fn set_first_thread(&mut self, process: Location, thread: Location) {
        let pid = self.processes.of(process).pid;
        self.introduce(process, thread, pid);
    }

    pub fn expect_good_order(&mut self, process: Location) {
        self.processes.of(process).exits_in_good_order = true;
    }

    fn introduce(&mut self, process: Location, thread: Location, kernel_id: u64) {
        self.threads.of(thread).kernel_id = kernel_id;
        self.processes.of(process).by_kernel_id.insert(kernel_id, thread);
    }

    /// `None` if the event is too short, or names a function that we do not know.
    pub fn event(
        &mut self,
        event: &Event,
        frames: &mut Frames,
        sites: &Sites,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        match event.code as u32 {
            CREATE => timeline.fact(at, Fact::ThreadCreate { thread: event.params().word()? }),
            BEGIN => {
                let [thread, kernel_id, handle] = event.words()?;
                self.introduce(event.process, at.location, kernel_id);
                if thread != 0 {
                    self.processes.of(event.process).by_handle.insert(handle, thread);
                    timeline.fact(at, Fact::ThreadBegin { thread });
                }
            }
            WAIT => self.begin_wait(event, frames, sites, timeline)?,
            WAIT_END => self.end_wait(event.process, at, frames, timeline),
            RELEASE => {
                let [lock, held_as] = event.words()?;
                let object = [Object::Mutex, Object::ReadLock, Object::WriteLock]
                    .into_iter()
                    .find(|&object| object as u64 == held_as);
                let process = self.processes.of(event.process);
                process.releases += 1;
                process.last_releases.insert(lock, process.releases);
                timeline.fact(at, Fact::LockHeld { lock, kind: lock_kind(object?)? });
            }
            SIGNAL => {
                let [object, wakes_all] = event.words()?;
                timeline.fact(at, Fact::Signal { object, broadcast: wakes_all != 0 });
            }
            _ => {
                let [count, time] = event.words()?;
                for (name, unit, amount) in [("Short waits", "", count), ("Time in short waits", "ns", time)] {
                    let counter = timeline.counter(name, unit);
                    timeline.add(at, counter, amount as f64);
                }
            }
        }
        Some(())
    }

    fn begin_wait(
        &mut self,
        event: &Event,
        frames: &mut Frames,
        sites: &Sites,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        let [function, address, outcome, holder, site] = event.words()?;
        let &(name, object) = FUNCTIONS.get(function as usize)?;
        let process = self.processes.of(event.process);
        let kind = match (object, outcome) {
            (Object::Condition | Object::Semaphore, outcome::GAVE_UP) => Kind::Sleep,
            (Object::Condition | Object::Semaphore, outcome::PENDING) if process.exits_in_good_order => Kind::Idleness,
            _ => Kind::Wait,
        };
        // A thread that has only states in the background is left out of `explain`.
        let state = *self.states.entry((function as usize, kind)).or_insert_with(|| match kind {
            Kind::Wait => timeline.state(&StateSpec::new(name, Class::Wait)),
            Kind::Sleep => {
                timeline.state(&StateSpec::new(&format!("{name} (not signalled)"), Class::Work).background())
            }
            Kind::Idleness => timeline.state(&StateSpec::new(&format!("{name} (idle)"), Class::Wait).background()),
        });
        frames.enter(timeline, at, Frame::Blocked, state);
        let succeeds = outcome == outcome::SUCCESS;
        self.threads.of(at.location).waits.push(Wait {
            object,
            address,
            succeeds,
            holder,
            releases_before: process.releases,
        });

        if let Some(kind) = lock_kind(object) {
            if let Some(name) = sites.name(site).map(|name| timeline.name(name)) {
                timeline.fact(at, Fact::LockName { lock: address, kind, name });
            }
            timeline.fact(at, Fact::LockContended { lock: address, kind });
        } else if object == Object::Barrier {
            timeline.fact(at, Fact::Barrier { object: address });
        } else if let Some(&primary) = process.by_kernel_id.get(&process.pid).filter(|_| kind == Kind::Idleness) {
            timeline.fact(at, Fact::Idle { primary });
        }
        Some(())
    }

    fn end_wait(&mut self, process: Location, at: At, frames: &mut Frames, timeline: &mut dyn Timeline) {
        if let Some(wait) = self.threads.of(at.location).waits.pop() {
            self.name_holder(process, at, wait, timeline);
            let lock = wait.address;
            match wait.object {
                _ if !wait.succeeds => {}
                Object::Condition => {
                    timeline.fact(at, Fact::Woken { object: lock });
                    timeline.fact(at, Fact::LockAcquire { lock, kind: LockKind::Condition });
                }
                Object::Semaphore => timeline.fact(at, Fact::Woken { object: lock }),
                Object::Barrier => timeline.fact(at, Fact::LockAcquire { lock, kind: LockKind::Barrier }),
                Object::Thread => {
                    if let Some(thread) = self.processes.of(process).by_handle.remove(&wait.address) {
                        timeline.fact(at, Fact::ThreadJoin { thread });
                    }
                }
                object => {
                    lock_kind(object).into_iter().for_each(|kind| timeline.fact(at, Fact::LockAcquire { lock, kind }))
                }
            }
        }
        frames.leave(timeline, at, Frame::Blocked);
    }

    /// If no release was recorded during a wait, the lock is still with the thread that had it at the start.
    fn name_holder(&mut self, process: Location, at: At, wait: Wait, timeline: &mut dyn Timeline) {
        let process = self.processes.of(process);
        let was_released = process.last_releases.get(&wait.address).is_some_and(|&last| last > wait.releases_before);
        if let Some(&holder) = process.by_kernel_id.get(&wait.holder).filter(|_| wait.holder != 0 && !was_released) {
            let kind = if wait.object == Object::Mutex { LockKind::Mutex } else { LockKind::ReadWrite };
            timeline.fact(at.on(holder), Fact::LockHeld { lock: wait.address, kind });
        }
    }

    /// A thread that is cancelled, or whose process exits, ends within its wait.
    pub fn end_thread(&mut self, process: Location, at: At, frames: Option<&mut Frames>, timeline: &mut dyn Timeline) {
        let Thread { waits, .. } = std::mem::take(self.threads.of(at.location));
        for &wait in &waits {
            self.name_holder(process, at, wait, timeline);
        }
        if let Some(frames) = frames {
            waits.iter().for_each(|_| frames.leave(timeline, at, Frame::Blocked));
        }
    }

    /// For a thread that ends before its process does.
    pub fn forget_thread(&mut self, process: Location, thread: Location) {
        self.processes.of(process).by_kernel_id.remove(&self.threads.of(thread).kernel_id);
    }

    pub fn end_process(&mut self, process: Location) {
        *self.processes.of(process) = Process::default();
    }
}
