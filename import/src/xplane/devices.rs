//! The lines of a GPU or a TPU. Some are its queues, and all others repeat their time.

use super::plane::{Event, Plane, Reader};
use crate::profile::{Collective, Command, Profiles, TrackId, What, key_of, names};
use tracemill_model::{ReadError, limits};
use tracemill_sdk::{Operation, Purpose};

const OPERATIONS: &str = "XLA Ops";
const PROGRAMS: &str = "XLA Modules";
/// A TPU waits for the others here, and not in the collective that follows.
const BARRIER: &str = "barrier-cores";
/// A collective that starts this soon after such a barrier has had its wait.
const FOLLOWS_BARRIER: i64 = 10_000;

/// One run of a compiled program on a TPU.
struct Program {
    time: i64,
    end: i64,
    launch: Option<u64>,
}

/// What the other lines of a TPU say of its operations, in order of time.
#[derive(Default)]
struct Context {
    programs: Vec<Program>,
    barrier_ends: Vec<i64>,
}

impl Context {
    fn launch_at(&self, time: i64) -> Option<u64> {
        let begun = self.programs.partition_point(|program| program.time <= time);
        self.programs[..begun].last().filter(|program| time <= program.end)?.launch
    }

    fn follows_barrier(&self, time: i64) -> bool {
        let ended = self.barrier_ends.partition_point(|&end| end <= time);
        self.barrier_ends[..ended].last().is_some_and(|&end| time.saturating_sub(end) <= FOLLOWS_BARRIER)
    }
}

fn gpu_command(profiles: &mut Profiles, event: &Event, track: TrackId) -> Command {
    let name = &*event.name.spelling;
    let copy = event.text("memcpy_details").or_else(|| event.text("memset_details"));
    let size = |details: &str| {
        details.split(' ').find_map(|word| word.strip_prefix("size:").or(word.strip_prefix("num_bytes:")))?.parse().ok()
    };
    let collective = names::collective_of_kernel(name).map(|operation| {
        // The members of a collective run the same instruction.
        let size = event.text("hlo_op").map(|instruction| key_of((event.text("hlo_module"), instruction)));
        profiles.add_collective(Collective { size, ..Collective::new(track, operation, true) })
    });
    Command {
        purpose: Some(if copy.is_some() { Purpose::Copy } else { names::purpose_of_command(name) }),
        launch: event.correlation,
        bytes: copy.and_then(|details| size(&details)),
        collective,
        queued_before_end: None,
    }
}

/// `None` for a loop or a call, whose operations lie inside it.
fn tpu_command(profiles: &mut Profiles, event: &Event, track: TrackId, context: &Context) -> Option<Command> {
    let of_name = event.name.spelling.trim_start_matches('%').split(['.', ' ']).next().unwrap_or_default();
    let kind = if event.name.category.is_empty() { of_name } else { &event.name.category };
    let starts_with =
        |starts: &[&str]| starts.iter().any(|start| kind.starts_with(start) || of_name.starts_with(start));
    let communicates = starts_with(&["all-", "reduce-scatter", "collective-", "ragged-all-", "send", "recv"]);
    let purpose = match kind {
        "while" | "conditional" | "call" => return None,
        _ if communicates => Purpose::Communication,
        _ if starts_with(&["copy-", "async-", "infeed", "outfeed"]) || kind.ends_with("-done") => Purpose::Copy,
        _ => Purpose::Compute,
    };
    let operation = names::operation(kind);
    let may_wait = communicates && !of_name.ends_with("-start") && !context.follows_barrier(event.time);
    let collective = (may_wait && names::needs_all_members(operation)).then(|| {
        let size = Some(key_of(&event.name.spelling));
        profiles.add_collective(Collective { size, ..Collective::new(track, operation, true) })
    });
    Some(Command { purpose: Some(purpose), launch: context.launch_at(event.time), collective, ..Command::default() })
}

impl Reader<'_> {
    pub fn read_device(&mut self, plane: &Plane, label: &str) -> Result<(), ReadError> {
        let process = self.process;
        let device = self.profiles.device(process, label);
        let is_tpu = label.starts_with("TPU") && plane.lines.iter().any(|line| line.name == OPERATIONS);
        let is_queue = |name: &str| if is_tpu { name == OPERATIONS } else { name.starts_with("Stream #") };
        let mut context = Context::default();
        for line in plane.lines.iter().filter(|line| !is_queue(&line.name)) {
            self.read_line(plane, line, |profiles, event| {
                if is_tpu && line.name == PROGRAMS {
                    context.programs.push(Program { time: event.time, end: event.end, launch: event.consumes });
                } else {
                    event.link(device, profiles);
                }
                if is_tpu && &*event.name.spelling == BARRIER {
                    context.barrier_ends.push(event.end);
                    let queue = profiles.stream(process, label, OPERATIONS);
                    let position = profiles.add_collective(Collective::new(queue, Operation::Barrier, true));
                    profiles.add(event.on(queue, What::Meeting(position)));
                } else {
                    profiles.add(event.on(device, if event.time == event.end { What::Instant } else { What::Span }));
                }
                profiles.limit(context.programs.len(), limits::NAMES, "runs of programs on a TPU");
            })?;
        }
        context.programs.sort_by_key(|program| program.time);
        context.barrier_ends.sort_unstable();
        for line in plane.lines.iter().filter(|line| is_queue(&line.name)) {
            let queue = self.profiles.stream(process, label, &line.name);
            self.read_line(plane, line, |profiles, event| {
                let command = match is_tpu {
                    true => tpu_command(profiles, &event, queue, &context),
                    false => Some(gpu_command(profiles, &event, queue)),
                };
                profiles.add(
                    command.map_or(event.on(device, What::Span), |command| event.on(queue, What::Command(command))),
                );
            })?;
        }
        Ok(())
    }
}
