//! What the run does with the machine: its time in the kernel, its CPUs, its memory and its files.

use super::judgement::Judgement;
use super::words::{self, share, time};
use tracemill_analysis::explain::{Hotspot, KernelTime};
use tracemill_formats::shared::units::{self, counted};

fn bytes(bytes: u64) -> String {
    units::bytes(bytes as f64)
}

/// `80.0% in fill (grid.c:12) and 15.0% in solve`.
fn parts(judgement: &Judgement, functions: &[Hotspot], whole: u64) -> Option<String> {
    let parts = judgement.main_parts(functions, whole);
    let parts =
        Vec::from_iter(parts.map(|part| format!("{} in {}", share(part.time, whole), words::at_hottest_line(part))));
    (!parts.is_empty()).then(|| words::list(parts))
}

pub fn kernel(judgement: &Judgement) -> Option<String> {
    let diagnosis = &judgement.explanation.diagnosis;
    let usage = &diagnosis.usage;
    let faults = counted(usage.page_faults, "page fault", "page faults");
    let amount = format!("{} of the CPU time was in the kernel, with {faults}", share(usage.system, usage.cpu));
    let Some(kernel) = judgement.costly_kernel_time() else {
        return judgement.is_much_in_kernel().then(|| amount + ".");
    };
    let KernelTime { gain, functions, faulting, page_faults, peak_bytes, .. } = kernel;
    let shorter = |gain| format!("{} ({}) shorter", time(gain), share(gain, judgement.explanation.efficiency.duration));
    let places = parts(judgement, functions, kernel.time).unwrap_or_default();
    let Some(gain_of_keeping) = judgement.gain_of_keeping_memory(kernel) else {
        let places = if places.is_empty() { places } else { format!(" That time is {places}.") };
        return Some(format!("{amount}.{places} Without it the run would be about {}.", shorter(*gain)));
    };
    let faulting = parts(judgement, faulting, *page_faults).map_or(String::new(), |parts| format!(": {parts}"));
    let others = judgement.has_other_kernel_time(kernel) && !places.is_empty();
    Some(format!(
        "{amount}{faulting}. Those are far more than {} of memory need, so the program frees memory and allocates it again. If it kept that, the run would be about {}.{}",
        bytes(*peak_bytes),
        shorter(gain_of_keeping),
        if others { format!(" In all, the time in the kernel is {places}.") } else { String::new() }
    ))
}

pub fn crowded_cpus(judgement: &Judgement) -> Option<String> {
    let mut crowded = judgement.crowded_cpus();
    let worst = crowded.next()?;
    let threads = words::threads(judgement.explanation, &Vec::from_iter(&worst.threads));
    let cpus = match worst.cpu_count {
        1 => format!("core, CPU {}", worst.cpus),
        count => format!("{count} cores, CPUs {}", words::name(&worst.cpus)),
    };
    let others = match crowded.count() {
        0 => String::new(),
        count => format!(", as are those on {}", counted(count as u64, "other set of CPUs", "other sets of CPUs")),
    };
    let remedy = match judgement.explanation.diagnosis.has_ranks {
        true => "mpirun --bind-to none, or --map-by slot:PE=THREADS; srun --cpus-per-task",
        false => "see taskset, OMP_PLACES and the launcher; mpirun needs --bind-to none",
    };
    Some(words::capitalised(format!(
        "{threads} are bound to the same {cpus}, of the machine's {}{others}. They had no core for {} of their time, which the figures below count as work. Give each thread a core ({remedy}).",
        worst.cores_of_machine,
        share(worst.preempted, worst.cpu_time.saturating_add(worst.preempted)),
    )))
}

pub fn growing_memory(judgement: &Judgement) -> Option<String> {
    let growing = Vec::from_iter(judgement.growing_memory());
    let most = growing.first()?;
    let mut processes = Vec::from_iter(growing.iter().map(|growth| growth.process));
    processes.sort_unstable();
    let whose = match judgement.explanation.diagnosis.processes {
        1 => String::new(),
        _ => format!(" of {}", words::numbered(words::process_noun(judgement.explanation), processes, growing.len())),
    };
    Some(format!(
        "The memory{whose} keeps growing, by {} {} to {}: a leak, unless it fills its arrays or maps files as it goes.",
        if growing.len() > 1 { "up to" } else { "about" },
        // What it took at its start is no part of a steady growth.
        bytes((most.to - most.from).min(most.late_growth / 3 * 4)),
        bytes(most.to)
    ))
}

pub fn blocking(judgement: &Judgement) -> Option<String> {
    let diagnosis = &judgement.explanation.diagnosis;
    let (blocked, largest) =
        diagnosis.blocking.as_ref().filter(|(blocked, _)| judgement.is_noticeable_work(*blocked))?;
    // Only a thread's use of the machine tells a gap between its samples from the loss of its core.
    let is_certain = diagnosis.usage.cpu > 0 || words::function(&largest.path) != "(blocked)";
    let how = match is_certain {
        true if judgement.is_busy_in_calls(*blocked) => "in calls for file I/O",
        true => "blocked on files or asleep",
        false => "off a core (blocked, asleep or preempted)",
    };
    let files = judgement.uses_files().then(|| {
        format!(" The run read {} of files, and wrote {}.", bytes(diagnosis.read_bytes), bytes(diagnosis.written_bytes))
    });
    Some(format!(
        "{} of the work ({}) was {how}, mostly in {}{}.{}",
        share(*blocked, diagnosis.work),
        time(*blocked),
        words::at_hottest_line(largest),
        words::called_from(&largest.path),
        files.unwrap_or_default()
    ))
}
