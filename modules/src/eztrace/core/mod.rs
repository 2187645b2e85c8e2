//! EZTrace's core and FxT's own records: threads, joins, flushes, crashes and function calls.

mod crash;

use super::codes::*;
use crash::Crashes;
use rustc_hash::FxHashMap;
use tracemill_sdk::*;

pub struct Core {
    working: State,
    joining: State,
    flushing: State,
    crashes: Crashes,
    /// By process and address.
    functions: FxHashMap<(Location, u64), State>,
    /// Whether a process has had an event of this module.
    opened: PerLocation<bool>,
}

impl Core {
    fn function(&mut self, process: Location, address: u64, timeline: &mut dyn Timeline) -> State {
        *self.functions.entry((process, address)).or_insert_with(|| {
            let name = timeline.symbol(address).unwrap_or_else(|| format!("{address:#x}"));
            timeline.state(&StateSpec::new(&name, Class::Work))
        })
    }
}

impl Module for Core {
    fn describe() -> Description {
        let codes = [
            THREAD_START..=THREAD_END,
            JOIN_BEGIN..=JOIN_END,
            FUNCTION_ENTRY..=FUNCTION_ENTRY,
            FUNCTION_EXIT..=FUNCTION_EXIT,
            FATAL_SIGNAL..=STACK_FRAME,
            FLUSH_END..=FLUSH_BEGIN,
            CALIBRATION..=RECORDER_SETUP,
        ];
        super::description("core", "Threads, joins, flushes, crashes and function calls in FxT", codes)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        Self {
            working: timeline.state(&StateSpec::new("Working", Class::Work).background()),
            joining: timeline.state(&StateSpec::new("pthread_join", Class::Wait).eztrace_name("Blocked")),
            flushing: timeline.state(&StateSpec::new("Trace flush", Class::Runtime).eztrace_name("EZTrace Flush")),
            crashes: Crashes::new(timeline),
            functions: FxHashMap::default(),
            opened: PerLocation::default(),
        }
    }

    fn thread_start(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        if event.tid != 0 {
            timeline.push(event.at, self.working);
        }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let at = event.at;
        let opens_trace = !std::mem::replace(self.opened.of(event.process), true);
        if !matches!(event.code, STACK_FRAME | FLUSH_BEGIN | FLUSH_END) {
            self.crashes.conclude(event.process, at.location, timeline);
        }
        match (event.code, event.words()) {
            (THREAD_START, _) => timeline.fact(at, Fact::ThreadBegin { thread: event.tid }),
            (THREAD_END, _) => timeline.end_location(at),
            (JOIN_BEGIN, _) => timeline.push(at, self.joining),
            (JOIN_END, joined) => {
                joined.into_iter().for_each(|[thread]| timeline.fact(at, Fact::ThreadJoin { thread }));
                timeline.leave(at, self.joining);
            }
            (FLUSH_BEGIN, _) => timeline.push(at, self.flushing),
            (FLUSH_END, _) => timeline.leave(at, self.flushing),
            (FATAL_SIGNAL, _) => self.crashes.signal(event, timeline),
            (STACK_FRAME, _) => self.crashes.frame(event, timeline),
            // The recorder's own set-up function: it has no exit, and is no call of the program's.
            (FUNCTION_ENTRY, _) if opens_trace => {}
            (FUNCTION_ENTRY | FUNCTION_EXIT, Some([address])) => {
                let function = self.function(event.process, address, timeline);
                if event.code == FUNCTION_ENTRY { timeline.push(at, function) } else { timeline.leave(at, function) }
            }
            (FUNCTION_ENTRY | FUNCTION_EXIT, None) => timeline.short_event(),
            _ => {}
        }
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        self.crashes.conclude_all(at.location, timeline);
    }
}
