//! What the delays of a cause, step by step, show: a rise, a period, or a culprit that changes.

use crate::explain::result::Rise;
use std::collections::BTreeMap;

/// That of one step.
#[derive(Clone, Copy, Default)]
pub struct Delay {
    pub time: f64,
    /// The part of it by which the late worker was behind every other one.
    pub lead: f64,
    pub late: u32,
    /// The workers' mean work in it.
    pub work: f64,
}

/// A pattern must hold this share of all the delay.
const MOST: f64 = 0.75;
/// A rise is sought among so many means of successive steps, and then among fewer: short steps seldom hold a sample.
const MOST_MEANS: [usize; 3] = [512, 100, 40];
/// A ramp from the first step is the simpler story, and is told if it is nearly as certain as the best.
const NEARLY_AS_CERTAIN: f64 = 0.85;
/// It lasts for so many of those, makes the delay this many times as large, and is this many times its standard error.
const SHORTEST_RISE: usize = 9;
const HIGHER: f64 = 2.5;
const CERTAIN: f64 = 5.0;
/// A step stands out if it has this share of the largest delay.
const SPIKE: f64 = 0.25;
/// Spikes at random would fall into step once in so many runs.
const UNLIKELY: f64 = 100.0;
/// Steps are alike if their work is within this factor of the usual one, and ordinary ones have this share of all the work.
const ALIKE: f64 = 3.0;
const ORDINARY: f64 = 0.1;
/// A cause moves if no worker has more than this share of it.
const ONE_WORKERS: f64 = 0.67;

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// How many times its standard error the slope of `values` against `shape` is.
fn certainty_of_slope(values: &[f64], shape: &[f64]) -> f64 {
    let [mean_value, mean_shape] = [mean(values), mean(shape)];
    let [mut of_values, mut of_shape, mut of_both] = [0.0; 3];
    for (value, shape) in values.iter().zip(shape) {
        of_values += (value - mean_value).powi(2);
        of_shape += (shape - mean_shape).powi(2);
        of_both += (value - mean_value) * (shape - mean_shape);
    }
    let unexplained = (of_values - of_both * of_both / of_shape).max(f64::MIN_POSITIVE);
    of_both / (of_shape * unexplained / (values.len() - 2) as f64).sqrt()
}

pub fn rise(delays: &[Delay]) -> Option<Rise> {
    MOST_MEANS.into_iter().find_map(|most| rise_of_means(delays, delays.len().div_ceil(most).max(1)))
}

