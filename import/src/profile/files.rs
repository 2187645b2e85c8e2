//! Each file of a run is read by itself, so that many can be at once, and is then added to the others.
//!
//! Its events stay on disk as they were sorted, and get the run's ids whenever they are read.

use super::{Event, MOST_COLLECTIVES, Profiles, StackId, Text, TrackId, TrackKind, What};
use std::io;
use std::sync::Arc;
use tracemill_model::{InputFile, Place, ReadError, limits};
use tracemill_spill::{SortedItems, SortedStream, Sorter};

pub type ReadProfile = fn(&InputFile, &mut Profiles) -> Result<(), ReadError>;

/// Reads files one after another, into one temporary file.
#[derive(Default)]
pub struct ProfileReader(Sorter<Event>);

/// What one file holds.
pub struct Profile {
    file: InputFile,
    contents: Profiles,
    /// By process.
    events: Vec<SortedStream<Event>>,
}

impl ProfileReader {
    pub fn read(&mut self, read: ReadProfile, file: &InputFile) -> Result<Profile, ReadError> {
        let mut contents = Profiles { events: std::mem::take(&mut self.0), ..Profiles::default() };
        read(file, &mut contents)?;
        self.0 = std::mem::take(&mut contents.events);
        self.0.finish().map_err(|error| file.error(Place::WholeFile, error))?;
        let events = contents.processes.iter().map(|process| self.0.take(process.stream)).collect();
        self.0.forget_streams();
        Ok(Profile { file: file.clone(), contents, events })
    }
}

/// From the ids of one file to those of the run.
pub struct Ids {
    texts: Vec<Text>,
    stacks: Vec<StackId>,
    first_track: u32,
    earlier_arrows: u64,
}

impl Ids {
    fn text(&self, text: &mut Text) {
        *text = self.texts[text.0 as usize];
    }

    fn track(&self, track: &mut TrackId) {
        track.0 += self.first_track;
    }

    #[inline]
    fn event(&self, event: &mut Event) {
        self.track(&mut event.track);
        self.text(&mut event.name);
        event.arguments.iter_mut().for_each(|(name, _)| self.text(name));
        match &mut event.what {
            What::HandedWork { by: other } | What::QueueWait { other, .. } => self.track(other),
            What::Counter { unit: Some(unit), .. } => self.text(unit),
            What::Sample(stack) => *stack = self.stacks[stack.0 as usize],
            What::Arrow { key, .. } => *key += self.earlier_arrows,
            _ => {}
        }
    }
}

/// The events of a process, in order.
pub struct Events {
    items: SortedItems<Event>,
    ids: Option<Arc<Ids>>,
}

impl Events {
    #[inline]
    pub fn pop(&mut self) -> io::Result<Option<Event>> {
        let mut event = self.items.pop()?;
        if let (Some(event), Some(ids)) = (&mut event, &self.ids) {
            ids.event(event);
        }
        Ok(event)
    }

    pub fn next_time(&self) -> Option<i64> {
        self.items.next_time()
    }
}

impl Profiles {
    /// Whatever was stored since the sorter last finished is left out.
    pub(super) fn events_of(&self, process: usize) -> Events {
        let process = &self.processes[process];
        match &process.as_read {
            Some((events, ids)) => Events { items: events.read(), ids: Some(ids.clone()) },
            None => Events { items: self.events.read(process.stream), ids: None },
        }
    }

    pub fn add_file(&mut self, Profile { file, mut contents, events }: Profile) -> Result<(), ReadError> {
        let texts = Vec::from_iter(contents.texts.iter().map(|text| self.text(text)));
        let mut stacks = Vec::<StackId>::new();
        for (_, (caller, function)) in contents.stacks.take() {
            stacks.push(self.stack(caller.map(|caller| stacks[caller.0 as usize]), texts[function.0 as usize]));
        }
        let ids = Arc::new(Ids { texts, stacks, first_track: self.tracks.len() as u32, earlier_arrows: self.arrows });
        for mut track in contents.tracks {
            track.process += self.processes.len();
            if let TrackKind::Queue { device: Some(device) } = &mut track.kind {
                ids.track(device);
            }
            self.tracks.push(track);
        }
        for (mut process, events) in contents.processes.into_iter().zip(events) {
            process.tracks.iter_mut().for_each(|track| ids.track(track));
            process.transfers.iter_mut().for_each(|transfer| ids.track(&mut transfer.track));
            for collective in &mut process.collectives {
                ids.track(&mut collective.track);
                collective.group.iter_mut().for_each(|group| ids.text(group));
            }
            process.communicators.values_mut().flat_map(|known| &mut known.name).for_each(|name| ids.text(name));
            process.as_read = Some((events, ids.clone()));
            self.processes.push(process);
        }
        self.arrows += contents.arrows;
        self.collectives += contents.collectives;
        self.anomalies.absorb(contents.anomalies);
        self.limit(self.collectives, MOST_COLLECTIVES, "parts of collectives");
        self.limit(self.processes.len().max(self.tracks.len()), limits::LOCATIONS, "locations");
        self.check(&file, Place::WholeFile)
    }
}
