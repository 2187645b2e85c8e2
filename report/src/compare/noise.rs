//! Whether the times of one side differ from those of the other by more than runs differ anyway.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// With this many runs a side, the test is also made without the fastest and the slowest fifth.
const RUNS_TO_TRIM: usize = 5;

/// One time for each run of a side.
#[derive(Clone, Default)]
pub struct Series(pub Vec<f64>);

/// What a side's runs say of its usual time.
struct Estimate {
    mean: f64,
    /// The variance of that mean, and the runs that it rests on.
    variance: f64,
    runs: f64,
}

impl Series {
    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    fn squared_deviations(&self) -> f64 {
        let mean = self.mean();
        self.0.iter().map(|time| (time - mean).powi(2)).sum()
    }

    /// The standard deviation, if there are several runs.
    pub fn spread(&self) -> Option<f64> {
        (self.0.len() > 1).then(|| (self.squared_deviations() / (self.0.len() - 1) as f64).sqrt())
    }

    /// Without this many runs at each end.
    fn estimate(&self, trimmed: usize) -> Estimate {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let kept = Self(sorted[trimmed..sorted.len() - trimmed].into());
        let runs = kept.0.len() as f64;
        let winsorised = Self(sorted.iter().map(|time| time.clamp(kept.0[0], kept.0[kept.0.len() - 1])).collect());
        Estimate { mean: kept.mean(), variance: winsorised.squared_deviations() / (runs * (runs - 1.0)), runs }
    }
}

/// The two sides' usual times by one test, and the chance that noise alone puts one so far beyond the other.
pub struct Finding {
    pub old: f64,
    pub new: f64,
    pub chance: f64,
}

fn test(old: &Estimate, new: &Estimate) -> Finding {
    let (variance, freedom) = match (old, new) {
        // A lone run is taken to vary as those of the other side do.
        (lone, many) | (many, lone) if lone.runs == 1.0 => (many.variance * (many.runs + 1.0), many.runs - 1.0),
        // If nothing has changed, both sides vary alike. With as many runs a side, the test holds even if they do not.
        _ if old.runs == new.runs => (old.variance + new.variance, old.runs + new.runs - 2.0),
        _ => {
            let variance = old.variance + new.variance;
            let weights = [old, new].map(|side| (side.variance / variance).powi(2) / (side.runs - 1.0));
            (variance, 1.0 / (weights[0] + weights[1]))
        }
    };
    let distance = (new.mean - old.mean).abs();
    let chance = match StudentsT::new(0.0, 1.0, freedom) {
        _ if distance == 0.0 => 0.5,
        Ok(distribution) if variance > 0.0 => distribution.sf(distance / variance.sqrt()),
        _ => 0.0,
    };
    Finding { old: old.mean, new: new.mean, chance }
}

/// A t-test, and with enough runs Yuen's too, which one disturbed run cannot blind. Each chance
/// allows for there being two. With one run a side there is no test.
pub fn findings(old: &Series, new: &Series) -> Vec<Finding> {
    let sizes = [old.0.len(), new.0.len()];
    let mut findings = Vec::new();
    if sizes != [1, 1] {
        findings.push(test(&old.estimate(0), &new.estimate(0)));
    }
    if sizes.iter().all(|&size| size >= RUNS_TO_TRIM) {
        findings.push(test(&old.estimate(sizes[0] / RUNS_TO_TRIM), &new.estimate(sizes[1] / RUNS_TO_TRIM)));
        findings.iter_mut().for_each(|finding| finding.chance *= 2.0);
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chances(old: &[f64], new: &[f64]) -> Vec<f64> {
        findings(&Series(old.into()), &Series(new.into())).iter().map(|finding| finding.chance).collect()
    }

    /// The values are those of SciPy's `ttest_ind`: plain and with `trim=0.2`, on two tails; then on one, with `equal_var=False`.
    #[test]
    fn the_chances_are_those_of_student_yuen_and_welch() {
        let [old, new] = [[100.0, 103.0, 98.0, 101.0, 170.0], [121.0, 119.0, 124.0, 118.0, 122.0]];
        let found = chances(&old, &new);
        assert!((found[0] - 0.658_920_313).abs() < 1e-6 && (found[1] - 0.000_382_709).abs() < 1e-8, "{found:?}");
        assert!((chances(&old, &new[..4])[0] - 0.342_428_993).abs() < 1e-6);
    }

    /// SciPy gives this chance, on one tail.
    #[test]
    fn a_time_that_all_but_vanishes_stands_out_in_three_runs() {
        assert!((chances(&[186.0, 216.0, 246.0], &[0.0, 3.0, 6.0])[0] - 0.000_128_055).abs() < 1e-8);
    }

    #[test]
    fn a_lone_run_is_set_against_the_spread_of_the_other_side() {
        // t is 1 with one degree of freedom, where the distribution is Cauchy's.
        assert!((chances(&[9.0, 11.0], &[10.0 + 3f64.sqrt()])[0] - 0.25).abs() < 1e-9);
        assert!(chances(&[1.0], &[2.0]).is_empty());
    }

    #[test]
    fn without_noise_any_change_is_certain() {
        assert_eq!([chances(&[5.0; 2], &[6.0; 2]), chances(&[5.0; 2], &[5.0; 2])], [[0.0], [0.5]]);
    }
}
