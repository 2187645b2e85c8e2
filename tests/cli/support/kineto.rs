//! A data-parallel job as PyTorch's profiler would write it, with times that are known exactly.
//!
//! In each step a host runs `load_batch`, launches its kernels and an all-reduce, and waits for its GPU.

use std::io::Write;
use std::ops::Range;

pub const LOAD: u64 = 1_000_000;
/// From a launch to the start of its command, and from one launch to the next.
pub const LATENCY: u64 = 5_000;
pub const LAUNCH_PERIOD: u64 = 10_000;
pub const TRANSFER: u64 = 300_000;
pub const BASE_TIME: u64 = 1_790_000_000_000_000_000;

#[derive(Clone)]
pub struct Job {
    pub ranks: u32,
    pub steps: Range<u64>,
    pub kernels_in_step: u64,
    pub late_rank: u32,
    /// What the late rank's `load_batch`, and its last kernel, take longer.
    pub late_load: u64,
    pub late_kernel: u64,
    pub base_time: u64,
    pub all_reduce: &'static str,
    pub names_group: bool,
    pub has_numbers: bool,
    /// Whether the steps differ in length, as real ones do.
    pub jitters: bool,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            ranks: 3,
            steps: 0..20,
            kernels_in_step: 2,
            late_rank: 1,
            late_load: 3_000_000,
            late_kernel: 0,
            base_time: BASE_TIME,
            all_reduce: "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
            names_group: true,
            has_numbers: false,
            jitters: true,
        }
    }
}

pub fn micros(nanos: u64) -> String {
    format!("{}.{:03}", nanos / 1000, nanos % 1000)
}

/// A complete event. Those of a device are on its stream 7.
pub fn slice(category: &str, name: &str, time: Range<u64>, arguments: &str) -> String {
    let ids = if category == "kernel" { r#""pid":0,"tid":7"# } else { r#""pid":500,"tid":500"# };
    let (start, length) = (micros(time.start), micros(time.end - time.start));
    format!(
        r#"{{"ph":"X","cat":"{category}","name":"{name}",{ids},"ts":{start},"dur":{length},"args":{{{arguments}}}}}"#
    )
}

impl Job {
    /// How long each kernel of a step runs.
    pub fn kernel_time(&self, step: u64) -> u64 {
        1_000_000 + if self.jitters { fastrand::Rng::with_seed(step).u64(0..2_000_000) } else { 0 }
    }

    /// From the start of a step to the end of its all-reduce.
    fn until_reduced(&self, step: u64) -> u64 {
        LOAD + self.late_load + LATENCY + self.kernels_in_step * self.kernel_time(step) + self.late_kernel + TRANSFER
    }

    pub fn step_time(&self, step: u64) -> u64 {
        self.until_reduced(step) + LATENCY
    }

    fn step(&self, rank: u32, step: u64, start: u64) -> Vec<String> {
        let [late_load, late_kernel] =
            [self.late_load, self.late_kernel].map(|time| time * u64::from(rank == self.late_rank));
        let end = start + self.step_time(step);
        let mut host = start + LOAD + late_load;
        let mut device = host + LATENCY;
        let mut events = vec![
            slice("user_annotation", &format!("ProfilerStep#{step}"), start..end, ""),
            slice("user_annotation", "load_batch", start..host, ""),
        ];
        for kernel in 0..=self.kernels_in_step {
            let mut arguments = format!(r#""correlation":{},"stream":7"#, step * (self.kernels_in_step + 1) + kernel);
            let is_reduction = kernel == self.kernels_in_step;
            let operator = if is_reduction { "nccl:all_reduce" } else { "aten::mm" };
            events.push(slice("cpu_op", operator, host..host + LAUNCH_PERIOD, r#""Input Dims":[[64,512],[512,512]]"#));
            events.push(slice("cuda_runtime", "cudaLaunchKernel", host..host + LATENCY / 2, &arguments));
            host += LAUNCH_PERIOD;
            let (name, until) = match self.kernels_in_step - kernel {
                0 => (self.all_reduce, start + self.until_reduced(step)),
                1 => ("last_gemm", device + self.kernel_time(step) + late_kernel),
                _ => ("gemm", device + self.kernel_time(step)),
            };
            if is_reduction && self.names_group {
                arguments += r#","Process Group Name":"0""#;
            }
            if is_reduction && self.has_numbers {
                arguments += &format!(r#","Seq":{step}"#);
            }
            events.push(slice("kernel", name, device..until, &arguments));
            device = until;
        }
        events.push(slice("cuda_runtime", "cudaDeviceSynchronize", host..end, ""));
        events
    }

    pub fn write(&self, rank: u32, out: &mut impl Write) {
        let distributed = format!(r#""distributedInfo":{{"rank":{rank},"world_size":{}}}"#, self.ranks);
        write!(out, r#"{{"schemaVersion":1,{distributed},"traceEvents":[{{}}"#).unwrap();
        let mut start = (0..self.steps.start).map(|step| self.step_time(step)).sum();
        for step in self.steps.clone() {
            self.step(rank, step, start).iter().rev().for_each(|event| write!(out, ",\n{event}").unwrap());
            start += self.step_time(step);
        }
        write!(out, r#"],"baseTimeNanoseconds":{}}}"#, self.base_time).unwrap();
    }

    pub fn file(&self, rank: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(rank, &mut bytes);
        bytes
    }
}
