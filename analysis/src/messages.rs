//! Point-to-point messages: by pair of ranks, by size, and their times at each end.

use crate::tally::{Sums, Tally};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

/// A rank's sends, or its receives.
#[derive(Default, Serialize, Deserialize)]
struct End {
    sizes: Tally,
    total: Tally,
    overlap: Tally,
    waited: Tally,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Messages {
    /// By sender, receiver and whether they were matched.
    pairs: Sums<(u32, u32, bool), Tally>,
    /// By the number of bits in the size.
    sizes: Vec<Tally>,
    /// By process: its sends, whose sizes are those of its pairs, and its receives.
    ends: Sums<u32, [End; 2]>,
}

impl Messages {
    #[inline(always)]
    fn sent(&mut self, from: u32, to: u32, matched: bool, bytes: u64) {
        self.pairs.of((from, to, matched)).add(bytes);
        slot(&mut self.sizes, (u64::BITS - bytes.leading_zeros()) as usize).add(bytes);
    }
}

impl Merge for Messages {
    fn merge(&mut self, other: Self, _: &Renumbering) {
        other.pairs.iter().for_each(|(pair, sizes)| self.pairs.of(*pair).merge(sizes));
        other.sizes.iter().enumerate().for_each(|(bits, sizes)| slot(&mut self.sizes, bits).merge(sizes));
        for (process, ends) in other.ends.iter() {
            for (end, more) in self.ends.of(*process).iter_mut().zip(ends) {
                end.sizes.merge(&more.sizes);
                end.total.merge(&more.total);
                end.overlap.merge(&more.overlap);
                end.waited.merge(&more.waited);
            }
        }
    }
}

impl Analysis for Messages {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::MESSAGES.and(Topics::ENDED_SENDS).and(Topics::ENDED_RECEIVES)
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            let here = || catalog[record.location].process;
            match record.kind {
                Kind::Send { to, bytes, .. } => self.sent(here(), catalog[to].process, true, bytes),
                Kind::UndrawnSend { to, bytes, matched } => self.sent(here(), to, matched, bytes),
                Kind::Receive { bytes, .. } | Kind::UndrawnReceive { bytes } => {
                    self.ends.of(here())[1].sizes.add(bytes)
                }
                Kind::RequestDone { send, total, waited } => {
                    let end = &mut self.ends.of(here())[usize::from(!send)];
                    end.total.add(total);
                    end.overlap.add(total.saturating_sub(waited));
                    end.waited.add(waited);
                }
                _ => {}
            }
        }
    }

    fn tables(mut self: Box<Self>, _: &Catalog, _: &mut Summary) -> Vec<Table> {
        let columns = ["from", "to", "count", "bytes"];
        let mut pairs = Table::new("messages", "Messages", &columns).largest_first("bytes").bar("bytes").in_summary();
        let mut unmatched =
            Table::new("unmatched_messages", "Messages not seen to arrive", &columns).largest_first("bytes");
        for &((from, to, matched), sizes) in self.pairs.iter() {
            self.ends.of(from)[0].sizes.merge(&sizes);
            let table = if matched { &mut pairs } else { &mut unmatched };
            table.rows.push(row![from, to, sizes.count, sizes.total()]);
        }

        let columns = ["min_bytes", "max_bytes", "count", "bytes"];
        let mut sizes = Table::new("message_sizes", "Message sizes", &columns).bar("count");
        for (bits, tally) in (0..).zip(&self.sizes).filter(|(_, tally)| tally.count > 0) {
            let largest = u64::MAX.checked_shr(u64::BITS - bits).unwrap_or(0);
            sizes.rows.push(row![largest.div_ceil(2), largest, tally.count, tally.total()]);
        }

        let mut columns = vec!["process".to_owned(), "direction".into(), "count".into()];
        for unit in ["bytes", "time_ns", "overlap_ns", "wait_ns"] {
            columns.extend([unit.into(), format!("min_{unit}"), format!("mean_{unit}"), format!("max_{unit}")]);
        }
        let mut processes = Table::new("process_messages", "Messages by process", &[]);
        processes.columns = columns;
        let ends = self
            .ends
            .iter()
            .flat_map(|(process, [sent, received])| [((process, false), sent), ((process, true), received)]);
        let ends = BTreeMap::from_iter(ends.filter(|(_, end)| end.sizes.count.max(end.total.count) > 0));
        for ((&process, receives), &End { sizes, total, overlap, waited }) in ends {
            let mut row = row![process, if receives { "receive" } else { "send" }, sizes.count.max(total.count)];
            // A receive has a size only if its send is seen and kept, and a sum of some would mislead.
            let is_partial = receives && sizes.count < total.count;
            row.push((!is_partial).then(|| sizes.total()).into());
            row.extend(if is_partial { Tally::default() } else { sizes }.spread());
            for tally in [total, overlap, waited] {
                row.push(tally.total().into());
                row.extend(tally.spread());
            }
            processes.rows.push(row);
        }
        vec![pairs, unmatched, sizes, processes]
    }
}
