//! Which slowdowns fail a build.

use super::change::Change;
use super::profile::{CAUSE, FUNCTION};
use std::collections::BTreeMap;
use tracemill_sdk::Nanos;
use wildmatch::WildMatch;

/// What takes less of the new run than this does not count unless it is chosen.
const NOTICEABLE: f64 = 0.05;

#[derive(Default)]
pub struct Gate {
    /// With none, the run counts, and what is noticeable in it.
    pub chosen: Vec<WildMatch>,
    /// A smaller change is ignored.
    pub floor: Nanos,
}

pub enum Judgement {
    /// By this ratio.
    Slower(f64),
    /// The means differ by this ratio, which is over the limit, but noise could explain it.
    Unclear(f64),
}

/// By its whole name, its innermost one, or either behind its kind, as in `cause:regrid`.
pub fn matches(glob: &WildMatch, change: &Change) -> bool {
    let mut names = change.names.last().cloned().into_iter().chain([change.name()]);
    names.any(|name| glob.matches(&name) || glob.matches(&format!("{}:{name}", change.kind)))
}

/// Own time moves to a caller when its callee is inlined, or is no longer recorded.
pub fn mark_moved_time(changes: &mut [Change]) {
    let mut vanished = BTreeMap::<&str, i128>::new();
    for change in changes.iter().filter(|change| change.times()[1].is_none() && !change.is_waiting) {
        *vanished.entry(change.kind).or_default() -= change.difference();
    }
    for change in changes {
        change.may_have_moved = vanished.get(change.kind).is_some_and(|&time| change.difference() <= time);
    }
}

impl Gate {
    pub fn counts(&self, change: &Change) -> bool {
        let is_noise_known = change.series.iter().any(|series| series.0.len() > 1);
        match () {
            () if !self.chosen.is_empty() => self.chosen.iter().any(|glob| matches(glob, change)),
            () if change.new_share < NOTICEABLE => false,
            // Waiting grows whenever some threads get faster and others do not.
            () if is_noise_known => !change.is_waiting && !change.may_have_moved,
            // One run's samples and causes vary too much to fail a build unasked.
            () => ![FUNCTION, CAUSE].contains(&change.kind),
        }
    }

    pub fn is_below_floor(&self, change: &Change) -> bool {
        change.difference().unsigned_abs() < self.floor.into()
    }

    /// `limit` is the ratio that is still allowed.
    pub fn judge(&self, change: &Change, limit: f64) -> Option<Judgement> {
        let ratio = change.ratio().filter(|_| self.counts(change))?;
        let is_over = ratio > limit && !self.is_below_floor(change);
        let Some(findings) = change.clear_findings() else { return is_over.then_some(Judgement::Slower(ratio)) };
        let above_floor = findings.iter().filter(|found| found.old > 0.0 && found.new - found.old >= self.floor as f64);
        match above_floor.map(|found| (found.new - found.old) / found.old).find(|&ratio| ratio > limit) {
            Some(ratio) => Some(Judgement::Slower(ratio)),
            None => is_over.then_some(Judgement::Unclear(ratio)),
        }
    }
}
