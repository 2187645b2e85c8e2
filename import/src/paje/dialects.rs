//! What the files of other writers mean without saying so.

use crate::roles;
use tracemill_formats::paje::time::TimeUnit;
use tracemill_formats::shared::text::decoded;
use tracemill_sdk::{Class, StateSpec};

/// EZTrace's name for a blocking send.
pub const SENDING: &str = "Sending";

/// The names under which `eztrace_convert` and `starpu_fxt_tool` write what our modules class so.
const WAITS: &str = "Sending,Receiving,SendRecv,EZTrace synchronization,GOMP_Barrier,GOMP_TaskWait,stdio_select,\
    stdio_pselect,stdio_poll,stdio_ppoll,Throttling task submission,Waiting task,Waiting all tasks,Parallel sync";
const OVERHEADS: &str = "GOMP_Atomic,GOMP_Flush,Creating an OpenMP Task,Initializing,Deinitializing,FetchingInput,\
    PushingOutput,Overhead,Scheduling,Progressing,Unpartitioning,Hypervisor,Building task,Submitting task";
/// StarPU's types of state that are no thread's use of its time.
const BACKGROUND_TYPES: [&str; 2] = ["Memory Node State", "Communication Thread State"];

pub fn state<'a>(name: &'a str, type_name: &str) -> StateSpec<'a> {
    let is_among = |names: &str| names.split(',').any(|known| known == name);
    if BACKGROUND_TYPES.contains(&type_name) {
        StateSpec::new(name, Class::Runtime).background()
    } else if is_among(WAITS) || name.starts_with("Blocked on a") {
        StateSpec::new(name, Class::Wait)
    } else if is_among(OVERHEADS) {
        StateSpec::new(name, Class::Runtime)
    } else {
        let (class, _) = roles::by_name(name);
        StateSpec::new(name, class)
    }
}

/// The unit of a file that begins like this. SimGrid counts seconds, and names itself in a comment.
pub fn time_unit(head: &[u8]) -> TimeUnit {
    let text = String::from_utf8_lossy(&decoded(head)).to_ascii_lowercase();
    let banner = text.split('%').next().unwrap_or_default();
    if banner.contains("simgrid") { TimeUnit::SECONDS } else { TimeUnit::default() }
}
