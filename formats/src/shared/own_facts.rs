//! What `explain` needs beyond slices and arrows, as our Perfetto and JSON files hold it.
//!
//! A fact is an instant in the category [`CATEGORY`]. What is known of a command is in the arguments of its end.

use rustc_hash::FxHashMap;
use tracemill_model::{Catalog, CommandRecord, Kind, Record};
use tracemill_sdk::{Communicator, Fact, Location, LocationKind, PerLocation, Span, Value};

pub const CATEGORY: &str = "fact";

/// Of a thread. Process 0 has the first too, since it may begin long before any thread.
pub const BEGINS: &str = "begins";
pub const ENDS: &str = "ends";
/// The process is from a profile, which shows only some of what its threads do.
pub const PARTLY_TRACED: &str = "partly traced";
/// The other formats have these two as plain instants.
pub const INITIALIZED: &str = "MPI has started";
pub const FINALIZING: &str = "MPI ends";
pub const LAUNCH: &str = "launch";
pub const STEP: &str = "step";
pub const PART: &str = "part of a collective";
pub const COLLECTIVE: &str = "collective";

pub fn milestone_name(kind: &Kind) -> Option<&'static str> {
    match kind {
        Kind::Initialized => Some(INITIALIZED),
        Kind::Finalizing => Some(FINALIZING),
        _ => None,
    }
}

/// The fact that an instant of this name stands for.
pub fn milestone(name: &str) -> Option<Fact> {
    match name {
        INITIALIZED => Some(Fact::Initialized),
        FINALIZING => Some(Fact::Finalizing),
        _ => None,
    }
}

pub type Arguments = Vec<(&'static str, Value)>;

#[derive(Default)]
pub struct Facts {
    /// A command's record follows the begin of its span.
    latest_spans: PerLocation<Option<Span>>,
    commands: FxHashMap<Span, CommandRecord>,
    /// Communicators may share a name, so each gets a number from its name and its members.
    identities: FxHashMap<Communicator, u32>,
}

impl Facts {
    pub fn span_begins(&mut self, location: Location, span: Span) {
        *self.latest_spans.of(location) = Some(span);
    }

    /// The arguments for the end of a span.
    pub fn span_ends(&mut self, catalog: &Catalog, end: &Record, span: Span) -> Arguments {
        let Some(command) = self.commands.remove(&span) else {
            return Vec::from_iter(
                (catalog[end.location].kind == LocationKind::Queue).then(|| ("no_command", 1u64.into())),
            );
        };
        let numbers = [
            ("launch", command.launch),
            ("bytes", command.bytes),
            ("queued_ns_before_end", command.queued.map(|queued| end.time.saturating_sub(queued))),
        ];
        let numbers = numbers.into_iter().filter_map(|(name, number)| Some((name, Value::Uint(number?))));
        command.purpose.map(|purpose| ("purpose", purpose.name().into())).into_iter().chain(numbers).collect()
    }

    /// The name and the arguments of the instant that stands for a record, if one does.
    pub fn of(&mut self, catalog: &Catalog, record: &Record) -> Option<(&'static str, Arguments)> {
        let is_thread = || catalog[record.location].kind == LocationKind::Thread;
        Some(match record.kind {
            Kind::Begin if catalog[record.location].has_untraced_time => (PARTLY_TRACED, Vec::new()),
            Kind::Begin if is_thread() || record.location == Location(0) => (BEGINS, Vec::new()),
            Kind::End if is_thread() => (ENDS, Vec::new()),
            Kind::Initialized | Kind::Finalizing => (milestone_name(&record.kind)?, Vec::new()),
            Kind::Launch { number, .. } => (LAUNCH, vec![("launch", number.into())]),
            Kind::Step { number, end } => {
                (STEP, vec![("number", number.into()), ("length_ns", end.saturating_sub(record.time).into())])
            }
            Kind::Part { part, rooted, end } => {
                let mut arguments = vec![
                    ("instance", part.instance.into()),
                    ("members", u64::from(part.members).into()),
                    ("length_ns", end.saturating_sub(record.time).into()),
                ];
                arguments.extend(rooted.map(|operation| ("operation", operation.name().into())));
                (PART, arguments)
            }
            Kind::CollectiveBegin { communicator, operation, root, bytes } => {
                let info = &catalog[communicator];
                let identity = *self.identities.entry(communicator).or_insert_with(|| {
                    let mut sum = flate2::Crc::new();
                    sum.update(info.name.as_bytes());
                    info.processes.iter().for_each(|process| sum.update(&process.to_le_bytes()));
                    sum.sum()
                });
                let mut arguments = vec![
                    ("operation", operation.name().into()),
                    ("communicator", (*info.name).into()),
                    ("id", u64::from(identity).into()),
                    ("members", (info.processes.len() as u64).into()),
                    ("bytes", bytes.into()),
                ];
                arguments.extend(root.map(|root| ("root", u64::from(root).into())));
                (COLLECTIVE, arguments)
            }
            Kind::Command(ref command) => {
                self.commands.insert(self.latest_spans.of(record.location).take()?, **command);
                return None;
            }
            _ => return None,
        })
    }
}
