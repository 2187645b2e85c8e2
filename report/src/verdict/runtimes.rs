//! What there is to say of Python, Java and node.

use super::judgement::Judgement;
use super::words::{self, share, time};
use tracemill_formats::shared::units::percent;
use tracemill_model::Language;

pub fn gil(judgement: &Judgement) -> Option<String> {
    let waited = judgement.fight_for_gil()?;
    let holder =
        judgement.main_holder().map(|cause| format!(", while it was held mostly in {}", words::function(&cause.path)));
    Some(format!(
        "The threads fight for the GIL: they waited {} for it, beside {} of work{}. Only one at a time can run Python, so more threads will not help. Use processes, or a free-threaded Python.",
        time(waited),
        time(judgement.explanation.diagnosis.work),
        holder.unwrap_or_default(),
    ))
}

pub fn long_start(judgement: &Judgement) -> Option<String> {
    let start = judgement.long_start()?;
    let each = if start.processes > 1 { format!(" in each of {} processes", start.processes) } else { String::new() };
    let mostly = start.mostly.as_ref().and_then(|module| module.strip_prefix("<module> "));
    Some(format!(
        "The start is long: Python and its imports{} take {}{}{each}, which is {} of the run. A longer run pays that only once{}.",
        mostly.map_or(String::new(), |module| format!(", mostly {},", words::name(module))),
        if start.processes > 1 { "up to " } else { "" },
        time(start.time),
        percent((start.time as f64 / judgement.explanation.efficiency.duration as f64).min(1.0)),
        if judgement.claimed.is_empty() { "" } else { ", so it is not among the causes" },
    ))
}

pub fn unmapped_code(judgement: &Judgement) -> Option<String> {
    let diagnosis = &judgement.explanation.diagnosis;
    let (unmapped, language) = diagnosis.runtimes.unmapped.filter(|&(time, _)| judgement.is_noticeable_work(time))?;
    let remedy = match language {
        Language::Java => {
            "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"
        }
        Language::Node => "run node with --perf-basic-prof-only-functions --interpreted-frames-native-stack",
        _ => "have its runtime write /tmp/perf-PID.map",
    };
    Some(format!(
        "{} of the work is in generated code. To name its functions, {remedy}.",
        share(unmapped, diagnosis.work)
    ))
}
