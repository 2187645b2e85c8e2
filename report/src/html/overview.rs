//! A timeline in memory that does not grow with the run's length.

use super::lanes::Store;
use super::pieces::{Arrow, Level, Mark};
use super::slices::{Key, Slices};
use rustc_hash::FxHashMap;
use tracemill_analysis::explain::Jump;
use tracemill_sdk::Location;

const DETAIL_BYTES: usize = 1 << 20;
/// What occurs no more often than this is not merged, as far as the budget for that goes.
pub const RARE: u64 = 20;
const MOST_SPARED: usize = 20_000;

pub struct Overview {
    pub marks: Slices<Mark>,
    pub levels: Slices<Level>,
    /// By the location that they leave.
    pub arrows: Slices<Arrow>,
    pub jumps: Slices<Jump>,
    pub critical_path: Slices<Mark>,
    /// The texts of arguments, by number.
    pub details: FxHashMap<u64, String>,
    pub lacks_details: bool,
    detail_numbers: FxHashMap<String, u64>,
    detail_bytes: usize,
    spared: usize,
}

impl Overview {
    pub fn new() -> Self {
        Self {
            marks: Slices::new(260_000),
            levels: Slices::new(50_000),
            arrows: Slices::new(50_000),
            jumps: Slices::new(130_000),
            critical_path: Slices::new(50_000),
            details: FxHashMap::default(),
            lacks_details: false,
            detail_numbers: FxHashMap::default(),
            detail_bytes: 0,
            spared: 0,
        }
    }
}

impl Store for Overview {
    const STATE_LANES: u32 = 24;
    const SPAN_LANES: u32 = 16;

    fn mark(&mut self, key: Key, mut mark: Mark, counts: &[u64]) {
        mark.is_spared = counts[mark.label.index()] <= RARE && self.spared < MOST_SPARED;
        self.spared += usize::from(mark.is_spared);
        self.marks.push(key, mark, counts);
    }

    fn level(&mut self, key: Key, level: Level) {
        self.levels.push(key, level, &[]);
    }

    fn arrow(&mut self, arrow: Arrow) {
        self.arrows.push((arrow.from, 0), arrow, &[]);
    }

    fn jump(&mut self, from: Location, jump: Jump) {
        self.jumps.push((from, 0), jump, &[]);
    }

    fn critical(&mut self, location: Location, mark: Mark) {
        self.critical_path.push((location, 0), mark, &[]);
    }

    fn detail(&mut self, text: impl FnOnce() -> String) -> u64 {
        if self.detail_bytes > DETAIL_BYTES {
            self.lacks_details = true;
            return 0;
        }
        *self.detail_numbers.entry(text()).or_insert_with_key(|text| {
            self.detail_bytes += text.len() + size_of::<String>();
            let number = self.details.len() as u64 + 1;
            self.details.insert(number, text.clone());
            number
        })
    }
}
