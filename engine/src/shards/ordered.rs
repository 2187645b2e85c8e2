//! The records of all shards in one order: by time, and then by shard.

use super::Scanned;
use super::convert::Converted;
use super::matching::MatchedRecords;
use super::permits::{Permit, Permits};
use super::store::{Block, Store};
use crate::team::joined;
use anyhow::{Context, Result, anyhow};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread;
use tracemill_model::{Catalog, Clock, Record};
use tracemill_spill::budget::SHARD_READ_BYTES;
use tracemill_spill::{Merge, Source};
use tracemill_timeline::Consumer;
use tracemill_timeline::shards::Interleaver;

const RECORDS_IN_BATCH: usize = 4096;
/// For all shards together. With many shards, each makes its next batch while the last is merged, and no more.
const BATCHES_AHEAD: usize = 12;

/// Gives a consumer the records that are added, with the matched ones among them.
pub struct Interleaved<'a, F> {
    catalog: &'a Catalog,
    interleaver: Interleaver<F>,
    batch: Vec<Record>,
    consumer: &'a mut dyn Consumer,
}

impl<'a, F: FnMut() -> Result<Option<Record>>> Interleaved<'a, F> {
    pub fn new(catalog: &'a Catalog, matched: F, consumer: &'a mut dyn Consumer) -> Result<Self> {
        Ok(Self { catalog, interleaver: Interleaver::new(matched)?, batch: Vec::new(), consumer })
    }

    #[inline]
    pub fn add(&mut self, record: Record) -> Result<()> {
        self.interleaver.add(record, &mut self.batch)?;
        if self.batch.len() >= RECORDS_IN_BATCH {
            self.consumer.consume(self.catalog, &[], &mut self.batch)?;
            self.batch.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.interleaver.finish(&mut self.batch)?;
        self.consumer.consume(self.catalog, &[], &mut self.batch)
    }

    fn add_merged(
        mut self,
        shards: impl ExactSizeIterator<Item: Source<Record, Error: Into<anyhow::Error>>>,
    ) -> Result<()> {
        let mut merge = Merge::new(shards.map(|shard| (0, shard)));
        while let Some(record) = merge.pop().map_err(Into::into)? {
            self.add(record)?;
        }
        self.finish()
    }
}

/// From the records that the shards have spooled.
pub fn replay(
    catalog: &Catalog,
    store: &Store,
    spooled: &[&[Block]],
    matched: &MatchedRecords,
    consumer: &mut dyn Consumer,
) -> Result<()> {
    let shards = spooled.iter().map(|blocks| store.items(blocks, SHARD_READ_BYTES));
    Interleaved::new(catalog, matched.of_whole_run(), consumer)?.add_merged(shards)
}

type Batch = Result<Vec<Record>>;

/// While the shards are played. All must be open at once, so each has a thread.
pub fn stream(
    scanned: &Scanned,
    clocks: &[Clock],
    matched: &MatchedRecords,
    threads: usize,
    consumer: &mut dyn Consumer,
) -> Result<Vec<Converted>> {
    let permits = &Permits::new(threads);
    let count = scanned.shards.count;
    thread::scope(|scope| {
        let mut players = Vec::new();
        let mut batches = Vec::new();
        for shard in 0..count {
            let (sender, receiver) = sync_channel(BATCHES_AHEAD / count);
            let play = move || produce(permits, sender, |send| scanned.play(shard, clocks, send));
            players.push(thread::Builder::new().spawn_scoped(scope, play).context("cannot start a thread")?);
            batches.push(receiver);
        }
        let (sender, matched_batches) = sync_channel(2);
        let read_matched = move || produce(permits, sender, |send| in_batches(matched.of_whole_run(), send));
        thread::Builder::new().spawn_scoped(scope, read_matched).context("cannot start a thread")?;

        let permit = permits.take();
        let shards = batches.into_iter().map(|batches| {
            let mut next = one_by_one(batches, &permit);
            move |place: &mut Option<Record>| next().map(|record| *place = record)
        });
        Interleaved::new(&scanned.catalog.catalog, one_by_one(matched_batches, &permit), consumer)?
            .add_merged(shards)?;
        drop(permit);
        players.into_iter().map(|player| joined(player).context("a shard stopped early")).collect()
    })
}

/// Runs something that sends batches. Its error goes the same way.
fn produce<T>(
    permits: &Permits,
    sender: SyncSender<Batch>,
    work: impl FnOnce(&mut dyn FnMut(&mut Vec<Record>) -> Result<()>) -> Result<T>,
) -> Option<T> {
    let permit = permits.take();
    let outcome = work(&mut |records| {
        let batch = std::mem::replace(records, Vec::with_capacity(records.len().min(2 * RECORDS_IN_BATCH)));
        match sender.try_send(Ok(batch)) {
            Err(TrySendError::Full(batch)) => permit.lend_during(|| sender.send(batch)).ok(),
            sent => sent.ok(),
        }
        .ok_or_else(|| anyhow!("the merge has stopped"))
    });
    drop(permit);
    outcome.map_err(|error| sender.send(Err(error))).ok()
}

fn in_batches(
    mut next: impl FnMut() -> Result<Option<Record>>,
    send: &mut dyn FnMut(&mut Vec<Record>) -> Result<()>,
) -> Result<()> {
    let mut batch = Vec::new();
    while let Some(record) = next()? {
        batch.push(record);
        if batch.len() == RECORDS_IN_BATCH {
            send(&mut batch)?;
        }
    }
    send(&mut batch)
}

fn one_by_one(batches: Receiver<Batch>, permit: &Permit) -> impl FnMut() -> Result<Option<Record>> {
    let mut batch = Vec::new().into_iter();
    move || {
        while batch.len() == 0 {
            match batches.try_recv().or_else(|_| permit.lend_during(|| batches.recv())) {
                Ok(next) => batch = next?.into_iter(),
                Err(_) => break,
            }
        }
        Ok(batch.next())
    }
}
