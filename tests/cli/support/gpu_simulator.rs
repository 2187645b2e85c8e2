//! Runs made-up programs on simulated GPUs, and writes what PyTorch's profiler would.
//!
//! It knows what each rank waited, and what a change gains is known by running the changed program.

use super::Sandbox;
use super::kineto::micros;
use std::collections::{BTreeMap, HashMap};

/// How long a launch takes the host, and from its start to that of its kernel.
const LAUNCH: u64 = 4_000;
const LATENCY: u64 = 6_000;
/// From the arrival of the last member to the end of a collective or a message.
const TRANSFER: u64 = 200_000;
/// A launch blocks while this many commands are outstanding.
const LAUNCH_QUEUE: usize = 1024;
pub const COMPUTE: u32 = 7;
pub const COMMUNICATION: u32 = 20;

#[derive(Clone, Copy)]
pub enum Transfer {
    SendTo(usize),
    ReceiveFrom(usize),
}

#[derive(Clone)]
pub enum Action {
    Host(&'static str, u64),
    Kernel(&'static str, u64),
    /// Of all the GPUs, on a stream. The name is NCCL's, such as `AllReduce`.
    Collective(&'static str, u32),
    /// One kernel on the stream for computing.
    Batch(Vec<Transfer>),
    /// The first stream waits for all that the second has been given.
    StreamWaits(u32, u32),
    Synchronize,
    /// Autograd's thread does these, while the main thread waits with no slice to show for it.
    Backward(Vec<Action>),
}

/// Where GPUs meet: the number of a collective, or a sender, a receiver and the number of their message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meeting {
    Collective(u64),
    Message(usize, usize, u64),
}

#[derive(Clone)]
struct Event {
    /// All its JSON but its times.
    fields: String,
    start: u64,
    end: u64,
}

pub struct Run {
    /// By process.
    events: Vec<Vec<Event>>,
    /// By GPU, its waiting for the others.
    pub waited: Vec<u64>,
    pub length: u64,
}

/// One pass of a GPU through its program, with the others' arrivals as the pass before found them.
struct Pass<'a> {
    gpu: usize,
    gpus_in_process: usize,
    last_arrivals: &'a HashMap<Meeting, u64>,
    arrivals: &'a mut HashMap<Meeting, u64>,
    host: u64,
    is_in_backward: bool,
    free_at: BTreeMap<u32, u64>,
    command_ends: Vec<u64>,
    collectives: u64,
    messages: HashMap<(usize, usize), u64>,
    events: Vec<Event>,
    waited: u64,
}

impl Pass<'_> {
    fn emit(&mut self, category: &str, name: &str, ids: [usize; 2], start: u64, end: u64, arguments: &str) {
        let [pid, tid] = ids;
        let fields = format!(r#""cat":"{category}","name":"{name}","pid":{pid},"tid":{tid},"args":{{{arguments}}}"#);
        self.events.push(Event { fields, start, end });
    }

    fn host_ids(&self) -> [usize; 2] {
        [500, 500 + 2 * (self.gpu % self.gpus_in_process) + usize::from(self.is_in_backward)]
    }

    fn call(&mut self, category: &str, name: &str, until: u64, arguments: &str) {
        self.emit(category, name, self.host_ids(), self.host, until, arguments);
        self.host = until;
    }

    /// Gives the correlation id, and when the command can start.
    fn launch(&mut self, stream: u32) -> (usize, u64) {
        let id = self.gpu * 1_000_000 + self.events.len();
        let room_at = self.command_ends.len().checked_sub(LAUNCH_QUEUE).map_or(0, |oldest| self.command_ends[oldest]);
        let launched = self.host.max(room_at);
        self.call("cuda_runtime", "cudaLaunchKernel", launched + LAUNCH, &format!(r#""correlation":{id}"#));
        (id, (launched + LATENCY).max(*self.free_at.entry(stream).or_default()))
    }

    fn command(&mut self, name: &str, stream: u32, id: usize, start: u64, end: u64, more: &str) {
        let device = self.gpu % self.gpus_in_process;
        let arguments = format!(r#""correlation":{id},"device":{device},"stream":{stream}{more}"#);
        self.emit("kernel", name, [device, stream as usize], start, end, &arguments);
        self.free_at.insert(stream, end);
        self.command_ends.push(end);
    }

    fn meet(&mut self, name: &str, stream: u32, meetings: &[Meeting], arguments: &str) {
        let (id, start) = self.launch(stream);
        let mut complete = start;
        for meeting in meetings {
            let latest = self.arrivals.entry(*meeting).or_default();
            *latest = start.max(*latest);
            complete = complete.max(self.last_arrivals.get(meeting).copied().unwrap_or(0));
        }
        self.waited += complete - start;
        self.command(name, stream, id, start, complete + TRANSFER, arguments);
    }

    fn batch(&mut self, transfers: &[Transfer]) {
        let mut meetings = Vec::new();
        for &transfer in transfers {
            let (name, from, to) = match transfer {
                Transfer::SendTo(peer) => (format!("nccl:send {}->{peer}", self.gpu), self.gpu, peer),
                Transfer::ReceiveFrom(peer) => (format!("nccl:recv {}<-{peer}", self.gpu), peer, self.gpu),
            };
            self.call("user_annotation", &name, self.host + LAUNCH, "");
            let number = self.messages.entry((from, to)).or_default();
            *number += 1;
            meetings.push(Meeting::Message(from, to, *number));
        }
        self.meet("ncclDevKernel_SendRecv", COMPUTE, &meetings, "");
    }

    fn act(&mut self, action: &Action) {
        match *action {
            Action::Host(name, time) => self.call("user_annotation", name, self.host + time, ""),
            Action::Kernel(name, time) => {
                let (id, start) = self.launch(COMPUTE);
                self.command(name, COMPUTE, id, start, start + time, "");
            }
            Action::Collective(name, stream) => {
                self.collectives += 1;
                let arguments = format!(r#","Process Group Name":"0","Seq":{}"#, self.collectives);
                let meeting = Meeting::Collective(self.collectives);
                self.meet(&format!("ncclDevKernel_{name}_RING_LL"), stream, &[meeting], &arguments);
            }
            Action::Batch(ref transfers) => self.batch(transfers),
            Action::StreamWaits(waiter, other) => {
                self.call("cuda_runtime", "cudaStreamWaitEvent", self.host + LAUNCH, "");
                let ready = self.free_at.get(&other).copied().unwrap_or(0);
                let free_at = self.free_at.entry(waiter).or_default();
                *free_at = ready.max(*free_at);
            }
            Action::Synchronize => {
                let done = self.free_at.values().copied().max().unwrap_or(0).max(self.host);
                self.call("cuda_runtime", "cudaDeviceSynchronize", done + LAUNCH, "");
            }
            Action::Backward(ref actions) => {
                let start = self.host;
                self.is_in_backward = true;
                for action in actions {
                    self.act(action);
                }
                let name = "autograd::engine::evaluate_function: MmBackward0";
                self.emit("cpu_op", name, self.host_ids(), start, self.host, "");
                self.is_in_backward = false;
            }
        }
    }
}

/// Each GPU has a host thread of its own, with a program. Every pass settles at least one more meeting.
pub fn simulate(programs: &[Vec<Action>], gpus_in_process: usize) -> Run {
    let mut last_arrivals = HashMap::new();
    loop {
        let mut arrivals = HashMap::new();
        let mut run = Run { events: Vec::new(), waited: Vec::new(), length: 0 };
        for (gpu, program) in programs.iter().enumerate() {
            let mut pass = Pass {
                gpu,
                gpus_in_process,
                last_arrivals: &last_arrivals,
                arrivals: &mut arrivals,
                host: 0,
                is_in_backward: false,
                free_at: BTreeMap::new(),
                command_ends: Vec::new(),
                collectives: 0,
                messages: HashMap::new(),
                events: Vec::new(),
                waited: 0,
            };
            for action in program {
                pass.act(action);
            }
            pass.act(&Action::Synchronize);
            run.length = run.length.max(pass.host);
            run.waited.push(pass.waited);
            run.events.push(pass.events);
        }
        if arrivals == last_arrivals {
            run.events = run.events.chunks(gpus_in_process).map(<[_]>::concat).collect();
            return run;
        }
        last_arrivals = arrivals;
    }
}

/// The same programs, with the functions and kernels of one name made to take another time.
pub fn scaled(programs: &[Vec<Action>], name: &str, factor: f64) -> Vec<Vec<Action>> {
    let scale = |own: &str, time: u64| if own == name { (time as f64 * factor) as u64 } else { time };
    let change = |action: &Action| match *action {
        Action::Host(own, time) => Action::Host(own, scale(own, time)),
        Action::Kernel(own, time) => Action::Kernel(own, scale(own, time)),
        Action::Backward(ref actions) => Action::Backward(scaled(std::slice::from_ref(actions), name, factor).concat()),
        _ => action.clone(),
    };
    programs.iter().map(|program| program.iter().map(change).collect()).collect()
}

impl Run {
    /// Writes the folder `run`, with a file for each process.
    pub fn save(&self) -> Sandbox {
        self.save_with_clocks(|_, time| time)
    }

    /// `clock` says what a rank's clock reads at a true time.
    pub fn save_with_clocks(&self, clock: impl Fn(usize, u64) -> u64) -> Sandbox {
        let sandbox = Sandbox::new();
        for (rank, events) in self.events.iter().enumerate() {
            let mut lines = Vec::new();
            for Event { fields, start, end } in events {
                let [start, end] = [start, end].map(|&time| clock(rank, time));
                lines.push(format!(r#"{{"ph":"X",{fields},"ts":{},"dur":{}}}"#, micros(start), micros(end - start)));
            }
            let ranks = format!(r#""distributedInfo":{{"rank":{rank},"world_size":{}}}"#, self.events.len());
            let text = format!(r#"{{"schemaVersion":1,{ranks},"traceEvents":[{}]}}"#, lines.join(",\n"));
            sandbox.write(&format!("run/rank{rank}.json"), text);
        }
        sandbox
    }
}
