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
    /// With the site of each one's file, and its line.
    Sites(Vec<u32>, Vec<[u32; 2]>),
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
                self.frames.of(event.process).insert(frame, Functions::Sites(sites, Vec::new()));
            }
            LINES => {
                if let Some(Functions::Sites(_, lines)) = self.frames.of(event.process).get_mut(&params.u32()?) {
                    *lines = std::iter::from_fn(|| Some([params.u32()?, params.u32()?])).collect();
                }
            }
            SPIN => self.spin_loops.of(event.process).define(event.words()?),
            code @ (SAMPLE | PATH | CALLER) => {
                if !frames.path.begin_stack(params.unsigned(1)? as u8, params.unsigned(2)? as usize, code == PATH) {
                    undefined(timeline);
                }
                while let Some(frame) = params.u32() {
                    let functions = self.functions(event.process, frame, sites, timeline);
                    if let Some(&Function { role: Role::Service(name), .. }) = functions.first() {
                        timeline.label(at.location, name);
                    }
                    frames.path.add_frame(frame, functions);
                }
                let fact = match code {
                    SAMPLE => {
                        self.sample(event.process, &mut frames.path, timeline).map(|stack| Fact::Sample { stack })
                    }
                    _ => Some(Fact::CalledFrom { stack: frames.path.of_call(timeline) }).filter(|_| code == CALLER),
                };
                if matches!(fact, Some(Fact::Sample { .. })) {
                    frames.path.report_lines(timeline, at);
                }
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
            let spec = match frame {
                GENERATED_CODE => StateSpec::new("(generated code)", Class::Work),
                PYTHON_INTERPRETER => StateSpec::new("(Python interpreter)", Class::Work).object(runtime::PYTHON),
                _ => {
                    undefined(timeline);
                    StateSpec::new("(unknown)", Class::Work)
                }
            };
            let state = timeline.state(&spec);
            Functions::Declared(vec![Function { state, role: Role::Program, wait_use: None, line: None }])
        });
        if let Functions::Sites(ids, lines) = functions {
            let mut declared = Vec::from_iter(ids.iter().map(|&id| sites.in_stack(id.into(), timeline)));
            for (function, &[site, line]) in declared.iter_mut().zip(&*lines) {
                let file = sites.file(site.into()).filter(|_| line != 0 && function.role != Role::OneOfMany);
                function.line = file.map(|file| (timeline.name(file), line));
            }
            *functions = Functions::Declared(declared);
        }
        match functions {
            Functions::Declared(functions) => functions,
            Functions::Sites(..) => &[],
        }
    }

    pub fn end_process(&mut self, process: Location) {
        *self.frames.of(process) = FxHashMap::default();
        *self.spin_loops.of(process) = SpinLoops::default();
    }
}
