//! Whether a run went to its end, and its trace with it.

use crate::{Anomalies, ProcessInfo};
use tracemill_sdk::Ending;

/// The anomalies which say that a trace stops before its run did.
pub const CUT_SHORT: [&str; 3] = ["recording_stopped", "truncated_file", "unterminated_thread"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunEnding {
    /// `None` if the trace does not say.
    pub program: Option<Ending>,
    pub is_cut_short: bool,
}

impl RunEnding {
    /// Of several ranks' endings, the one that says most: a launcher kills the others when one has crashed.
    pub fn of<'a>(processes: impl Iterator<Item = &'a ProcessInfo>, anomalies: &Anomalies) -> Self {
        const SENT_BY_LAUNCHERS: [u32; 2] = [9, 15];
        let gravity = |ending: &Ending| match *ending {
            Ending::Exited(0) => 0,
            Ending::ChildKilled { status: 0, .. } => 1,
            Ending::Killed(signal) if SENT_BY_LAUNCHERS.contains(&signal) => 2,
            Ending::Exited(_) => 3,
            Ending::ChildKilled { .. } => 4,
            Ending::Unfinalized { status: 0 } => 5,
            Ending::Unfinalized { .. } => 6,
            Ending::Killed(_) | Ending::ChildCrashed { .. } => 7,
        };
        Self {
            program: processes.filter_map(|process| process.ending).max_by_key(gravity),
            is_cut_short: CUT_SHORT.iter().any(|kind| anomalies.count(kind) > 0),
        }
    }

    /// Whether nothing is known to have gone wrong.
    pub fn is_uneventful(&self) -> bool {
        !self.is_cut_short && matches!(self.program, None | Some(Ending::Exited(0)))
    }

    /// The columns of the table `run` that hold this.
    pub const COLUMNS: [&str; 4] = ["ending", "exit_status", "signal", "cut_short"];

    /// The name of the program's ending, its status, and its signal.
    pub fn program_cells(&self) -> (Option<&'static str>, Option<u32>, Option<u32>) {
        match self.program {
            None => (None, None, None),
            Some(Ending::Exited(status)) => (Some("exited"), Some(status), None),
            Some(Ending::Killed(signal)) => (Some("killed"), None, Some(signal)),
            Some(Ending::ChildCrashed { signal, status }) => (Some("child_crashed"), Some(status), Some(signal)),
            Some(Ending::Unfinalized { status }) => (Some("unfinalized"), Some(status), None),
            Some(Ending::ChildKilled { signal, status }) => (Some("child_killed"), Some(status), Some(signal)),
        }
    }

    /// The reverse of [`Self::program_cells`].
    pub fn program_of_cells(name: &str, status: Option<u32>, signal: Option<u32>) -> Option<Ending> {
        match name {
            "exited" => status.map(Ending::Exited),
            "killed" => signal.map(Ending::Killed),
            "child_crashed" => Some(Ending::ChildCrashed { signal: signal?, status: status? }),
            "unfinalized" => Some(Ending::Unfinalized { status: status? }),
            "child_killed" => Some(Ending::ChildKilled { signal: signal?, status: status? }),
            _ => None,
        }
    }
}
