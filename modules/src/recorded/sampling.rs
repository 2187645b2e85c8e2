//! Samples, call paths, long sleeps and file I/O, and what threads use of the machine.

use super::call_path::{CallPath, Function, Role};
use super::damage::undefined;
use super::frames::{Frame, Frames};
use super::page_faults::Sample;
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
                if code == SAMPLE {
                    frames.sampled = self.sample(event.process, &mut frames.path, timeline);
                    if let Some(stack) = frames.sampled {
                        frames.path.report_line(timeline, at);
                        timeline.fact(at, Fact::Sample { stack });
                    }
                } else {
                    let stack = frames.path.of_call(timeline);
                    if code == CALLER {
                        frames.path.report_line(timeline, at);
                        timeline.fact(at, Fact::CalledFrom { stack });
                    }
                }
            }
            IN_KERNEL => in_kernel(at, event.words()?, frames, timeline),
            ALLOWED_CPUS => {
                let list = timeline.name(&list_of_cpus(std::iter::from_fn(|| params.unsigned(1))));
                timeline.fact(at, Fact::AllowedCpus { list });
            }
            PEAK_MEMORY => {
                timeline.fact(at, Fact::PeakMemory { bytes: params.word()? });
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
            Functions::Declared(vec![Function::new(state, Role::Program)])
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

fn in_kernel(at: At, [time, page_faults, entry]: [u64; 3], frames: &mut Frames, timeline: &mut dyn Timeline) {
    if entry == kernel_entry::BLOCKING_CALL {
        if let Some(stack) = frames.stack_of_call(timeline) {
            timeline.fact(at, Fact::InKernel { stack, time, page_faults });
        }
    } else if let Some(stack) = frames.sampled {
        if time > 0 {
            timeline.fact(at, Fact::InKernel { stack, time, page_faults: 0 });
        }
        let sample = Sample { time: at.time, stack };
        frames.page_faults.add(timeline, at, sample, page_faults, entry == kernel_entry::TRAP);
    }
}

/// As the kernel prints it: `0-3,8`.
fn list_of_cpus(mask: impl Iterator<Item = u64>) -> String {
    const MOST_BYTES: usize = 1024;
    let bits = mask.take(MOST_BYTES).flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
    let cpus = Vec::from_iter(bits.enumerate().filter(|&(_, is_allowed)| is_allowed).map(|(cpu, _)| cpu));
    let ranges = cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    Vec::from_iter(ranges).join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpus_are_listed_as_the_kernel_does() {
        assert_eq!(super::list_of_cpus([0b1000_1111, 0b0000_0101, 0, 0b10].into_iter()), "0-3,7-8,10,25");
    }
}
