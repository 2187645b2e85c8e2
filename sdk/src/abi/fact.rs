//! A [`Fact`] as one tagged struct.

use super::number_of;
use crate::*;

const INITIALIZED: u32 = 1;
const FINALIZING: u32 = 2;
const SEND: u32 = 3;
const POST: u32 = 4;
const COMPLETE: u32 = 5;
const CANCEL: u32 = 6;
const COLLECTIVE: u32 = 7;
const FORK: u32 = 8;
const TEAM_BEGIN: u32 = 9;
const TEAM_END: u32 = 10;
const JOIN: u32 = 11;
const TEAM_BARRIER: u32 = 12;
const IDLE: u32 = 13;
const BARRIER: u32 = 14;
const THREAD_CREATE: u32 = 15;
const THREAD_BEGIN: u32 = 16;
const THREAD_JOIN: u32 = 17;
const TASK_CREATE: u32 = 18;
const TASK_BEGIN: u32 = 19;
const TASK_END: u32 = 20;
const TASK_WAIT: u32 = 21;
const LOCK_WAIT: u32 = 22;
const LOCK_ACQUIRE: u32 = 23;
const LOCK_RELEASE: u32 = 24;
const SIGNAL: u32 = 25;
const WOKEN: u32 = 26;
const COMMAND: u32 = 27;
const DEVICE_WAIT: u32 = 28;
const STOPWATCH_START: u32 = 29;
const STOPWATCH_STOP: u32 = 30;
const LOCK_NAME: u32 = 31;
const COLLECTIVE_START: u32 = 32;
const SAMPLE: u32 = 33;
const CALLED_FROM: u32 = 34;
const BLOCKED: u32 = 35;
const USAGE: u32 = 36;
const FOUND: u32 = 37;
const LOCK_CONTENDED: u32 = 38;
const LOCK_HELD: u32 = 39;
const LAUNCH: u32 = 40;
const HOST_COLLECTIVE: u32 = 41;
const STEP: u32 = 42;
const DEPENDENCY: u32 = 43;
const SHARED_SIGNAL: u32 = 44;
const SHARED_WOKEN: u32 = 45;
const PROCESS_CREATE: u32 = 46;
const PROCESS_BEGIN: u32 = 47;
const NEIGHBOUR: u32 = 48;
const AT_LINE: u32 = 49;
const IN_KERNEL: u32 = 50;
const ALLOWED_CPUS: u32 = 51;
const PEAK_MEMORY: u32 = 52;

const HAS_REQUEST: u32 = 1 << 0;
const HAS_ENVELOPE: u32 = 1 << 1;
const ANY_SOURCE: u32 = 1 << 2;
const ANY_TAG: u32 = 1 << 3;
const STAMPED_LATE: u32 = 1 << 4;
const HAS_ROOT: u32 = 1 << 5;
const SUSPENDED: u32 = 1 << 6;
const DESCENDANTS: u32 = 1 << 7;
const BROADCAST: u32 = 1 << 8;
const HAS_TYPE: u32 = 1 << 9;
const HAS_QUEUED: u32 = 1 << 10;
const HAS_SUBMIT: u32 = 1 << 11;
const HAS_BYTES: u32 = 1 << 12;
const HAS_DEVICE_START: u32 = 1 << 13;
const HAS_PURPOSE: u32 = 1 << 14;
const HAS_LAUNCH: u32 = 1 << 15;
const HAS_PART: u32 = 1 << 16;
const BY_LATEST: u32 = 1 << 17;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct RawFact {
    pub size: u32,
    pub kind: u32,
    flags: u32,
    detail: u32,
    id: u64,
    bytes: u64,
    communicator: u32,
    peer: u32,
    tag: i32,
    target: u32,
    end: u64,
    queued: u64,
    submit: u64,
    device_start: u64,
    cpu: u64,
    system: u64,
    preempted: u64,
    blocked: u64,
    page_faults: u64,
    after: u64,
    instance: u64,
    members: u32,
    purpose: u32,
}

impl RawFact {
    fn flag(self, flag: u32, is_set: bool) -> Self {
        Self { flags: self.flags | if is_set { flag } else { 0 }, ..self }
    }

