//! Puts what matching makes in order of time, as a few sorted runs.
//!
//! Matching makes its records nearly in order, so most of a batch continues the first run. What is too early for a run goes to
//! the next. Records of one time keep the order in which they were made, if the lower run goes first among them.

use tracemill_model::Record;
use tracemill_sdk::Nanos;

/// How far back a record is moved into place at once.
const INSERTION_REACH: usize = 64;

#[derive(Default)]
pub struct SortedRuns {
    /// The last time of each. They fall from one to the next.
    ends: Vec<Nanos>,
}

impl SortedRuns {
    /// Gives the records in order of time, each with the number of its run.
    #[inline(always)]
    pub fn add<'a>(&mut self, records: impl Iterator<Item = &'a Record>, mut take: impl FnMut(u32, &Record)) {
        let mut run = self.ends.len();
        self.ends.push(0);
        for (time, record) in by_time(records) {
            while run > 0 && self.ends[run - 1] <= time {
                run -= 1;
            }
            self.ends[run] = time;
            take(run as u32, record);
        }
        self.ends.pop_if(|&mut end| end == 0);
    }
}

fn by_time<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<(Nanos, &'a Record)> {
    let mut order = Vec::with_capacity(records.size_hint().1.unwrap_or(0));
    order.extend(records.map(|record| (record.time, record)));
    for next in 1..order.len() {
        let own = order[next];
        let mut place = next;
        while place > 0 && order[place - 1].0 > own.0 {
            order[place] = order[place - 1];
            place -= 1;
        }
        order[place] = own;
        if next - place > INSERTION_REACH {
            order.sort_by_key(|&(time, _)| time);
            break;
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracemill_model::Kind;
    use tracemill_sdk::Location;

    #[test]
    fn the_runs_merge_into_a_stable_sort() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let most_delay = 1 << random.u32(..10);
            let records = Vec::from_iter((0..2000).map(|made: u32| Record {
                time: u64::from(made / 3).saturating_sub(random.u64(..most_delay)),
                location: Location(made),
                kind: Kind::Begin,
            }));
            let mut runs = SortedRuns::default();
            let mut given = Vec::new();
            for batch in records.chunks(random.usize(1..400)) {
                runs.add(batch.iter(), |run, record| given.push((run, record.clone())));
            }
            given.sort_by_key(|&(run, _)| run);
            assert!(given.is_sorted_by_key(|(run, record)| (*run, record.time)), "seed {seed}");
            given.sort_by_key(|(_, record)| record.time);
            let mut sorted = records;
            sorted.sort_by_key(|record| record.time);
            assert!(given.into_iter().map(|(_, record)| record).eq(sorted), "seed {seed}");
        }
    }
}
