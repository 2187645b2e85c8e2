//! Which process each GPU belongs to, where the profiles of several ranks were merged into one file.
//!
//! Mergers put a tag before each id, as in `[TP01] 900`, or leave the ids alone and append or sort the events.

use super::read::{Ids, Reader, Row};
use crate::profile::{Text, TrackId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use tracemill_formats::chrome::document::Fields;

const REMEMBERED_LAUNCHES: usize = 1024;

#[derive(Default)]
pub struct Hosts {
    /// The processes with events of PyTorch's, each with its tag, in the order in which they came.
    all: Vec<(usize, String)>,
    known: FxHashSet<usize>,
    latest: Option<usize>,
    /// By the `pid` of a device.
    owners: FxHashMap<Text, usize>,
    with_device: FxHashSet<usize>,
    /// The latest correlation ids of those that have no device yet.
    launches: VecDeque<(u64, usize)>,
    pub latest_command: Option<i64>,
}

fn tag_of(pid: &str) -> Option<&str> {
    let tag = pid.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end();
    let is_number = |letter: char| letter.is_ascii_digit();
    (tag.len() < pid.len() && !tag.starts_with(is_number) && tag.contains(is_number)).then_some(tag)
}

fn number_in(tag: &str) -> Option<u32> {
    tag.split(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

impl Reader<'_> {
    fn tagged_process(&mut self, pid: Text) -> Option<usize> {
        let tag = self.profiles.text(tag_of(&self.profiles.spelling(pid))?);
        Some(self.process(tag))
    }

    /// The thread of one of PyTorch's events.
    pub fn host_thread(&mut self, fields: &Fields, ids: Ids) -> TrackId {
        if !self.processes.contains_key(&ids.0)
            && let Some(process) = self.tagged_process(ids.0)
        {
            self.processes.insert(ids.0, process);
        }
        let track = self.track(fields, ids, Row::Thread);
        let process = self.profiles.track(track).process;
        if self.hosts.latest.replace(process) != Some(process) && self.hosts.known.insert(process) {
            let pid = self.profiles.spelling(ids.0);
            let tag = tag_of(&pid).unwrap_or_default();
            self.profiles.processes[process].pid = pid[tag.len()..].trim().parse().ok();
            self.hosts.all.push((process, tag.into()));
            // Where time goes back, another rank's events were appended. Its devices may have the same ids.
            if fields.time.nanos() <= self.hosts.latest_command {
                self.hosts.owners.clear();
                self.tracks.retain(|(_, row), _| !matches!(row, Row::Device | Row::Stream));
            }
        }
        track
    }

    pub fn note_launch(&mut self, launch: u64) {
        let Hosts { latest, with_device, launches, .. } = &mut self.hosts;
        if let Some(process) = latest.filter(|process| !with_device.contains(process)) {
            launches.drain(..launches.len().saturating_sub(REMEMBERED_LAUNCHES));
            launches.push_back((launch, process));
        }
    }

    pub fn is_known_device(&self, pid: Text) -> bool {
        self.hosts.owners.contains_key(&pid) && !self.processes.contains_key(&pid)
    }

    /// The process of the device that an event is on.
    pub fn owner(&mut self, fields: &Fields, pid: Text) -> usize {
        if let Some(&known) = self.hosts.owners.get(&pid) {
            return known;
        }
        let tagged = self.tagged_process(pid);
        let Hosts { launches, with_device, latest, owners, .. } = &mut self.hosts;
        let launch = fields.args.members(["correlation"])[0].number();
        let launcher = launches.iter().find(|(own, process)| Some(*own) == launch && !with_device.contains(process));
        let owner = tagged.or(launcher.map(|&(_, process)| process)).or(*latest).unwrap_or(self.main);
        with_device.insert(owner);
        *owners.entry(pid).or_insert(owner)
    }

    /// The number of a device, without the tag.
    pub fn device_number(&self, pid: Text) -> String {
        let pid = self.profiles.spelling(pid);
        pid[tag_of(&pid).map_or(0, str::len)..].trim().into()
    }

    /// Says whether the file has several ranks. They take the numbers in their tags, or else those of their order.
    pub fn number_merged_ranks(&mut self) -> bool {
        let Hosts { all, with_device, .. } = &mut self.hosts;
        all.retain(|(process, tag)| with_device.contains(process) || !tag.is_empty());
        if all.len() < 2 {
            return false;
        }
        all.sort_by(|one, other| one.1.cmp(&other.1));
        let are_distinct = FxHashSet::from_iter(all.iter().filter_map(|(_, tag)| number_in(tag))).len() == all.len();
        for ((process, tag), position) in all.iter().zip(0..) {
            let info = &mut self.profiles.processes[*process].info;
            info.rank = number_in(tag).filter(|_| are_distinct).or(Some(position));
        }
        true
    }
}