    fn message(self, request: Option<u64>, envelope: Option<Envelope>) -> Self {
        let raw = Self { id: request.unwrap_or(0), ..self }.flag(HAS_REQUEST, request.is_some());
        let Some(Envelope { communicator, peer, tag }) = envelope else { return raw };
        let raw = Self { communicator: communicator.0, peer: peer.unwrap_or(0), tag: tag.unwrap_or(0), ..raw };
        raw.flag(HAS_ENVELOPE, true).flag(ANY_SOURCE, peer.is_none()).flag(ANY_TAG, tag.is_none())
    }

    fn collective(self, communicator: Communicator, operation: Operation, root: Option<u32>, bytes: u64) -> Self {
        let detail = number_of(Operation::ALL, operation);
        Self { communicator: communicator.0, detail, peer: root.unwrap_or(0), bytes, ..self }
            .flag(HAS_ROOT, root.is_some())
    }

    fn links(self, launch: Option<u64>, part: Option<CollectivePart>) -> Self {
        let raw = Self { id: launch.unwrap_or(0), ..self }.flag(HAS_LAUNCH, launch.is_some());
        part.map_or(raw, |CollectivePart { instance, members }| Self { instance, members, ..raw }.flag(HAS_PART, true))
    }

    fn command(self, command: Command) -> Self {
        let Command { state, end, kind, queued, submit, bytes, device_start, purpose, launch, part } = command;
        let raw = self.links(launch, part).flag(HAS_PURPOSE, purpose.is_some());
        let purpose = purpose.map_or(0, |purpose| number_of(Purpose::ALL, purpose));
        let raw = Self { purpose, ..raw };
        let raw =
            raw.flag(HAS_TYPE, kind.is_some()).flag(HAS_QUEUED, queued.is_some()).flag(HAS_SUBMIT, submit.is_some());
        let raw = raw.flag(HAS_BYTES, bytes.is_some()).flag(HAS_DEVICE_START, device_start.is_some());
        let [queued, submit, bytes, device_start] =
            [queued, submit, bytes, device_start].map(Option::unwrap_or_default);
        Self { target: state.0, end, detail: kind.map_or(0, |kind| kind.0), queued, submit, bytes, device_start, ..raw }
    }

