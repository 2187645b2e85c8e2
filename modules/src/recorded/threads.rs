//! POSIX threads and futexes as `tracemill record` sees them: locks only while they are contended.

use super::frames::{Frame, Frames};
use super::processes::{Lineage, Shared};
use super::sites::Sites;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use tracemill_codes::threads::*;
use tracemill_sdk::*;

/// Some threads that are named never tell us who they are, such as those of a runtime.
const MOST_EARLY_NAMES: usize = 4096;

#[derive(Clone, Copy)]
struct Wait {
    object: Object,
    address: u64,
    succeeds: bool,
    /// What all processes call the object, if they share it.
    shared: Option<u64>,
    /// The futex or the semaphore at which it waits, if that only stands for the lock at `address`.
    stand_in: Option<u64>,
    /// The kernel's id of a lock's holder when the wait began, and how many releases the process had seen by then.
    holder: u64,
    releases_before: u64,
}

#[derive(Default)]
struct Thread {
    kernel_id: u64,
    handle: u64,
    /// A signal handler can wait within a wait.
    waits: Vec<Wait>,
}

#[derive(Default)]
struct Process {
    exits_in_good_order: bool,
    by_kernel_id: FxHashMap<u64, Location>,
    /// The latest thread to have each `pthread_t`.
    by_handle: FxHashMap<u64, u64>,
    /// The live threads by their `pthread_t`, and the names of those that are yet to begin.
    locations: FxHashMap<u64, Location>,
    early_names: FxHashMap<u64, String>,
    /// For each futex or semaphore that stands for a lock: that lock, and how many threads wait.
    stand_ins: FxHashMap<u64, (u64, u32)>,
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
    /// Likewise, in a process that crashed or was killed.
    CutShort,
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
    pub fn expect_good_order(&mut self, process: Location) {
        self.processes.of(process).exits_in_good_order = true;
    }

    pub fn introduce(&mut self, process: Location, thread: Location, kernel_id: u64) {
        self.threads.of(thread).kernel_id = kernel_id;
        self.processes.of(process).by_kernel_id.insert(kernel_id, thread);
    }

