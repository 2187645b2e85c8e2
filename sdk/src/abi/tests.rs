//! A Rust plugin, called through its C descriptor by a host of this test's own.

use super::*;
use crate::*;
use std::cell::RefCell;
use std::mem::offset_of;

const AT: At = At { location: Location(1), time: 5 };

/// The fact to send after this one. A new kind of fact does not compile until it has a place here.
fn fact_after(fact: &Fact) -> Option<Fact> {
    let envelope = Envelope { communicator: Communicator(2), peer: Some(3), tag: Some(-4) };
    let wildcards = Envelope { peer: None, tag: None, ..envelope };
    Some(match fact {
        Fact::Initialized => Fact::Finalizing,
        Fact::Finalizing => Fact::Send { request: Some(1), envelope, bytes: 1 << 40, stamped_late: true },
        Fact::Send { .. } => Fact::Post { request: None, envelope: Some(wildcards) },
        Fact::Post { .. } => Fact::Complete { request: Some(0), received: Some(envelope) },
        Fact::Complete { .. } => Fact::Cancel { request: u64::MAX },
        Fact::Cancel { .. } => {
            Fact::Collective { communicator: Communicator(2), operation: Operation::Scan, root: Some(0), bytes: 8 }
        }
        Fact::Collective { .. } => Fact::Fork { team: 5, region: State(6) },
        Fact::Fork { .. } => Fact::TeamBegin { team: 5, size: 7 },
        Fact::TeamBegin { .. } => Fact::TeamEnd { team: 5 },
        Fact::TeamEnd { .. } => Fact::Join { team: 5 },
        Fact::Join { .. } => Fact::TeamBarrier { team: 5 },
        Fact::TeamBarrier { .. } => Fact::Idle { primary: Location(8) },
        Fact::Idle { .. } => Fact::Barrier { object: 9 },
        Fact::Barrier { .. } => Fact::ThreadCreate { thread: 10 },
        Fact::ThreadCreate { .. } => Fact::ThreadBegin { thread: 10 },
        Fact::ThreadBegin { .. } => Fact::ThreadJoin { thread: 10 },
        Fact::ThreadJoin { .. } => Fact::TaskCreate { task: 11 },
        Fact::TaskCreate { .. } => Fact::TaskBegin { task: 11 },
        Fact::TaskBegin { .. } => Fact::TaskEnd { finished: false },
        Fact::TaskEnd { .. } => Fact::TaskWait { descendants: true },
        Fact::TaskWait { .. } => Fact::LockWait { lock: 12, kind: LockKind::Mutex },
        Fact::LockWait { .. } => Fact::LockAcquire { lock: 12, kind: LockKind::Spinlock },
        Fact::LockAcquire { .. } => Fact::LockRelease { lock: 12, kind: LockKind::Atomic },
        Fact::LockRelease { .. } => Fact::LockName { lock: 12, kind: LockKind::Lock, name: Name(13) },
        Fact::LockName { .. } => Fact::Signal { object: 14, broadcast: true },
        Fact::Signal { .. } => Fact::Woken { object: 14 },
        Fact::Woken { .. } => Fact::Command(Command {
            state: State(15),
            end: 16,
            kind: Some(Name(17)),
            queued: Some(18),
            submit: Some(19),
            bytes: Some(20),
            device_start: Some(21),
            purpose: Some(Purpose::Copy),
            launch: Some(53),
            part: Some(CollectivePart { instance: 55, members: 56 }),
        }),
        Fact::Command(_) => Fact::DeviceWait { device: Location(22) },
        Fact::DeviceWait { .. } => Fact::Stopwatch { running: true },
        Fact::Stopwatch { running: true } => Fact::Stopwatch { running: false },
        Fact::Stopwatch { running: false } => Fact::CollectiveStart {
            request: 40,
            communicator: Communicator(41),
            operation: Operation::Allreduce,
            root: Some(42),
            bytes: 43,
        },
        Fact::CollectiveStart { .. } => Fact::Sample { stack: Stack(44) },
        Fact::Sample { .. } => Fact::CalledFrom { stack: Stack(45) },
        Fact::CalledFrom { .. } => Fact::Blocked { stack: Stack(46), time: 47 },
        Fact::Blocked { .. } => Fact::Usage(Usage { cpu: 48, system: 49, preempted: 50, blocked: 51, page_faults: 52 }),
        Fact::Usage(_) => Fact::Found { envelope },
        Fact::Found { .. } => Fact::LockContended { lock: 23, kind: LockKind::ReadWrite },
        Fact::LockContended { .. } => Fact::LockHeld { lock: 23, kind: LockKind::Mutex },
        Fact::LockHeld { .. } => Fact::Launch { launch: 57 },
        Fact::Launch { .. } => {
            Fact::HostCollective { end: 58, launch: Some(57), part: Some(CollectivePart { instance: 59, members: 60 }) }
        }
        Fact::HostCollective { .. } => Fact::Step { number: 61, end: 62 },
        Fact::Step { .. } => Fact::Dependency { launch: 63, after: 54 },
        Fact::Dependency { .. } => Fact::SharedSignal { object: 64, until: 65 },
        Fact::SharedSignal { .. } => Fact::SharedWoken { object: 64, by_latest: true },
        Fact::SharedWoken { .. } => Fact::ProcessCreate { parent: 66 },
        Fact::ProcessCreate { .. } => Fact::ProcessBegin { parent: 66 },
        Fact::ProcessBegin { .. } => Fact::Neighbour { communicator: Communicator(67), rank: 68 },
        Fact::Neighbour { .. } => Fact::AtLine { file: Name(70), line: 71 },
        Fact::AtLine { .. } => Fact::InKernel { stack: Stack(72), time: 73, page_faults: 74 },
        Fact::InKernel { .. } => Fact::AllowedCpus { list: Name(75) },
        Fact::AllowedCpus { .. } => Fact::PeakMemory { bytes: 76 },
        Fact::PeakMemory { .. } => return None,
    })
}