/// Fits a flat stretch that is followed by a ramp, or by a jump, at each point in turn. A point is the mean of `width` steps.
fn rise_of_means(delays: &[Delay], width: usize) -> Option<Rise> {
    let means = delays.chunks_exact(width).map(|steps| steps.iter().map(|step| step.time).sum::<f64>() / width as f64);
    let means = Vec::from_iter(means);
    let mut best = None;
    let mut highest = CERTAIN;
    for start in 0..means.len().saturating_sub(SHORTEST_RISE) {
        for is_gradual in [true, false] {
            let height =
                |point: usize| if is_gradual { point.saturating_sub(start) } else { usize::from(point > start) };
            let certainty =
                certainty_of_slope(&means, &Vec::from_iter((0..means.len()).map(|point| height(point) as f64)));
            if certainty > highest {
                (highest, best) = (certainty, Some((start, is_gradual)));
            }
        }
    }
    let (mut start, is_gradual) = best?;
    let throughout = Vec::from_iter((0..means.len()).map(|point| point as f64));
    if is_gradual && certainty_of_slope(&means, &throughout) >= NEARLY_AS_CERTAIN * highest {
        start = 0;
    }
    // A ramp starts low, so it is judged by its later two thirds. One spike at the end must not pass for either kind.
    let (before, after) = means.split_at(start + 1);
    let thirds = Vec::from_iter(after.chunks(after.len().div_ceil(3)).map(mean));
    let usual = if is_gradual && before.len() < SHORTEST_RISE { thirds[0] / 2.0 } else { mean(before) };
    let lasts = thirds[1..].iter().all(|&third| third > HIGHER * usual && third >= mean(after) / 2.0);
    let later = &after[after.len().div_ceil(3)..];
    let is_steady = later.iter().filter(|&&own| own > HIGHER * usual).count() as f64 >= MOST * later.len() as f64;
    let has_past = is_gradual || before.len() >= SHORTEST_RISE;
    let from_step = ((start + usize::from(!is_gradual)) * width) as u64;
    (lasts && is_steady && has_past).then_some(Rise { from_step, is_gradual })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// Whether the steps outside one phase of a period are the same step again and again. If they are not, the call that counts them
/// is made several times in each true step, and the period is that step.
fn are_ordinary_between(delays: &[Delay], period: usize, phase: usize) -> bool {
    let work_in = |phase: usize| median(delays.iter().skip(phase).step_by(period).map(|step| step.work).collect());
    let others = Vec::from_iter((0..period).filter(|&other| other != phase).map(work_in));
    let usual = median(others.clone());
    let alike = Vec::from_iter(others.iter().copied().filter(|work| (usual / ALIKE..=usual * ALIKE).contains(work)));
    let between: f64 = others.iter().sum();
    let are_most_alike =
        alike.len() as f64 >= MOST * others.len() as f64 && alike.iter().sum::<f64>() >= MOST * between;
    are_most_alike && between >= ORDINARY * (between + work_in(phase))
}

/// Every how many steps it comes, if those steps hold most of it.
pub fn period(delays: &[Delay]) -> Option<u64> {
    let largest = delays.iter().map(|step| step.time).fold(0.0, f64::max);
    let spikes = Vec::from_iter((0..delays.len()).filter(|&step| delays[step].time > SPIKE * largest));
    let mut gaps = BTreeMap::<usize, usize>::new();
    for pair in spikes.windows(2) {
        *gaps.entry(pair[1] - pair[0]).or_default() += 1;
    }
    // Where two gaps are as common, the longer is a spike that was missed.
    let (&period, _) = gaps.iter().rev().max_by_key(|&(_, count)| count).filter(|&(&gap, _)| gap > 2)?;
    let mut by_phase = vec![0.0; period];
    for (step, delay) in delays.iter().enumerate() {
        by_phase[step % period] += delay.time;
    }
    let (phase, &in_phase) = by_phase.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
    let in_step = spikes.iter().filter(|&&step| step % period == phase).count();
    let is_unlikely = in_step >= 3 && (period as f64).powi(in_step as i32 - 1) >= UNLIKELY;
    // The small delays of all other steps may add up to much, and yet be nothing beside these.
    let elsewhere: f64 = spikes.iter().filter(|&&step| step % period != phase).map(|&step| delays[step].time).sum();
    let holds_most = in_phase >= MOST * (in_phase + elsewhere) && in_phase >= by_phase.iter().sum::<f64>() / 2.0;
    let is_regular = 2 * in_step >= delays.len() / period && are_ordinary_between(delays, period, phase);
    (is_unlikely && holds_most && is_regular).then_some(period as u64)
}

/// Whether one worker at a time is late, and it is not mostly the same one.
pub fn moves(delays: &[Delay]) -> bool {
    let mut by_worker = BTreeMap::<u32, f64>::new();
    for step in delays {
        *by_worker.entry(step.late).or_default() += step.lead;
    }
    let lead: f64 = by_worker.values().sum();
    lead > delays.iter().map(|step| step.time).sum::<f64>() / 2.0
        && by_worker.values().all(|&own| own <= ONE_WORKERS * lead)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step has up to 1 of noise, beside what `planted` gives it.
    fn noisy(seed: u64, steps: usize, planted: impl Fn(usize) -> f64) -> Vec<Delay> {
        let mut random = fastrand::Rng::with_seed(seed);
        Vec::from_iter((0..steps).map(|step| planted(step) + random.f64()).map(|time| Delay {
            time,
            lead: time,
            late: 0,
            work: 100.0,
        }))
    }

    #[test]
    fn a_rise_is_found_where_it_begins() {
        for seed in 0..10 {
            let ramp = rise(&noisy(seed, 200, |step| step.saturating_sub(150) as f64 * 0.3)).unwrap();
            assert!(ramp.is_gradual && ramp.from_step.abs_diff(150) <= 2, "{ramp:?}");
            let jump = rise(&noisy(seed, 200, |step| if step >= 80 { 4.0 } else { 0.0 }));
            assert_eq!(jump, Some(Rise { from_step: 80, is_gradual: false }));
            let throughout = rise(&noisy(seed, 100, |step| step as f64)).unwrap();
            assert!(throughout.is_gradual && throughout.from_step <= 1, "{throughout:?}");
        }
    }

    #[test]
    fn a_rise_is_found_though_only_some_steps_have_a_sample() {
        let sparse = noisy(1, 400, |step| if step % 4 == 0 { step.saturating_sub(160) as f64 } else { 0.0 });
        assert!(rise(&sparse).is_some_and(|rise| rise.is_gradual && rise.from_step.abs_diff(160) <= 10));
    }

    #[test]
    fn a_period_is_found_even_if_samples_miss_some_of_its_steps() {
        for seed in 0..10 {
            let every_fiftieth = noisy(seed, 200, |step| if step % 50 == 49 { 60.0 } else { 0.0 });
            assert_eq!((period(&every_fiftieth), rise(&every_fiftieth)), (Some(50), None));
            let with_gaps = noisy(seed, 300, |step| if step % 10 == 3 && step % 70 != 13 { 20.0 } else { 0.0 });
            assert_eq!(period(&with_gaps), Some(10));
        }
    }

    #[test]
    fn the_parts_of_one_step_are_no_period() {
        let mut delays = noisy(1, 120, |step| if step % 4 == 0 { 60.0 } else { 0.0 });
        assert_eq!(period(&delays), Some(4));
        for works in [[100.0, 2.0, 40.0, 300.0], [100.0, 1.0, 1.0, 1.0]] {
            delays.iter_mut().zip(works.iter().cycle()).for_each(|(step, &work)| step.work = work);
            assert_eq!(period(&delays), None, "{works:?}");
        }
    }

    #[test]
    fn noise_has_no_pattern() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let bursts = Vec::from_iter((0..120).map(|_| if random.u8(..12) == 0 { 30.0 } else { 0.0 }));
            for delays in [noisy(seed, 120, |_| 0.0), noisy(seed, 120, |_| 5.0), noisy(seed, 120, |step| bursts[step])]
            {
                assert_eq!((period(&delays), rise(&delays), moves(&delays)), (None, None, false), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_cause_moves_only_if_one_worker_at_a_time_is_late() {
        let in_turn =
            |lead| Vec::from_iter((0..40).map(|step| Delay { time: 10.0, lead, late: step % 4, work: 100.0 }));
        assert_eq!([moves(&in_turn(10.0)), moves(&in_turn(0.1))], [true, false]);
    }
}
