//! Every command, and every start and end. Their times are the device's own, as the program reads them.

use crate::Options;
use std::sync::Arc;
use tracemill_sdk::internal::*;
use tracemill_sdk::*;

struct Entry {
    queue: Location,
    start: Nanos,
    command: CommandRecord,
}

impl Entry {
    /// An instant of this command on its device's clock.
    fn on_device(&self, time: Nanos) -> Nanos {
        self.command.device_start.unwrap_or(self.start).wrapping_add(time.wrapping_sub(self.start))
    }
}

pub struct Listing {
    filter: CommandFilter,
    entries: Vec<Entry>,
}

impl Listing {
    pub fn new(options: &Options) -> Self {
        Self { filter: options.commands.clone(), entries: Vec::new() }
    }
}

impl Analysis for Listing {
    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            if let Some(command) = self.filter.command(catalog, record) {
                self.entries.push(Entry { queue: record.location, start: record.time, command: command.clone() });
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let mut instants: Vec<_> =
            self.entries.iter().enumerate().flat_map(|(id, entry)| [(entry.start, id, false), (entry.command.end, id, true)]).collect();
        instants.sort_unstable();
        let count = self.entries.len();
        let for_list = Arc::new((self.entries, catalog.clone()));
        let for_instants = for_list.clone();

        let columns = ["command", "type", "queue", "queued", "submit", "start", "end", "id", "start_ns", "duration_ns", "bytes"];
        let list = Table::new("command_list", "Commands", &columns).with_rows_on_demand(count, move |id| {
            let (entry @ Entry { queue, start, command }, catalog) = (&for_list.0[id], &for_list.1);
            let times = [command.queued, command.submit, Some(*start), Some(command.end)];
            let mut cells = row![&*catalog[command.state].name, command.kind.map(|kind| &catalog[kind]), catalog[*queue].short_name()];
            cells.extend(times.map(|time| time.map(|time| entry.on_device(time)).into()));
            cells.extend(row![id as u64, *start, command.end - start, command.bytes]);
            cells
        });
        // Ties in a sort go by the columns in order, so `time` stands early and a start precedes its end.
        let table = Table::new("command_instants", "Starts and ends of commands", &["id", "time", "command", "queue", "kind"]);
        let instants = table.with_rows_on_demand(2 * count, move |index| {
            let ((time, id, is_end), (entries, catalog)) = (instants[index], &*for_instants);
            let entry = &entries[id];
            let (name, queue) = (&*catalog[entry.command.state].name, catalog[entry.queue].short_name());
            row![id as u64, entry.on_device(time), name, queue, if is_end { "end" } else { "start" }]
        });
        vec![list, instants]
    }
}
