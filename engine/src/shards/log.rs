//! The log of a shard's communication, in a piece for each process and each share of the matching.

use super::Shards;
use super::store::{Block, Buckets, Store};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracemill_sdk::Location;
use tracemill_spill::budget::SHARD_WRITE_BYTES;
use tracemill_timeline::{Log, Logged, Route};

#[derive(Serialize, Deserialize)]
pub struct Piece {
    /// Its position in the run.
    pub process: u32,
    pub share: u32,
    pub block: Block,
}

pub struct LogWriter<'a> {
    shards: &'a Shards<'a>,
    shard: usize,
    store: &'a Store,
    /// Whose entries are in the buckets, in the shard's own ids.
    process: Location,
    buckets: Buckets,
    pieces: Vec<Piece>,
}

impl<'a> LogWriter<'a> {
    pub fn new(shards: &'a Shards, shard: usize, store: &'a Store) -> Self {
        Self { shards, shard, store, process: Location(0), buckets: Buckets::new(shards.count), pieces: Vec::new() }
    }

    fn flush(&mut self) -> Result<()> {
        let process = self.shards.range(self.shard).start as u32 + self.process.0;
        let blocks = self.store.put(&mut self.buckets)?;
        self.pieces.extend(blocks.into_iter().map(|(share, block)| Piece { process, share: share as u32, block }));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Piece>> {
        self.flush().map(|()| self.pieces)
    }

    fn share_of(&self, route: Route) -> usize {
        match route {
            Route::Own => self.shard,
            Route::Keyed(key) => (key % self.shards.count as u64) as usize,
            Route::Receiver(number) => {
                let members = self.shards.members;
                // With all ranks there, a number is a position.
                let at_number = members.get(number as usize).filter(|member| member.number == number);
                let found = || members.binary_search_by_key(&number, |member| member.number).ok();
                at_number
                    .map(|_| number as usize)
                    .or_else(found)
                    .map_or(self.shard, |process| self.shards.shard_of(process))
            }
        }
    }
}

impl Log for LogWriter<'_> {
    fn add(&mut self, process: Location, route: Route, entry: &Logged) -> Result<()> {
        if process != self.process || self.buckets.bytes >= SHARD_WRITE_BYTES {
            self.flush()?;
            self.process = process;
        }
        self.buckets.add(self.share_of(route), entry)
    }
}
