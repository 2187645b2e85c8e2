//! What the processes of a shard have to tell a matcher, in a stream for each process and each share of the matching.

use crate::context::Context;
use crate::process::communication::{Entry, EntrySink, Route};
use crate::settings::Division;
use crate::stored::{Address, Streams};
use tracemill_sdk::Location;

pub struct Log<'a> {
    pub division: Division<'a>,
    pub shard: usize,
    pub streams: Streams<'a>,
}

impl EntrySink for Log<'_> {
    /// Each caller makes one kind of entry, and so keeps only the code for that kind.
    #[inline(always)]
    fn take(&mut self, context: &mut Context, process: Location, entry: Entry) {
        context.declared.catalog.awaits_matches = true;
        let share = match entry.route(context) {
            Route::Own => self.shard,
            Route::Keyed(key) => (key % self.division.shards as u64) as usize,
            Route::Receiver(number) => self.division.shard_of_number(number).unwrap_or(self.shard),
        };
        let address = Address { source: process.0, reader: share as u32 };
        self.streams.add(address, context.stream.now(), &context.diagnostics.position(), &entry);
        entry.release_holds(context);
    }
}
