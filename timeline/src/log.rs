//! What the processes of a shard have to tell a matcher, in a stream for each process and each share of the matching.

use crate::context::Context;
use crate::process::communication::{Entry, EntrySink, Route};
use crate::settings::Division;
use crate::stored::{Address, BlockStore, Logged, StoredStream, Streams};
use std::io;
use tracemill_sdk::Location;

pub struct Log<'a> {
    division: Division<'a>,
    shard: usize,
    streams: Streams<'a>,
}

impl<'a> Log<'a> {
    pub fn new(division: Division<'a>, shard: usize, store: &'a dyn BlockStore) -> Self {
        Self { division, shard, streams: Streams::new(store) }
    }

    pub(crate) fn check(&mut self) -> io::Result<()> {
        self.streams.check()
    }

    pub(crate) fn finish(self) -> io::Result<Vec<StoredStream>> {
        self.streams.finish()
    }

    #[inline(always)]
    fn share_of(&self, route: Route) -> usize {
        match route {
            Route::Own => self.shard,
            Route::Keyed(key) => (key % self.division.shards as u64) as usize,
            Route::Receiver(number) => {
                let members = self.division.members;
                // With all ranks there, a number is a position.
                let at_number = members.get(number as usize).filter(|member| member.number == number);
                let found = || members.binary_search_by_key(&number, |member| member.number).ok();
                let process = at_number.map(|_| number as usize).or_else(found);
                process.map_or(self.shard, |process| self.division.shard_of(process))
            }
        }
    }
}

impl EntrySink for Log<'_> {
    /// Each caller makes one kind of entry, and so keeps only the code for that kind.
    #[inline(always)]
    fn take(&mut self, context: &mut Context, process: Location, entry: Entry) {
        context.declared.catalog.awaits_matches = true;
        let address = Address { source: process.0, reader: self.share_of(entry.route(context)) as u32 };
        let logged = Logged { position: context.diagnostics.position(), entry };
        self.streams.add_entry(address, context.stream.now(), logged);
        entry.release_holds(context);
    }
}
