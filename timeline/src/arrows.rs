//! Arrows that modules match by a key.

use super::ledger::Ledger;
use super::log::Bookmark;
use std::collections::BTreeMap;
use tracemill_model::{Anomaly, limits};
use tracemill_sdk::{At, Hold, Name};

const UNMATCHED_ARROW: Anomaly =
    Anomaly { kind: "unmatched_arrow", advice: "An arrow has only one end in this run, and is not drawn." };
const BACKWARD_ARROW: Anomaly = Anomaly {
    kind: "backward_arrow",
    advice: "An arrow ends before it begins, and is drawn as taking no time. Check the module's keys, and the clocks.",
};

struct Half {
    at: At,
    hold: Option<Hold>,
    bookmark: Bookmark,
}

/// By name, key, whether it is a begin, and order of arrival.
#[derive(Default)]
pub struct Arrows(BTreeMap<(Name, u64, bool, u64), Half>);

impl Arrows {
    pub fn add(&mut self, ledger: &mut Ledger, at: At, name: Name, key: u64, begins: bool) {
        if !ledger.knows_name(name) || !ledger.log.within_limit(self.0.len(), limits::OPEN_THINGS, "open arrows") {
            return;
        }
        let oldest = self.0.range((name, key, !begins, 0)..=(name, key, !begins, u64::MAX)).next();
        let Some(other) = oldest.map(|(&key, _)| key).and_then(|key| self.0.remove(&key)) else {
            let hold = ledger.wants.arrows.then(|| ledger.stream.hold(at.time));
            self.0.insert((name, key, begins, ledger.fresh_id()), Half { at, hold, bookmark: ledger.log.bookmark() });
            return;
        };
        let (mut from, mut to) = if begins { (at, other.at) } else { (other.at, at) };
        if to.time < from.time {
            ledger.log.count(BACKWARD_ARROW);
            ledger.straighten(&mut from, &mut to);
        }
        if ledger.wants.arrows && from.time <= to.time {
            ledger.arrow(name, from, to);
        }
        ledger.release(other.hold);
    }

    pub fn finish(&mut self, ledger: &mut Ledger) {
        let mut left: Vec<_> = std::mem::take(&mut self.0).into_iter().collect();
        left.sort_by_key(|(key, _)| key.3);
        for (_, half) in left {
            ledger.log.count_at(UNMATCHED_ARROW, &half.bookmark);
        }
    }
}