    #[inline]
    pub fn encode(fact: Fact) -> Self {
        let raw = |kind, id| Self { size: size_of::<Self>() as u32, kind, id, ..Self::default() };
        let of_lock = |tag, lock, kind| Self { detail: number_of(LockKind::ALL, kind), ..raw(tag, lock) };
        match fact {
            Fact::Initialized => raw(INITIALIZED, 0),
            Fact::Finalizing => raw(FINALIZING, 0),
            Fact::Send { request, envelope, bytes, stamped_late } => {
                Self { bytes, ..raw(SEND, 0) }.message(request, Some(envelope)).flag(STAMPED_LATE, stamped_late)
            }
            Fact::Post { request, envelope } => raw(POST, 0).message(request, envelope),
            Fact::Complete { request, received } => raw(COMPLETE, 0).message(request, received),
            Fact::Cancel { request } => raw(CANCEL, request),
            Fact::Collective { communicator, operation, root, bytes } => {
                raw(COLLECTIVE, 0).collective(communicator, operation, root, bytes)
            }
            Fact::CollectiveStart { request, communicator, operation, root, bytes } => {
                raw(COLLECTIVE_START, request).collective(communicator, operation, root, bytes)
            }
            Fact::Sample { stack } => Self { target: stack.0, ..raw(SAMPLE, 0) },
            Fact::AtLine { file, line } => Self { target: file.0, ..raw(AT_LINE, line.into()) },
            Fact::InKernel { stack, time, page_faults } => {
                Self { target: stack.0, system: time, page_faults, ..raw(IN_KERNEL, 0) }
            }
            Fact::AllowedCpus { list } => Self { target: list.0, ..raw(ALLOWED_CPUS, 0) },
            Fact::PeakMemory { bytes } => Self { bytes, ..raw(PEAK_MEMORY, 0) },
            Fact::CalledFrom { stack } => Self { target: stack.0, ..raw(CALLED_FROM, 0) },
            Fact::Blocked { stack, time } => Self { target: stack.0, blocked: time, ..raw(BLOCKED, 0) },
            Fact::Usage(Usage { cpu, system, preempted, blocked, page_faults }) => {
                Self { cpu, system, preempted, blocked, page_faults, ..raw(USAGE, 0) }
            }
            Fact::Fork { team, region } => Self { target: region.0, ..raw(FORK, team) },
            Fact::TeamBegin { team, size } => Self { detail: size, ..raw(TEAM_BEGIN, team) },
            Fact::TeamEnd { team } => raw(TEAM_END, team),
            Fact::Join { team } => raw(JOIN, team),
            Fact::TeamBarrier { team } => raw(TEAM_BARRIER, team),
            Fact::Idle { primary } => Self { target: primary.0, ..raw(IDLE, 0) },
            Fact::Barrier { object } => raw(BARRIER, object),
            Fact::ThreadCreate { thread } => raw(THREAD_CREATE, thread),
            Fact::ThreadBegin { thread } => raw(THREAD_BEGIN, thread),
            Fact::ThreadJoin { thread } => raw(THREAD_JOIN, thread),
            Fact::TaskCreate { task } => raw(TASK_CREATE, task),
            Fact::TaskBegin { task } => raw(TASK_BEGIN, task),
            Fact::TaskEnd { finished } => raw(TASK_END, 0).flag(SUSPENDED, !finished),
            Fact::TaskWait { descendants } => raw(TASK_WAIT, 0).flag(DESCENDANTS, descendants),
            Fact::LockWait { lock, kind } => of_lock(LOCK_WAIT, lock, kind),
            Fact::LockAcquire { lock, kind } => of_lock(LOCK_ACQUIRE, lock, kind),
            Fact::LockRelease { lock, kind } => of_lock(LOCK_RELEASE, lock, kind),
            Fact::LockName { lock, kind, name } => Self { target: name.0, ..of_lock(LOCK_NAME, lock, kind) },
            Fact::Found { envelope } => raw(FOUND, 0).message(None, Some(envelope)),
            Fact::LockContended { lock, kind } => of_lock(LOCK_CONTENDED, lock, kind),
            Fact::LockHeld { lock, kind } => of_lock(LOCK_HELD, lock, kind),
            Fact::Launch { launch } => raw(LAUNCH, launch),
            Fact::HostCollective { end, launch, part } => Self { end, ..raw(HOST_COLLECTIVE, 0) }.links(launch, part),
            Fact::Dependency { launch, after } => Self { after, ..raw(DEPENDENCY, launch) },
            Fact::Step { number, end } => Self { end, ..raw(STEP, number) },
            Fact::Signal { object, broadcast } => raw(SIGNAL, object).flag(BROADCAST, broadcast),
            Fact::Woken { object } => raw(WOKEN, object),
            Fact::SharedSignal { object, until } => Self { end: until, ..raw(SHARED_SIGNAL, object) },
            Fact::SharedWoken { object, by_latest } => raw(SHARED_WOKEN, object).flag(BY_LATEST, by_latest),
            Fact::ProcessCreate { parent } => raw(PROCESS_CREATE, parent),
            Fact::ProcessBegin { parent } => raw(PROCESS_BEGIN, parent),
            Fact::Neighbour { communicator, rank } => {
                Self { communicator: communicator.0, peer: rank, ..raw(NEIGHBOUR, 0) }
            }
            Fact::Command(command) => raw(COMMAND, 0).command(command),
            Fact::DeviceWait { device } => Self { target: device.0, ..raw(DEVICE_WAIT, 0) },
            Fact::Stopwatch { running } => raw(if running { STOPWATCH_START } else { STOPWATCH_STOP }, 0),
        }
    }

