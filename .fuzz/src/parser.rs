//! Runs one format's parser over a file, with no module or output behind it.

use std::hint::black_box;
use std::path::Path;
use tracemill_import::{Content, Profiles, READERS, ReadOptions, Reader};
use tracemill_model::*;
use tracemill_timeline::script::InMemory;
use tracemill_timeline::{Builder, Consumer, Division, Member, Pass, Settings};

/// `title` is that of the format's rows in the table of readers.
pub fn parse(title: &str, path: &Path) -> Result<(), ReadError> {
    let file = FilePool::default().open(path)?;
    let head = file.bytes_at(0, Reader::HEAD_BYTES)?;
    let Some(reader) = READERS.iter().find(|reader| reader.title == title && (reader.recognize)(&head)) else {
        return Ok(());
    };
    match (reader.open)(&file, &ReadOptions::default())? {
        Content::Coded(processes) => processes.iter().try_for_each(|process| decode(&**process)),
        Content::Described(importer) => play(&*importer),
        Content::Profile(read) => read(&file, &mut Profiles::default()),
    }
}

fn decode(process: &dyn CodedProcess) -> Result<(), ReadError> {
    let mut reader = process.read();
    let mut batch = EventBatch::default();
    loop {
        reader.next_batch(&mut batch, &mut Anomalies::default())?;
        if batch.events.is_empty() {
            return Ok(());
        }
        batch.events.iter().for_each(|event| _ = black_box(batch.payload(event)));
    }
}

struct Nobody;

impl Consumer for Nobody {
    fn consume(&mut self, _: &Catalog, _: &[tracemill_sdk::Location], _: &mut Vec<Record>) -> anyhow::Result<()> {
        Ok(())
    }
}

/// An importer speaks to a timeline, whose records nobody reads.
fn play(importer: &dyn Importer) -> Result<(), ReadError> {
    let member =
        |(info, number): (&ProcessInfo, u32)| Member { info: info.clone(), number, first_of_group: 0, spawn: 0 };
    let members = Vec::from_iter(importer.processes().iter().zip(0..).map(member));
    let locations = Vec::from_iter(members.iter().map(|member| tracemill_sdk::Location(member.number)));
    let Some(&first) = locations.first() else { return Ok(()) };
    let clocks = &vec![Clock::default(); members.len()];
    let store = InMemory::default();
    let settings = Settings::default();
    let mut consumer = Nobody;
    let mut timeline = Builder::new(Pass {
        division: Division { members: &members, shards: 1 },
        shard: 0,
        settings: &settings,
        clocks,
        wants: Wants::NOTHING,
        topics: Topics::NONE,
        consumer: &mut consumer,
        log: &store,
    });
    timeline.play(first);
    let mut player = importer.start(&Vec::from_iter(locations.iter().copied().enumerate()), &mut timeline)?;
    for &location in &locations[..if importer.single_stream() { 1 } else { locations.len() }] {
        timeline.play(location);
        if !importer.single_stream() {
            timeline.begin_process(location);
        }
        while !timeline.has_failed() && player.play(location.index(), u64::MAX, &mut timeline)?.is_some() {}
    }
    Ok(())
}
