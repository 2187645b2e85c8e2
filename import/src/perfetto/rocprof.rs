//! The Perfetto traces of rocprofv3, whose slices are known by their categories.

use super::Reader;
use crate::profile::{Event, TrackKind, What};
use crate::rocpd::role_of_region;

pub fn is_its_category(category: &str) -> bool {
    matches!(category, "hip_api" | "hsa_api" | "rccl_api" | "marker_api" | "kernel_dispatch" | "memory_copy")
}

/// The number that follows a word in the name of a track: 2, in `COMPUTE AGENT [2] QUEUE [0] (GPU)`.
pub fn number_after(word: &str, text: &str) -> Option<u64> {
    text.split_once(word)?
        .1
        .split(|letter: char| !letter.is_ascii_digit())
        .find(|digits| !digits.is_empty())?
        .parse()
        .ok()
}

impl Reader<'_> {
    /// A number, or a text that ends in one.
    fn agent(&self, event: &Event, name: &str) -> Option<u64> {
        let of_text = || {
            let text = self.profiles.text_argument(event, name)?;
            text.rsplit(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
        };
        self.profiles.number_argument(event, name).or_else(of_text)
    }

    /// Gives a slice that begins its track and its meaning. Its flow ties a call to its command, as the correlation id does.
    pub(super) fn place_rocprof_slice(&mut self, event: &mut Event, uuid: u64, category: &str, flow: Option<u64>) {
        let name = self.profiles.spelling(event.name);
        let correlation = self.profiles.number_argument(event, "corr_id").or(flow).filter(|&id| id != 0);
        let process = self.profiles.track(event.track).process;
        if category.ends_with("_api") {
            if self.profiles.track(event.track).kind != TrackKind::Thread {
                event.track = self.tracks.as_thread(uuid, process, self.profiles);
            }
            event.what = What::Slice(role_of_region(category, &name, correlation));
            return;
        }
        let is_copy = category == "memory_copy";
        let track_name = self.tracks.name_of(uuid, self.profiles);
        let of_copy = if name.ends_with("DEVICE_TO_HOST") { "src_agent" } else { "dst_agent" };
        let agent =
            self.agent(event, if is_copy { of_copy } else { "agent" }).or_else(|| number_after("AGENT", &track_name));
        event.track = self.profiles.stream(process, &format!("GPU {}", agent.unwrap_or(0)), track_name.trim());
        let name = if is_copy { crate::rocpd::copy_name(&name) } else { name.trim_end_matches(".kd") };
        event.name = self.profiles.text(name);
        let bytes = self.profiles.number_argument(event, "copy_bytes");
        event.what = self.profiles.command(event.track, name, correlation, bytes);
    }
}
