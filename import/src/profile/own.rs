//! The processes and slices of timelines that we wrote.

use super::{Profiles, Role, TrackId, TrackKind, What, names};
use tracemill_formats::shared::own_names;
use tracemill_sdk::{Class, Purpose};

impl Profiles {
    /// One of our names also gives the rank.
    pub(crate) fn name_process(&mut self, process: usize, name: &str) {
        let info = &mut self.processes[process].info;
        info.rank = own_names::rank(name).filter(|_| name.starts_with("rank "));
        info.label = if own_names::is_process(name) { own_names::label(name) } else { name }.into();
    }

    /// `is_beside` says that it is in one of the lanes beside the location's own.
    pub(crate) fn own_slice(&mut self, track: TrackId, is_beside: bool, name: &str, category: &str) -> What {
        let process = self.track(track).process;
        self.processes[process].is_own = true;
        match (self.track(track).kind, Class::from_name(category)) {
            _ if category == "arrow" => What::ArrowTip,
            // A stated purpose makes it a run of GPUs, and any OpenCL kernel may have such a name.
            (TrackKind::Queue { .. }, _) if names::purpose_of_command(name) == Purpose::Compute => {
                What::Command { purpose: None, launch: None, bytes: None, collective: None }
            }
            (TrackKind::Queue { .. }, _) => self.command(track, name, None, None),
            _ if is_beside => What::Span,
            (_, class) => What::Slice(class.map_or(Role::Work, names::role_of_class)),
        }
    }
}

/// What a location of this name is, when it is read back.
pub fn track_kind(name: &str) -> TrackKind {
    match name.split(" (").next().unwrap_or(name).rsplit(' ').nth(1) {
        Some("queue") => TrackKind::Queue { device: None },
        Some("device") => TrackKind::Device,
        Some("thread") => TrackKind::Thread,
        _ => TrackKind::Process,
    }
}
