//! The map from one process's clock to another.

use tracemill_sdk::Nanos;

/// `time + offset + drift × (time − pivot)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    pub offset: i128,
    pub drift: f64,
    pub pivot: Nanos,
}

impl Clock {
    /// With no drift, the pivot does not matter.
    pub fn has_rate_of(&self, other: &Self) -> bool {
        self.drift == other.drift && (self.drift == 0.0 || self.pivot == other.pivot)
    }

    pub fn all_agree(these: &[Self], others: &[Self]) -> bool {
        these.iter().zip(others).all(|(one, other)| one.offset == other.offset && one.has_rate_of(other))
    }

    /// The corrected time, which may lie before zero.
    #[inline]
    pub fn correct(&self, time: Nanos) -> i128 {
        let shifted = i128::from(time) + self.offset;
        if self.drift == 0.0 { shifted } else { shifted + i128::from(self.drifted(time)) }
    }

    fn drifted(&self, time: Nanos) -> i64 {
        let elapsed = time.saturating_sub(self.pivot) as f64 - self.pivot.saturating_sub(time) as f64;
        (self.drift * elapsed).round() as i64
    }

    #[inline(always)]
    pub fn apply(&self, time: Nanos) -> Nanos {
        match Nanos::try_from(i128::from(time) + self.offset) {
            Ok(shifted) if self.drift.to_bits() == 0 => shifted,
            _ => self.apply_in_general(time),
        }
    }

    #[inline(never)]
    fn apply_in_general(&self, time: Nanos) -> Nanos {
        self.correct(time).clamp(0, Nanos::MAX.into()) as Nanos
    }

    /// The latest reading of the process's own clock that is not corrected to after `time`.
    pub fn invert(&self, time: Nanos) -> Nanos {
        let mut own = (i128::from(time) - self.offset).clamp(0, Nanos::MAX.into()) as Nanos;
        if self.drift != 0.0 {
            let elapsed = own.saturating_sub(self.pivot) as f64 - self.pivot.saturating_sub(own) as f64;
            let near = own.saturating_add_signed((-elapsed * self.drift / (1.0 + self.drift)) as i64);
            let mut candidates = near.saturating_sub(2)..=near.saturating_add(2);
            own = candidates.rfind(|&own| self.apply(own) <= time).unwrap_or(near);
        }
        own
    }
}
