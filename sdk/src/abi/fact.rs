//! A [`Fact`] as one tagged struct.

use super::number_of;
use crate::*;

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

/// The kinds count from 1, in the order of the header.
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

    fn command(self, command: Command) -> Self {
        let Command { state, end, kind, queued, submit, bytes, device_start } = command;
        let raw =
            self.flag(HAS_TYPE, kind.is_some()).flag(HAS_QUEUED, queued.is_some()).flag(HAS_SUBMIT, submit.is_some());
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
            Fact::Initialized => raw(1, 0),
            Fact::Finalizing => raw(2, 0),
            Fact::Send { request, envelope, bytes, stamped_late } => {
                Self { bytes, ..raw(3, 0) }.message(request, Some(envelope)).flag(STAMPED_LATE, stamped_late)
            }
            Fact::Post { request, envelope } => raw(4, 0).message(request, envelope),
            Fact::Complete { request, received } => raw(5, 0).message(request, received),
            Fact::Cancel { request } => raw(6, request),
            Fact::Collective { communicator, operation, root, bytes } => {
                let (communicator, detail) = (communicator.0, number_of(Operation::ALL, operation));
                Self { communicator, detail, peer: root.unwrap_or(0), bytes, ..raw(7, 0) }
                    .flag(HAS_ROOT, root.is_some())
            }
            Fact::Fork { team, region } => Self { target: region.0, ..raw(8, team) },
            Fact::TeamBegin { team, size } => Self { detail: size, ..raw(9, team) },
            Fact::TeamEnd { team } => raw(10, team),
            Fact::Join { team } => raw(11, team),
            Fact::TeamBarrier { team } => raw(12, team),
            Fact::Idle { primary } => Self { target: primary.0, ..raw(13, 0) },
            Fact::Barrier { object } => raw(14, object),
            Fact::ThreadCreate { thread } => raw(15, thread),
            Fact::ThreadBegin { thread } => raw(16, thread),
            Fact::ThreadJoin { thread } => raw(17, thread),
            Fact::TaskCreate { task } => raw(18, task),
            Fact::TaskBegin { task } => raw(19, task),
            Fact::TaskEnd { finished } => raw(20, 0).flag(SUSPENDED, !finished),
            Fact::TaskWait { descendants } => raw(21, 0).flag(DESCENDANTS, descendants),
            Fact::LockWait { lock, kind } => of_lock(22, lock, kind),
            Fact::LockAcquire { lock, kind } => of_lock(23, lock, kind),
            Fact::LockRelease { lock, kind } => of_lock(24, lock, kind),
            Fact::LockName { lock, kind, name } => Self { target: name.0, ..of_lock(31, lock, kind) },
            Fact::Signal { object, broadcast } => raw(25, object).flag(BROADCAST, broadcast),
            Fact::Woken { object } => raw(26, object),
            Fact::Command(command) => raw(27, 0).command(command),
            Fact::DeviceWait { device } => Self { target: device.0, ..raw(28, 0) },
            Fact::Stopwatch { running } => raw(if running { 29 } else { 30 }, 0),
        }
    }

    /// Gives nothing for a kind or a detail that this version does not know.
    #[inline]
    pub fn decode(&self) -> Option<Fact> {
        let Self { id, bytes, target, detail, .. } = *self;
        let has = |flag| self.flags & flag != 0;
        let (request, communicator) = (has(HAS_REQUEST).then_some(id), Communicator(self.communicator));
        let envelope = Envelope {
            communicator,
            peer: (!has(ANY_SOURCE)).then_some(self.peer),
            tag: (!has(ANY_TAG)).then_some(self.tag),
        };
        let lock_kind = LockKind::ALL.get(detail as usize).copied();
        Some(match self.kind {
            1 => Fact::Initialized,
            2 => Fact::Finalizing,
            3 => Fact::Send { request, envelope, bytes, stamped_late: has(STAMPED_LATE) },
            4 => Fact::Post { request, envelope: has(HAS_ENVELOPE).then_some(envelope) },
            5 => Fact::Complete { request, received: has(HAS_ENVELOPE).then_some(envelope) },
            6 => Fact::Cancel { request: id },
            7 => {
                let (operation, root) = (*Operation::ALL.get(detail as usize)?, has(HAS_ROOT).then_some(self.peer));
                Fact::Collective { communicator, operation, root, bytes }
            }
            8 => Fact::Fork { team: id, region: State(target) },
            9 => Fact::TeamBegin { team: id, size: detail },
            10 => Fact::TeamEnd { team: id },
            11 => Fact::Join { team: id },
            12 => Fact::TeamBarrier { team: id },
            13 => Fact::Idle { primary: Location(target) },
            14 => Fact::Barrier { object: id },
            15 => Fact::ThreadCreate { thread: id },
            16 => Fact::ThreadBegin { thread: id },
            17 => Fact::ThreadJoin { thread: id },
            18 => Fact::TaskCreate { task: id },
            19 => Fact::TaskBegin { task: id },
            20 => Fact::TaskEnd { finished: !has(SUSPENDED) },
            21 => Fact::TaskWait { descendants: has(DESCENDANTS) },
            22 => Fact::LockWait { lock: id, kind: lock_kind? },
            23 => Fact::LockAcquire { lock: id, kind: lock_kind? },
            24 => Fact::LockRelease { lock: id, kind: lock_kind? },
            25 => Fact::Signal { object: id, broadcast: has(BROADCAST) },
            26 => Fact::Woken { object: id },
            27 => Fact::Command(Command {
                state: State(target),
                end: self.end,
                kind: has(HAS_TYPE).then_some(Name(detail)),
                queued: has(HAS_QUEUED).then_some(self.queued),
                submit: has(HAS_SUBMIT).then_some(self.submit),
                bytes: has(HAS_BYTES).then_some(bytes),
                device_start: has(HAS_DEVICE_START).then_some(self.device_start),
            }),
            28 => Fact::DeviceWait { device: Location(target) },
            29 | 30 => Fact::Stopwatch { running: self.kind == 29 },
            31 => Fact::LockName { lock: id, kind: lock_kind?, name: Name(target) },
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
                let (flags, detail) = (random.u32(..), random.u32(0..8));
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
                    size: 0,
                };
                let fact = raw.decode().unwrap();
                let variant = format!("{fact:?}").split([' ', '(']).next().unwrap().to_lowercase();
                assert_eq!(variant, name.trim_end_matches("start").trim_end_matches("stop"));
                assert_eq!(RawFact::encode(fact).decode(), Some(fact));
            }
        }
    }

    #[test]
    fn operations_and_lock_kinds_are_in_the_order_of_the_header() {
        let operations: Vec<_> = Operation::ALL.iter().map(|operation| operation.name().replace('_', "")).collect();
        assert_eq!(operations, header_names("TRACEMILL_OP_BARRIER", "TRACEMILL_OP_"));
        let kinds: Vec<_> = LockKind::ALL.iter().map(|kind| kind.name().replace('_', "")).collect();
        assert_eq!(kinds, header_names("TRACEMILL_KIND_CRITICAL", "TRACEMILL_KIND_"));
    }
}
