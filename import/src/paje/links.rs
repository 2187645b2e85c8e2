//! Pairs the ends of links as the file is read, since different processes play them.

use super::step::{Action, Link, Message, Step};
use rustc_hash::FxHashMap;
use tracemill_model::limits;

/// We write the start of a message first, so only a file that was put in another order has any.
const MOST_EARLY_ENDS: usize = 1 << 16;

/// The links of one key, since it last had as many ends as starts. The n-th start belongs to the n-th end.
struct Series {
    first_line: u64,
    starts: u32,
    ends: u32,
    /// What the end of the latest start is, if that is a message.
    received: Option<Message>,
}

#[derive(Default)]
pub struct Links {
    open: FxHashMap<u64, Series>,
    /// By their keys.
    early_ends: FxHashMap<u64, Step>,
    latest_time: Option<i64>,
    /// The lines are not in order of time, or too many links were open, so only the keys tell which ends belong together.
    pub has_lost_count: bool,
}

impl Links {
    /// Gives the steps that are complete: this one, or an end that has waited for it, or both.
    pub fn pair(&mut self, mut step: Step, may_be_message: bool) -> [Option<Step>; 2] {
        let Action::Link(link) = &mut step.action else { return [Some(step), None] };
        self.has_lost_count |= self.latest_time.replace(step.time) > Some(step.time);
        if self.open.len() >= limits::OPEN_THINGS && !self.open.contains_key(&link.key) {
            self.has_lost_count = true;
            link.message = None;
            return [Some(step), None];
        }
        let key = link.key;
        let series =
            self.open.entry(key).or_insert(Series { first_line: step.line, starts: 0, ends: 0, received: None });
        let count = if link.starts { &mut series.starts } else { &mut series.ends };
        link.number = series.first_line ^ u64::from(*count).reverse_bits();
        *count = count.wrapping_add(1);
        if link.starts {
            series.received = match link.message {
                Some(Message::Sent { tag, .. }) => Some(Message::Received { from_container: step.container, tag }),
                _ => None,
            };
        } else {
            link.message = series.received;
        }
        let (starts, received, is_early) = (link.starts, series.received, series.ends > series.starts);
        if series.starts == series.ends {
            self.open.remove(&key);
        }
        if starts && !self.early_ends.is_empty() {
            let mut end = self.early_ends.remove(&key);
            if let Some(Step { action: Action::Link(Link { message, .. }), .. }) = &mut end {
                *message = received;
            }
            [end, Some(step)]
        } else if !starts && is_early && may_be_message && self.early_ends.len() < MOST_EARLY_ENDS {
            [self.early_ends.insert(key, step), None]
        } else {
            [Some(step), None]
        }
    }

    /// The ends whose starts never came.
    pub fn take_unpaired(&mut self) -> Vec<Step> {
        self.early_ends.drain().map(|(_, step)| step).collect()
    }
}
