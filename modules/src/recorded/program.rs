//! A recorded program: names, samples, function calls, MPI, threads, OpenMP and timers.
//!
//! These share a module because they share each thread's stack and its end.

use super::claims::code_range;
use super::counted::Counted;
use super::damage::report_loss;
use super::frames::{Frame, Frames};
use super::mpi::Mpi;
use super::openmp::OpenMp;
use super::processes::{Definition, Lineage};
use super::sampling::Sampling;
use super::sites::Sites;
use super::threads::Threads;
use super::timers::Timers;
use tracemill_codes::{self as codes, channels, ending, loss, mpi, openmp, sampling, threads, timers};
use tracemill_sdk::*;

/// Two of the slowest ticks that Linux has.
const LONGEST_WITHOUT_SAMPLE: Nanos = 20_000_000;

#[derive(Default)]
struct RecordedProcess {
    sites: Sites,
    lineage: Lineage,
    threads: Vec<Location>,
    exited: bool,
}

pub struct Recording {
    processes: PerLocation<RecordedProcess>,
    frames: PerLocation<Frames>,
    has_seen_recording: bool,
    counted: Counted,
    mpi: Mpi,
    openmp: OpenMp,
    sampling: Sampling,
    threads: Threads,
    timers: Timers,
}

impl Module for Recording {
    fn describe() -> Description {
        let claim =
            |description: Description, (first, last)| description.claim(Containers::Litl, code_range(first, last));
        let claims = [
            (codes::VERSION, codes::RESOURCES),
            (codes::FUNCTION_ENTER, codes::FUNCTION_EXIT),
            (openmp::FORK, openmp::TASK_APPEARS),
            (mpi::FUNCTION, mpi::NEIGHBOURS),
            (threads::CREATE, threads::NAME),
            (channels::WRITE, channels::BIRTH),
            (sampling::FRAME, sampling::PEAK_MEMORY),
            (timers::TIMER, timers::COUNTER),
            (timers::START, timers::TITLE),
        ];
        let description =
            Description::new("recording", "Functions, MPI, threads, OpenMP and timers from tracemill record");
        claims.into_iter().fold(description, claim).passive(code_range(codes::VERSION, codes::PROCESS_END))
    }

    fn probe(event: &Event, probe: &mut Probe) {
        if event.code == codes::VERSION.into()
            && let Some([_, id, rank]) = event.words()
        {
            probe.rank = rank.try_into().ok();
            probe.identity.id = id;
        } else if event.code == codes::PROCESS.into()
            && let Some(Definition { parent, cores, command, .. }) = Definition::read(event.params())
        {
            probe.identity.command = command;
            probe.identity.parent_id = parent;
            probe.identity.cores = cores as u32;
        } else if event.code == codes::RESOURCES.into()
            && let Some([cores, peak, read, written]) = event.words()
        {
            let known = |bytes| (bytes != codes::UNKNOWN).then_some(bytes);
            probe.identity.cores_of_machine = cores as u32;
            probe.identity.peak_bytes = known(peak);
            probe.identity.read_bytes = known(read);
            probe.identity.written_bytes = known(written);
        } else if event.code == codes::RUN.into()
            && let Some([run, host, world, _, own_start, wall_start, own_end, wall_end]) = event.words()
        {
            probe.group = world;
            probe.origin = Origin { run, host, own_times: [own_start, own_end], wall_times: [wall_start, wall_end] };
        } else if event.code == codes::ENDING.into()
            && let Some([how, number]) = event.words()
        {
            let signal = number as u32;
            let status = event.words().map_or(0, |[_, _, status]| status as u32);
            probe.ending = match how {
                ending::EXITED => Some(Ending::Exited(number as u32)),
                ending::KILLED => Some(Ending::Killed(signal)),
                ending::CHILD_CRASHED => Some(Ending::ChildCrashed { signal, status }),
                ending::UNFINALIZED => Some(Ending::Unfinalized { status }),
                ending::CHILD_KILLED => Some(Ending::ChildKilled { signal, status }),
                _ => None,
            };
        } else if event.code == codes::COST.into()
            && let Some([cost, short_waits]) = event.words()
        {
            let unrecorded = event.words().map_or(0, |[_, _, unrecorded]| unrecorded);
            probe.unseen = UnseenTime { recording: cost, short_waits, unrecorded };
        }
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        Self {
            processes: PerLocation::default(),
            frames: PerLocation::default(),
            has_seen_recording: false,
            counted: Counted::default(),
            mpi: Mpi::default(),
            openmp: OpenMp::new(timeline),
            sampling: Sampling::default(),
            threads: Threads::default(),
            timers: Timers::default(),
        }
    }

