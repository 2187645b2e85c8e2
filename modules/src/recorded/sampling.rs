//! Samples, call paths, long sleeps and file I/O, and what threads use of the machine.

use super::call_path::{CallPath, Function, Role};
use super::damage::undefined;
use super::frames::{Frame, Frames};
use super::sites::Sites;
use super::spin_loops::SpinLoops;
use rustc_hash::FxHashMap;
use tracemill_codes::sampling::*;
use tracemill_sdk::*;

/// The functions at an address, outermost first.
enum Functions {
    Sites(Vec<u32>),
    Declared(Vec<Function>),
}

#[derive(Default)]
pub struct Sampling {
    /// For each process, by frame.
    frames: PerLocation<FxHashMap<u32, Functions>>,
    spin_loops: PerLocation<SpinLoops>,
    /// It is declared when a sample first needs it.
    spinning: Option<State>,
}

impl Sampling {
    /// `None` if the event is too short, or names a function that we do not know.
    pub fn event(
        &mut self,
        event: &Event,
        frames: &mut Frames,
        sites: &mut Sites,
        timeline: &mut dyn Timeline,
    ) -> Option<()> {
        let at = event.at;
        let mut params = event.params();
        match event.code as u32 {
            FRAME => {
                let frame = params.u32()?;
                let sites = std::iter::from_fn(|| params.u32()).collect();
                self.frames.of(event.process).insert(frame, Functions::Sites(sites));
            }
            SPIN => self.spin_loops.of(event.process).define(event.words()?),
            code @ (SAMPLE | PATH | CALLER) => {
                if !frames.path.begin_stack(params.unsigned(1)? as u8, params.unsigned(2)? as usize, code == PATH) {
                    undefined(timeline);
                }
                while let Some(frame) = params.u32() {
                    frames.path.add_frame(frame, self.functions(event.process, frame, sites, timeline));
                }
                let fact = match code {
                    SAMPLE => {
                        self.sample(event.process, &mut frames.path, timeline).map(|stack| Fact::Sample { stack })
                    }
                    _ => Some(Fact::CalledFrom { stack: frames.path.of_call(timeline) }).filter(|_| code == CALLER),
                };
                fact.into_iter().for_each(|fact| timeline.fact(at, fact));
            }
            BLOCKED => timeline.fact(at, Fact::Blocked { stack: frames.path.shared(), time: params.word()? }),
            USAGE => {
                let mut usage = Usage::default();
                [usage.cpu, usage.system, usage.preempted, usage.blocked, usage.page_faults] = event.words()?;
                timeline.fact(at, Fact::Usage(usage));
            }
            BLOCKING_BEGIN => {
                let number = params.word()? as usize;
                let mut spec = StateSpec::new(BLOCKING_FUNCTIONS.get(number)?, Class::Work).object("libc.so.6");
                if number < SLEEPING_FUNCTIONS {
                    spec = spec.background().nature(Nature::Sleeps);
                }
                let state = timeline.state(&spec);
                frames.enter(timeline, at, Frame::Blocked, state);
            }
            _ => frames.leave(timeline, at, Frame::Blocked),
        }
        Some(())
    }

    /// The path of a sample that was spinning ends with the function that has the loop, and then `(spinning)`.
    fn sample(&mut self, process: Location, path: &mut CallPath, timeline: &mut dyn Timeline) -> Option<Stack> {
        let holder = self.spin_loops.of(process).holder_among(path.frames());
        let Some(stack) = holder.and_then(|holder| path.of_spin_loop(holder, timeline)) else {
            return path.of_sample(timeline);
        };
        let state = *self.spinning.get_or_insert_with(|| timeline.state(&StateSpec::new("(spinning)", Class::Wait)));
        Some(timeline.stack(stack, state))
    }

    /// States are declared when a stack first has them.
    fn functions(
        &mut self,
        process: Location,
        frame: u32,
        sites: &mut Sites,
        timeline: &mut dyn Timeline,
    ) -> &[Function] {
        let functions = self.frames.of(process).entry(frame).or_insert_with(|| {
            if frame != GENERATED_CODE {
                undefined(timeline);
            }
            let name = if frame == GENERATED_CODE { "(generated code)" } else { "(unknown)" };
            let state = timeline.state(&StateSpec::new(name, Class::Work));
            Functions::Declared(vec![Function { state, role: Role::Program, futex: None }])
        });
        if let Functions::Sites(ids) = functions {
            *functions = Functions::Declared(ids.iter().map(|&id| sites.in_stack(id.into(), timeline)).collect());
        }
        match functions {
            Functions::Declared(functions) => functions,
            Functions::Sites(_) => &[],
        }
    }

    pub fn end_process(&mut self, process: Location) {
        *self.frames.of(process) = FxHashMap::default();
        *self.spin_loops.of(process) = SpinLoops::default();
    }
}
