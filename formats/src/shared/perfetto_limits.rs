//! What Perfetto can hold, whether it reads its own format or Chrome's.

use crate::shared::damage::{TIME_TOO_LARGE, report_changes};
use tracemill_model::{Anomaly, Kind, Record, Summary};
use tracemill_sdk::{Nanos, PerLocation};

/// Perfetto miscounts from 512 levels on, and an instant takes one.
const DEEPEST: u32 = 510;
/// Times are signed, and those in JSON pass through a double, which may round them up.
const LATEST: Nanos = 9_000_000_000_000_000_000;

const TOO_DEEP: Anomaly = Anomaly {
    kind: "stack_too_deep",
    advice: "Perfetto cannot show more than 510 nested states, so deeper ones were left out. Other formats keep them.",
};

/// Keeps records within what Perfetto can hold.
#[derive(Default)]
pub struct Limits {
    depths: PerLocation<u32>,
    too_deep: u64,
    too_late: u64,
}

impl Limits {
    /// The time to write, or `None` for a record to leave out.
    #[inline(always)]
    pub fn admit(&mut self, record: &Record) -> Option<Nanos> {
        let depth = match record.kind {
            Kind::Enter { .. } => {
                let depth = self.depths.of(record.location);
                *depth += 1;
                self.too_deep += u64::from(*depth > DEEPEST);
                *depth
            }
            Kind::Leave { .. } => {
                let depth = self.depths.of(record.location);
                std::mem::replace(depth, depth.saturating_sub(1))
            }
            _ => 0,
        };
        let time = record.time.min(LATEST);
        self.too_late += u64::from(time < record.time);
        (depth <= DEEPEST).then_some(time)
    }

    pub fn report(&self, summary: &mut Summary) {
        report_changes(summary, &[(TOO_DEEP, self.too_deep), (TIME_TOO_LARGE, self.too_late)]);
    }
}