    /// Gives nothing for a kind or a detail that this version does not know.
    #[inline]
    pub fn decode(&self) -> Option<Fact> {
        let Self { id, bytes, target, detail, .. } = *self;
        let has = |flag| self.flags & flag != 0;
        let request = has(HAS_REQUEST).then_some(id);
        let communicator = Communicator(self.communicator);
        let envelope = Envelope {
            communicator,
            peer: (!has(ANY_SOURCE)).then_some(self.peer),
            tag: (!has(ANY_TAG)).then_some(self.tag),
        };
        let lock_kind = LockKind::ALL.get(detail as usize).copied();
        let operation = Operation::ALL.get(detail as usize).copied();
        let root = has(HAS_ROOT).then_some(self.peer);
        let launch = has(HAS_LAUNCH).then_some(id);
        let part = has(HAS_PART).then_some(CollectivePart { instance: self.instance, members: self.members });
        Some(match self.kind {
            INITIALIZED => Fact::Initialized,
            FINALIZING => Fact::Finalizing,
            SEND => Fact::Send { request, envelope, bytes, stamped_late: has(STAMPED_LATE) },
            POST => Fact::Post { request, envelope: has(HAS_ENVELOPE).then_some(envelope) },
            COMPLETE => Fact::Complete { request, received: has(HAS_ENVELOPE).then_some(envelope) },
            CANCEL => Fact::Cancel { request: id },
            COLLECTIVE => Fact::Collective { communicator, operation: operation?, root, bytes },
            COLLECTIVE_START => Fact::CollectiveStart { request: id, communicator, operation: operation?, root, bytes },
            SAMPLE => Fact::Sample { stack: Stack(target) },
            AT_LINE => Fact::AtLine { file: Name(target), line: id.try_into().ok()? },
            IN_KERNEL => Fact::InKernel { stack: Stack(target), time: self.system, page_faults: self.page_faults },
            ALLOWED_CPUS => Fact::AllowedCpus { list: Name(target) },
            PEAK_MEMORY => Fact::PeakMemory { bytes },
            CALLED_FROM => Fact::CalledFrom { stack: Stack(target) },
            BLOCKED => Fact::Blocked { stack: Stack(target), time: self.blocked },
            USAGE => {
                let Self { cpu, system, preempted, blocked, page_faults, .. } = *self;
                Fact::Usage(Usage { cpu, system, preempted, blocked, page_faults })
            }
            FORK => Fact::Fork { team: id, region: State(target) },
            TEAM_BEGIN => Fact::TeamBegin { team: id, size: detail },
            TEAM_END => Fact::TeamEnd { team: id },
            JOIN => Fact::Join { team: id },
            TEAM_BARRIER => Fact::TeamBarrier { team: id },
            IDLE => Fact::Idle { primary: Location(target) },
            BARRIER => Fact::Barrier { object: id },
            THREAD_CREATE => Fact::ThreadCreate { thread: id },
            THREAD_BEGIN => Fact::ThreadBegin { thread: id },
            THREAD_JOIN => Fact::ThreadJoin { thread: id },
            TASK_CREATE => Fact::TaskCreate { task: id },
            TASK_BEGIN => Fact::TaskBegin { task: id },
            TASK_END => Fact::TaskEnd { finished: !has(SUSPENDED) },
            TASK_WAIT => Fact::TaskWait { descendants: has(DESCENDANTS) },
            LOCK_WAIT => Fact::LockWait { lock: id, kind: lock_kind? },
            LOCK_ACQUIRE => Fact::LockAcquire { lock: id, kind: lock_kind? },
            LOCK_RELEASE => Fact::LockRelease { lock: id, kind: lock_kind? },
            SIGNAL => Fact::Signal { object: id, broadcast: has(BROADCAST) },
            WOKEN => Fact::Woken { object: id },
            SHARED_SIGNAL => Fact::SharedSignal { object: id, until: self.end },
            SHARED_WOKEN => Fact::SharedWoken { object: id, by_latest: has(BY_LATEST) },
            PROCESS_CREATE => Fact::ProcessCreate { parent: id },
            PROCESS_BEGIN => Fact::ProcessBegin { parent: id },
            NEIGHBOUR => Fact::Neighbour { communicator: Communicator(self.communicator), rank: self.peer },
            COMMAND => Fact::Command(Command {
                state: State(target),
                end: self.end,
                kind: has(HAS_TYPE).then_some(Name(detail)),
                queued: has(HAS_QUEUED).then_some(self.queued),
                submit: has(HAS_SUBMIT).then_some(self.submit),
                bytes: has(HAS_BYTES).then_some(bytes),
                device_start: has(HAS_DEVICE_START).then_some(self.device_start),
                purpose: Purpose::ALL.get(self.purpose as usize).copied().filter(|_| has(HAS_PURPOSE)),
                launch,
                part,
            }),
            LAUNCH => Fact::Launch { launch: id },
            HOST_COLLECTIVE => Fact::HostCollective { end: self.end, launch, part },
            DEPENDENCY => Fact::Dependency { launch: id, after: self.after },
            STEP => Fact::Step { number: id, end: self.end },
            DEVICE_WAIT => Fact::DeviceWait { device: Location(target) },
            STOPWATCH_START | STOPWATCH_STOP => Fact::Stopwatch { running: self.kind == STOPWATCH_START },
            FOUND => Fact::Found { envelope },
            LOCK_CONTENDED => Fact::LockContended { lock: id, kind: lock_kind? },
            LOCK_HELD => Fact::LockHeld { lock: id, kind: lock_kind? },
            LOCK_NAME => Fact::LockName { lock: id, kind: lock_kind?, name: Name(target) },
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The constants of the header's enum that starts with `first`, in lower case and run together.
    fn header_names(first: &str, prefix: &str) -> Vec<String> {
        let header = include_str!("../../include/tracemill_module.h");
        let body = header[header.find(&format!("    {first}")).unwrap()..].split("};").next().unwrap();
        let names = body.split(|c: char| !c.is_alphanumeric() && c != '_').filter_map(|word| word.strip_prefix(prefix));
        names.map(|name| name.replace('_', "").to_lowercase()).collect()
    }

    #[test]
    fn every_kind_of_the_header_is_the_fact_of_that_name_and_survives_the_crossing() {
        let mut random = fastrand::Rng::with_seed(3);
        for (kind, name) in (1..).zip(header_names("TRACEMILL_INITIALIZED", "TRACEMILL_")) {
            for _ in 0..50 {
                let flags = random.u32(..);
                let detail = random.u32(0..8);
                let raw = RawFact {
                    kind,
                    flags,
                    detail,
                    id: 1,
                    bytes: 2,
                    communicator: 3,
                    peer: 4,
                    tag: 5,
                    target: 6,
                    end: 7,
                    queued: 8,
                    submit: 9,
                    device_start: 10,
                    cpu: 11,
                    system: 12,
                    preempted: 13,
                    blocked: 14,
                    page_faults: 15,
                    after: 16,
                    instance: 17,
                    members: 18,
                    purpose: detail,
                    size: 0,
                };
                let fact = raw.decode().unwrap();
                let variant = format!("{fact:?}").split([' ', '(']).next().unwrap().to_lowercase();
                assert_eq!(variant, if name.starts_with("stopwatch") { "stopwatch" } else { &name });
                assert_eq!(RawFact::encode(fact).decode(), Some(fact));
            }
        }
    }

    #[test]
    fn the_header_has_every_kind() {
        let after_the_last = header_names("TRACEMILL_INITIALIZED", "TRACEMILL_").len() as u32 + 1;
        assert_eq!(RawFact { kind: after_the_last, ..RawFact::default() }.decode(), None);
    }

    #[test]
    fn operations_and_lock_kinds_are_in_the_order_of_the_header() {
        let operations: Vec<_> = Operation::ALL.iter().map(|operation| operation.name().replace('_', "")).collect();
        assert_eq!(operations, header_names("TRACEMILL_OP_BARRIER", "TRACEMILL_OP_"));
        let constant =
            |&kind: &LockKind| if kind == LockKind::Reading { "reading" } else { kind.name() }.replace('_', "");
        let kinds: Vec<_> = LockKind::ALL.iter().map(constant).collect();
        assert_eq!(kinds, header_names("TRACEMILL_KIND_CRITICAL", "TRACEMILL_KIND_"));
    }
}