    fn thread_start(&mut self, event: &Event, _: &mut dyn Timeline) {
        self.processes.of(event.process).threads.push(event.at.location);
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        if event.code == codes::VERSION.into()
            && let Some([version]) = event.words().filter(|&[version]| !(1..=codes::FORMAT_VERSION).contains(&version))
        {
            let known = codes::FORMAT_VERSION;
            return Err(format!(
                "the recording has format {version}, and this tracemill reads up to {known}; upgrade it"
            )
            .into());
        }
        if self.decode(event, timeline).is_none() {
            timeline.short_event();
        }
        Ok(())
    }

    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        let process = std::mem::take(self.processes.of(at.location));
        let heard = process.threads.iter().filter_map(|&thread| Some((self.frames.of(thread).heard_at?, thread)));
        let heard = Vec::from_iter(heard);
        for &(time, thread) in heard.iter().filter(|_| process.lineage.is_sampled()) {
            // A thread that ran would have had a sample, and one that was never woken had no chance to say so.
            let frames = self.frames.of(thread);
            let silence = at.time.saturating_sub(time);
            if silence >= LONGEST_WITHOUT_SAMPLE && frames.is_in_no_call() {
                timeline.fact(at.on(thread), Fact::Blocked { stack: frames.path.shared(), time: silence });
            }
        }
        if let Some(&(_, last)) = heard.iter().max() {
            process.lineage.end(at.on(last), timeline);
        }
        for thread in process.threads {
            self.end_thread(at.location, at.on(thread), process.exited, timeline);
        }
        self.mpi.end_process(at.location);
        self.sampling.end_process(at.location);
        self.threads.end_process(at.location);
    }

    fn finish(&mut self, timeline: &mut dyn Timeline) {
        self.mpi.report(timeline);
        if self.has_seen_recording {
            timeline.table(self.counted.table());
        }
        self.timers.report(timeline);
    }

    fn needs_whole_run(&self) -> bool {
        self.timers.are_used()
    }
}

impl Recording {
    /// `None` if the event is too short.
    fn decode(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let process = self.processes.of(event.process);
        let frames = self.frames.of(event.at.location);
        if let Some(heard_at) = &mut frames.heard_at {
            *heard_at = event.at.time;
        }
        match event.code as u32 {
            codes::VERSION => {
                self.has_seen_recording = true;
                process.lineage.id = event.words::<3>()?[1];
            }
            codes::PROCESS => process.lineage.define(Definition::read(event.params())?, timeline),
            codes::SITE => process.sites.define(event.params())?,
            codes::LOSS => {
                let words @ [reason, _] = event.words()?;
                report_loss(words, timeline);
                // Its calls are open because it is still in them, which is no crash.
                if reason == loss::OUTLIVED {
                    process.exited = true;
                    self.threads.expect_good_order(event.process);
                }
            }
            codes::COUNTED => self.counted.add(event.words()?, &process.sites, timeline)?,
            codes::THREAD_END => {
                self.threads.forget_thread(event.process, event.at.location);
                self.end_thread(event.process, event.at, true, timeline);
                timeline.end_location(event.at);
            }
            codes::PROCESS_END => process.exited = true,
            codes::PROCESS_START => {
                self.threads.introduce(event.process, event.at.location, process.lineage.id);
                process.lineage.begin_thread(event.at, frames, timeline);
                process.lineage.begin(event.at, timeline);
            }
            channels::WRITE..=channels::BIRTH => process.lineage.event(event, frames, timeline)?,
            codes::PROCESS_GONE | codes::ENDING | codes::COST | codes::RESOURCES => {}
            codes::EXITS => self.threads.expect_good_order(event.process),
            code @ threads::CREATE..=threads::NAME => {
                self.threads.event(event, frames, &process.sites, &process.lineage, timeline)?;
                if code == threads::BEGIN && event.params().word() != Some(0) {
                    process.lineage.begin_thread(event.at, frames, timeline);
                }
            }
            codes::RUN => {
                let [_, host, world] = event.words()?;
                process.lineage.host = host;
                self.mpi.set_world(event.process, world);
            }
            mpi::FUNCTION..=mpi::NEIGHBOURS => self.mpi.event(event, frames, timeline)?,
            codes::FUNCTION_ENTER if event.params().word() == Some(codes::VOID) => {}
            codes::FUNCTION_ENTER => {
                let state = process.sites.function(event.params().word()?, timeline);
                frames.enter(timeline, event.at, Frame::Function, state);
            }
            codes::FUNCTION_EXIT => frames.leave(timeline, event.at, Frame::Function),
            openmp::FORK..=openmp::TASK_APPEARS => self.openmp.event(event, frames, &mut process.sites, timeline)?,
            sampling::FRAME..=sampling::PEAK_MEMORY => {
                self.sampling.event(event, frames, &mut process.sites, timeline)?
            }
            _ => self.timers.event(event, timeline)?,
        }
        Some(())
    }

    /// `exit` and `pthread_exit` leave functions open, which is no damage. A crash does it too, and is.
    fn end_thread(&mut self, process: Location, at: At, in_good_order: bool, timeline: &mut dyn Timeline) {
        let mut frames = std::mem::take(self.frames.of(at.location));
        frames.page_faults.finish(timeline, at);
        self.threads.end_thread(process, at, in_good_order.then_some(&mut frames), timeline);
        if in_good_order {
            frames.leave_functions(timeline, at);
        }
        self.mpi.end_thread(at.location, timeline);
        self.timers.end_thread(process, at);
    }
}
