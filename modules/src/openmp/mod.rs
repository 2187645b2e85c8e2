//! OpenMP.

mod eztrace;
mod eztrace_regions;
mod fork_join;
mod recorded;
mod states;

pub use eztrace::OpenMp;
pub use recorded::Recorded;

use fork_join::ForkJoin;
use states::{States, region};
use tracemill_sdk::Timeline;

fn outside_region(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "region_without_fork",
        "An event belongs to a parallel region that is not open, and is in no region's statistics. Events were lost.",
    );
}
