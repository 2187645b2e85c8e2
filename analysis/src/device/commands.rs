//! The time that each kind of command ran, waited in its queue, and spent on each byte.

use super::Groups;
use crate::Options;
use crate::tally::{Tally, share};
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default)]
struct Group {
    ran: Tally,
    queued: Tally,
    bytes: Tally,
    /// The time of the commands that moved bytes.
    moving: Tally,
}

pub struct Commands {
    filter: CommandFilter,
    groups: Groups,
    sums: Vec<Group>,
}

impl Commands {
    pub fn new(options: &Options) -> Self {
        Self { filter: options.commands.clone(), groups: Groups::new(options), sums: Vec::new() }
    }
}

impl Analysis for Commands {
    fn topics(&self) -> Topics {
        Topics::DEVICES
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            let Some(command) = self.filter.command(catalog, record) else { continue };
            let group = slot(&mut self.sums, self.groups.of(catalog, command) as usize);
            group.ran.add(command.end - record.time);
            if let Some(queued) = command.queued {
                group.queued.add(record.time.saturating_sub(queued));
            }
            if let Some(bytes) = command.bytes {
                group.bytes.add(bytes);
                group.moving.add(command.end - record.time);
            }
        }
    }

    fn tables(self: Box<Self>, _: &Catalog, _: &mut Summary) -> Vec<Table> {
        let columns = [
            "command",
            "count",
            "total_ns",
            "share",
            "min_ns",
            "mean_ns",
            "max_ns",
            "queued_ns",
            "bytes",
            "bytes_per_s",
        ];
        let mut table =
            Table::new("commands", "Device commands", &columns).largest_first("total_ns").bar("share").in_summary();
        let total = self.sums.iter().map(|group| group.ran.total()).fold(0, u64::saturating_add);
        for (name, Group { ran, queued, bytes, moving }) in self.groups.names.iter().zip(&self.sums) {
            let known = |tally: &Tally| (tally.count > 0).then(|| tally.total());
            let rate = (moving.total() > 0).then(|| bytes.total() as f64 * 1e9 / moving.total() as f64);
            let [min, mean, max] = ran.spread();
            let share = share(ran.total(), total);
            table.rows.push(row![
                &**name,
                ran.count,
                ran.total(),
                share,
                min,
                mean,
                max,
                known(queued),
                known(bytes),
                rate
            ]);
        }
        vec![table]
    }
}
