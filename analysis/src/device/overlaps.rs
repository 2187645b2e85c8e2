//! How long commands of each pair of names ran together on one device.
//!
//! With k(a) commands of name a running, the overlap of a and b is the integral of k(a)·k(b), and
//! that of a with itself the integral of k(a)·(k(a) − 1)/2. A name's products are settled whenever
//! its count changes, so the cost follows the names that run at once, not the commands.

use super::Groups;
use crate::Options;
use crate::explain::devices::device_of;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use tracemill_model::*;
use tracemill_sdk::*;

const NAMES_AT_ONCE: usize = 2048;
const PAIRS: usize = 1 << 23;
const TOO_MANY: Anomaly = Anomaly {
    kind: "too_many_overlaps",
    advice: "More than 2,048 command names run at once, or more than 8 million pairs overlap, so the table of overlaps is empty. Use --group-by type, --queue or --command.",
};

#[derive(Clone, Copy)]
struct Running {
    group: u32,
    count: u64,
    since: Nanos,
}

pub struct Overlaps {
    filter: CommandFilter,
    groups: Groups,
    /// By device.
    running: PerLocation<Vec<Running>>,
    ends: BinaryHeap<Reverse<(Nanos, Location, u32)>>,
    /// Pairs repeat until the list is merged. That takes a third of a hash table's memory.
    pieces: Vec<([u32; 2], Nanos)>,
    merge_at: usize,
    gave_up: bool,
}

impl Overlaps {
    pub fn new(options: &Options) -> Self {
        let (running, ends, pieces) = Default::default();
        let filter = options.commands.clone();
        let groups = Groups::new(options);
        Self { filter, groups, running, ends, pieces, merge_at: 1 << 16, gave_up: false }
    }

    fn change(&mut self, device: Location, group: u32, time: Nanos, by: i64) {
        let all = self.running.of(device);
        let Some(index) = all.iter().position(|running| running.group == group) else {
            all.push(Running { group, count: 1, since: time });
            self.gave_up |= all.len() > NAMES_AT_ONCE;
            return;
        };
        let own = all[index];
        for other in &*all {
            let pairs = if other.group == group { own.count * (own.count - 1) / 2 } else { own.count * other.count };
            let overlap = pairs.saturating_mul(time - own.since.max(other.since));
            if overlap > 0 {
                self.pieces.push(([group.min(other.group), group.max(other.group)], overlap));
            }
        }
        match own.count.saturating_add_signed(by) {
            0 => drop(all.swap_remove(index)),
            count => all[index] = Running { group, count, since: time },
        }
        if self.pieces.len() >= self.merge_at {
            self.merge();
        }
    }

    fn merge(&mut self) {
        self.pieces.sort_unstable_by_key(|&([a, b], _)| u64::from(a) << 32 | u64::from(b));
        self.pieces.dedup_by(|next, kept| {
            kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
        self.merge_at = self.merge_at.max(3 * self.pieces.len()).min(2 * PAIRS);
        self.gave_up |= self.pieces.len() > PAIRS;
    }

    fn end_until(&mut self, time: Nanos) {
        while let Some(&Reverse((end, device, group))) =
            self.ends.peek().filter(|next| next.0.0 <= time && !self.gave_up)
        {
            self.ends.pop();
            self.change(device, group, end, -1);
        }
    }
}

impl Analysis for Overlaps {
    fn topics(&self) -> Topics {
        Topics::DEVICES
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            if let Some(command) =
                self.filter.command(catalog, record).filter(|it| it.end > record.time && !self.gave_up)
            {
                let group = self.groups.of(catalog, command);
                self.end_until(record.time);
                let device = device_of(catalog, record.location);
                self.change(device, group, record.time, 1);
                self.ends.push(Reverse((command.end, device, group)));
            }
        }
    }

    fn tables(mut self: Box<Self>, _: &Catalog, summary: &mut Summary) -> Vec<Table> {
        self.end_until(Nanos::MAX);
        self.merge();
        if self.gave_up {
            summary.anomalies.record(TOO_MANY, 1, "the run", Place::WholeFile);
            self.pieces.clear();
        }
        let Self { groups: Groups { names, .. }, mut pieces, .. } = *self;
        let mut names: Vec<_> = names.into_iter().zip(0..).collect();
        names.sort();
        let mut ranks = vec![0; names.len()];
        names.iter().zip(0..).for_each(|((_, group), rank)| ranks[*group] = rank);
        for (pair, _) in &mut pieces {
            let [a, b] = pair.map(|group| ranks[group as usize]);
            *pair = [u32::min(a, b), u32::max(a, b)];
        }
        pieces.sort_unstable_by_key(|&([a, b], overlap)| {
            u128::from(!overlap) << 64 | u128::from(a) << 32 | u128::from(b)
        });

        let table =
            Table::new("overlaps", "Overlaps", &["a", "b", "overlap_ns"]).largest_first("overlap_ns").in_summary();
        vec![table.with_rows_on_demand(pieces.len(), move |index| {
            let ([a, b], overlap) = pieces[index];
            row![&*names[a as usize].0, &*names[b as usize].0, overlap]
        })]
    }
}