    /// `None` if the event is too short, or names a function that we do not know.
    pub fn event(
        &mut self,
        event: &Event,
        frames: &mut Frames,
        sites: &Sites,
        lineage: &Lineage,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        match event.code as u32 {
            CREATE => timeline.fact(at, Fact::ThreadCreate { thread: event.params().word()? }),
            BEGIN => {
                let [thread, kernel_id, handle] = event.words()?;
                self.introduce(event.process, at.location, kernel_id);
                self.threads.of(at.location).handle = handle;
                let process = self.processes.of(event.process);
                process.locations.insert(handle, at.location);
                process.early_names.remove(&handle).inspect(|name| timeline.label(at.location, name));
                if thread != 0 {
                    process.by_handle.insert(handle, thread);
                    timeline.fact(at, Fact::ThreadBegin { thread });
                }
            }
            NAME => {
                let mut params = event.params();
                let (handle, name) = (params.word()?, params.text());
                let process = self.processes.of(event.process);
                match process.locations.get(&handle) {
                    Some(&thread) => timeline.label(thread, &name),
                    None if process.early_names.len() < MOST_EARLY_NAMES => {
                        _ = process.early_names.insert(handle, name.into())
                    }
                    None => {}
                }
            }
            WAIT => self.begin_wait(event, frames, sites, lineage, timeline)?,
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
                let shared = event.words().map_or(0, |[_, _, name]| name);
                // Whoever wakes the waiter of a lock has held it.
                if let Some(&(lock, _)) = self.processes.of(event.process).stand_ins.get(&object) {
                    timeline.fact(at, Fact::LockHeld { lock, kind: LockKind::Mutex });
                } else if shared != 0 {
                    timeline.fact(
                        at,
                        Fact::SharedSignal { object: lineage.object(Shared::Memory, shared), until: at.time },
                    );
                } else {
                    timeline.fact(at, Fact::Signal { object, broadcast: wakes_all != 0 });
                }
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
        lineage: &Lineage,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        let [function, address, outcome, holder, site] = event.words()?;
        let &(name, object) = FUNCTIONS.get(function as usize)?;
        let process = self.processes.of(event.process);
        let is_for_signal = matches!(object, Object::Condition | Object::Semaphore | Object::Futex);
        let kind = match outcome {
            outcome::GAVE_UP if is_for_signal => Kind::Sleep,
            outcome::PENDING if is_for_signal && process.exits_in_good_order => Kind::Idleness,
            outcome::PENDING if is_for_signal => Kind::CutShort,
            _ => Kind::Wait,
        };
        let state = *self.states.entry((function as usize, kind)).or_insert_with(|| match kind {
            Kind::Wait => timeline.state(&StateSpec::new(name, Class::Wait)),
            Kind::Sleep => {
                let name = format!("{name} (not signalled)");
                timeline.state(&StateSpec::new(&name, Class::Work).background().nature(Nature::Sleeps))
            }
            Kind::Idleness => timeline
                .state(&StateSpec::new(&format!("{name} (idle)"), Class::Wait).background().nature(Nature::Idles)),
            // The object keeps it apart from the same call where that returns.
            Kind::CutShort => {
                timeline.state(&StateSpec::new(name, Class::Wait).object("libc.so.6").nature(Nature::Idles))
            }
        });
        // A futex's path is only recorded once it returns.
        if object == Object::Futex && outcome == outcome::PENDING {
            frames.path.forget_call();
        }
        let succeeds = outcome == outcome::SUCCESS;
        // A kernel's id has 32 bits, and a shared name is a hash of 64.
        let shared = (holder > u32::MAX.into()).then(|| lineage.object(Shared::Memory, holder));
        let is_lock = match object {
            Object::Futex => frames.path.is_in_lock(),
            Object::Semaphore => frames.path.is_in_python_lock(),
            _ => false,
        };
        let stand_in = (is_lock && succeeds && shared.is_none()).then_some(address);
        let lock_name = match object {
            Object::Semaphore => None,
            _ if function == function_number("GIL") as u64 => Some(name),
            _ => sites.name(site),
        };
        let address = if stand_in.is_some() && site != 0 { site } else { address };
        let object = if stand_in.is_some() { Object::Mutex } else { object };
        if let Some(stand_in) = stand_in {
            process.stand_ins.entry(stand_in).or_insert((address, 0)).1 += 1;
        }
        frames.enter(timeline, at, Frame::Blocked, state);
        self.threads.of(at.location).waits.push(Wait {
            object,
            address,
            succeeds,
            shared,
            stand_in,
            holder: if shared.is_some() { 0 } else { holder },
            releases_before: process.releases,
        });

        if let Some(shared) = shared {
            // At a barrier of several processes, each arrival may be the one that the others wait for.
            if object == Object::Barrier {
                timeline.fact(at, Fact::SharedSignal { object: shared, until: at.time });
            }
        } else if let Some(kind) = lock_kind(object) {
            if let Some(name) = lock_name.map(|name| timeline.name(name)) {
                timeline.fact(at, Fact::LockName { lock: address, kind, name });
            }
            timeline.fact(at, Fact::LockContended { lock: address, kind });
        } else if object == Object::Barrier {
            timeline.fact(at, Fact::Barrier { object: address });
        }
        Some(())
    }

    fn end_wait(&mut self, process: Location, at: At, frames: &mut Frames, timeline: &mut dyn Timeline) {
        if let Some(wait) = self.threads.of(at.location).waits.pop() {
            self.name_holder(process, at, wait, timeline);
            let lock = wait.address;
            let stand_ins = &mut self.processes.of(process).stand_ins;
            if let Some(Entry::Occupied(mut entry)) = wait.stand_in.map(|stand_in| stand_ins.entry(stand_in)) {
                entry.get_mut().1 -= 1;
                if entry.get().1 == 0 {
                    entry.remove();
                }
            }
            match wait.object {
                _ if !wait.succeeds => {}
                kind if wait.shared.is_some() => {
                    let by_latest = !matches!(kind, Object::Semaphore | Object::Futex);
                    wait.shared
                        .into_iter()
                        .for_each(|object| timeline.fact(at, Fact::SharedWoken { object, by_latest }));
                }
                Object::Condition => {
                    timeline.fact(at, Fact::Woken { object: lock });
                    timeline.fact(at, Fact::LockAcquire { lock, kind: LockKind::Condition });
                }
                Object::Semaphore | Object::Futex => timeline.fact(at, Fact::Woken { object: lock }),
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
            // It has let go inside that call, and the waiter has only lacked a core since.
            let is_at_condition = self.threads.of(holder).waits.iter().any(|its| its.object == Object::Condition);
            if wait.succeeds && is_at_condition {
                return;
            }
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
        let Thread { kernel_id, handle, .. } = self.threads.of(thread);
        let process = self.processes.of(process);
        process.by_kernel_id.remove(kernel_id);
        process.locations.remove(handle);
    }

    pub fn end_process(&mut self, process: Location) {
        *self.processes.of(process) = Process::default();
    }
}
