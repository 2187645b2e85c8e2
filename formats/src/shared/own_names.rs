//! What our writers put in names and spare fields, so that our importers can restore it.

use tracemill_model::StateInfo;
use tracemill_sdk::{Class, StateSpec};

/// One word for a state's class, and for whether it is drawn as a span.
pub fn class_word(state: &StateInfo, span: bool) -> String {
    let suffix = match (span, state.background) {
        (true, _) => "-span",
        (_, true) => "-background",
        _ => "",
    };
    format!("{}{suffix}", state.class.name())
}

/// The state that a [`class_word`] describes, and whether it is a span.
pub fn state_of<'a>(name: &'a str, class_word: &str) -> Option<(StateSpec<'a>, bool)> {
    let (class, suffix) = class_word.split_once('-').unwrap_or((class_word, ""));
    let spec = StateSpec::new(name, Class::from_name(class)?);
    Some((if suffix == "background" { spec.background() } else { spec }, suffix == "span"))
}

/// The number in the name of a process: `rank 2`, `process 0`.
pub fn rank(name: &str) -> Option<u32> {
    name.strip_prefix("rank ").or(name.strip_prefix("process "))?.split(' ').next()?.parse().ok()
}

/// The label in `rank 2 thread 1 (OpenMP thread 1)`.
pub fn label(name: &str) -> &str {
    name.split_once(" (").and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or_default()
}

/// The name of the location that a lane belongs to, or the same name if it is no lane.
pub fn lane_owner(name: &str) -> &str {
    name.rsplit_once(" lane ").filter(|(_, lane)| lane.parse::<u32>().is_ok()).map_or(name, |(owner, _)| owner)
}

/// Whether this is how we name a process.
pub fn is_process(name: &str) -> bool {
    rank(name).is_some() || name.starts_with("spawn ")
}

/// Ends the name of an OTF2 location that stands for its whole process. ViTE aborts if the two have one name.
pub const WHOLE_PROCESS: &str = " overall";
