//! Named timers and counters, in contexts that can be linked, suspended and reset.

mod contexts;
mod report;

use crate::recorded::damage::undefined;
use contexts::Contexts;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_codes::timers::*;
use tracemill_sdk::*;

#[derive(Clone, Copy)]
enum Shown {
    Span(State),
    Counter(Counter),
}

/// A timer or a counter of one process.
struct Meter {
    name: String,
    description: String,
    parent: String,
    context: usize,
    shown: Shown,
    used: bool,
    count: u64,
    total: Nanos,
    slowest: Nanos,
    value: i64,
}

/// A timer that is running on a thread.
struct Lap {
    depth: u64,
    /// On its context's own clock.
    started: Nanos,
    span: Span,
}

#[derive(Default)]
struct ProcessMeters {
    contexts: Contexts,
    meters: Vec<Meter>,
    by_id: FxHashMap<u64, usize>,
    /// By context, whether it is a timer, and name.
    by_name: BTreeMap<(usize, bool, String), usize>,
    /// By thread and timer.
    laps: BTreeMap<(Location, usize), Lap>,
}

#[derive(Default)]
pub struct Timers {
    processes: PerLocation<ProcessMeters>,
    title: Option<String>,
    /// The context of the first counter of each name. Others add theirs to the name on the timeline.
    counter_contexts: FxHashMap<String, String>,
}

impl Timers {
    /// Their tree is one for the whole run.
    pub fn are_used(&self) -> bool {
        self.processes.iter().any(|(_, process)| !process.meters.is_empty())
    }

    /// `None` if the event is too short.
    pub fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let at = event.at;
        let code = event.code as u32;
        let mut params = event.params();
        let process = self.processes.of(event.process);
        match code {
            TIMER | COUNTER => self.define(event, timeline)?,
            TITLE => self.title = Some(params.text().into()),
            LINK => process.contexts.link(&params.text(), &params.text()),
            SUSPEND => process.contexts.suspend(&params.text(), at.time),
            RESUME => {
                if !process.contexts.resume(&params.text(), at.time) {
                    timeline.anomaly(
                        "resume_without_suspend",
                        "A context is resumed that is not suspended. Check the program's annotations.",
                    );
                }
            }
            RESET => process.reset(&params.text(), at.on(event.process), timeline),
            _ => match (code, process.by_id.get(&params.word()?).map(|&meter| (meter, process.meters[meter].shown))) {
                (START, Some((timer, Shown::Span(state)))) => process.start(timer, state, at, timeline),
                (STOP, Some((timer, Shown::Span(_)))) => process.stop(timer, at, timeline),
                (ADD | ZERO, Some((meter, Shown::Counter(counter)))) => {
                    let meter = &mut process.meters[meter];
                    let value = if code == ADD { meter.value.saturating_add(params.word()? as i64) } else { 0 };
                    meter.used = true;
                    if !process.contexts.is_suspended(meter.context) {
                        meter.value = value;
                        timeline.set(at.on(event.process), counter, value as f64);
                    }
                }
                _ => undefined(timeline),
            },
        }
        Some(())
    }

    fn define(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let process = self.processes.of(event.process);
        let mut params = event.params();
        let id = params.word()?;
        let is_timer = event.code == TIMER.into();
        let [context_name, name, description, parent] = [(); 4].map(|()| params.text().into_owned());
        let context = process.contexts.named(&context_name);
        let meter = *process.by_name.entry((context, is_timer, name.clone())).or_insert_with(|| {
            let shown = if is_timer {
                Shown::Span(timeline.state(&StateSpec::new(&name, Class::Work)))
            } else if *self.counter_contexts.entry(name.clone()).or_insert(context_name.clone()) == context_name {
                Shown::Counter(timeline.counter(&name, ""))
            } else {
                Shown::Counter(timeline.counter(&format!("{name} ({context_name})"), ""))
            };
            process.meters.push(Meter {
                name,
                description,
                parent,
                context,
                shown,
                used: false,
                count: 0,
                total: 0,
                slowest: 0,
                value: 0,
            });
            process.meters.len() - 1
        });
        process.by_id.insert(id, meter);
        Some(())
    }

    /// Timers that still run get their time so far, but no lap. The timeline closes and counts their spans.
    pub fn end_thread(&mut self, process: Location, at: At) {
        let process = self.processes.of(process);
        let running: Vec<_> =
            process.laps.range((at.location, 0)..=(at.location, usize::MAX)).map(|lap| *lap.0).collect();
        for key in running {
            process.end_lap(key, at.time);
        }
    }

    pub fn report(&self, timeline: &mut dyn Timeline) {
        report::add_tables(self, timeline);
    }
}

impl ProcessMeters {
    fn start(&mut self, timer: usize, state: State, at: At, timeline: &mut dyn Timeline) {
        self.meters[timer].used = true;
        let started = self.contexts.clock(self.meters[timer].context, at.time);
        let begin = || Lap { depth: 0, started, span: timeline.span_begin(at, state, &[]) };
        self.laps.entry((at.location, timer)).or_insert_with(begin).depth += 1;
    }

    fn stop(&mut self, timer: usize, at: At, timeline: &mut dyn Timeline) {
        let Some(lap) = self.laps.get_mut(&(at.location, timer)) else {
            return timeline.anomaly(
                "stop_without_start",
                "A timer is stopped on a thread where it is not running, and the stop was ignored. Check the program's annotations.",
            );
        };
        lap.depth -= 1;
        if lap.depth == 0 {
            timeline.span_end(at.time, lap.span);
            self.end_lap((at.location, timer), at.time);
            self.meters[timer].count += 1;
        }
    }

    fn end_lap(&mut self, key: (Location, usize), time: Nanos) {
        let Some(lap) = self.laps.remove(&key) else { return };
        let timer = &mut self.meters[key.1];
        let length = self.contexts.time_since(timer.context, lap.started, time);
        timer.total = timer.total.saturating_add(length);
        timer.slowest = timer.slowest.max(length);
    }

    fn reset(&mut self, context: &str, at: At, timeline: &mut dyn Timeline) {
        for context in self.contexts.reset(context, at.time) {
            for (_, &meter) in self.by_name.range((context, false, String::new())..(context + 1, false, String::new()))
            {
                let meter = &mut self.meters[meter];
                if let (Shown::Counter(counter), true) = (meter.shown, meter.value != 0) {
                    timeline.set(at, counter, 0.0);
                }
                meter.count = 0;
                meter.total = 0;
                meter.slowest = 0;
                meter.value = 0;
            }
        }
    }
}
