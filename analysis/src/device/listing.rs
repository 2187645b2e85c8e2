//! Every command, and every start and end. Their times are the device's own, as the program reads them.

use crate::Options;
use tracemill_model::*;
use tracemill_sdk::*;

pub struct Entry {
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
    tabulate: fn(Vec<Entry>, Catalog) -> Table,
}

impl Listing {
    pub fn new(options: &Options, tabulate: fn(Vec<Entry>, Catalog) -> Table) -> Self {
        Self { filter: options.commands.clone(), entries: Vec::new(), tabulate }
    }
}

impl Analysis for Listing {
    fn topics(&self) -> Topics {
        Topics::DEVICES
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            if let Some(command) = self.filter.command(catalog, record) {
                self.entries.push(Entry { queue: record.location, start: record.time, command: *command });
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        vec![(self.tabulate)(self.entries, catalog.clone())]
    }
}

pub fn list(entries: Vec<Entry>, catalog: Catalog) -> Table {
    let columns =
        ["command", "type", "queue", "queued", "submit", "start", "end", "id", "start_ns", "duration_ns", "bytes"];
    Table::new("command_list", "Commands", &columns).with_rows_on_demand(entries.len(), move |id| {
        let entry @ Entry { queue, start, command } = &entries[id];
        let times = [command.queued, command.submit, Some(*start), Some(command.end)];
        let mut cells =
            row![&*catalog[command.state].name, command.kind.map(|kind| &catalog[kind]), catalog[*queue].short_name()];
        cells.extend(times.map(|time| time.map(|time| entry.on_device(time)).into()));
        cells.extend(row![id as u64, *start, command.end - start, command.bytes]);
        cells
    })
}

pub fn instants(entries: Vec<Entry>, catalog: Catalog) -> Table {
    let both_ends = |(id, entry): (usize, &Entry)| [(entry.start, id, false), (entry.command.end, id, true)];
    let mut instants: Vec<_> = entries.iter().enumerate().flat_map(both_ends).collect();
    instants.sort_unstable();
    // Ties in a sort go by the columns in order, so `time` stands early and a start precedes its end.
    let table =
        Table::new("command_instants", "Starts and ends of commands", &["id", "time", "command", "queue", "kind"]);
    table.with_rows_on_demand(instants.len(), move |index| {
        let (time, id, is_end) = instants[index];
        let entry = &entries[id];
        let name = &*catalog[entry.command.state].name;
        let queue = catalog[entry.queue].short_name();
        row![id as u64, entry.on_device(time), name, queue, if is_end { "end" } else { "start" }]
    })
}
