//! Puts the clocks of a run's processes on one time axis.

mod clock;

pub use clock::Clock;
