//! How far a rank is behind the others, and what put it there.
//!
//! All ranks do the same from one collective to the next, so whatever took one rank longer is what it lost. A lag
//! outlasts its cause while the others have work to go on with, so it is carried from collective to collective, for
//! as long as the rank is still that far behind. The newest loss counts first.

use super::paths::Profile;
use tracemill_sdk::Nanos;

/// Of the lag. Smaller parts are dropped, or they would be carried for ever.
const SMALLEST_PART: f64 = 1e-4;

/// What a host or a device did since the previous collective, waits aside, and when it was done.
pub struct Stretch {
    pub work: Profile,
    pub end: Nanos,
}

#[derive(Default)]
pub struct Lag {
    pub time: f64,
    /// They add up to at most `time`. The trace does not explain the rest.
    pub parts: Profile,
}

/// How a stretch compares with the mean of those that ended before it.
#[derive(Default)]
pub struct Comparison {
    lag: f64,
    pub loss: Profile,
}

/// One for each stretch, in the same order.
pub fn compare(stretches: &[&Stretch]) -> Vec<Comparison> {
    let mut order = Vec::from_iter(0..stretches.len());
    order.sort_by_key(|&index| stretches[index].end);
    let mut comparisons = Vec::from_iter(stretches.iter().map(|_| Comparison::default()));
    let mut earlier_work = Profile::default();
    let mut earlier_total = 0.0;
    let mut earlier_ends = 0.0;
    for (earlier, &index) in order.iter().enumerate() {
        let Stretch { work, end } = stretches[index];
        let end = (end - stretches[order[0]].end) as f64;
        let total: f64 = work.values().sum();
        if earlier > 0 {
            let mean = |sum: f64| sum / earlier as f64;
            let lag = (end - mean(earlier_ends)).max(0.0);
            let excess =
                work.iter().map(|(node, own)| (*node, own - mean(earlier_work.get(node).copied().unwrap_or(0.0))));
            let mut loss = Profile::from_iter(excess.filter(|part| part.1 > 0.0));
            shrink_to(&mut loss, (total - mean(earlier_total)).clamp(0.0, lag));
            comparisons[index] = Comparison { lag, loss };
        }
        work.iter().for_each(|(node, own)| *earlier_work.entry(*node).or_default() += own);
        earlier_total += total;
        earlier_ends += end;
    }
    comparisons
}

fn shrink_to(profile: &mut Profile, most: f64) {
    let total: f64 = profile.values().sum();
    if total > most {
        profile.values_mut().for_each(|part| *part *= most / total);
    }
}

impl Lag {
    pub fn update(&mut self, Comparison { lag, loss }: &Comparison) {
        self.time = *lag;
        shrink_to(&mut self.parts, (lag - loss.values().sum::<f64>()).max(0.0));
        loss.iter().for_each(|(node, part)| *self.parts.entry(*node).or_default() += part);
        self.parts.retain(|_, part| *part > SMALLEST_PART * lag);
    }
}
