//! Which findings about the machine are worth a sentence.

use super::Judgement;
use super::thresholds::*;
use tracemill_analysis::explain::{Crowding, Hotspot, KernelTime, MemoryGrowth};
use tracemill_model::WaitKind;
use tracemill_sdk::Nanos;

impl<'a> Judgement<'a> {
    pub fn is_much_in_kernel(&self) -> bool {
        let usage = &self.explanation.diagnosis.usage;
        // A thread that yields again and again is mostly in the kernel.
        let system =
            usage.system.saturating_sub(self.time_in(WaitKind::Polling).saturating_add(self.polling().unwrap_or(0)));
        self.is_part_of_the_work(system) && system as f64 >= MUCH_OVERHEAD * usage.cpu as f64
    }

    pub fn costly_kernel_time(&self) -> Option<&'a KernelTime> {
        let diagnosis = &self.explanation.diagnosis;
        let kernel = diagnosis.kernel.as_ref()?;
        let samples = diagnosis.samples as f64 * kernel.time as f64 / diagnosis.work.max(1) as f64;
        let gains_much = kernel.gain as f64 >= NOTICEABLE * self.explanation.efficiency.length() as f64;
        (gains_much && (samples >= FEWEST_SAMPLES || self.is_much_in_kernel())).then_some(kernel)
    }

    /// Whether it has more to gain than all balancing has.
    pub fn kernel_matters_most(&self) -> bool {
        self.costly_kernel_time().is_some_and(|kernel| Some(kernel.gain) > self.gain_of_balance())
    }

    /// If the program frees memory and allocates it again, what keeping it would gain. Each page would still take one fault.
    pub fn gain_of_keeping_memory(&self, kernel: &KernelTime) -> Option<Nanos> {
        let repeated = 1.0 - kernel.peak_bytes as f64 / SMALLEST_PAGE / kernel.page_faults.max(1) as f64;
        let gain = repeated * kernel.gain_without_faults as f64;
        let is_much = repeated >= REPEATED_FAULTS && gain >= NOTICEABLE * self.explanation.efficiency.length() as f64;
        (kernel.frees_memory && kernel.peak_bytes > 0 && is_much).then_some(gain as Nanos)
    }

    /// Whether the kernel costs much for other things than memory.
    pub fn has_other_kernel_time(&self, kernel: &KernelTime) -> bool {
        kernel.gain.saturating_sub(kernel.gain_without_faults) as f64
            >= NOTICEABLE * self.explanation.efficiency.length() as f64
    }

    /// Whether time in calls that may block was mostly spent on a core, as in many small reads.
    pub fn is_busy_in_calls(&self, time: Nanos) -> bool {
        let usage = &self.explanation.diagnosis.usage;
        usage.cpu > 0 && usage.blocked < time / 2
    }

    pub fn main_parts<'h>(&self, parts: &'h [Hotspot], whole: u64) -> impl Iterator<Item = &'h Hotspot> {
        parts.iter().take(MOST_PARTS).filter(move |part| part.time as f64 >= NOTICEABLE * whole as f64)
    }

    pub fn crowded_cpus(&self) -> impl Iterator<Item = &'a Crowding> {
        self.explanation.diagnosis.crowded_cpus.iter().filter(|crowding| {
            let is_much = crowding.preempted as f64 >= MUCH * (crowding.cpu_time as f64 + crowding.preempted as f64);
            is_much && crowding.preempted as f64 >= NOTICEABLE * self.explanation.efficiency.length() as f64
        })
    }

    pub fn growing_memory(&self) -> impl Iterator<Item = &'a MemoryGrowth> {
        let length = self.explanation.efficiency.length();
        self.explanation.diagnosis.growing_memory.iter().filter(move |growth| {
            let is_much = growth.late_growth >= LEAST_GROWTH && growth.late_growth as f64 >= MUCH * growth.to as f64;
            is_much && growth.lifetime >= length / 2
        })
    }

    pub fn uses_files(&self) -> bool {
        self.explanation.diagnosis.read_bytes.max(self.explanation.diagnosis.written_bytes) >= LEAST_FILE_BYTES
    }
}