fn every_fact() -> Vec<Fact> {
    std::iter::successors(Some(Fact::Initialized), fact_after).collect()
}

struct Plugin;

impl Module for Plugin {
    fn describe() -> Description {
        Description::new("plugin", "Pops, sends every fact, and fails")
    }

    fn probe(_: &Event, probe: &mut Probe) {
        probe.rank = Some(7);
        probe.dialect = 8;
    }

    fn new(_: &mut dyn Timeline) -> Self {
        Self
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        timeline.pop(event.at);
        every_fact().into_iter().for_each(|fact| timeline.fact(event.at, fact));
        Err("done".into())
    }
}

#[derive(Debug, Default, PartialEq)]
struct Heard {
    pops: Vec<At>,
    facts: Vec<Fact>,
    failures: Vec<String>,
}

thread_local! {
    static HEARD: RefCell<Heard> = RefCell::default();
}

extern "C" fn pop(_: *const Host, at: At) {
    HEARD.with_borrow_mut(|heard| heard.pops.push(at));
}

extern "C" fn fact(_: *const Host, _: At, raw: *const RawFact) {
    // SAFETY: the plugin passes a whole fact.
    HEARD.with_borrow_mut(|heard| heard.facts.extend(unsafe { &*raw }.decode()));
}

extern "C" fn fail(_: *const Host, cause: Text) {
    // SAFETY: the plugin passes a string.
    HEARD.with_borrow_mut(|heard| heard.failures.push(unsafe { from_c(cause) }.into()));
}

fn plugin() -> &'static RawModule {
    // SAFETY: a descriptor is never freed.
    let module = unsafe { &*descriptor::<Plugin>() };
    // The plugin's hook would hide why a test fails.
    drop(std::panic::take_hook());
    module
}

fn raw_event() -> RawEvent {
    let size = size_of::<RawEvent>() as u32;
    // SAFETY: all zeros are a valid event.
    RawEvent { size, at: AT, ..unsafe { std::mem::zeroed() } }
}

/// Hands the plugin one event. The host says that it has this size, whatever follows it in memory.
fn heard_by_host_of(size: usize) -> Heard {
    let module = plugin();
    let mut host = MaybeUninit::<Host>::zeroed();
    let host = host.as_mut_ptr();
    // SAFETY: the calls are those that the header describes, and the plugin uses no other function.
    unsafe {
        (&raw mut (*host).size).write(size as u32);
        (&raw mut (*host).pop).write(pop);
        (&raw mut (*host).fact).write(fact);
        (&raw mut (*host).fail).write(fail);
        let own = module.create.unwrap()(host);
        module.event.unwrap()(own, host, &raw_event());
        module.destroy.unwrap()(own);
    }
    HEARD.take()
}

#[test]
fn every_kind_of_fact_reaches_the_host_unchanged() {
    let expected = Heard { pops: vec![AT], facts: every_fact(), failures: vec!["done".into()] };
    assert_eq!(heard_by_host_of(size_of::<Host>()), expected);
}

#[test]
fn an_older_host_is_used_as_far_as_it_goes() {
    assert_eq!(heard_by_host_of(offset_of!(Host, fact)), Heard { pops: vec![AT], ..Heard::default() });
    assert_eq!(heard_by_host_of(offset_of!(Host, pop)), Heard::default());
}

#[test]
fn a_probe_of_an_older_host_is_not_written_past_its_end() {
    let size = offset_of!(RawProbe, dialect) as u32;
    // SAFETY: all zeros are a valid probe.
    let mut probe = RawProbe { size, dialect: 99, ..unsafe { std::mem::zeroed() } };
    // SAFETY: both structs last for the call.
    unsafe { plugin().probe.unwrap()(&raw_event(), &mut probe) };
    assert_eq!((probe.rank, probe.dialect), (7, 99));
}
