//! Arrows that modules match by a key.

use crate::context::{Context, SourcePosition};
use crate::process::arrows;
use crate::process::communication::Tip;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use tracemill_model::{Anomaly, limits};
use tracemill_sdk::{At, Name};

const UNMATCHED_ARROW: Anomaly =
    Anomaly { kind: "unmatched_arrow", advice: "An arrow has only one end in this run, and is not drawn." };
const BACKWARD_ARROW: Anomaly = Anomaly {
    kind: "backward_arrow",
    advice: "An arrow ends before it begins, and is drawn as taking no time. Check the module's keys, and the clocks.",
};

struct Half {
    at: At,
    position: SourcePosition,
    /// It orders the halves that find no other.
    number: u64,
}

/// The halves with one name and key. They are all begins or all ends, since any other half would have taken one.
struct Waiting {
    begins: bool,
    oldest: Half,
    others: VecDeque<Half>,
}

#[derive(Default)]
pub struct KeyedArrows {
    waiting: FxHashMap<(Name, u64), Waiting>,
    halves: usize,
}

impl KeyedArrows {
    /// Gives the oldest half that fits, or else keeps this one.
    fn meet(&mut self, context: &mut Context, Tip { at, name, key, begins }: Tip) -> Option<Half> {
        let mut half = || Half { at, position: context.diagnostics.position(), number: context.ids.fresh() };
        match self.waiting.entry((name, key)) {
            Entry::Vacant(vacant) => _ = vacant.insert(Waiting { begins, oldest: half(), others: VecDeque::new() }),
            Entry::Occupied(mut same) if same.get().begins == begins => same.get_mut().others.push_back(half()),
            Entry::Occupied(mut opposite) => {
                self.halves -= 1;
                return Some(match opposite.get_mut().others.pop_front() {
                    Some(next) => std::mem::replace(&mut opposite.get_mut().oldest, next),
                    None => opposite.remove().oldest,
                });
            }
        }
        self.halves += 1;
        None
    }

    pub fn add(&mut self, context: &mut Context, tip: Tip) {
        if !context.diagnostics.within_limit(self.halves, limits::OPEN_THINGS, "open arrows") {
            return;
        }
        let Some(other) = self.meet(context, tip) else { return };
        let Tip { at, name, begins, .. } = tip;
        let (mut from, mut to) = if begins { (at, other.at) } else { (other.at, at) };
        if to.time < from.time {
            context.diagnostics.count(BACKWARD_ARROW);
            arrows::make_instantaneous(context, &mut from, &mut to);
        }
        if context.wants.arrows && from.time <= to.time {
            arrows::draw(context, name, from, to);
        }
    }

    pub fn finish(&mut self, context: &mut Context) {
        let mut left = Vec::new();
        for (_, Waiting { oldest, others, .. }) in self.waiting.drain() {
            left.push(oldest);
            left.extend(others);
        }
        left.sort_by_key(|half| half.number);
        for half in left {
            context.diagnostics.count_at(UNMATCHED_ARROW, &half.position);
        }
    }
}
