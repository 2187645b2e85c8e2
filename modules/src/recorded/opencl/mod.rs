//! OpenCL as `tracemill record` sees it: devices, queues, commands, and the host's waits for them.

mod clock;
mod commands;
mod names;
mod order;

use super::claims::code_range;
use super::damage::undefined;
use commands::{Commands, Queue};
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_codes::opencl::*;
use tracemill_sdk::*;

#[derive(Default)]
struct Program {
    devices: FxHashMap<u64, Location>,
    commands: Commands,
    stopwatch: Option<Span>,
}

#[derive(Default)]
pub struct OpenCl {
    programs: PerLocation<Program>,
    /// Each thread's open calls, with the queues that each waits for.
    calls: PerLocation<Vec<(State, FxHashSet<Location>)>>,
    call_states: FxHashMap<u64, State>,
}

impl Module for OpenCl {
    fn describe() -> Description {
        Description::new("opencl", "OpenCL commands and blocking calls from tracemill record")
            .claim(Containers::Litl, code_range(LABEL, QUEUE_NAME))
            .claim(Containers::Litl, code_range(ENQUEUE, QUEUE_WAITS))
            .passive(code_range(COMPLETE, FAILED))
    }

    fn new(_: &mut dyn Timeline) -> Self {
        Self::default()
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        if self.decode(event, timeline).is_none() {
            timeline.short_event();
        }
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        let mut program = std::mem::take(self.programs.of(at.location));
        program.stop_stopwatch(at, timeline);
        program.commands.abandon(at.time, timeline);
    }
}

impl OpenCl {
    /// `None` if the event is too short.
    fn decode(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let program = self.programs.of(event.process);
        let mut params = event.params();
        let commands = &mut program.commands;
        match event.code as u32 {
            LABEL => drop(commands.labels.insert(params.word()?, params.text().into())),
            DEVICE => {
                let id = params.word()?;
                let name = params.text();
                program.devices.insert(id, timeline.location(event.process, LocationKind::Device, name.trim()));
            }
            QUEUE => {
                const OUT_OF_ORDER: u64 = 1;
                let [id, device, properties] = event.words()?;
                match program.devices.get(&device) {
                    Some(&device) => {
                        let location = timeline.location(device, LocationKind::Queue, "");
                        commands
                            .queues
                            .insert(id, Queue { location, device, in_order: properties & OUT_OF_ORDER == 0 });
                    }
                    None => undefined(timeline),
                }
            }
            QUEUE_NAME => {
                let [queue, label] = event.words()?;
                match (commands.queues.get(&queue), commands.labels.get(&label)) {
                    (Some(queue), Some(label)) => timeline.label(queue.location, label),
                    _ => undefined(timeline),
                }
            }
            ENQUEUE => commands.enqueue(event.process, at, event.words()?, timeline),
            ENQUEUED => commands.call_returned(at, event.words()?, timeline),
            DEPENDS => commands.depend(event.words()?, timeline),
            QUEUE_WAITS => commands.hold_queue(event.words()?),
            COMPLETE => commands.complete(at.time, event.words()?, timeline),
            FAILED => commands.fail(at.time, params.word()?, timeline),
            CALL_BEGIN => {
                let [slot, queue] = event.words()?;
                let state = *self.call_states.entry(slot.min(u8::MAX.into())).or_insert_with(|| {
                    let (name, waits) = names::host_call(slot);
                    timeline.state(&StateSpec::new(name, if waits { Class::Wait } else { Class::Runtime }))
                });
                timeline.push(at, state);
                self.calls.of(at.location).push((state, FxHashSet::default()));
                let queue = commands.queues.get(&queue).map(|queue| queue.location);
                self.wait_for(at, queue, timeline);
            }
            AWAITS => {
                // A command that is over has been forgotten. What is left of the call is overhead.
                let queue = commands.queue_of(params.word()?).unwrap_or(event.process);
                self.wait_for(at, Some(queue), timeline);
            }
            CALL_END => match self.calls.of(at.location).pop() {
                Some((state, _)) => timeline.leave(at, state),
                None => undefined(timeline),
            },
            STOPWATCH_START if program.stopwatch.is_none() => {
                let at = at.on(event.process);
                let state = timeline.state(&StateSpec::new("Stopwatch", Class::Work));
                program.stopwatch = Some(timeline.span_begin(at, state, &[]));
                timeline.fact(at, Fact::Stopwatch { running: true });
            }
            STOPWATCH_STOP if program.stopwatch.is_some() => program.stop_stopwatch(at.on(event.process), timeline),
            _ => timeline.anomaly(
                "stopwatch_misuse",
                "The stopwatch is started while it runs, or stopped while it does not. The call was ignored.",
            ),
        }
        Some(())
    }

    fn wait_for(&mut self, at: At, queue: Option<Location>, timeline: &mut dyn Timeline) {
        if let (Some(device), Some((_, awaited))) = (queue, self.calls.of(at.location).last_mut())
            && awaited.insert(device)
        {
            timeline.fact(at, Fact::DeviceWait { device });
        }
    }
}

impl Program {
    fn stop_stopwatch(&mut self, at: At, timeline: &mut dyn Timeline) {
        if let Some(span) = self.stopwatch.take() {
            timeline.span_end(at.time, span);
            timeline.fact(at, Fact::Stopwatch { running: false });
        }
    }
}
