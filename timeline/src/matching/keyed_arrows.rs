//! Arrows that modules match by a key.

use crate::context::{Context, SourcePosition};
use crate::process::arrows;
use crate::process::communication::Tip;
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
    position: SourcePosition,
}

/// By name, key, whether it is a begin, and order of arrival.
#[derive(Default)]
pub struct KeyedArrows(BTreeMap<(Name, u64, bool, u64), Half>);

impl KeyedArrows {
    pub fn add(&mut self, context: &mut Context, Tip { at, name, key, begins, hold }: Tip) {
        if !context.diagnostics.within_limit(self.0.len(), limits::OPEN_THINGS, "open arrows") {
            return;
        }
        let oldest = self.0.range((name, key, !begins, 0)..=(name, key, !begins, u64::MAX)).next();
        let Some(other) = oldest.map(|(&key, _)| key).and_then(|key| self.0.remove(&key)) else {
            self.0.insert(
                (name, key, begins, context.ids.fresh()),
                Half { at, hold, position: context.diagnostics.position() },
            );
            return;
        };
        let (mut from, mut to) = if begins { (at, other.at) } else { (other.at, at) };
        if to.time < from.time {
            context.diagnostics.count(BACKWARD_ARROW);
            arrows::make_instantaneous(context, &mut from, &mut to);
        }
        if context.wants.arrows && from.time <= to.time {
            arrows::draw(context, name, from, to);
        }
        context.stream.holds.release(hold);
        context.stream.holds.release(other.hold);
    }

    pub fn finish(&mut self, context: &mut Context) {
        let mut left: Vec<_> = std::mem::take(&mut self.0).into_iter().collect();
        left.sort_by_key(|(key, _)| key.3);
        for (_, half) in left {
            context.diagnostics.count_at(UNMATCHED_ARROW, &half.position);
        }
    }
}
